/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Forks. Without a cache, a fork has nothing to do with a buffer that the program has released. To
 * keep that true, idle entries are unpinned before each fork. The kernel would otherwise copy them.
 *
 * Where a device's pins do not survive a fork unharmed (enum pinpool_fork), the cache is *at risk*.
 * It is emptied altogether, and keeps nothing new until the fork is over. What the program still
 * holds fares as it would without us, and goes at its release.
 */
#include "mca/rcache/internal.h"
#include "opal/sys/mappings/mappings.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/thread.h"

/* For each unpin, beyond a nanosecond for each byte. */
#define PATIENCE_NS (250 * PP_NS_PER_MS)
/* Hiding a range from children can add two mappings. With one entry for every eight mappings that
   the process may have, the cache takes a quarter of them at most. */
#define MAPPINGS_PER_ENTRY 8

static _Atomic uint64_t forks_begun;
static _Atomic uint64_t forks_ended;

static bool is_at_risk(const struct pp_cache *cache)
{
    return cache->fork_effect == PINPOOL_FORK_HIDES || cache->fork_effect == PINPOOL_FORK_SPOILS;
}

/* Keeps each cache open while act unlocks. */
static PP_NOINLINE void for_each_cache(void (*act)(struct pp_cache *cache))
{
    for (struct pp_cache *cache = pp_engine.caches; cache; cache = cache->next) {
        if (cache->stopping)
            continue;
        cache->forkers++;
        act(cache);
        cache->forkers--;
        pp_engine_announce_progress();
    }
}

/* A fork copies neither shared memory nor a GPU's. */
static void retire_idle_private_entries(struct pp_cache *cache)
{
    for (struct pp_interval *range = pp_interval_first_overlap(&cache->listed, 0, UINTPTR_MAX),
                            *next;
         range; range = next) {
        struct pp_entry *entry = pp_entry_of_range(range);

        next = pp_interval_next_overlap(range, 0, UINTPTR_MAX);
        if (pp_entry_is_evictable(entry) && !(entry->flags & PP_WAY_OF_PINNING) &&
            !pp_entry_is_held(entry))
            pp_entry_change(cache, entry, PP_DROPPED);
    }
}

/* The worker unpins, and not this thread, which may hold a lock that the device's callback needs.
 */
static void await_worker(struct pp_cache *cache)
{
    struct pp_device *device = cache->config.device;
    const struct pp_account *node = device->account;
    uint64_t unpins_left = cache->config.counters->registrations + node->dying.objects;
    uint64_t unpinned = UINT64_MAX;
    uint64_t deadline = 0;

    pp_work_request(cache);
    pp_device_wake(device);
    pp_device_replace_worker(device);
    while (node->dying.objects > cache->unsettled.objects) {
        if (unpinned != node->unpinned.objects + cache->unsettled.objects) {
            unpinned = node->unpinned.objects + cache->unsettled.objects;
            deadline = pp_now_ns() + PATIENCE_NS + node->dying.bytes;
            /* Other threads' unmaps may keep adding to the work. */
            if (unpins_left-- == 0)
                return;
        }
        if (!pp_engine_wait_for_progress_until(deadline) || pp_now_ns() > deadline)
            return;
    }
    pp_cache_settle_if_owed(cache);
}

/* Hidden pages must be unpinned before the fork, even from a thread that is not the owner's. */
static void empty(struct pp_cache *cache)
{
    if (cache->config.owner_only && cache->fork_effect == PINPOOL_FORK_HIDES) {
        pp_cache_flush_locked(cache, 0, UINTPTR_MAX, 0);
        return;
    }
    pp_entries_retire(cache, 0, UINTPTR_MAX, PP_DROPPED, 0);
    if (cache->config.owner_only)
        pp_work_request(cache);
    else if (cache->config.device->account->dying.objects)
        await_worker(cache);
}

static void prepare_cache(struct pp_cache *cache)
{
    const struct pp_cache_config *config = &cache->config;
    bool is_own_thread = config->driver->is_own_thread && !pp_cache_is_bound_elsewhere(cache);

    if (is_at_risk(cache)) {
        empty(cache);
    } else if (config->driver->memlock != PINPOOL_MEMLOCK_LOCKED &&
               (!config->owner_only || is_own_thread)) {
        retire_idle_private_entries(cache);
        if (is_own_thread)
            pp_cache_finish_unpinning(cache);
        else if (config->device->account->dying.objects)
            await_worker(cache);
    }
}

static void before_fork(void)
{
    forks_begun++;
    /* A leaf lock is held here only if a signal handler interrupted the library and forked. */
    if (pp_holds_leaf_lock())
        return;
    PP_NO_CANCELLATION;
    pp_engine_lock();
    for_each_cache(prepare_cache);
    pp_engine_unlock();
}

static void after_fork_in_parent(void)
{
    forks_ended++;
}

static void after_fork_in_child(void)
{
    forks_begun = forks_ended = 0;
}

static void install_handlers(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* Not at load time. Handlers run in reverse order, and ours must come before that of an allocator,
   which takes the allocator's locks. */
void pp_fork_install_handlers(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, install_handlers);
}

/* Gives children the entry's pages back, which libibverbs hides when it registers them, and again
   if a deregistration finds a hole. The kernel refuses part of a huge page, so larger units are
   tried in turn. */
void pp_fork_unhide(const struct pp_cache *cache, const struct pp_entry *entry)
{
    const uintptr_t units[] = {pp_page_size, PP_HUGE_PAGE_SIZE, (uintptr_t)1 << 30};

    if (PP_LIKELY(cache->fork_effect != PINPOOL_FORK_HIDES_NEEDLESSLY) ||
        (entry->flags & PP_TAKES_NO_BYTES))
        return;
    for (size_t i = 0; i < PP_COUNT_OF(units); i++) {
        uintptr_t start = entry->range.start & -units[i];
        uintptr_t end = (entry->range.end + units[i] - 1) & -units[i];

        if (PP_RAW(madvise, start, end - start, MADV_DOFORK) != -EINVAL)
            return;
    }
}

/* Not at the open, since a program may call ibv_fork_init() until its first registration. */
static PP_NOINLINE void ask_driver(struct pp_cache *cache)
{
    const struct pinpool_device *driver = cache->config.driver;
    struct pp_account *process = pp_cache_account(cache, PP_TIER_PROCESS);

    pp_engine_unlock();
    enum pinpool_fork effect =
        driver->fork_effect ? driver->fork_effect(driver->context) : PINPOOL_FORK_SAFE;
    uint64_t mappings = effect == PINPOOL_FORK_HIDES ? pp_mappings_limit() : 0;
    pp_engine_lock();

    cache->asked_about_fork = true;
    cache->fork_effect = effect;
    if (mappings) {
        process->most_objects = mappings / MAPPINGS_PER_ENTRY;
        process->is_observed = true;
    }
}

static void finish_unpinning_if_shared(struct pp_cache *cache)
{
    if (is_at_risk(cache) && !cache->config.owner_only)
        pp_cache_finish_unpinning(cache);
}

uint64_t pp_fork_before_pin(struct pp_cache *cache)
{
    if (PP_UNLIKELY(!cache->asked_about_fork))
        ask_driver(cache);
    /* libibverbs counts hidden pages by address, for the whole process. While a dead entry is still
       counted, it would not hide the new pages at the same address. */
    if (PP_UNLIKELY(cache->fork_effect == PINPOOL_FORK_HIDES)) {
        if (cache->config.owner_only)
            pp_cache_finish_unpinning(cache);
        for_each_cache(finish_unpinning_if_shared);
    }
    return forks_ended;
}

bool pp_fork_has_harmed_pin(const struct pp_cache *cache, uint64_t before)
{
    return is_at_risk(cache) && forks_begun != before;
}
