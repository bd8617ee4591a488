/* SPDX-License-Identifier: BSD-3-Clause */
/* Calling the device, to unpin and to pin. */
#include "mca/rcache/internal.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Giving pins back to the device. An amount is credited only once the device really has it. */

static void credit(struct pp_cache *cache, struct pinpool_amount amount)
{
    pp_limits_credit(cache->config.limits, amount);
    pp_amount_add(&pp_cache_account(cache, PP_TIER_PROCESS)->unpinned, amount);
    pp_amount_add(&pp_cache_account(cache, PP_TIER_NODE)->unpinned, amount);
}

/* What a device gives back late is still on its way back, although its entries are gone. */
static void owe(struct pp_cache *cache, struct pinpool_amount amount)
{
    pp_amount_add(&cache->unsettled, amount);
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++)
        pp_amount_add(&pp_cache_account(cache, tier)->dying, amount);
}

void pp_cache_forget_debt(struct pp_cache *cache, struct pinpool_amount amount)
{
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++)
        pp_amount_subtract(&pp_cache_account(cache, tier)->dying, amount);
}

static bool counts_as_unpinned(const struct pinpool_device *driver, int result)
{
    return result == 0 || (result == -EINPROGRESS && driver->settle);
}

static int call_deregister(struct pp_cache *cache, struct pp_entry *entry)
{
    const struct pinpool_device *driver = cache->config.driver;
    bool never_failed = !cache->config.counters->failed_deregistrations;
    uint64_t started = pp_stopwatch_start(&cache->unpinning);
    struct pp_call call;
    struct pp_dropping token;

    pp_entry_take_token(entry, &token);
    pp_call_begin(cache, &call);
    pp_token_drop(&token);
    int result = driver->deregister_mem(driver->context, pp_entry_device_base(entry),
                                        pp_entry_length(entry), pp_entry_handle(entry));
    pp_fork_unhide(cache, entry);
    if (never_failed && !counts_as_unpinned(driver, result))
        pp_log(PINPOOL_LOG_WARNING,
               "device %s failed to deregister memory (%s); it still counts as pinned, and will be "
               "tried again",
               driver->name, strerror(result < 0 ? -result : result));
    pp_call_end(&call);
    pp_stopwatch_stop(&cache->unpinning, started, &cache->config.counters->unpin_ns);
    return result;
}

/* The one place that deregisters. */
static bool unpin(struct pp_cache *cache, struct pp_entry *entry)
{
    struct pinpool_amount amount = pp_entry_amount(entry);

    pp_entry_change(cache, entry, PP_UNPIN_BEGUN);
    int result = call_deregister(cache, entry);
    bool unpinned = counts_as_unpinned(cache->config.driver, result);

    pp_entry_change(cache, entry, unpinned ? PP_UNPIN_SUCCEEDED : PP_UNPIN_FAILED);
    if (result == 0) {
        credit(cache, amount);
        return true;
    }
    if (unpinned) {
        owe(cache, amount);
        cache->refunds_late = true;
    } else {
        cache->stuck_error = result < 0 ? result : -result;
    }
    pp_work_request(cache);
    return unpinned;
}

void pp_cache_forget_dead(struct pp_cache *cache)
{
    while (pp_cache_has_dead(cache)) {
        struct pp_entry *entry = pp_entry_of_link(cache->dead.next);
        struct pp_dropping token;

        pp_entry_take_token(entry, &token);
        pp_entry_change(cache, entry, PP_UNPIN_BEGUN);
        pp_entry_change(cache, entry, PP_UNPIN_SUCCEEDED);
        pp_token_drop_unlocked(&token);
    }
}

bool pp_cache_unpin(struct pp_cache *cache, size_t count)
{
    bool any = pp_cache_has_dead(cache);

    if (any && pp_cache_is_bound_elsewhere(cache)) {
        pp_work_request(cache);
        return false;
    }
    for (; count && pp_cache_has_dead(cache); count--)
        unpin(cache, pp_entry_of_link(cache->dead.previous));
    return any;
}

void pp_cache_unpin_oldest(struct pp_cache *cache)
{
    if (pp_cache_is_bound_elsewhere(cache))
        pp_work_request(cache);
    else
        unpin(cache, pp_entry_of_link(cache->dead.next));
}

bool pp_cache_retry_stuck(struct pp_cache *cache)
{
    bool any = false;

    if (cache->retried || pp_list_is_empty(&cache->stuck) || pp_cache_is_bound_elsewhere(cache))
        return false;
    /* Only this thread takes entries out now, and one that fails again goes to the end. */
    const struct pp_link *last = cache->stuck.previous;
    for (bool done = false; !done;) {
        done = cache->stuck.next == last;
        cache->retried = pp_entry_of_link(cache->stuck.next);
        any |= unpin(cache, cache->retried);
    }
    cache->retried = NULL;
    return any;
}

bool pp_cache_settle(struct pp_cache *cache)
{
    const struct pinpool_device *driver = cache->config.driver;
    struct pinpool_amount owed = cache->unsettled;
    struct pp_call call;

    if (!driver->settle)
        return false;
    cache->unsettled = (struct pinpool_amount){0};
    pp_call_begin(cache, &call);
    int error = driver->settle(driver->context);
    pp_call_end(&call);
    cache->settle_failed = error && owed.objects;
    if (error) {
        pp_amount_add(&cache->unsettled, owed);
        pp_work_request(cache);
    } else if (owed.objects) {
        pp_cache_forget_debt(cache, owed);
        credit(cache, owed);
    }
    return !error;
}

bool pp_cache_settle_if_owed(struct pp_cache *cache)
{
    return cache->unsettled.objects && pp_cache_settle(cache);
}

/*
 * Calling the device to pin, and what follows if it refuses although the budget had room.
 *
 * ENOMEM and EAGAIN mean "full". The cache then evicts until the device accepts, and afterwards
 * frees a reserve below the level at which it did.
 *
 * Some drivers say EFAULT, EIO or EINVAL when they are full, and also when the request is bad.
 * Evicting on each such error would let a bad request empty the cache, so the cache experiments:
 *
 * 1. If the device refuses even the request's first page, but takes a fresh page of ours, the fault
 *    is in the caller's memory.
 * 2. If it refuses both, one entry is evicted. A full device then has room for a page; a
 *    request for rights that the device lacks fails as before.
 * 3. Otherwise up to a quarter of the cache is evicted. If that is not enough, the rest may go only
 *    if the device takes the whole range in pieces, one at a time.
 *
 * In case the program repeats its bad request, the experiments stop once a quarter of the entries
 * has gone, until a pin has succeeded again.
 */

#define FLAGS_FOR_THE_DEVICE (PP_RIGHTS | PINPOOL_ALL_ATTRIBUTES | PINPOOL_ON_DEMAND)
#define WRITE_RIGHTS (PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_WRITE | PINPOOL_REMOTE_ATOMIC)
/* A refusal may have a cause in this process alone, and each ask then shrinks other processes'
   caches for nothing. */
#define MOST_ASKS_OF_PEERS 3

bool pp_error_means_full(int error)
{
    return error == -ENOMEM || error == -EAGAIN;
}

bool pp_error_may_mean_full(const struct pp_cache *cache, int error)
{
    return cache->config.driver->vague_errors &&
           (error == -EFAULT || error == -EIO || error == -EINVAL);
}

bool pp_cache_may_evict_on_doubt(struct pp_cache *cache)
{
    uint64_t count = pp_cache_account(cache, PP_TIER_NODE)->pinned.objects;

    if (!cache->in_doubt)
        cache->fewest_to_keep = count * 3 / 4;
    cache->in_doubt = true;
    return count > cache->fewest_to_keep;
}

PP_NOINLINE void pp_cache_count_refusal(struct pp_cache *cache, uint64_t bytes,
                                        const struct pp_failure *failure)
{
    struct pp_counters *counters = cache->config.counters;

    counters->refusals++;
    counters->refused_bytes = bytes;
    counters->refused_errno = -failure->device_error;
    cache->was_short |= failure->cause == PP_FAILED_DEVICE_FULL;
}

bool pp_miss_address_is_usable(struct pp_miss *miss)
{
    uint64_t memlock = miss->cache->config.driver->memlock;
    void *base = (void *)miss->request.start;
    size_t length = miss->request.end - miss->request.start;

    if (miss->request.flags & (PINPOOL_FOREIGN_MEMORY | PP_CHUNK))
        return true;
    /* io_uring, the one device that is charged per user, pins every page for writing. */
    bool for_writing = (miss->request.flags & WRITE_RIGHTS) || memlock == PINPOOL_MEMLOCK_PER_USER;
    /* The fuller check faults the pages in. A device that is not charged may never do that, and nor
       will one that is about to refuse a range beyond its limit. */
    struct pp_shortage unused;
    bool must_stay_sparse =
        (memlock == PINPOOL_MEMLOCK_NONE && !for_writing) ||
        (miss->cache->config.may_overdraw &&
         !pp_limits_could_fit(miss->cache->config.limits, (struct pinpool_amount){length, 1},
                              PP_DEPTH_RESERVE, &unused));
    pp_engine_unlock();
    bool usable = must_stay_sparse ? pp_pages_are_mapped(base, length)
                                   : pp_pages_are_accessible(base, length, for_writing);
    pp_engine_lock();
    return usable;
}

static int register_by_address(const struct pinpool_device *driver, struct pp_entry *entry)
{
    return driver->register_mem(driver->context, pp_entry_base(entry), pp_entry_length(entry),
                                entry->flags & FLAGS_FOR_THE_DEVICE, pp_entry_handle(entry));
}

static int register_by_descriptor(const struct pinpool_device *driver, struct pp_entry *entry,
                                  int descriptor, uint64_t offset)
{
    return driver->register_dmabuf(driver->context, descriptor, offset, pp_entry_length(entry),
                                   (uintptr_t)pp_entry_device_base(entry),
                                   entry->flags & FLAGS_FOR_THE_DEVICE, pp_entry_handle(entry));
}

/* A GPU's memory goes to the device as a dma-buf if both can do that, and otherwise by address. */
static PP_NOINLINE int register_checked(const struct pinpool_device *driver, struct pp_entry *entry)
{
    const struct pp_check *check = pp_check_of(entry);
    const struct pinpool_kind *kind = &check->kind->calls;
    uint64_t offset;
    int descriptor;

    if (check->descriptor >= 0)
        return register_by_descriptor(driver, entry, check->descriptor, check->offset);
    if (!kind->export_dmabuf || !driver->register_dmabuf ||
        kind->export_dmabuf(kind->context, &check->token, entry->range.start, pp_entry_span(entry),
                            &descriptor, &offset) != 0)
        return register_by_address(driver, entry);
    int error = register_by_descriptor(driver, entry, descriptor, offset + entry->head);
    close(descriptor);
    return error == -EOPNOTSUPP ? register_by_address(driver, entry) : error;
}

/* The one place that registers. The caller's own call on the pool keeps the cache open. */
static int call_register(struct pp_cache *cache, struct pp_entry *entry)
{
    const struct pinpool_device *driver = cache->config.driver;
    uint64_t started = pp_stopwatch_start(&cache->pinning);

    pp_engine_unlock();
    if (driver->handle_size)
        memset(pp_entry_handle(entry), 0, driver->handle_size);
    int error = PP_UNLIKELY(entry->flags & PP_CHECKED) ? register_checked(driver, entry)
                                                       : register_by_address(driver, entry);
    pp_fork_unhide(cache, entry);
    pp_engine_lock();
    pp_stopwatch_stop(&cache->pinning, started, &cache->config.counters->pin_ns);
    return error > 0 ? -error : error;
}

/* Pins the range with the request's rights, and unpins it again. */
static bool device_takes(struct pp_miss *miss, uintptr_t start, size_t length)
{
    struct pp_cache *cache = miss->cache;
    const struct pp_request range = {
        .start = start, .end = start + length, .flags = miss->request.flags & ~PP_CHECKED};
    struct pp_shortage unused;

    if (!pp_miss_prepare(cache))
        return false;
    struct pp_entry *probe =
        pp_entry_create(cache, &range, PP_PENDING_RETIRED, (struct pp_interval_place){0});
    struct pinpool_amount amount = pp_entry_amount(probe);

    pp_limits_charge(cache->config.limits, amount, PP_DEPTH_ANY, &unused);
    if (call_register(cache, probe) != 0) {
        pp_limits_credit(cache->config.limits, amount);
        pp_entry_change(cache, probe, PP_PIN_FAILED);
        return false;
    }
    pp_entry_change(cache, probe, PP_PIN_SUCCEEDED);
    pp_cache_unpin(cache, 1);
    return true;
}

static bool device_takes_first_page(struct pp_miss *miss)
{
    return device_takes(miss, miss->request.start, pp_page_size);
}

static bool device_takes_it_in_pieces(struct pp_miss *miss, size_t piece)
{
    for (uintptr_t at = miss->request.start; at < miss->request.end; at += piece) {
        if (!device_takes(miss, at, PP_MIN(piece, miss->request.end - at)))
            return false;
    }
    return true;
}

static bool device_takes_a_fresh_page(struct pp_miss *miss)
{
    pp_engine_unlock();
    void *page = pp_pages_map(pp_page_size);
    pp_engine_lock();
    bool taken = page && device_takes(miss, (uintptr_t)page, pp_page_size);
    pp_engine_unlock();
    pp_pages_unmap(page, pp_page_size);
    pp_engine_lock();
    return taken;
}

/* Step 3 of the opening comment. Returns the result of the last try. */
static int evict_for_the_whole_range(struct pp_miss *miss, int error, bool *full)
{
    struct pp_cache *cache = miss->cache;
    struct pp_search search = pp_search_by(cache, PP_TIER_NODE);
    struct pinpool_amount amount = pp_entry_amount(miss->entry);
    uint64_t quarter = PP_MIN(amount.bytes, PP_MAX(search.account->pinned.bytes / 4, pp_page_size));

    if (pp_search_free(&search, (struct pinpool_amount){quarter, 1}))
        error = call_register(cache, miss->entry);
    *full = !error;
    if (!pp_error_may_mean_full(cache, error))
        return error;
    *full = device_takes_it_in_pieces(miss, pp_page_ceiling(PP_MIN(quarter, amount.bytes / 2)));
    /* Twice the request's size is room enough, unless others take it. */
    for (int tries = 2; *full && tries && pp_error_may_mean_full(cache, error); tries--) {
        if (pp_search_free(&search, amount))
            error = call_register(cache, miss->entry);
    }
    return error;
}

/* For an error that may or may not mean "full". Returns the result of the last try. Sets *full if
   the device turned out to be full, whether or not room was found. */
static int evict_on_doubt(struct pp_miss *miss, int error, bool *full)
{
    struct pp_cache *cache = miss->cache;
    struct pp_search search = pp_search_by(cache, PP_TIER_NODE);

    if (!pp_cache_may_evict_on_doubt(cache))
        return error;
    if (!device_takes_first_page(miss)) {
        if (device_takes_a_fresh_page(miss) ||
            !pp_search_free(&search, (struct pinpool_amount){0, 1}))
            return error;
        error = call_register(cache, miss->entry);
        *full = !error;
        if (!pp_error_may_mean_full(cache, error) || !device_takes_first_page(miss))
            return error;
    }
    return evict_for_the_whole_range(miss, error, full);
}

static uint64_t unpins_so_far(const struct pp_cache *cache)
{
    return pp_cache_account(cache, PP_TIER_PROCESS)->unpinned.objects +
           pp_cache_account(cache, PP_TIER_NODE)->unpinned.objects;
}

/* The device does not say what it lacks. So its own registrations go first, and then those of other
   devices that count against the same RLIMIT_MEMLOCK. unpins is from before the last try. */
static int evict_until_accepted(struct pp_miss *miss, int error, uint64_t unpins)
{
    struct pp_cache *cache = miss->cache;
    struct pp_search device = pp_search_by(cache, PP_TIER_NODE);
    struct pp_search process = pp_search_by(cache, PP_TIER_PROCESS);
    const struct pinpool_amount any = {0};
    bool settled = false;

    while (pp_error_means_full(error)) {
        cache->config.counters->device_refusals++;
        bool freed = pp_search_step(&device, any) || pp_search_step(&process, any);
        bool others_freed = unpins_so_far(cache) != unpins && !pp_search_is_exhausted(&device);

        /* The kernel may still be refunding what a closed pool, or an ended process, had pinned. */
        if (!freed && !others_freed) {
            if (settled || !pp_cache_settle(cache))
                break;
            settled = true;
        }
        unpins = unpins_so_far(cache);
        error = call_register(cache, miss->entry);
    }
    return error;
}

static int ask_peers_until_accepted(struct pp_miss *miss, int error)
{
    uint64_t deadline = 0;

    for (int asks = MOST_ASKS_OF_PEERS; asks && error && miss->last_try; asks--) {
        if (!pp_room_ask_peers(miss->cache, pp_entry_amount(miss->entry), PP_DEPTH_ANY, &deadline))
            break;
        error = call_register(miss->cache, miss->entry);
        if (!pp_error_means_full(error) && !pp_error_may_mean_full(miss->cache, error))
            break;
    }
    return error;
}

/* A device that declares nothing about itself has no queues that we know of, and so no reserve. */
static bool has_ceilings(const struct pinpool_device *driver)
{
    return driver->memlock || driver->rdma_name || driver->max_bytes || driver->max_registrations;
}

/* The device has just accepted, with nothing to spare. */
static void free_a_reserve(struct pp_cache *cache)
{
    struct pp_search process = pp_search_by(cache, PP_TIER_PROCESS);
    struct pp_search node = pp_search_by(cache, PP_TIER_NODE);

    pp_gauges_read(cache);
    if (pp_amount_is_zero(pp_account_excess(process.account, process.account->used)) &&
        pp_amount_is_zero(pp_account_excess(node.account, node.account->used)))
        pp_account_learn_from_refusal(node.account);
    pp_search_free_excess(&process);
    pp_search_free_excess(&node);
}

static PP_NOINLINE int describe_failure(struct pp_miss *miss, int error, bool full)
{
    const struct pp_cache *cache = miss->cache;

    *miss->failure = (struct pp_failure){
        .cause = full ? PP_FAILED_DEVICE_FULL : PP_FAILED_DEVICE,
        .device_error = error,
        .used = pp_amount_excess(cache->config.device->account->used, pp_entry_amount(miss->entry)),
        .largest = pp_limits_largest(cache->config.limits, PP_TIER_NODE, PP_DEPTH_ORDINARY)};
    return full ? -EAGAIN : error;
}

static PP_NOINLINE int make_room_and_retry(struct pp_miss *miss, int error, uint64_t unpins)
{
    struct pp_cache *cache = miss->cache;
    bool full = false;

    if (!pp_miss_address_is_usable(miss)) {
        describe_failure(miss, error, false);
        miss->failure->cause = PP_FAILED_ADDRESS;
        return -EFAULT;
    }
    if (!pp_error_means_full(error)) {
        error = evict_on_doubt(miss, error, &full);
        cache->config.counters->device_refusals += full;
    }
    if (pp_error_means_full(error)) {
        error = evict_until_accepted(miss, error, unpins);
        full = !error || pp_error_means_full(error);
    }
    if (!full)
        return error ? describe_failure(miss, error, false) : 0;
    error = ask_peers_until_accepted(miss, error);
    struct pp_device *device = cache->config.device;
    device->accepts = pp_amount_excess(device->account->used, pp_entry_amount(miss->entry));
    if (error)
        return describe_failure(miss, error,
                                pp_error_means_full(error) || pp_error_may_mean_full(cache, error));
    if (has_ceilings(cache->config.driver))
        free_a_reserve(cache);
    return 0;
}

/*
 * A GPU has a ceiling of its own, and some drivers say EFAULT at it. Only the same budget's entries
 * can make room there. ENOMEM may also mean that the device has no registration left, which one of
 * the host's cures; EAGAIN is rdma.max, as for any memory.
 */
static PP_NOINLINE int make_room_for_foreign(struct pp_miss *miss, int error, uint64_t unpins)
{
    struct pp_cache *cache = miss->cache;
    struct pp_search device = pp_search_by(cache, PP_TIER_NODE);

    while ((error == -ENOMEM || error == -EFAULT) &&
           pp_kind_budget_evict(pp_check_of(miss->entry))) {
        cache->config.counters->device_refusals++;
        error = call_register(cache, miss->entry);
    }
    if (error == -ENOMEM && pp_search_free(&device, (struct pinpool_amount){0, 1}))
        error = call_register(cache, miss->entry);
    if (error == -EAGAIN)
        return make_room_and_retry(miss, error, unpins);
    if (error != -ENOMEM)
        return error ? describe_failure(miss, error, false) : 0;
    *miss->failure = (struct pp_failure){.cause = PP_FAILED_KIND_FULL, .device_error = error};
    return -EAGAIN;
}

int pp_miss_pin(struct pp_miss *miss)
{
    struct pp_cache *cache = miss->cache;
    uint64_t unpins = unpins_so_far(cache);
    unsigned explanations = cache->config.driver->vague_errors ? pp_failure_count() : 0;
    int error = call_register(cache, miss->entry);

    if (PP_UNLIKELY(error) && miss->request.claim && (miss->request.flags & PINPOOL_FOREIGN_MEMORY))
        return make_room_for_foreign(miss, error, unpins);
    if (PP_UNLIKELY(error)) {
        /* A driver that explained its error knows that it does not mean "full". */
        bool may_be_full = pp_error_means_full(error) || (pp_error_may_mean_full(cache, error) &&
                                                          pp_failure_count() == explanations);
        /* Nothing is evicted for a merged request, since the bare one may well fit. */
        if (!may_be_full || miss->merged)
            return describe_failure(miss, error, pp_error_means_full(error));
        if ((error = make_room_and_retry(miss, error, unpins)))
            return error;
    }
    struct pp_device *device = cache->config.device;
    device->accepts = pp_amount_max(device->accepts, device->account->used);
    cache->in_doubt = false;
    return 0;
}
