/* SPDX-License-Identifier: BSD-3-Clause */
/* One sentence on why a registration was refused. */
#include "mca/budget/estimator.h"

#include "opal/sys/cgroup.h"
#include "opal/util/compiler.h"
#include "opal/util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct sentence {
    char *text;
    size_t size;
};

__attribute__((format(printf, 2, 3))) static void say(struct sentence *sentence, const char *format,
                                                      ...)
{
    size_t used = strlen(sentence->text);
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(sentence->text + used, sentence->size - used, format, arguments);
    va_end(arguments);
}

static struct pp_size_text amount_text(enum pp_unit unit, uint64_t amount)
{
    struct pp_size_text count;

    if (unit == PP_UNIT_BYTES && amount)
        return pp_format_size(amount);
    (void)snprintf(count.text, sizeof count.text, "%" PRIu64, amount);
    return count;
}
#define AMOUNT(unit, amount) (amount_text(unit, amount).text)

static uint64_t in_unit(struct pinpool_amount amount, enum pp_unit unit)
{
    return unit == PP_UNIT_BYTES ? amount.bytes : amount.objects;
}

static bool exceeds(uint64_t used, uint64_t wanted, uint64_t limit)
{
    return used > limit || wanted > limit - used;
}

static void say_limit(struct sentence *sentence, const char *name, enum pp_unit unit,
                      uint64_t limit, uint64_t used)
{
    say(sentence, "%s is %s", name, AMOUNT(unit, limit));
    if (limit == 0)
        say(sentence, ", which allows no registration at all");
    else if (used)
        say(sentence, ", of which %s are %s", AMOUNT(unit, used),
            unit == PP_UNIT_BYTES ? "pinned" : "in use");
}

/* The reserve and the other processes are named only where the limit alone does not explain it. */
static void explain_ceiling(struct sentence *sentence, const struct pp_ceiling *ceiling,
                            const struct pp_refusal *refusal)
{
    enum pp_unit unit = ceiling->unit;
    uint64_t limit = ceiling->limit.value, pinned = in_unit(refusal->pinned, unit);
    uint64_t wanted = unit == PP_UNIT_BYTES ? refusal->length : 1;
    uint64_t in_the_way = refusal->never_fits ? 0 : pinned;

    say_limit(sentence, ceiling->name, unit, limit, pinned);
    if (exceeds(in_the_way, wanted, limit))
        return;
    if (exceeds(in_the_way, wanted, limit - ceiling->reserve)) {
        say(sentence, "%s %s are kept in reserve", pinned ? " and" : ", of which",
            AMOUNT(unit, ceiling->reserve));
        return;
    }
    say(sentence, "%s, and it is shared", pinned ? " by this process" : "");
    if (ceiling->divisor > 1)
        say(sentence, " among %" PRIu64 " local processes", ceiling->divisor);
    else
        say(sentence, " with other processes");
    if (exceeds(in_the_way, wanted, in_unit(refusal->largest, unit)))
        say(sentence, ", which leaves this one at most %s",
            AMOUNT(unit, in_unit(refusal->largest, unit)));
    else
        say(sentence, ", and the others hold the rest");
}

/* For a sentence that has just blamed RLIMIT_MEMLOCK. */
static void offer_hard_limit(struct sentence *sentence, const struct pp_estimate *estimate,
                             const struct pp_refusal *refusal)
{
    struct pp_rlimit limit;

    if (pp_process_memlock(estimate->process, &limit) == 0 && limit.soft < limit.hard &&
        refusal->length <= limit.hard)
        say(sentence, "; mpool_base_raise_memlock=true would raise the limit to %s",
            PP_SIZE(limit.hard));
}

static void explain_budget(struct sentence *sentence, const struct pp_estimate *estimate,
                           const struct pp_refusal *refusal)
{
    enum pp_unit unit =
        refusal->short_of == PINPOOL_SHORT_OF_OBJECTS ? PP_UNIT_OBJECTS : PP_UNIT_BYTES;
    const struct pp_ceiling *ceiling =
        pp_estimate_smallest(estimate, unit, refusal->obstacle == PP_OBSTACLE_NODE_LIMIT);

    if (!ceiling) {
        say(sentence, "the %s that this process may have are used up; run pinpool-info",
            unit == PP_UNIT_BYTES ? "bytes" : "registrations");
        return;
    }
    explain_ceiling(sentence, ceiling, refusal);
    if (ceiling == &estimate->ceilings[PP_CEILING_MEMLOCK])
        offer_hard_limit(sentence, estimate, refusal);
    /* The doctor examines the system, and knows nothing of this program's parameters. */
    bool is_parameter = ceiling == &estimate->ceilings[PP_CEILING_MAX_REGISTERED];
    say(sentence, "; run %s", is_parameter ? "pinpool-info" : "pinpool-doctor");
}

/* The limit as it is now: the program may have changed it, or dropped a capability. */
static bool memlock_in_force(const struct pp_estimate *estimate, uint64_t *limit)
{
    struct pp_rlimit rlimit;

    if (pp_process_memlock(estimate->process, &rlimit) != 0 || rlimit.soft == UINT64_MAX ||
        pp_process_ignores_memlock(estimate->process))
        return false;
    *limit = rlimit.soft;
    return true;
}

static bool suspect_memlock(struct sentence *sentence, const struct pp_estimate *estimate,
                            const struct pp_refusal *refusal)
{
    struct pp_process_status status = {0};
    uint64_t limit, charged;

    if (!memlock_in_force(estimate, &limit))
        return false;
    (void)pp_process_status(estimate->process, &status);
    charged =
        estimate->memlock == PINPOOL_MEMLOCK_LOCKED ? status.locked_bytes : status.pinned_bytes;
    if (estimate->memlock == PINPOOL_MEMLOCK_NONE) {
        /* The device has not said whether the kernel charges its pins to this limit. If we have
           pinned more than the kernel shows, it does not. */
        charged = PP_MAX(status.pinned_bytes, status.locked_bytes);
        if (charged < refusal->pinned.bytes)
            return false;
    }
    if (!exceeds(charged, refusal->length, limit))
        return false;
    say(sentence, ", %s because ", estimate->memlock ? "probably" : "perhaps");
    say_limit(sentence, estimate->ceilings[PP_CEILING_MEMLOCK].name, PP_UNIT_BYTES, limit, charged);
    offer_hard_limit(sentence, estimate, refusal);
    return true;
}

static bool suspect_cgroup(struct sentence *sentence, const struct pp_estimate *estimate)
{
    struct pp_cgroup_limit group;

    if (!estimate->rdma_name[0])
        return false;
    pp_cgroup_rdma(estimate->process, estimate->rdma_name, PP_CGROUP_FULLEST, &group);
    if (!group.use_is_known || group.used < group.limit.value)
        return false;
    say(sentence, ", probably because ");
    say_limit(sentence, estimate->ceilings[PP_CEILING_CGROUP_RDMA].name, PP_UNIT_OBJECTS,
              group.limit.value, group.used);
    return true;
}

/* Of the ceilings that unseen processes also draw on, the one that this process fills most. */
static const struct pp_ceiling *fullest_shared(const struct pp_estimate *estimate,
                                               const struct pp_refusal *refusal)
{
    static const enum pp_ceiling_kind suspects[] = {
        PP_CEILING_TRANSLATION_TABLE, PP_CEILING_DEVICE_BYTES, PP_CEILING_DEVICE_REGISTRATIONS};
    const struct pp_ceiling *fullest = NULL;
    double most = 0;

    for (size_t i = 0; i < PP_COUNT_OF(suspects); i++) {
        const struct pp_ceiling *ceiling = &estimate->ceilings[suspects[i]];
        if (!ceiling->limit.known || ceiling->limit.value == PINPOOL_UNLIMITED)
            continue;
        double wanted = ceiling->unit == PP_UNIT_BYTES ? (double)refusal->length : 1;
        double part = ((double)in_unit(refusal->pinned, ceiling->unit) + wanted) /
                      (double)ceiling->limit.value;
        if (part > most) {
            most = part;
            fullest = ceiling;
        }
    }
    return fullest;
}

static void guess(struct sentence *sentence, const struct pp_estimate *estimate,
                  const struct pp_refusal *refusal)
{
    const struct pp_ceiling *shared = fullest_shared(estimate, refusal);
    uint64_t limit;

    say(sentence, " while this process holds %" PRIu64 " registration%s (%s)",
        refusal->pinned.objects, refusal->pinned.objects == 1 ? "" : "s",
        PP_SIZE(refusal->pinned.bytes));
    if (estimate->memlock == PINPOOL_MEMLOCK_PER_USER && memlock_in_force(estimate, &limit)) {
        say(sentence,
            ", perhaps because RLIMIT_MEMLOCK is %s for all of this user's processes together, "
            "and a huge page is charged whole",
            PP_SIZE(limit));
        offer_hard_limit(sentence, estimate, refusal);
    } else if (shared) {
        say(sentence, ", perhaps because %s is %s for all of its users together", shared->name,
            AMOUNT(shared->unit, shared->limit.value));
    } else {
        say(sentence, ", perhaps at a limit of its own on their count or size");
    }
}

static void explain_device(struct sentence *sentence, const struct pp_estimate *estimate,
                           const struct pp_refusal *refusal)
{
    int error = refusal->device_error < 0 ? -refusal->device_error : refusal->device_error;

    say(sentence, "the device refused (%s)", strerror(error));
    /* The kernel checks rdma.max first, and it alone answers EAGAIN. */
    if (!(error == EAGAIN && suspect_cgroup(sentence, estimate)) &&
        !suspect_memlock(sentence, estimate, refusal) && !suspect_cgroup(sentence, estimate))
        guess(sentence, estimate, refusal);
    say(sentence, "; run pinpool-doctor");
}

void pp_estimate_explain(const struct pp_estimate *estimate, const struct pp_refusal *refusal,
                         char *text, size_t size)
{
    struct sentence sentence = {text, size};

    if (!size)
        return;
    text[0] = '\0';
    if (refusal->obstacle == PP_OBSTACLE_DEVICE)
        explain_device(&sentence, estimate, refusal);
    else
        explain_budget(&sentence, estimate, refusal);
}
