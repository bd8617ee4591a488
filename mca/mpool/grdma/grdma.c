/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/grdma/grdma.h"

#include "mca/mpool/grdma/member.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <string.h>

#define LONGEST_DEADLINE_MS (UINT64_C(24) * 3600 * 1000)

static const struct pinpool_param params[] = {
    {"mpool_grdma_deadline_ms", PINPOOL_PARAM_COUNT, "1000",
     "The milliseconds for which a request, or an open, waits for other processes", NULL},
    {"mpool_grdma_directory", PINPOOL_PARAM_STRING, "/dev/shm",
     "Where ledgers are kept; processes lend to each other only if they name the same place", NULL},
    {0},
};

/* A program that opens pool after pool hears of the same trouble once. */
static bool is_news(const char *trouble)
{
    static _Atomic uint64_t last_told;
    uint64_t mark = pp_hash(trouble, strlen(trouble)) + pp_fork_generation;

    return atomic_exchange(&last_told, mark) != mark;
}

static void enter(struct pp_member *member, const char *directory, const char *device)
{
    struct pp_ledger *ledger = &member->ledger;

    if (pp_ledger_join(ledger, directory, device, &member->record, pp_now_ns() + member->timeout) !=
        0) {
        member->fixed = true;
        if (is_news(pinpool_last_error()))
            pp_log(PINPOOL_LOG_WARNING, "grdma: %s; " PP_FIXED_SHARE_WARNING, pinpool_last_error());
    } else if (ledger->replaced) {
        pp_log(PINPOOL_LOG_WARNING, "grdma: %s/ledger %s; nobody was using it, so it was replaced",
               ledger->folder.path, ledger->replaced);
    }
}

static int join(const struct pinpool_host *host, const struct pinpool_share_terms *terms,
                void **share)
{
    struct pp_member *member = pp_pages_map(sizeof *member);
    uint64_t deadline_ms = host->number(host, "mpool_grdma_deadline_ms");

    if (!member)
        return host->fail(-ENOMEM, "out of memory for the grdma ledger");
    member->terms = *terms;
    member->terms.device_name = NULL;
    member->timeout = PP_MIN(deadline_ms, LONGEST_DEADLINE_MS) * PP_NS_PER_MS;
    pp_record_from_terms(&member->record, terms);
    pthread_mutex_init(&member->borrower_lock, NULL);
    enter(member, host->text(host, "mpool_grdma_directory"), terms->device_name);
    *share = member;
    return 0;
}

static void leave(void *share)
{
    struct pp_member *member = share;

    pp_member_warn_if_due(member);
    pp_ledger_leave(&member->ledger);
    pthread_mutex_destroy(&member->borrower_lock);
    pp_pages_unmap(member->borrower, sizeof *member->borrower);
    pp_pages_unmap(member, sizeof *member);
}

static int doorbell(void *share)
{
    return ((struct pp_member *)share)->ledger.bell;
}

const struct pinpool_mpool_component pinpool_mpool_grdma_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = 50,
             .framework = "mpool",
             .name = "grdma",
             .summary = "Pools of one name share an LRU; processes lend each other their share",
             .params = params},
    .pools_share_lru = 1,
    .join = join,
    .leave = leave,
    .charge = pp_grdma_charge,
    .credit = pp_grdma_credit,
    .largest = pp_grdma_largest,
    .ask = pp_grdma_ask,
    .note_pressure = pp_grdma_note_pressure,
    .doorbell = doorbell,
    .answer = pp_grdma_answer,
};
