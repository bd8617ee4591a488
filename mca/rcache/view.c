/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/rcache/view.h"

#include "mca/rcache/engine.h"
#include "opal/util/fork.h"

#include <stdlib.h>

static struct pp_view no_view = {.hit_key = &no_view, .index = PP_EMPTY_LEASE_INDEX};

PP_THREAD_LOCAL struct pp_view *pp_current_view = &no_view;
static PP_THREAD_LOCAL struct pp_view *thread_views;

static pthread_key_t exit_key;
static bool have_exit_key;

static void free_tables(struct pp_lease_index *index, struct pp_arena *leases)
{
    pp_index_destroy(index);
    pp_arena_destroy(leases);
}

void pp_view_free(struct pp_view *view)
{
    free_tables(&view->index, &view->leases);
    free(view);
}

static void part_from_cache(struct pp_view *view)
{
    view->cache->stats.hits += view->hits;
    view->hit_key = view;
    view->cache = NULL;
}

bool pp_view_unlink_if_spent(struct pp_view *view)
{
    if (!view->thread_ended || view->attached)
        return false;
    pp_list_remove(&view->in_cache);
    part_from_cache(view);
    return true;
}

void pp_view_collect(struct pp_view *view)
{
    while (view->detached) {
        pinpool_reg_t *lease = view->detached;
        view->detached = lease->next;
        if (lease->indexed)
            pp_index_remove(&view->index, lease);
        pp_arena_give_back(&view->leases, lease);
    }
}

static void give_up_lease(pinpool_reg_t *lease)
{
    pp_lease_revoke(lease);
    pp_lease_detach_if_idle(lease);
}

/* The entries stay cached, and a held lease stays good until it is released. */
static void give_up_leases(struct pp_view *view)
{
    pp_index_drain(&view->index, give_up_lease);
    pp_view_collect(view);
    if (view->cache->dead)
        pp_cache_request_chores(view->cache);
}

static void end_thread(void *unused)
{
    (void)unused;
    pp_current_view = &no_view;
    while (thread_views) {
        struct pp_view *view = thread_views;
        thread_views = view->next_of_thread;

        pp_engine_lock();
        view->thread_ended = true;
        if (view->cache)
            give_up_leases(view);
        bool spent = !view->cache || pp_view_unlink_if_spent(view);
        pp_engine_unlock();
        if (spent)
            pp_view_free(view);
    }
}

static void forget_views_in_child(void)
{
    pp_current_view = &no_view;
    thread_views = NULL;
}

__attribute__((constructor)) static void set_up(void)
{
    have_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
    pp_fork_on_child(forget_views_in_child);
}

static void free_views_of_closed_caches(void)
{
    pp_current_view = &no_view;
    for (struct pp_view **link = &thread_views; *link;) {
        struct pp_view *view = *link;
        if (view->cache) {
            link = &view->next_of_thread;
        } else {
            *link = view->next_of_thread;
            pp_view_free(view);
        }
    }
}

struct pp_view *pp_view_find(struct pp_cache *cache)
{
    for (struct pp_view *view = thread_views; view; view = view->next_of_thread) {
        if (view->cache == cache)
            return pp_current_view = view;
    }
    return NULL;
}

static struct pp_view *create(struct pp_cache *cache)
{
    free_views_of_closed_caches();
    if (!have_exit_key || pthread_setspecific(exit_key, &no_view) != 0)
        return NULL;
    struct pp_view *view = aligned_alloc(_Alignof(struct pp_view), sizeof *view);
    if (!view)
        return NULL;
    *view = (struct pp_view){
        .hit_key = pp_monitor_must_ask(cache->config.monitors) ? (void *)view : cache,
        .index = PP_EMPTY_LEASE_INDEX,
        .leases = {.object_size = sizeof(pinpool_reg_t)},
        .next_of_thread = thread_views,
        .cache = cache,
    };
    pp_engine_lock();
    pp_list_append(&cache->views, &view->in_cache);
    pp_engine_unlock();
    return pp_current_view = thread_views = view;
}

struct pp_view *pp_view_find_or_create(struct pp_cache *cache)
{
    struct pp_view *view = pp_view_find(cache);

    return view ? view : create(cache);
}

bool pp_view_prepare(struct pp_view *view)
{
    if (!pp_index_make_room(&view->index) ||
        view->index.leases >= view->cache->config.thread_index_limit) {
        pp_engine_lock();
        pp_view_collect(view);
        if (view->index.leases >= view->cache->config.thread_index_limit ||
            !pp_index_has_room(&view->index))
            give_up_leases(view);
        pp_engine_unlock();
        if (!pp_index_has_room(&view->index))
            return false;
    }
    if (!pp_arena_is_empty(&view->leases))
        return true;
    struct pp_slab *slab = pp_slab_map(pp_arena_next_slab_size(&view->leases));
    if (slab)
        pp_arena_add_slab(&view->leases, slab);
    return slab;
}

void pp_views_close(struct pp_cache *cache)
{
    pp_engine_lock();
    while (!pp_list_is_empty(&cache->views)) {
        struct pp_view *view =
            PP_CONTAINER_OF(pp_list_take_first(&cache->views), struct pp_view, in_cache);
        /* A living thread may free the view as soon as it has no cache, so take what is needed. */
        struct pp_lease_index index = view->index;
        struct pp_arena leases = view->leases;
        bool thread_ended = view->thread_ended;
        view->index = no_view.index;
        view->leases = no_view.leases;
        part_from_cache(view);
        pp_engine_unlock();

        free_tables(&index, &leases);
        if (thread_ended)
            free(view);
        pp_engine_lock();
    }
    pp_engine_unlock();
    free_views_of_closed_caches();
}
