/* SPDX-License-Identifier: BSD-3-Clause */
/* Releases that need the mutex: of a revoked lease, and of a registration named by its handle. */
#include "mca/rcache/engine.h"
#include "opal/util/fork.h"
#include "opal/util/thread.h"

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
    if (defers && pp_lease_post(lease, lowered))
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
