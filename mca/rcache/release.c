/* SPDX-License-Identifier: BSD-3-Clause */
/* Releases that need the mutex: of a revoked lease, and of a registration named by its handle. */
#include "mca/rcache/internal.h"
#include "opal/util/fork.h"
#include "opal/util/thread.h"

#include <string.h>

/*
 * Releases that neither wait for the mutex nor unpin.
 *
 * The release of a revoked lease has to be finished under the mutex. Here the caller only posts the
 * lease in a ring, and wakes its device's worker. Whichever thread takes the mutex next finishes
 * all that is posted before it does anything else (see pp_engine_lock()). So a flush, an eviction
 * or a close that follows the release finds it done, and a posted lease is never reused or freed.
 */

#define CAPACITY 4096

/* A slot is EMPTY until its poster has filled it. It then has a lease's address, plus STILL_HELD if
   the count has yet to be lowered. It is FINISHED only while an earlier slot is still EMPTY. */
#define EMPTY ((uintptr_t)0)
#define STILL_HELD ((uintptr_t)1)
#define FINISHED ((uintptr_t)2)

static _Atomic uintptr_t slots[CAPACITY];

static bool take_ticket(uint64_t *ticket)
{
    do {
        uint64_t limit = pp_posted.finished + CAPACITY;

        *ticket = pp_posted.tickets;
        if (*ticket >= limit)
            return false;
    } while (!atomic_compare_exchange_weak(&pp_posted.tickets, ticket, *ticket + 1));
    return true;
}

/* Called without the mutex, for a release that met a revoked lease. False if too many are
   posted already. */
static bool post(pinpool_reg_t *lease, enum pp_lowered lowered)
{
    struct pp_device *device = lease->view->cache->config.device;
    uint64_t ticket;

    if (!take_ticket(&ticket))
        return false;
    slots[ticket % CAPACITY] =
        (uintptr_t)lease | (lowered == PP_LOWER_UNDER_MUTEX ? STILL_HELD : 0);
    pp_device_wake(device);
    return true;
}

static void finish_posted(uintptr_t posted, struct pp_link *spent_views)
{
    pinpool_reg_t *lease = (pinpool_reg_t *)(posted & ~STILL_HELD);
    struct pp_view *view = lease->view;

    if (!lease->link)
        return;
    /* It is not held only if the program released it twice. */
    if (pp_lease_finish_locked(lease, (posted & STILL_HELD) && pp_lease_is_held(lease)))
        pp_work_request(view->cache);
    if (pp_view_unlink_if_spent(view))
        pp_list_append(spent_views, &view->in_cache);
}

/* Unlocks. */
static void free_views(struct pp_link *views)
{
    if (pp_list_is_empty(views))
        return;
    pp_engine_unlock();
    while (!pp_list_is_empty(views))
        pp_view_free(PP_CONTAINER_OF(pp_list_take_first(views), struct pp_view, in_cache));
    pp_engine_lock();
}

/* An empty slot is passed over, since its poster may have been interrupted for any time. */
void pp_posted_finish_all(void)
{
    struct pp_link spent_views;

    pp_list_init(&spent_views);
    for (uint64_t ticket = pp_posted.finished, end = pp_posted.tickets; ticket < end; ticket++) {
        _Atomic uintptr_t *slot = &slots[ticket % CAPACITY];
        uintptr_t posted = *slot;
        bool is_oldest = ticket == pp_posted.finished;

        if (posted == EMPTY)
            continue;
        if (posted != FINISHED)
            finish_posted(posted, &spent_views);
        *slot = is_oldest ? EMPTY : FINISHED;
        if (is_oldest)
            pp_posted.finished++;
    }
    free_views(&spent_views);
}

static void reset_in_child(void)
{
    if (pp_posted.tickets)
        memset((void *)slots, 0, sizeof slots);
    pp_posted.tickets = pp_posted.finished = 0;
}

__attribute__((constructor)) static void set_up(void)
{
    pp_fork_on_child(reset_in_child);
}

/* Releases that wait for the mutex. */

/* A release by handle may lower any of the entry's leases. While one thread searches them, others
   raise and lower counts, so one pass can miss a held reference. The search is repeated until it
   has looked at this many. */
#define MOST_LEASES_TO_LOOK_AT 100000

/* If this was the last reference to a retired entry, that is unpinned here or by the worker. */
static void finish_and_unlock(pinpool_reg_t *lease, enum pp_lowered lowered, bool defers)
{
    struct pp_view *view = lease->view;
    struct pp_cache *cache = view->cache;
    bool died = pp_lease_finish_locked(lease, lowered == PP_LOWER_UNDER_MUTEX);
    bool view_is_spent = pp_view_unlink_if_spent(view);

    if (died && defers)
        pp_work_request(cache);
    else if (died)
        pp_cache_unpin(cache, 1);
    pp_engine_unlock();
    if (view_is_spent)
        pp_view_free(view);
}

static void finish(pinpool_reg_t *lease, enum pp_lowered lowered, bool defers)
{
    if (defers && post(lease, lowered))
        return;
    PP_NO_CANCELLATION;
    pp_engine_lock();
    finish_and_unlock(lease, lowered, defers);
}

void pp_lease_finish(pinpool_reg_t *lease, enum pp_lowered lowered)
{
    const struct pp_cache *cache = lease->view->cache;

    /* In a forked child, the parent's cache may have been half closed. */
    if (cache && cache->fork_generation == pp_fork_generation)
        finish(lease, lowered, cache->config.defers_unpins);
}

void pp_lease_release_lightly(pinpool_reg_t *lease)
{
    enum pp_lowered lowered = pp_lease_lower(lease);

    if (lowered != PP_LOWERED)
        finish(lease, lowered, true);
}

static bool release_any_lease(struct pp_entry *entry)
{
    PP_NO_CANCELLATION;
    enum pp_lowered lowered = PP_LOWERED_NOTHING;

    pp_engine_lock();
    for (int looks = 0; looks < MOST_LEASES_TO_LOOK_AT && lowered == PP_LOWERED_NOTHING; looks++) {
        for (pinpool_reg_t *lease = entry->leases; lease && lowered == PP_LOWERED_NOTHING;
             lease = lease->next, looks++) {
            lowered = pp_lease_lower_shared(lease);
            if (lowered == PP_LOWER_UNDER_MUTEX) {
                finish_and_unlock(lease, lowered, lease->view->cache->config.defers_unpins);
                return true;
            }
        }
    }
    pp_engine_unlock();
    return lowered == PP_LOWERED;
}

/* Two threads may go for the same reference here, so even a lease's own thread lowers it with a
   compare-and-swap. */
bool pp_cache_release_handle(struct pp_cache *cache, void *handle)
{
    struct pp_entry *entry = pp_entry_of_handle(handle);
    struct pp_view *view = pp_view_find(cache);
    pinpool_reg_t *own = view ? pp_view_lease_on(view, entry) : NULL;

    return (own && pp_lease_lower_shared(own) == PP_LOWERED) || release_any_lease(entry);
}
