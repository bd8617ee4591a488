/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device's thread, the worker. Each device has its own, so a slow one holds up no other.
 *
 * It serves a queue of the device's caches that have something to do: dead entries to unpin, failed
 * deregistrations to retry, late refunds to collect, or entries to sweep or look at again. A cache
 * whose driver may be called only by its owner does that work in pp_cache_progress(). The worker
 * also delivers the reports that hooks have queued, reads the gauges, and answers other processes.
 *
 * It sleeps on a futex, or in epoll if there is a doorbell. poll() would not do, since it fails
 * once the program has lowered RLIMIT_NOFILE to 0.
 */
#include "mca/rcache/internal.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/descriptor.h"
#include "opal/util/log.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

/* While memory keeps going away the worker polls, which spares each munmap a wake-up. */
#define BUSY_INTERVAL_MS 5
#define RETRY_INTERVAL_MS 250
/* After this many unpins, the device's next cache has its turn. */
#define UNPINS_IN_A_TURN 64

#define NO_TIMEOUT (-1)

/* If the program closes our descriptors, a worker in epoll may never wake. It is then dismissed,
   and this is all that it still owns. */
struct pp_worker {
    pthread_t thread;
    struct pp_device *device; /* under the mutex; NULL once it is dismissed */
};

static PP_THREAD_LOCAL bool is_a_worker;

/* Waking. */

void pp_device_wake(struct pp_device *device)
{
    device->wakes++;
    if (!device->uses_epoll)
        PP_RAW(futex, &device->wakes, FUTEX_WAKE_PRIVATE, 1);
    else if (PP_RAW(write, pp_fd_checked(device->wake_fd), &(uint64_t){1}, sizeof(uint64_t)) < 0)
        device->is_unreachable = true;
}

PP_NOINLINE void pp_work_request(struct pp_cache *cache)
{
    struct pp_device *device = cache->config.device;

    atomic_store_explicit(&cache->has_work, true, memory_order_relaxed);
    if (!cache->with_work.next)
        pp_list_append(&device->with_work, &cache->with_work);
    if (!cache->config.owner_only)
        atomic_store_explicit(&device->bytes_to_unpin, device->account->dying.bytes,
                              memory_order_relaxed);
    device->work_requested = true;
    if (!device->worker_will_look)
        pp_device_wake(device);
    device->worker_will_look = true;
}

/* Any one worker can deliver the queued reports. One that is awake does so before it sleeps. */
uint64_t pp_rcache_hurry(void)
{
    bool has_reports = pp_monitor_has_queued();
    uint64_t bytes = 0;

    pp_engine.hooks_among_devices++;
    for (struct pp_device *device = pp_engine.devices; device; device = device->next) {
        bytes += device->is_unreachable ? 0 : device->bytes_to_unpin;
        if ((has_reports || device->bytes_to_unpin) && atomic_exchange(&device->is_asleep, false)) {
            pp_device_wake(device);
            has_reports = false;
        }
    }
    pp_engine.hooks_among_devices--;
    return is_a_worker ? 0 : bytes;
}

bool pp_rcache_tokens_linger(void)
{
    return !is_a_worker &&
           (pp_engine.dying_tokens || (pp_engine.checks && pp_monitor_has_queued()));
}

/*
 * Taking readings of the kernel's counts (mca/budget/gauge.h says why and when).
 *
 * A miss takes one when the cache has grown. Near a ceiling the device's worker takes them too, so
 * that the reserve is freed again after a connection has used it, even while the program makes no
 * call.
 */

/* Another thread may open the gauge's files meanwhile, and the first to do so wins. */
static PP_NOINLINE void read_gauge(struct pp_account *account,
                                   struct pp_reading (*read)(struct pp_gauge *))
{
    struct pp_gauge gauge = account->gauge;
    const bool had_files = gauge.files.count;

    if (account->readers++ == 0) {
        account->most_used = account->used;
        account->least_pinned = account->pinned;
    }
    pp_engine_unlock();
    struct pp_reading reading = read(&gauge);
    pp_engine_lock();
    account->readers--;
    if (!account->gauge.files.count)
        account->gauge.files = gauge.files;
    else if (!had_files)
        pp_gauge_close(&gauge.files);
    pp_gauge_update(&account->gauge, reading, pp_account_gauged(account, account->least_pinned),
                    pp_account_gauged(account, account->most_used), account->reserve_millionths);
    account->is_observed |= account->gauge.has_ceiling;
}

static unsigned shortest_interval(const struct pp_device *device)
{
    unsigned shortest = 0;

    for (int tier = 0; tier < PP_TIERS; tier++) {
        unsigned interval =
            device->gauged[tier] ? pp_account_reading_interval(device->gauged[tier]) : 0;

        if (interval && (!shortest || interval < shortest))
            shortest = interval;
    }
    return shortest;
}

static void set_timer(struct pp_device *device, unsigned interval)
{
    device->reading_interval = interval;
    device->next_reading = pp_now_ns() + interval * PP_NS_PER_MS;
}

PP_NOINLINE void pp_gauges_arm_timer(struct pp_device *device)
{
    unsigned interval = shortest_interval(device);

    if (!interval || (device->reading_interval && device->reading_interval <= interval))
        return;
    set_timer(device, interval);
    pp_device_wake(device);
}

/* On that thread. Takes them if they are due, and frees the reserves. Returns the ms until the
   next, or 0. */
static unsigned take_readings_if_due(struct pp_device *device)
{
    if (!device->reading_interval)
        return 0;
    uint64_t now = pp_now_ns();
    if (now < device->next_reading)
        return (device->next_reading - now) / PP_NS_PER_MS + 1;
    for (int tier = 0; tier < PP_TIERS; tier++) {
        struct pp_search search = {.account = device->gauged[tier], .device = device};

        if (search.account && pp_account_reading_interval(search.account)) {
            read_gauge(search.account, pp_gauge_read_again);
            pp_search_free_excess(&search);
        }
    }
    set_timer(device, shortest_interval(device));
    return device->reading_interval;
}

void pp_gauges_read(struct pp_cache *cache)
{
    for (int tier = 0; tier < PP_TIERS; tier++) {
        if (cache->config.gauges[tier].kind != PP_GAUGE_NONE)
            read_gauge(pp_cache_account(cache, tier), pp_gauge_read);
    }
}

void pp_gauges_read_if_due(struct pp_cache *cache, struct pinpool_amount more)
{
    for (int tier = PP_TIER_PROCESS; tier < PP_TIERS; tier++) {
        struct pp_account *account = pp_cache_account(cache, tier);
        if (!pp_account_needs_reading(account, more))
            continue;
        read_gauge(account, pp_gauge_read_again);
        /* Without this, a request larger than the gauge's step would cause a reading every time. */
        account->gauge.next_reading =
            PP_MAX(account->gauge.next_reading,
                   pp_account_gauged(account, account->used) + pp_account_gauged(account, more));
    }
}

void pp_gauges_start(struct pp_cache *cache)
{
    for (int tier = 0; tier < PP_TIERS; tier++) {
        struct pp_account *account = pp_cache_account(cache, tier);

        account->reserve_millionths = cache->config.reserve_millionths;
        if (cache->config.gauges[tier].kind == PP_GAUGE_NONE)
            continue;
        account->gauge.source = cache->config.gauges[tier];
        cache->config.device->gauged[tier] = account;
        if (account->gauge.source.had_ceiling || account->gauge.has_ceiling)
            read_gauge(account, pp_gauge_read);
    }
}

/* The queue of work. */

/* The first retry comes a whole interval after the failure was noticed. */
static void retry_if_due(struct pp_cache *cache)
{
    if (!pp_cache_has_failed_work(cache)) {
        cache->next_retry = 0;
        return;
    }
    uint64_t now = pp_now_ns();
    bool due = cache->next_retry && now >= cache->next_retry;
    if (due || !cache->next_retry)
        cache->next_retry = now + RETRY_INTERVAL_MS * PP_NS_PER_MS;
    if (due) {
        pp_cache_retry_stuck(cache);
        if (!cache->config.driver->is_own_thread)
            pp_cache_settle_if_owed(cache);
    }
}

bool pp_work_do_slice(struct pp_cache *cache, bool may_call_driver)
{
    bool more = pp_entries_look_again(cache);

    if (may_call_driver) {
        for (int left = UNPINS_IN_A_TURN; left && pp_cache_has_dead(cache); left--)
            pp_cache_unpin_oldest(cache);
        retry_if_due(cache);
        more |= pp_cache_has_dead(cache);
    }
    /* A bound cache's refunds cannot be hurried, so the worker waits for them and not its thread.
     */
    if (!may_call_driver && cache->config.driver->is_own_thread)
        pp_cache_settle_if_owed(cache);
    bool needs_driver = pp_cache_has_dead(cache) || pp_cache_has_failed_work(cache);
    bool needs_worker = cache->to_look_at.first || !pp_list_is_empty(&cache->to_sweep) ||
                        (needs_driver && !cache->config.owner_only) ||
                        (cache->unsettled.objects && cache->config.driver->is_own_thread);

    atomic_store_explicit(&cache->has_work, needs_driver, memory_order_relaxed);
    if (!needs_worker && cache->with_work.next) {
        pp_list_remove(&cache->with_work);
        cache->with_work.next = NULL;
    }
    return more;
}

/* Gives each queued cache one turn. The list may change whenever the mutex is released, so each
   cache is moved to the end before its turn. */
static bool serve_caches(struct pp_device *device)
{
    bool more = false;
    size_t turns = 0;

    for (struct pp_link *link = device->with_work.next; link != &device->with_work;
         link = link->next)
        turns++;
    for (; turns && !pp_list_is_empty(&device->with_work); turns--) {
        struct pp_link *link = pp_list_take_first(&device->with_work);
        struct pp_cache *cache = PP_CONTAINER_OF(link, struct pp_cache, with_work);

        pp_list_append(&device->with_work, link);
        if (cache->config.defers_unpins && !device->worker_defers) {
            device->worker_defers = true;
            pp_thread_defer_to_wakers();
        }
        if (!pp_list_is_empty(&cache->to_sweep))
            pp_sweep(cache, 0);
        if (pp_work_do_slice(cache, !cache->config.owner_only)) {
            more = true;
            pp_engine_end_slice();
        }
    }
    return more;
}

static bool has_dead_to_unpin(const struct pp_device *device)
{
    for (struct pp_link *link = device->with_work.next; link != &device->with_work;
         link = link->next) {
        const struct pp_cache *cache = PP_CONTAINER_OF(link, struct pp_cache, with_work);

        if (pp_cache_has_dead(cache) && !cache->config.owner_only)
            return true;
    }
    return false;
}

/* Returns how long to sleep, in ms. Unlocks. */
static int do_work(struct pp_device *device)
{
    if (pp_monitor_has_queued()) {
        pp_engine_unlock();
        pp_monitor_deliver_queued();
        pp_engine_lock();
    }
    if (!pp_list_is_empty(&pp_engine.tokens_to_drop)) {
        pp_checks_drop_tokens_and_unlock();
        pp_engine_lock();
    }
    int until_reading = (int)take_readings_if_due(device);
    if (serve_caches(device) || has_dead_to_unpin(device))
        return 0;
    /* Another thread may still be unpinning some. */
    device->bytes_to_unpin = pp_list_is_empty(&device->calls)
                                 ? 0
                                 : PP_MIN(device->bytes_to_unpin, device->account->dying.bytes);
    /* After a request, more are likely. Looking again soon spares them the wake-up. */
    device->worker_will_look = device->work_requested;
    device->work_requested = false;
    if (device->worker_will_look)
        return BUSY_INTERVAL_MS;
    if (!pp_list_is_empty(&device->with_work) || device->bytes_to_unpin)
        return until_reading ? PP_MIN(until_reading, RETRY_INTERVAL_MS) : RETRY_INTERVAL_MS;
    return until_reading ? until_reading : NO_TIMEOUT;
}

/* Sleeping. */

/* Unlocks. */
static void give_up_doorbell(struct pp_device *device)
{
    device->uses_epoll = device->is_unreachable = false;
    pp_engine_unlock();
    pp_log(PINPOOL_LOG_WARNING, "the program closed a descriptor of the doorbell, so this process "
                                "no longer makes room for others");
    pp_engine_lock();
}

/* Says whether the doorbell rang. Unlocks. */
static bool wait_in_epoll(struct pp_worker *self, int timeout)
{
    struct pp_device *device = self->device;
    struct epoll_event events[2];
    const int epoll_fd = device->epoll_fd;
    bool has_rung = false;

    device->is_in_epoll = true;
    pp_engine_unlock();
    int count = epoll_wait(epoll_fd, events, PP_COUNT_OF(events), timeout);
    pp_engine_lock();
    if (!self->device)
        return false;
    device->is_in_epoll = false;
    while (count-- > 0)
        has_rung |= events[count].data.fd == device->doorbell_fd;
    return has_rung;
}

static bool has_its_descriptors(const struct pp_device *device)
{
    return pp_fd_is_ours(device->doorbell_fd) && pp_fd_is_ours(device->epoll_fd) &&
           pp_fd_is_ours(device->wake_fd);
}

/* Says whether the doorbell rang. Unlocks. */
static bool wait_for_work(struct pp_worker *self, int timeout)
{
    struct pp_device *device = self->device;
    uint32_t seen = device->wakes;

    if (device->uses_epoll && !has_its_descriptors(device)) {
        give_up_doorbell(device);
        return false;
    }
    device->is_asleep = true;
    /* These come without the mutex, so their wake-up may have come just before. */
    if (timeout && (pp_releases_are_posted() || pp_monitor_has_queued()))
        timeout = 1;
    if (device->uses_epoll)
        return wait_in_epoll(self, timeout);
    const struct timespec time = {timeout / 1000, timeout % 1000 * (long)PP_NS_PER_MS};
    pp_engine_unlock();
    PP_RAW(futex, &device->wakes, FUTEX_WAIT_PRIVATE, seen, timeout == NO_TIMEOUT ? NULL : &time);
    pp_engine_lock();
    return false;
}

static void *run_worker(void *context)
{
    struct pp_worker *self = context;
    bool has_rung = false;

    pp_thread_name_self("pinpool");
    is_a_worker = true;
    pp_engine_lock();
    for (struct pp_device *device; (device = self->device) && !device->stopping;) {
        device->is_asleep = false;
        if (has_rung && pp_fd_is_ours(device->doorbell_fd)) {
            pp_engine_unlock();
            device->account->policy->answer(device->account->share);
            pp_engine_lock();
        }
        int timeout = do_work(device);
        has_rung = !device->stopping && wait_for_work(self, timeout);
    }
    bool is_dismissed = !self->device;
    pp_engine_unlock();
    if (is_dismissed)
        free(self);
    return NULL;
}

/* Starting and stopping. */

static int start_worker(struct pp_device *device, struct pp_worker **result)
{
    struct pp_worker *worker = malloc(sizeof *worker);

    if (!worker)
        return pp_fail(-ENOMEM, "out of memory for a thread");
    worker->device = device;
    int error = pp_thread_start(&worker->thread, run_worker, worker);
    if (error)
        free(worker);
    else
        *result = worker;
    return error;
}

static bool dismiss_worker_if_unreachable(struct pp_device *device)
{
    if (!device->is_unreachable || !device->is_in_epoll)
        return false;
    pthread_detach(device->worker->thread);
    device->worker->device = NULL;
    device->worker = NULL;
    device->is_in_epoll = false;
    return true;
}

PP_NOINLINE void pp_device_replace_worker(struct pp_device *device)
{
    if (!dismiss_worker_if_unreachable(device))
        return;
    give_up_doorbell(device);
    pp_engine_unlock();
    if (start_worker(device, &device->worker) != 0)
        pp_log(PINPOOL_LOG_WARNING, "%s; only later misses unpin memory", pinpool_last_error());
    pp_engine_lock();
}

static int add_to_epoll(int epoll_fd, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.fd = fd};

    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : -errno;
}

/* The eventfd is edge-triggered, and so is never read. */
static int listen_to_doorbell(struct pp_device *device)
{
    int error = pp_fd_mark(device->doorbell_fd);

    if (!error) {
        device->epoll_fd = pp_fd_keep(epoll_create1(EPOLL_CLOEXEC));
        device->wake_fd = pp_fd_keep(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        error = PP_MIN(0, PP_MIN(device->epoll_fd, device->wake_fd));
    }
    if (!error)
        error = add_to_epoll(device->epoll_fd, device->wake_fd, EPOLLIN | EPOLLET);
    if (!error)
        error = add_to_epoll(device->epoll_fd, device->doorbell_fd, EPOLLIN);
    device->uses_epoll = !error;
    return error ? pp_fail(error, "cannot listen to other processes: %s", strerror(-error)) : 0;
}

static void close_descriptors(const struct pp_device *device)
{
    pp_fd_close(device->epoll_fd);
    pp_fd_close(device->wake_fd);
}

struct pp_device *pp_device_create(struct pp_account *account)
{
    struct pp_device *device = calloc(1, sizeof *device);

    if (!device)
        return NULL;
    device->account = account;
    device->accepts = (struct pinpool_amount){PINPOOL_UNLIMITED, PINPOOL_UNLIMITED};
    device->epoll_fd = device->wake_fd = -1;
    pp_list_init(&device->with_work);
    pp_list_init(&device->with_chunks);
    pp_list_init(&device->calls);
    return device;
}

/* What points to the device in the engine's list; for NULL, the list's end. */
static struct pp_device *_Atomic *link_to(const struct pp_device *device)
{
    struct pp_device *_Atomic *link = &pp_engine.devices;

    while (*link != device)
        link = &(*link)->next;
    return link;
}

int pp_device_start(struct pp_device *device)
{
    const struct pp_account *node = device->account;

    device->doorbell_fd = node->policy->doorbell ? node->policy->doorbell(node->share) : -1;
    int error = device->doorbell_fd < 0 ? 0 : listen_to_doorbell(device);
    if (error) {
        close_descriptors(device);
        return error;
    }
    pp_engine_lock();
    *link_to(NULL) = device;
    pp_engine_unlock();
    return 0;
}

int pp_device_start_worker(struct pp_device *device, bool is_needed)
{
    struct pp_worker *worker = NULL;

    if (device->has_had_a_worker || (!is_needed && device->doorbell_fd < 0))
        return 0;
    int error = start_worker(device, &worker);
    if (error)
        return error;
    pp_engine_lock();
    device->worker = worker;
    pp_engine_unlock();
    device->has_had_a_worker = true;
    return 0;
}

void pp_device_stop(struct pp_device *device)
{
    pp_engine_lock();
    *link_to(device) = device->next;
    device->stopping = true;
    pp_device_wake(device);
    dismiss_worker_if_unreachable(device);
    pp_engine_unlock();
    if (device->worker)
        pthread_join(device->worker->thread, NULL);
    free(device->worker);
    while (pp_engine.hooks_among_devices)
        sched_yield();
    close_descriptors(device);
    pp_rcache_hurry(); /* in case this worker was woken to deliver reports */
}
