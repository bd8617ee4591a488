/* SPDX-License-Identifier: BSD-3-Clause */
/* A registration keeps pages from being freed after a hole is punched or a GPU's memory is freed,
   and a check on the next hit may never come. So idle entries are checked from time to time. */
#include "mca/rcache/engine.h"
#include "opal/util/thread.h"

/* The host's memory is dropped after this many checks with no hit, so that the process can sleep.
 */
#define MOST_IDLE_SWEEPS 10

static void queue(struct pp_check *check, uint64_t now)
{
    check->next_sweep = now + check->kind->calls.sweep_interval * PP_NS_PER_MS;
    pp_list_append(&check->cache->to_sweep, &check->queued);
}

void pp_sweep_add(struct pp_check *check)
{
    queue(check, pp_now_ns());
    pp_work_request(check->cache);
}

/* The entry may be freed, and its memory used again, while the kind is asked. */
bool pp_check_or_retire(struct pp_check *check)
{
    const struct pp_check copy = *check;
    const struct pinpool_kind *kind = &copy.kind->calls;
    struct pp_entry *entry = pp_entry_of_check(check);
    uint64_t start = (uintptr_t)pp_entry_base(entry);
    uint64_t length = pp_entry_length(entry);
    struct pp_call call;

    pp_call_begin(copy.cache, &call);
    bool valid = kind->is_valid(kind->context, &copy.token, start, length);
    pp_call_end(&call);
    if (!valid && check->serial == copy.serial && pp_entry_is_listed(entry))
        pp_entry_change(copy.cache, entry, PP_INVALIDATED);
    if (!valid)
        pp_work_request(copy.cache);
    return valid;
}

void pp_sweep(struct pp_cache *cache, unsigned at_least)
{
    uint64_t now = pp_now_ns();

    for (unsigned done = 0; !cache->stopping && !pp_list_is_empty(&cache->to_sweep); done++) {
        struct pp_check *check = PP_CONTAINER_OF(cache->to_sweep.next, struct pp_check, queued);
        struct pp_entry *entry = pp_entry_of_check(check);
        bool is_due = check->next_sweep <= now;

        if (!is_due && done >= at_least)
            break;
        pp_list_remove(&check->queued);
        check->queued.next = NULL;
        check->idle_sweeps += is_due && !(entry->flags & PINPOOL_FOREIGN_MEMORY);
        if (!pp_entry_is_listed(entry))
            continue;
        queue(check, now);
        if (check->idle_sweeps > MOST_IDLE_SWEEPS) {
            pp_entry_change(cache, entry, PP_DROPPED);
            pp_work_request(cache);
        } else if (!pp_entry_is_held(entry))
            pp_check_or_retire(check);
    }
}
