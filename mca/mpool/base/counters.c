/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Publishing the counters of this process, in a file of live_format.h. The library counts straight
 * into it, so publishing takes no work and no thread, and a process that is stopped or hung can
 * still be read.
 *
 * It is a memfd, which readers open as /proc/PID/fd/N. That settles the rest. The kernel lets only
 * the same user and root in, from whichever namespace. The file has no name, so nothing outlasts a
 * crash. A seal keeps anybody from truncating it, which would give the program a SIGBUS. And the
 * descriptor is never used again, so a program that closes it merely hides its counters.
 */
#include "mca/mpool/base/live_format.h"
#include "mca/mpool/base/pool.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"
#include "opal/util/descriptor.h"
#include "opal/util/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef F_SEAL_FUTURE_WRITE /* Linux 5.1 */
#define F_SEAL_FUTURE_WRITE 0x10
#endif
#ifndef MFD_NOEXEC_SEAL /* Linux 6.3 */
#define MFD_NOEXEC_SEAL 8U
#endif

/* Room for 200 pools or 4000 threads. Only the pages that are used take memory. */
#define CELLS 4096
#define FILE_SIZE ((size_t)CELLS * PP_LIVE_CELL)

/* What the library relies on is kept here, and never read back from the file. */
static struct {
    pthread_mutex_t lock; /* for the next three */
    unsigned holders;
    int fd;
    _Atomic(char *) base;
    _Atomic size_t cells_used;
    /* A bit for the first cell of each record that was given back. */
    _Atomic uint64_t spare_pools[CELLS / 64];
    _Atomic uint64_t spare_threads[CELLS / 64];
    _Atomic uint64_t threads[CELLS / 64]; /* a bit for each thread's record, spare or not */
} live = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void reset(void)
{
    live.base = NULL;
    for (size_t i = 0; i < CELLS / 64; i++)
        live.spare_pools[i] = live.spare_threads[i] = live.threads[i] = 0;
}

/* The child may be in the middle of a call that counts, so it gets private pages in the file's
   place. The release hooks are passed by, since their own state may not be reset yet. */
static void detach_in_child(void)
{
    if (live.base)
        (void)PP_RAW(mmap, live.base, FILE_SIZE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
    reset();
    live.holders = 0;
    live.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void prepare_for_fork(void)
{
    pp_fork_on_child(detach_in_child);
}

/* Under strict overcommit, a first store to a page of the file can end in SIGBUS. If the kernel
   makes that store, on behalf of any harmless call, it ends in EFAULT. */
static bool make_present(char *cell)
{
    if (getrlimit(RLIMIT_CORE, (struct rlimit *)cell) != 0)
        return false;
    memset(cell, 0, sizeof(struct rlimit));
    return true;
}

static int create_file(void)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    struct rlimit largest;

    /* Passing that limit would raise SIGXFSZ. */
    if (getrlimit(RLIMIT_FSIZE, &largest) != 0 || largest.rlim_cur < FILE_SIZE)
        return -EFBIG;
    int fd = memfd_create(PP_LIVE_NAME, flags | MFD_NOEXEC_SEAL);
    fd = pp_fd_keep(fd < 0 && errno == EINVAL ? memfd_create(PP_LIVE_NAME, flags) : fd);
    if (fd < 0)
        return fd;
    if (fchmod(fd, S_IRUSR) == 0 && ftruncate(fd, FILE_SIZE) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        return fd;
    int error = -errno;
    pp_fd_close(fd);
    return error;
}

static void close_file(void)
{
    char *base = live.base;

    reset();
    if (base)
        munmap(base, FILE_SIZE);
    pp_fd_close(live.fd);
}

static int open_file(void)
{
    if ((live.fd = create_file()) < 0)
        return live.fd;
    char *base = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, live.fd, 0);
    live.base = base == MAP_FAILED ? NULL : base;
    if (!live.base || !make_present(base)) {
        close_file();
        return -ENOMEM;
    }
    /* From here on, only this mapping can write. An older kernel relies on the file's mode. */
    (void)fcntl(live.fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
    live.cells_used = 1;
    *(struct pp_live_header *)base = (struct pp_live_header){.magic = PP_LIVE_MAGIC,
                                                             .version = PP_LIVE_VERSION,
                                                             .pid = (uint64_t)getpid(),
                                                             .used = PP_LIVE_CELL};
    return 0;
}

/* The file exists while somebody holds it. Gives 0 or a negative errno. */
static int hold_file(void)
{
    pthread_mutex_lock(&live.lock);
    int error = live.holders ? 0 : open_file();
    live.holders += !error;
    pthread_mutex_unlock(&live.lock);
    return error;
}

static void drop_file(void)
{
    pthread_mutex_lock(&live.lock);
    if (--live.holders == 0)
        close_file();
    pthread_mutex_unlock(&live.lock);
}

static _Atomic uint64_t *spares_of(uint64_t kind)
{
    return kind == PP_LIVE_POOL ? live.spare_pools : live.spare_threads;
}

static void set_bit(_Atomic uint64_t *bits, const void *record)
{
    size_t cell = (size_t)((const char *)record - live.base) / PP_LIVE_CELL;

    bits[cell / 64] |= UINT64_C(1) << cell % 64;
}

static void *lowest_of(uint64_t bits, size_t word)
{
    return live.base + (word * 64 + (size_t)__builtin_ctzll(bits)) * PP_LIVE_CELL;
}

static char *take_spare(_Atomic uint64_t *spares)
{
    for (size_t i = 0; i < CELLS / 64; i++) {
        for (uint64_t bits = spares[i]; bits;) {
            if (atomic_compare_exchange_weak(&spares[i], &bits, bits & (bits - 1)))
                return lowest_of(bits, i);
        }
    }
    return NULL;
}

static char *take_new(struct pp_live_header *header, size_t size)
{
    size_t first = live.cells_used, cells = size / PP_LIVE_CELL;

    do {
        if (first + cells > CELLS)
            return NULL;
    } while (!atomic_compare_exchange_weak(&live.cells_used, &first, first + cells));
    char *record = live.base + first * PP_LIVE_CELL;
    __atomic_fetch_add(&header->used, size, __ATOMIC_RELAXED);
    return make_present(record) && make_present(record + size - PP_LIVE_CELL) ? record : NULL;
}

/* For a holder; neither this nor give_back_record() locks or allocates. A record comes zeroed but
   for its kind, and readers ignore it until its pool is set. NULL if the file is full. */
static void *take_record(uint64_t kind)
{
    struct pp_live_header *header = (struct pp_live_header *)live.base;
    size_t size = kind == PP_LIVE_POOL ? PP_LIVE_POOL_SIZE : PP_LIVE_CELL;
    char *record = take_spare(spares_of(kind));

    if (!record && !(record = take_new(header, size))) {
        __atomic_fetch_add(&header->left_out, 1, __ATOMIC_RELAXED);
        return NULL;
    }
    memset(record + sizeof kind, 0, size - sizeof kind);
    ((struct pp_live_record *)record)->kind = kind;
    if (kind == PP_LIVE_THREAD)
        set_bit(live.threads, record);
    return record;
}

static void give_back_record(struct pp_live_record *record)
{
    record->pool = 0;
    set_bit(spares_of(record->kind), record);
}

/* The sum over the pool's threads. Not while one of their records is taken or given back. */
static uint64_t hits_of(uint64_t pool)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < CELLS / 64; i++) {
        for (uint64_t bits = live.threads[i]; bits; bits &= bits - 1) {
            struct pp_live_thread *thread = lowest_of(bits, i);
            if (thread->head.pool == pool)
                sum += atomic_load_explicit(&thread->hits, memory_order_relaxed);
        }
    }
    return sum;
}

/* A pool's record among the live counters. The cache counts into it; this file fills in the rest.
 */

#define SET_TEXT(field, ...) (void)snprintf(field, sizeof(field), __VA_ARGS__)

static _Atomic uint64_t *take_hit_counter(void *owner)
{
    const struct pp_pool *pool = owner;
    struct pp_live_thread *thread = take_record(PP_LIVE_THREAD);

    if (!thread)
        return NULL;
    thread->head.pool = pool->published->head.pool;
    return &thread->hits;
}

static void give_back_hit_counter(_Atomic uint64_t *hits)
{
    give_back_record(&PP_CONTAINER_OF(hits, struct pp_live_thread, hits)->head);
}

/* Whenever caching stops or resumes, a miss follows. */
static void show_whether_caching(struct pp_pool *pool, struct pp_live_pool *record)
{
    const char *why_not = pp_pool_why_not_caching(pool);

    if (PP_UNLIKELY(why_not != pool->published_why_not))
        strncpy(record->why_not_caching, why_not ? why_not : "",
                sizeof record->why_not_caching - 1);
    pool->published_why_not = why_not;
    record->caching = !why_not;
}

static void note_miss(void *owner)
{
    struct pp_live_pool *record = ((struct pp_pool *)owner)->published;
    const struct pp_counters *counters = &record->counters;
    uint64_t now = pp_live_now();

    show_whether_caching(owner, record);
    /* If the clock was set back, the difference wraps, and a mark is due too. */
    if (PP_LIKELY(now - record->newer.time < PP_LIVE_SECOND))
        return;
    record->older = record->newer;
    record->newer =
        (struct pp_live_mark){now, counters->hits_of_ended_threads + hits_of(record->head.pool),
                              pp_live_misses(counters), counters->evictions};
}

static const struct pp_cache_observer observer = {take_hit_counter, give_back_hit_counter,
                                                  note_miss};

/* Takes the setting if it leaves less than the one so far. */
static bool offer(struct pp_live_ceiling *ceiling, uint64_t value, uint64_t share)
{
    if (share >= ceiling->share)
        return false;
    ceiling->value = value;
    ceiling->share = share;
    return true;
}

static void name_ceiling(const struct pp_pool *pool, enum pp_unit unit, const struct pp_limit *own,
                         struct pp_live_ceiling *ceiling)
{
    const struct pp_ceiling *binding = pp_estimate_binding(&pool->estimate, unit);
    bool of_bytes = unit == PP_UNIT_BYTES;
    uint64_t cap = of_bytes ? pool->caps.bytes : pool->caps.objects;

    ceiling->share = PINPOOL_UNLIMITED;
    if (offer(ceiling, cap, cap))
        SET_TEXT(ceiling->name, "mpool_%s_rcache_%s_limit", pool->caps_owner,
                 of_bytes ? "size" : "count");
    if (!of_bytes && offer(ceiling, pool->device.max_pool_registrations, own->ordinary.objects))
        SET_TEXT(ceiling->name, "the device's table of registrations");
    if (binding && offer(ceiling, binding->limit.value, binding->share))
        SET_TEXT(ceiling->name, "%s", binding->name);
}

static void describe(const struct pp_pool *pool, const struct pp_limit limits[PP_TIERS],
                     struct pp_live_pool *record)
{
    SET_TEXT(record->device, "%s",
             pool->device.rdma_name ? pool->device.rdma_name : pool->device.name);
    SET_TEXT(record->mpool, "%s", pool->resource->node.policy->base.name);
    SET_TEXT(record->pin, "%s", pool->pin_name ? pool->pin_name : "");
    record->limit_bytes = record->limit_registrations = PINPOOL_UNLIMITED;
    for (int tier = 0; tier < PP_TIERS; tier++) {
        record->limit_bytes = PP_MIN(record->limit_bytes, limits[tier].ordinary.bytes);
        record->limit_registrations =
            PP_MIN(record->limit_registrations, limits[tier].ordinary.objects);
    }
    name_ceiling(pool, PP_UNIT_BYTES, &limits[PP_TIER_POOL], &record->bytes_ceiling);
    name_ceiling(pool, PP_UNIT_OBJECTS, &limits[PP_TIER_POOL], &record->registrations_ceiling);
    record->older.time = record->newer.time = pp_live_now();
}

void pp_pool_publish(struct pp_pool *pool, struct pp_cache_config *config)
{
    static _Atomic uint64_t pools_so_far;

    if (hold_file() != 0)
        return;
    struct pp_live_pool *record = take_record(PP_LIVE_POOL);
    if (!record) {
        drop_file();
        return;
    }
    describe(pool, config->limits, record);
    show_whether_caching(pool, record);
    /* Pairs with a reader's copy: a record that is in use is whole. */
    __atomic_store_n(&record->head.pool, ++pools_so_far, __ATOMIC_RELEASE);
    pool->published = record;
    config->counters = &record->counters;
    config->observer = &observer;
}

void pp_pool_unpublish(struct pp_pool *pool)
{
    if (!pool->published)
        return;
    give_back_record(&pool->published->head);
    drop_file();
}

/* Of two threads that are refused at once, one sentence will do. */
void pp_pool_publish_refusal(struct pp_pool *pool, const char *sentence)
{
    if (!pool->published || atomic_exchange(&pool->is_publishing_refusal, true))
        return;
    SET_TEXT(pool->published->refusal, "%s", sentence);
    pool->published->refusal_time = pp_live_now();
    pool->is_publishing_refusal = false;
}
