/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping a thread's views, and the index of leases in each. hit.h describes both. */
#include "mca/rcache/hit.h"
#include "mca/rcache/internal.h"
#include "opal/util/fork.h"

#include <stdlib.h>
#include <string.h>

/* Each new entry moves the clock on by this much. A thread that makes more releases than that
   between two misses runs ahead of the others, and its entries look newer than they are. */
#define TICKS_IN_A_LEAP 65536

/* Alone in its cache line, since every release reads it. */
_Alignas(PP_CACHE_LINE) _Atomic uint64_t pp_shared_clock;
PP_THREAD_LOCAL uint64_t pp_thread_clock;

uint64_t pp_clock_leap(void)
{
    return pp_thread_clock = pp_clock_tick() + TICKS_IN_A_LEAP;
}

void pp_clock_advance_to(uint64_t time)
{
    if (time > atomic_load_explicit(&pp_shared_clock, memory_order_relaxed))
        atomic_store_explicit(&pp_shared_clock, time, memory_order_relaxed);
}

/* Changing the index. The table is probed linearly. It grows when it is half full; if it cannot, it
   is used until it is three quarters full. */

#define MOST_SLOTS_PER_LEASE 2
#define SMALLEST_TABLE_BITS 9
/* Beyond PP_INDEX_TAG_BITS, each tag's home is the first of several slots. */
#define LARGEST_TABLE_BITS 25
#define LARGEST_TABLE_WITH_SHORTCUTS 8192
#define SHORTCUTS_PER_SLOT 4

_Static_assert(_Alignof(pinpool_reg_t) == 1 << PP_INDEX_ALIGNMENT_BITS, "slots drop those bits");
_Static_assert(sizeof(pinpool_reg_t) == PP_CACHE_LINE, "a hit reads one line of its lease");

uint64_t pp_index_no_slots[2];
pinpool_reg_t *pp_index_no_shortcuts[1];

static unsigned level_of(const pinpool_reg_t *lease)
{
    return 63U - (unsigned)__builtin_clzll(pp_lease_length(lease));
}

static size_t home_of(const struct pp_lease_index *index, uint64_t slot)
{
    return (slot & PP_INDEX_TAG_MASK) >> index->shift;
}

static bool place(struct pp_lease_index *index, uint64_t slot)
{
    size_t at = home_of(index, slot);

    while (index->slots[at])
        at = (at + 1) & index->mask;
    index->slots[at] = slot;
    return true;
}

/* Moves later slots back into the gap, so that no probe ends early and no tombstone is needed. */
static bool vacate(struct pp_lease_index *index, uint64_t slot)
{
    size_t gap = home_of(index, slot);

    for (; index->slots[gap] != slot; gap = (gap + 1) & index->mask) {
        if (!index->slots[gap])
            return false;
    }
    for (size_t at = (gap + 1) & index->mask; index->slots[at]; at = (at + 1) & index->mask) {
        if (((at - home_of(index, index->slots[at])) & index->mask) >= ((at - gap) & index->mask)) {
            index->slots[gap] = index->slots[at];
            gap = at;
        }
    }
    index->slots[gap] = 0;
    return true;
}

static size_t shortcuts_for(size_t slots)
{
    return slots <= LARGEST_TABLE_WITH_SHORTCUTS ? slots * SHORTCUTS_PER_SLOT : 0;
}

/* The shortcuts follow the slots, in one mapping. */
static size_t bytes_for(size_t slots)
{
    return slots * sizeof(uint64_t) + shortcuts_for(slots) * sizeof(pinpool_reg_t *);
}

static void unmap_slots(uint64_t *slots, size_t count)
{
    if (slots != pp_index_no_slots)
        pp_pages_unmap(slots, bytes_for(count));
}

static PP_NOINLINE void resize(struct pp_lease_index *index, unsigned bits)
{
    uint64_t *old_slots = index->slots;
    size_t old_count = index->mask + 1;
    size_t count = (size_t)1 << bits;
    uint64_t *slots = pp_pages_map(bytes_for(count));

    if (!slots)
        return;
    index->slots = slots;
    index->shift = 64 - bits;
    index->mask = count - 1;
    index->shortcut_count = shortcuts_for(count);
    index->shortcuts = index->shortcut_count ? (void *)(slots + count) : pp_index_no_shortcuts;
    for (size_t at = 0; at < old_count; at++) {
        if (old_slots[at])
            place(index, old_slots[at]);
    }
    unmap_slots(old_slots, old_count);
}

/* Whether one more lease fits. The second first resizes the table, so no lock may be held. */
static bool index_has_room(const struct pp_lease_index *index)
{
    return index->used_slots + MOST_SLOTS_PER_LEASE <= index->mask / 4 * 3;
}

bool pp_index_make_room(struct pp_lease_index *index)
{
    size_t needed = index->used_slots + MOST_SLOTS_PER_LEASE;
    unsigned bits = 64 - index->shift;

    if (needed > index->mask / 2 && bits < LARGEST_TABLE_BITS)
        resize(index, PP_MAX(bits + 1, SMALLEST_TABLE_BITS));
    else if (needed < index->mask / 32 && bits >= SMALLEST_TABLE_BITS + 3)
        resize(index, bits - 3);
    return index_has_room(index);
}

/* Gives an empty index a table for that many leases, with its pages faulted in. */
static bool reserve_index(struct pp_lease_index *index, size_t leases)
{
    unsigned bits = SMALLEST_TABLE_BITS;

    while ((size_t)1 << bits < 2 * leases * MOST_SLOTS_PER_LEASE)
        bits++;
    resize(index, bits);
    if (index->slots == pp_index_no_slots)
        return false;
    memset(index->slots, 0, (index->mask + 1) * sizeof *index->slots);
    return true;
}

/* Returns for how many of the lease's slots apply said true. */
static size_t for_each_slot(struct pp_lease_index *index, const pinpool_reg_t *lease,
                            bool (*apply)(struct pp_lease_index *index, uint64_t slot))
{
    unsigned level = level_of(lease);
    uintptr_t first = (lease->start + ((uintptr_t)1 << level) - 1) >> level;
    uintptr_t last = (lease->start + pp_lease_length(lease) - 1) >> level;
    size_t count = 0;

    for (uintptr_t point = first; point <= last; point++)
        count +=
            apply(index, pp_index_tag(point, level) | (uintptr_t)lease >> PP_INDEX_ALIGNMENT_BITS);
    return count;
}

void pp_index_insert(struct pp_lease_index *index, const pinpool_reg_t *lease)
{
    unsigned level = level_of(lease);

    index->used_slots += for_each_slot(index, lease, place);
    index->leases++;
    index->leases_on_level[level]++;
    index->levels |= UINT64_C(1) << level;
}

void pp_index_remove(struct pp_lease_index *index, const pinpool_reg_t *lease)
{
    unsigned level = level_of(lease);
    size_t slots = for_each_slot(index, lease, vacate);

    if (!slots)
        return;
    index->used_slots -= slots;
    index->leases--;
    if (--index->leases_on_level[level] == 0)
        index->levels &= ~(UINT64_C(1) << level);
}

pinpool_reg_t *pp_index_take(struct pp_lease_index *index, size_t *cursor)
{
    uint64_t slot = index->slots[*cursor & index->mask];

    if (!slot) {
        ++*cursor;
        return NULL;
    }
    pp_index_remove(index, pp_index_slot_lease(slot));
    return pp_index_slot_lease(slot);
}

void pp_index_destroy(struct pp_lease_index *index)
{
    unmap_slots(index->slots, index->mask + 1);
    *index = (struct pp_lease_index)PP_EMPTY_LEASE_INDEX;
}

/* Making a thread's views, and ending them. */

/* A fixed view's index holds this many leases. Hits on other entries go through the tree. */
#define FIXED_INDEX_LEASES ((size_t)8192)
#define FIXED_SLAB_SIZE ((size_t)640 << 10)

_Static_assert(FIXED_SLAB_SIZE > FIXED_INDEX_LEASES * sizeof(pinpool_reg_t), "one slab is enough");

/* Stands for the thread of every fixed view. */
static const struct pp_thread_views no_thread;

static struct pp_view no_view = {.index = PP_EMPTY_LEASE_INDEX};

PP_THREAD_LOCAL struct pp_thread_views pp_own_views;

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

uint64_t pp_views_sum_hits(struct pp_cache *cache)
{
    uint64_t sum = 0;

    for (struct pp_link *link = cache->views.next; link != &cache->views; link = link->next)
        sum += *PP_CONTAINER_OF(link, struct pp_view, in_cache)->hits;
    return sum;
}

static void part_from_cache(struct pp_view *view)
{
    struct pp_cache *cache = view->cache;

    cache->config.counters->hits_of_ended_threads += *view->hits;
    if (view->hits != &view->own_hits)
        cache->config.observer->give_back_hit_counter(view->hits);
    view->hits = &view->own_hits;
    view->cache = NULL;
}

bool pp_view_unlink_if_spent(struct pp_view *view)
{
    if (view->thread || view->attached)
        return false;
    pp_list_remove(&view->in_cache);
    part_from_cache(view);
    return true;
}

static void collect(struct pp_view *view, size_t at_most)
{
    for (; view->detached && at_most; at_most--) {
        pinpool_reg_t *lease = view->detached;
        view->detached = lease->next;
        pp_index_remove(&view->index, lease);
        pp_arena_give_back(&view->leases, lease);
    }
}

void pp_view_collect(struct pp_view *view)
{
    collect(view, PP_SLICE);
}

static void give_up_lease(pinpool_reg_t *lease)
{
    struct pp_cache *cache = lease->view->cache;

    pp_lease_revoke(lease);
    if (lease->link && !pp_lease_is_held(lease))
        pp_lease_detach(lease);
    if (pp_cache_has_dead(cache))
        pp_work_request(cache);
}

/* The entries stay cached, and a held lease stays good until it is released. This unlocks, and the
   cache of a thread that is ending may close meanwhile. */
static void give_up_leases(struct pp_view *view)
{
    size_t cursor = 0;

    for (size_t steps = 1; view->cache && view->index.leases; steps++) {
        pinpool_reg_t *lease = pp_index_take(&view->index, &cursor);
        if (lease)
            give_up_lease(lease);
        if (steps % (4 * (size_t)PP_SLICE) == 0)
            pp_engine_end_slice();
    }
}

static void end_view(struct pp_view *view)
{
    pp_engine_lock();
    give_up_leases(view);
    view->thread = NULL;
    bool spent = !view->cache || pp_view_unlink_if_spent(view);
    pp_engine_unlock();
    if (spent)
        pp_view_free(view);
}

static void end_thread(void *unused)
{
    struct pp_thread_views views = pp_own_views;

    (void)unused;
    pp_own_views = (struct pp_thread_views){0};
    for (size_t number = 0; number < views.count; number++) {
        if (views.by_number[number] != &no_view)
            end_view(views.by_number[number]);
    }
    free(views.by_number);
}

static void forget_views_in_child(void)
{
    pp_own_views = (struct pp_thread_views){0};
}

__attribute__((constructor)) static void set_up(void)
{
    have_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
    pp_fork_on_child(forget_views_in_child);
}

/* The view at that number may be one of a cache that has closed since. */
static void free_view_if_closed(size_t number)
{
    struct pp_view *view = number < pp_own_views.count ? pp_own_views.by_number[number] : &no_view;

    if (view == &no_view || view->cache)
        return;
    pp_own_views.by_number[number] = &no_view;
    pp_view_free(view);
}

struct pp_view *pp_view_find(struct pp_cache *cache)
{
    size_t number = cache->head.number;

    if (number < pp_own_views.count && pp_own_views.by_number[number]->cache == cache)
        return pp_own_views.by_number[number];
    return NULL;
}

static bool make_place_for(size_t number)
{
    size_t count = PP_MAX(2 * number, 8);

    if (number < pp_own_views.count)
        return true;
    if (!have_exit_key || pthread_setspecific(exit_key, &no_view) != 0)
        return false;
    struct pp_view **grown = realloc(pp_own_views.by_number, count * sizeof(struct pp_view *));
    if (!grown)
        return false;
    for (size_t place = pp_own_views.count; place < count; place++)
        grown[place] = &no_view;
    pp_own_views = (struct pp_thread_views){grown, count};
    return true;
}

static struct pp_view *add_view(struct pp_cache *cache, const struct pp_thread_views *thread)
{
    struct pp_view *view = aligned_alloc(_Alignof(struct pp_view), sizeof *view);

    if (!view)
        return NULL;
    *view = (struct pp_view){
        .thread = thread,
        .hits = &view->own_hits,
        .index = PP_EMPTY_LEASE_INDEX,
        .leases = {.object_size = sizeof(pinpool_reg_t)},
        .cache = cache,
    };
    pp_engine_lock();
    _Atomic uint64_t *shown = cache->config.observer
                                  ? cache->config.observer->take_hit_counter(cache->config.owner)
                                  : NULL;
    if (shown)
        view->hits = shown;
    pp_list_append(&cache->views, &view->in_cache);
    pp_engine_unlock();
    return view;
}

static PP_NOINLINE struct pp_view *create(struct pp_cache *cache)
{
    if (!make_place_for(cache->head.number))
        return NULL;
    free_view_if_closed(cache->head.number);
    struct pp_view *view = add_view(cache, &pp_own_views);
    if (view)
        pp_own_views.by_number[cache->head.number] = view;
    return view;
}

struct pp_view *pp_view_find_or_create(struct pp_cache *cache)
{
    struct pp_view *view = pp_view_find(cache);

    return view ? view : create(cache);
}

/* A full index starts afresh, unless dropping the detached leases is enough. */
static PP_NOINLINE void empty_index(struct pp_view *view)
{
    pp_engine_lock();
    pp_view_collect(view);
    if (!index_has_room(&view->index))
        give_up_leases(view);
    pp_view_collect(view);
    pp_engine_unlock();
}

bool pp_view_prepare(struct pp_view *view)
{
    if (!pp_index_make_room(&view->index)) {
        empty_index(view);
        if (!index_has_room(&view->index))
            return false;
    }
    if (!pp_arena_is_empty(&view->leases))
        return true;
    struct pp_slab *slab = pp_slab_map(pp_arena_next_slab_size(&view->leases));
    if (slab)
        pp_arena_add_slab(&view->leases, slab);
    return slab;
}

struct pp_slab *pp_view_map_more_leases(void)
{
    struct pp_slab *slab = pp_slab_map(FIXED_SLAB_SIZE);

    /* A page fault can wait as mmap() does. The first page has the slab's header. */
    if (slab)
        memset((char *)slab + pp_page_size, 0, FIXED_SLAB_SIZE - pp_page_size);
    return slab;
}

struct pp_view *pp_view_open_fixed(struct pp_cache *cache)
{
    struct pp_view *view = add_view(cache, &no_thread);

    if (!view)
        return NULL;
    struct pp_slab *slab =
        reserve_index(&view->index, FIXED_INDEX_LEASES) ? pp_view_map_more_leases() : NULL;
    if (!slab) {
        end_view(view);
        return NULL;
    }
    pp_arena_add_slab(&view->leases, slab);
    return view;
}

void pp_view_close_fixed(struct pp_view *view)
{
    end_view(view);
}

bool pp_view_make_room_in_fixed(struct pp_view *view)
{
    collect(view, 1);
    while (view->index.leases >= FIXED_INDEX_LEASES) {
        pinpool_reg_t *lease = pp_index_take(&view->index, &view->next_to_replace);
        if (lease)
            give_up_lease(lease);
    }
    collect(view, 1);
    return !pp_arena_is_empty(&view->leases);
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
        bool thread_ended = !view->thread;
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
    free_view_if_closed(cache->head.number);
}
