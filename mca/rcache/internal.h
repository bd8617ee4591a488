/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the files of the rcache share: the structs, and then the calls of each file.
 *
 * Every function here is called under the mutex. "Unlocks" means that it may release the mutex and
 * take it again, so that the caller must not rely on anything that it saw before.
 */
#ifndef PP_MCA_RCACHE_INTERNAL_H
#define PP_MCA_RCACHE_INTERNAL_H

#include "mca/rcache/entry.h"
#include "opal/util/lock.h"

/* A long job releases the mutex after this many entries or leases, which take about 0.1 ms. */
#define PP_SLICE 512

/* How long a request waits for a pool whose owner must do the unpinning. */
#define PP_WAIT_FOR_OWNER_MS 100

/* Each account queues its caches by the age of their oldest entries. This is a cache's place
   there. */
struct pp_cache_turn {
    struct pp_queue_node node; /* the key is no later than any in the cache's LRU */
    struct pp_cache *cache;    /* NULL while it is not queued */
};

/* See cycles.c. */
struct pp_cycles {
    struct pp_sample *samples; /* NULL until the cache first evicts */
    struct pinpool_amount evicted;
    uint64_t period;
    unsigned regularity;
};

/* The time spent in one of the driver's callbacks. */
struct pp_stopwatch {
    unsigned calls_to_skip;
};

struct pp_miss;

struct pp_cache {
    /* Set before the cache is shared. */
    struct pp_cache_head head;
    struct pp_cache_config config;
    unsigned fork_generation;
    uint64_t serial;

    /* Under the mutex, from here on. */
    struct pp_cache *next; /* in order of number */
    struct pp_arena entries;
    struct pp_arena checked_entries;
    struct pp_link views;
    bool stopping;

    /* Each entry is in the places that its state says. */
    struct pp_interval_tree listed;
    struct pp_interval_tree retired;
    struct pp_priority_queue lru;
    struct pp_priority_queue to_look_at; /* by the time at which their leases were revoked */
    struct pp_link dead;
    struct pp_link stuck;
    struct pp_link to_sweep; /* checks, the next that is due first */

    /* Eviction. */
    struct pp_cache_turn turns[PP_TIERS];
    struct pp_cycles cycles;
    size_t chunks;
    struct pp_link with_chunks; /* in the device's list, while it has any */

    /* Deferred work. */
    struct pp_link with_work;        /* in the device's list; next is NULL if it is not */
    atomic_bool has_work;            /* read without the mutex by pp_cache_progress() */
    struct pinpool_amount unsettled; /* deregistered, but not yet given back by the device */
    struct pp_entry *retried;        /* the stuck entry that a thread is unpinning again, or NULL */
    uint64_t next_retry;
    int stuck_error;
    bool refunds_late;
    bool settle_failed; /* the last call of the driver's settle did */

    /* What misses have learnt. */
    uint64_t longest_charged; /* the longest request that fitted after evicting; see charge() */
    struct {
        uintptr_t start, end;
    } last_miss;             /* the bytes that it asked for; see merge.c */
    unsigned good_addresses; /* in a row; see may_skip_address_check() */
    bool in_doubt;           /* an error since the last good pin may mean "full"; see pin.c */
    uint64_t fewest_to_keep; /* registrations that evicting on doubt must leave */
    bool was_short;          /* a request was refused, or drew on the reserve; see merge.c */
    bool asked_about_fork;
    _Atomic(enum pinpool_fork) fork_effect; /* tripwires read it without the mutex */
    unsigned forkers; /* threads that are emptying the cache for a fork; a close waits for them */
    struct pp_stopwatch pinning;
    struct pp_stopwatch unpinning;
};

/* A call into a cache's driver or allocator, made with the mutex released. The cache cannot close
   while it lasts. */
struct pp_call {
    struct pp_link in_device;
    struct pp_cache *cache;
    uint64_t ticket;
    pthread_t thread;
};

struct pp_device {
    struct pp_account *account;
    struct pp_link with_work;      /* caches */
    struct pp_link with_chunks;    /* caches */
    struct pp_link calls;          /* oldest first */
    struct pinpool_amount accepts; /* an estimate of what it can hold; see cache.c */
    bool stopping;

    /* Its thread; see worker.c. */
    struct pp_worker *worker;
    bool has_had_a_worker;
    bool work_requested;
    bool worker_defers;    /* to its wakers, one of which is an event loop */
    bool worker_will_look; /* soon, without a wake */
    bool is_in_epoll;
    int doorbell_fd;
    int epoll_fd;
    int wake_fd;

    /* These are used without the mutex. */
    atomic_bool uses_epoll; /* otherwise it sleeps on the futex */
    _Atomic uint32_t wakes; /* that futex */
    atomic_bool is_asleep;
    atomic_bool is_unreachable; /* the program has closed wake_fd */
    _Atomic uint64_t bytes_to_unpin;
    struct pp_device *_Atomic next; /* in the engine's list */

    struct pp_account *gauged[PP_TIERS]; /* the accounts that its thread reads, or NULL */
    unsigned reading_interval;           /* in ms; 0 while none is near its ceiling */
    uint64_t next_reading;               /* a time */
};

#define PP_KIND_BUDGETS 32

struct pp_engine {
    pthread_mutex_t mutex;
    pthread_cond_t progress; /* a call ended, or a pending entry was decided */
    unsigned waiters;
    struct pp_cache *caches;
    /* Hooks go through this list without the mutex, and count themselves while they do. */
    struct pp_device *_Atomic devices;
    _Atomic unsigned hooks_among_devices;
    struct pp_interval_tree tripwires;
    uint64_t tickets;
    uint64_t serials; /* of caches and checks */
    struct pp_link tokens_to_drop;
    _Atomic size_t dying_tokens; /* in that list, or being dropped; read without the mutex */
    _Atomic size_t checks;       /* likewise */
    struct pp_kind_budget kind_budgets[PP_KIND_BUDGETS];
};

extern struct pp_engine pp_engine __attribute__((visibility("hidden")));

/* Releases that were posted for the next holder of the mutex to finish; see release.c. */
struct pp_posted {
    _Atomic uint64_t tickets;
    _Atomic uint64_t finished; /* written under the mutex */
};

extern struct pp_posted pp_posted __attribute__((visibility("hidden")));

void pp_posted_finish_all(void); /* unlocks */

static inline bool pp_releases_are_posted(void)
{
    return pp_posted.finished != pp_posted.tickets;
}

static inline struct pp_account *pp_cache_account(const struct pp_cache *cache, enum pp_tier tier)
{
    return cache->config.limits[tier].account;
}

static inline bool pp_cache_draws_on(const struct pp_cache *cache, const struct pp_account *account)
{
    return pp_cache_account(cache, PP_TIER_POOL) == account ||
           pp_cache_account(cache, PP_TIER_PROCESS) == account ||
           pp_cache_account(cache, PP_TIER_NODE) == account;
}

static inline bool pp_cache_is_bound_elsewhere(const struct pp_cache *cache)
{
    return PP_UNLIKELY(cache->config.driver->is_own_thread) &&
           !cache->config.driver->is_own_thread(cache->config.driver->context);
}

/* If not, the allocator's blocks are like any other memory. */
static inline bool pp_cache_keeps_chunks(const struct pp_cache *cache)
{
    return !pp_monitor_why_not(cache->config.monitors) ||
           pp_monitor_is_waived(cache->config.monitors);
}

static inline bool pp_cache_has_dead(const struct pp_cache *cache)
{
    return !pp_list_is_empty(&cache->dead);
}

static inline bool pp_cache_has_failed_work(const struct pp_cache *cache)
{
    return !pp_list_is_empty(&cache->stuck) || cache->unsettled.objects;
}

/* mutex.c: the mutex, and waiting and waking under it. */

static inline void pp_engine_lock(void)
{
    pp_leaf_lock(&pp_engine.mutex);
    if (PP_UNLIKELY(pp_releases_are_posted()))
        pp_posted_finish_all();
}

static inline void pp_engine_unlock(void)
{
    pp_leaf_unlock(&pp_engine.mutex);
}

static inline void pp_engine_announce_progress(void)
{
    if (pp_engine.waiters)
        pthread_cond_broadcast(&pp_engine.progress);
}

/* Spins for a few microseconds at most, and never sleeps. Says whether it has the mutex. */
bool pp_engine_lock_if_soon_free(void);
void pp_engine_end_slice(void);                        /* unlocks */
void pp_engine_wait_for_progress(void);                /* unlocks */
bool pp_engine_wait_for_progress_until(uint64_t time); /* unlocks; false once the time has come */

void pp_call_begin(struct pp_cache *cache, struct pp_call *call); /* leaves the mutex released */
void pp_call_end(struct pp_call *call);                           /* takes it again */
/* Whether another thread is in a call with that ticket or an older one, for a cache of the device
   that draws on the account. */
bool pp_device_has_call(const struct pp_device *device, const struct pp_account *account,
                        uint64_t ticket);
/* Unlocks, until the cache's calls that are under way have ended. */
void pp_cache_await_calls(struct pp_cache *cache);

/* These go around a callback. pp_stopwatch_start() gives 0 for one that is not to be timed. */
uint64_t pp_stopwatch_start(struct pp_stopwatch *stopwatch);
void pp_stopwatch_stop(struct pp_stopwatch *stopwatch, uint64_t started, uint64_t *total);

/* pin.c. The functions named pp_miss_ unlock. */

bool pp_error_means_full(int error);
/* Whether the cache's driver may also use this error to mean "full". */
bool pp_error_may_mean_full(const struct pp_cache *cache, int error);
/* Whether an entry may be evicted to find out what such an error means. See pin.c. */
bool pp_cache_may_evict_on_doubt(struct pp_cache *cache);
void pp_cache_count_refusal(struct pp_cache *cache, uint64_t bytes,
                            const struct pp_failure *failure);
/* Asks the kernel whether the range could be pinned with the request's rights. */
bool pp_miss_address_is_usable(struct pp_miss *miss);
/* Has the device pin the entry, which is charged, and makes room if the device refuses. */
int pp_miss_pin(struct pp_miss *miss);

/* Unpinning. Each unlocks, except the two that forget. A cache that is bound to another thread
   unpins nothing, and keeps the work for that thread. */

/* Takes late refunds, which have come or never will, out of the accounts' dying amounts. */
void pp_cache_forget_debt(struct pp_cache *cache, struct pinpool_amount amount);
/* For a forced close that cannot call the driver: frees the dead entries, still pinned. */
void pp_cache_forget_dead(struct pp_cache *cache);
/* Unpins up to that many dead entries, the most recently dead first. False if there was none. */
bool pp_cache_unpin(struct pp_cache *cache, size_t count);
/* There must be a dead entry. */
void pp_cache_unpin_oldest(struct pp_cache *cache);
/* These say whether the device gave anything back. */
bool pp_cache_retry_stuck(struct pp_cache *cache);
bool pp_cache_settle(struct pp_cache *cache);
bool pp_cache_settle_if_owed(struct pp_cache *cache);

/* cycles.c */

bool pp_cycles_prepare(struct pp_cache *cache); /* unlocks; false if there is no memory */
void pp_cycles_destroy(struct pp_cache *cache); /* with no lock held */
void pp_cycles_note_eviction(struct pp_cache *cache, const struct pp_entry *entry);
void pp_cycles_note_miss(struct pp_cache *cache, uintptr_t start);
/* Whether the cache's oldest entry, last used at that time, is part of a cycle and should stay. */
bool pp_cycles_spare_oldest(struct pp_cache *cache, uint64_t last_use);

/* room.c */

/* One search for room in an account, which may take many steps. Set the first three fields, and
   leave the rest zero. Each evicting miss clears one, which is far slower beyond 80 bytes. */
struct pp_search {
    struct pp_account *account;
    struct pp_cache *cache;   /* whose caller is searching; NULL on a library thread */
    struct pp_device *device; /* the cache's, or the one whose thread this is */

    bool for_a_miss;         /* the victims need not be strictly the oldest */
    bool takes_from_threads; /* it may evict from caches that are bound to other threads */
    bool is_outrun;          /* by threads that refill the cache, and so evicts no more */
    bool retried;
    uint32_t evictions;
    uint64_t rounds;
    uint64_t most_objects;             /* that the account was seen to hold */
    uint64_t refilled_since;           /* when it had evicted that many; or 0 */
    struct pinpool_amount handed_over; /* evicted, and left for another thread to unpin */
};

static inline struct pp_search pp_search_by(struct pp_cache *cache, enum pp_tier tier)
{
    return (struct pp_search){
        .account = pp_cache_account(cache, tier), .cache = cache, .device = cache->config.device};
}

/* Whether the searching thread may call that cache's driver. A library thread keeps to its own
   device, so that a slow device holds up no other. */
static inline bool pp_search_may_call(const struct pp_search *search, const struct pp_cache *cache)
{
    if (PP_UNLIKELY(cache->config.driver->is_own_thread))
        return search->cache && !pp_cache_is_bound_elsewhere(cache);
    return cache == search->cache ||
           (!cache->config.owner_only && (search->cache || cache->config.device == search->device));
}

/* Evicts that much, and at least one entry. False if none is idle. Unlocks. */
bool pp_search_evict(struct pp_search *search, struct pinpool_amount wanted);

/* The rest unlock too. */

/* One step towards room, the cheapest that there is. False when nothing more can be done, which
   every search comes to even while other threads keep refilling the cache. */
bool pp_search_step(struct pp_search *search, struct pinpool_amount wanted);
/* Takes steps until that much was freed, or no more can be. Says whether anything was. */
bool pp_search_free(struct pp_search *search, struct pinpool_amount wanted);
/* Takes steps until the account is within its observed limits. Says whether anything was freed. */
bool pp_search_free_excess(struct pp_search *search);
bool pp_search_is_exhausted(const struct pp_search *search);
/* Waits for what the account's devices give back late. */
bool pp_search_settle(const struct pp_search *search);
/* Charges, freeing room until the amount fits. */
bool pp_room_charge(struct pp_cache *cache, struct pinpool_amount amount, enum pp_depth depth,
                    bool ask_peers, struct pp_shortage *shortage);
/* The same for a charge that has just failed, with the mutex held since. */
bool pp_room_free_and_charge(struct pp_cache *cache, struct pinpool_amount amount,
                             enum pp_depth depth, bool ask_peers, struct pp_shortage *shortage);
/* Asks other processes for room, and says whether another try is worth it. See ask in struct
   pinpool_mpool_component. */
bool pp_room_ask_peers(struct pp_cache *cache, struct pinpool_amount amount, enum pp_depth depth,
                       uint64_t *deadline);

/* worker.c. Those that take readings unlock. */

/* Sets up the gauges of a new cache. */
void pp_gauges_start(struct pp_cache *cache);
static inline bool pp_cache_is_near_a_ceiling(const struct pp_cache *cache)
{
    return pp_account_reading_interval(pp_cache_account(cache, PP_TIER_PROCESS)) ||
           pp_account_reading_interval(pp_cache_account(cache, PP_TIER_NODE));
}

/* Has the device's thread take readings, if a gauge of the device is near its ceiling. */
void pp_gauges_arm_timer(struct pp_device *device);
/* Takes new readings of the cache's gauges. */
void pp_gauges_read(struct pp_cache *cache);
void pp_gauges_read_if_due(struct pp_cache *cache, struct pinpool_amount more);

void pp_device_wake(struct pp_device *device); /* with or without the mutex, from any context */
/* Queues the cache for its device's thread. Safe inside malloc and in a signal handler. */
void pp_work_request(struct pp_cache *cache);
/* For a device that is_unreachable. Unlocks. */
void pp_device_replace_worker(struct pp_device *device);
/* One slice of the cache's queued work. False if no more is due at once. Unlocks. */
bool pp_work_do_slice(struct pp_cache *cache, bool may_call_driver);

/* invalidate.c */

/* Unpins all that is dead or stuck, and waits for other threads that are doing so. Unlocks. */
void pp_cache_finish_unpinning(struct pp_cache *cache);
/* Retires and unpins what overlaps the range and has none of the spared flags. Returns what
   pp_cache_flush() does. Unlocks. */
int pp_cache_flush_locked(struct pp_cache *cache, uintptr_t start, uintptr_t end, unsigned spared);
struct pinpool_amount pp_cache_stuck_within(struct pp_cache *cache, uintptr_t start, uintptr_t end);

/* fork.c. These go around a pin, to find whether a fork in between may have harmed it.
   pp_fork_before_pin() unlocks, and gives the value for `before`. */
uint64_t pp_fork_before_pin(struct pp_cache *cache);
bool pp_fork_has_harmed_pin(const struct pp_cache *cache, uint64_t before);
/* With no lock held: the first after each call of the driver, the second before a cache starts. */
void pp_fork_unhide(const struct pp_cache *cache, const struct pp_entry *entry);
void pp_fork_install_handlers(void);

/* miss.c */

struct pp_miss {
    struct pp_cache *cache;
    struct pp_request request;
    struct pp_failure *failure;
    bool cacheable; /* to be watched, and kept after its release */
    bool last_try;  /* the caller has no smaller request to fall back on */
    bool merged;    /* the request was widened to take in other entries */
    /* From the look-up, if there was one. Its parent is NULL unless the mutex was held since. */
    struct pp_interval_place place;

    /* Filled in on the way. */
    struct pp_entry *entry;
    bool watched; /* so the range is mapped, and was writable when it was examined */
};

static inline int pp_miss_fail(struct pp_miss *miss, enum pp_failure_cause cause, int error)
{
    *miss->failure = (struct pp_failure){.cause = cause};
    return error;
}

static inline void pp_failure_of_limit(const struct pp_cache *cache,
                                       const struct pp_shortage *shortage, enum pp_depth depth,
                                       struct pp_failure *failure)
{
    *failure = (struct pp_failure){
        .cause = PP_FAILED_LIMIT,
        .tier = shortage->tier,
        .short_of = shortage->units,
        .used = pp_cache_account(cache, shortage->tier)->used,
        .largest = pp_limits_largest(cache->config.limits, shortage->tier, depth)};
}

/* Has the entry serve this request alone. reason is the counter that says why. */
void pp_miss_serve_uncached(struct pp_miss *miss, uint64_t *reason);

/* The steps, in their order. Each unlocks. */

/* Makes sure that the cache's arena has an entry. False if it cannot grow. */
bool pp_miss_prepare(struct pp_cache *cache);
bool pp_miss_prepare_arena(struct pp_arena *arena);
/* The mutex must have been held since the arena was prepared. */
int pp_miss_list_entry(struct pp_miss *miss);
enum pp_watch pp_miss_watch(struct pp_miss *miss, bool vouched);
/* Frees the pending entry, as pp_miss_charge_and_pin() does if it fails. */
void pp_miss_abandon_entry(struct pp_miss *miss);
int pp_miss_charge_and_pin(struct pp_miss *miss);

/* checked.c */

/* Fills the struct in, and charges its budget. */
void pp_check_begin(struct pp_check *check, struct pp_cache *cache,
                    const struct pp_request *request);
void pp_check_note_death(struct pp_check *check);
void pp_check_end(struct pp_check *check);
/* Whether a checked entry that covers the request's pages is of the very bytes that it names. */
bool pp_check_covers(const struct pp_entry *entry, const struct pp_request *request);

/* A token on its way to its kind's drop, which is called with the mutex released. It is a copy,
   since the entry and its pool may go as soon as that is so. */
struct pp_dropping {
    void (*drop)(const struct pinpool_token *token); /* NULL: there is nothing to drop */
    struct pinpool_token token;
};

void pp_check_take_token(struct pp_check *check, struct pp_dropping *dropping);

/* For an entry that is dead or pending, of any sort. */
static inline void pp_entry_take_token(struct pp_entry *entry, struct pp_dropping *dropping)
{
    dropping->drop = NULL;
    if (PP_UNLIKELY(entry->flags & PP_CHECKED))
        pp_check_take_token(pp_check_of(entry), dropping);
}

void pp_token_drop(const struct pp_dropping *dropping);
/* The same under the mutex, which it unlocks. */
void pp_token_drop_unlocked(const struct pp_dropping *dropping);
/* Drops the tokens of all dead entries, and releases the mutex. It never waits for the mutex. */
void pp_checks_drop_tokens_and_unlock(void);

/* Unpins one idle entry of the check's budget. False if none was found. Unlocks. */
bool pp_kind_budget_evict(const struct pp_check *check);
/* Asks the kind about the whole of a pinned entry, and retires it if it is stale. Unlocks. */
bool pp_check_or_retire(struct pp_check *check);
/* Does that for the idle entries that are due, and for at least that many. Unlocks. */
void pp_sweep(struct pp_cache *cache, unsigned at_least);

/* These two end as pp_miss_charge_and_pin() does, and unlock. */

/* For a listed entry whose range was not watched, could not be, or was vouched for. */
int pp_miss_pin_unwatched(struct pp_miss *miss, enum pp_watch watch);
/* For a request with a claim. It lists the entry itself. */
int pp_miss_pin_descriptor(struct pp_miss *miss);

/* merge.c. Widens the request if that pays, and says whether it did. */
bool pp_merge_widen(struct pp_cache *cache, struct pp_request *request);

#endif
