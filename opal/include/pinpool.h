/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * pinpool: a cache and a budget for registered (pinned) memory.
 *
 * Calls return 0 or a negative errno and write their outputs on success only. After a failure,
 * pinpool_last_error() gives its cause in one sentence. Every call may be made from any thread,
 * but none on a pool that is being closed, and none is a cancellation point. In a forked child, the
 * parent's pools give -ESTALE, but releasing and closing succeed and do nothing. For an io_uring
 * that only one thread may call, see <pinpool/uring.h>.
 */
#ifndef PINPOOL_H
#define PINPOOL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PINPOOL_VERSION_MAJOR 0
#define PINPOOL_VERSION_MINOR 3
#define PINPOOL_VERSION_PATCH 0

#define PINPOOL_API __attribute__((visibility("default")))

typedef struct pinpool pinpool_t;
typedef struct pinpool_reg pinpool_reg_t;
typedef struct pinpool_channel pinpool_channel_t;
typedef struct pinpool_stream pinpool_stream_t;

/* Rights. A cached registration serves a request if it has at least the rights asked for. But
   unless mpool_base_trusted_peers is set, a request with a remote right gets a registration of its
   own, with just those bytes and rights, which is deregistered when it is released.

   Rights and attributes have the values of verbs' IBV_ACCESS_ flags, so either name will do. */
#define PINPOOL_LOCAL_WRITE 0x1U
#define PINPOOL_REMOTE_WRITE 0x2U
#define PINPOOL_REMOTE_READ 0x4U
#define PINPOOL_REMOTE_ATOMIC 0x8U
#define PINPOOL_ALL_RIGHTS 0xfU

/* Attributes. A cached registration serves a request only if both have the same ones. */
#define PINPOOL_WINDOW_BINDING 0x10U
#define PINPOOL_HUGE_PAGES 0x80U
#define PINPOOL_RELAXED_ORDERING 0x100000U
#define PINPOOL_ALL_ATTRIBUTES 0x100090U

/* Only for a device's register_mem: pin nothing, and page the range in on demand. */
#define PINPOOL_ON_DEMAND 0x40U

/* The pool's own flags use bits that verbs does not. */

/* A new registration that nobody else finds, deregistered when it is released. */
#define PINPOOL_CACHE_BYPASS 0x400U
/* A new registration that serves other requests for as long as the caller holds it, even with
   caching off, and then goes. The caller keeps the memory in place until the last release. */
#define PINPOOL_PERSIST 0x800U
/* May draw on the reserve: for what a new connection cannot do without. */
#define PINPOOL_RESERVED 0x1000U
/* Cache this without checks although it is shared or file memory. The caller vouches that nobody
   truncates it or punches a hole in it without a call of pinpool_notify_release(). */
#define PINPOOL_TRUST_MAPPING 0x2000U
/* Not host memory (a GPU's, say): never cached, its address is never examined, and its bytes do not
   count against the host's limits. */
#define PINPOOL_FOREIGN_MEMORY 0x4000U
/* A registration with just this address, length and flags, not rounded to pages, and with no other
   holder. It is cached, and serves only the same request again. */
#define PINPOOL_EXACT 0x8000U
/* These bits mean what the device wants them to. They are passed on, and matched like rights. The
   library's verbs device ignores them, with a warning. */
#define PINPOOL_DEVICE_RIGHTS 0xffef0000U

/* How the kernel charges a device's pins against RLIMIT_MEMLOCK. */
enum pinpool_memlock {
    PINPOOL_MEMLOCK_NONE = 0,
    PINPOOL_MEMLOCK_PINNED = 1,  /* per process, as VmPin: verbs */
    PINPOOL_MEMLOCK_LOCKED = 2,  /* per process, as VmLck: mlock */
    PINPOOL_MEMLOCK_PER_USER = 3 /* over all of the user's processes: io_uring */
};

/* What a fork does to memory that a device has pinned. */
enum pinpool_fork {
    PINPOOL_FORK_SAFE = 0,
    PINPOOL_FORK_HIDES = 1,  /* the child lacks the pages, as after ibv_fork_init() */
    PINPOOL_FORK_SPOILS = 2, /* the parent may get new pages, as under verbs before Linux 5.12 */
    /* As PINPOOL_FORK_HIDES, though a fork would be safe without that. The pool undoes it. */
    PINPOOL_FORK_HIDES_NEEDLESSLY = 3
};

/*
 * A way to pin. Callbacks return 0 or a negative errno; -ENOMEM and -EAGAIN mean "out of
 * resources". They run with no pool lock held, on any thread (but see the parameter
 * mpool_base_device_calls), and may allocate, free and unmap; but they must not register in, or
 * allocate from, the pool that calls them. pinpool_open() copies the struct and its strings.
 */
struct pinpool_device {
    size_t struct_size;
    const char *name; /* pools with one name draw on one resource */
    void *context;
    size_t handle_size; /* bytes kept for the device with each registration */
    /* base and length are whole pages, but for a remote right, PINPOOL_EXACT and a GPU's memory.
       flags are rights and attributes. handle is zeroed, 16-byte aligned, and never moves. */
    int (*register_mem)(void *context, void *base, size_t length, unsigned flags, void *handle);
    int (*deregister_mem)(void *context, void *base, size_t length, void *handle);

    /* The rest is optional: zero means "none" or "unknown". */
    uint64_t max_bytes;              /* for all users of the device on this node */
    uint64_t max_registrations;      /* likewise */
    uint64_t max_pool_registrations; /* for this pool alone, such as the slots of a table */
    uint64_t max_length;             /* of one registration */
    uint64_t memlock;                /* an enum pinpool_memlock */
    const char *rdma_name; /* the kernel's name, such as "mlx5_0", for its limits and NUMA node */
    /* For a device that gives resources back late: deregister_mem returns -EINPROGRESS, and the
       pool counts them as used until settle, which waits for all of them, has returned 0. */
    int (*settle)(void *context);
    /* Called once, as the last step of closing the pool; not if the open fails. */
    void (*close)(void *context);
    /* 1 if the device may also say -EFAULT, -EIO or -EINVAL when it is full, as some RDMA drivers
       do. The pool then evicts a little to find out. */
    uint64_t vague_errors;
    /* Asked just before the first registration. Unless the answer is PINPOOL_FORK_SAFE, each fork
       first empties the cache. */
    enum pinpool_fork (*fork_effect)(void *context);
    /* PINPOOL_ON_DEMAND if register_mem takes that flag, with the rights that it then grants. */
    uint64_t on_demand_rights;
    uint64_t max_on_demand_length; /* 0: as max_length */
    /* Like register_mem, for part of a dma-buf that is to have the address iova. That is the base
       which deregister_mem gets. -EOPNOTSUPP if the device cannot import one. */
    int (*register_dmabuf)(void *context, int descriptor, uint64_t offset, size_t length,
                           uint64_t iova, unsigned flags, void *handle);
    /* 1 if a registration gives no peer any access, so that one with a remote right may be kept. */
    uint64_t has_no_keys;
    /* For a device that takes calls from one thread alone: 1 if that is the calling thread. It runs
       under a lock of the pool's, so it must not allocate or wait. settle runs on any thread. */
    int (*is_own_thread)(void *context);
};

/* Counters since the pool was opened, then its present state. Set struct_size before asking. */
struct pinpool_stats {
    size_t struct_size;
    uint64_t hits;
    uint64_t misses;
    uint64_t evictions;
    uint64_t invalidations;          /* registrations retired because their memory went away */
    uint64_t uncached_shared;        /* misses not kept: shared or file memory */
    uint64_t uncached_unwatched;     /* misses not kept: no monitor could watch the range */
    uint64_t uncached_over_budget;   /* misses not kept: they drew on the reserve, or beyond */
    uint64_t refusals;               /* requests that ended in -EAGAIN or -E2BIG */
    uint64_t device_refusals;        /* times that the device was out of resources */
    uint64_t failed_deregistrations; /* attempts, retries included */
    uint64_t registered_bytes;       /* the sum over every registration made */
    uint64_t peak_pinned_bytes;
    uint64_t pinned_bytes;
    uint64_t registrations;
    uint64_t limit_bytes;         /* the most that ordinary requests can ever hold... */
    uint64_t limit_registrations; /* ...UINT64_MAX where nothing limits it */
};

/* What a pool was opened with. The strings live as long as the pool. */
struct pinpool_info {
    size_t struct_size;
    const char *mpool;
    const char *pin; /* the component, or NULL for a device given to pinpool_open() */
    const struct pinpool_device *device;
    size_t caching;              /* 1 if released registrations stay pinned now, else 0 */
    const char *why_not_caching; /* NULL while it caches */
};

struct pinpool_monitor_info {
    size_t struct_size;
    const char *name;
    const char *reason; /* why it is not active; NULL if it is */
};

/* What this process may register with a device, after the reserve. UINT64_MAX: no limit. */
struct pinpool_share {
    size_t struct_size;
    uint64_t bytes;
    uint64_t registrations;
    /* The same, but only under limits that somebody has set below what RAM and the device hold. */
    uint64_t imposed_bytes;
    uint64_t imposed_registrations;
    const char *imposed_bytes_by; /* such as "RLIMIT_MEMLOCK", or NULL; lasts for ever */
    const char *imposed_registrations_by;
    /* The parameters that also apply to a cache that is not a pool. */
    uint64_t rcache_size_limit;
    uint64_t rcache_count_limit;
    size_t cap_other_caches; /* 1 or 0 */
    size_t print_stats;      /* likewise */
    size_t run_cache;        /* 0 to 3, for none, local, all and auto */
};

/* How a request of pinpool_submit() ended. Set struct_size before asking. */
struct pinpool_completion {
    size_t struct_size;
    void *context;
    pinpool_reg_t *reg; /* the caller's to release; NULL after an error, or a pin ahead of use */
    int error;          /* 0, or what pinpool_register() would have returned */
    int device_error;   /* what pinpool_last_device_error() would have said */
    char message[1024]; /* what pinpool_last_error() would have said; empty if error is 0 */
};

/* Part of a stream's message: the caller's own memory, or a bounce buffer that stands in for it. */
struct pinpool_piece {
    void *addr;
    size_t length;
    uint64_t offset;    /* in the message */
    pinpool_reg_t *reg; /* covers the piece; the stream releases it */
};

enum pinpool_log_level { PINPOOL_LOG_ERROR = 0, PINPOOL_LOG_WARNING = 1, PINPOOL_LOG_INFO = 2 };
typedef void (*pinpool_log_fn)(void *context, enum pinpool_log_level level, const char *message);

/* device NULL: the best pin component. params: NULL, or "name=value" strings ending in NULL. */
PINPOOL_API int pinpool_open(const struct pinpool_device *device, const char *const *params,
                             pinpool_t **pool);
/* Deregisters everything and frees the pool's blocks. -EBUSY: registrations are still held, or a
   channel or a stream is open, and the pool stays open. -EIO: the pool is gone, but the device
   refused to deregister something. */
PINPOOL_API int pinpool_close(pinpool_t *pool);
/* The same, but held registrations go too, and must not be used or released afterwards. */
PINPOOL_API int pinpool_close_force(pinpool_t *pool);

/* Gives a reference to a registration that covers the range, and pins only if none is cached.
   -EAGAIN: nothing more can be pinned now. -E2BIG: this request can never fit. */
PINPOOL_API int pinpool_register(pinpool_t *pool, const void *addr, size_t length, unsigned flags,
                                 pinpool_reg_t **reg);
/* Like pinpool_register(), but never pins: -ENOENT if no registration serves the request. */
PINPOOL_API int pinpool_find(pinpool_t *pool, const void *addr, size_t length, unsigned flags,
                             pinpool_reg_t **reg);

/* Like pinpool_register(), for part of a dma-buf, which the device then addresses from iova on. The
   descriptor may be closed at once, but a cached registration keeps the buffer alive. */
PINPOOL_API int pinpool_register_dmabuf(pinpool_t *pool, int descriptor, uint64_t offset,
                                        size_t length, uint64_t iova, unsigned flags,
                                        pinpool_reg_t **reg);
/* Releases one reference, from any thread. With caching on, the pages stay pinned. */
PINPOOL_API int pinpool_deregister(pinpool_reg_t *reg);
/* Releases one reference, given only its device handle. A program releases all of a pool's
   registrations this way, or none. */
PINPOOL_API int pinpool_deregister_handle(pinpool_t *pool, void *handle);

/*
 * For a message of any size, under any limit. A stream hands it out in registered pieces, which the
 * caller transfers. Each is pinned in place or copied, whichever is cheaper. Once a stream is open,
 * lack of room only slows it. Calls on one stream must not overlap.
 */

/* With a right to write in flags, data comes in; otherwise it goes out. iov is copied.
   -EAGAIN or -E2BIG: there is no room even for one page, not even in the reserve. */
PINPOOL_API int pinpool_stream_open(pinpool_t *pool, const struct iovec *iov, size_t count,
                                    unsigned flags, pinpool_stream_t **stream);
/* The next piece, of at most `most` bytes, or of any length for 0. -ENODATA: all have been given.
   -EAGAIN: a piece of this stream is out, and must be done first. */
PINPOOL_API int pinpool_stream_next(pinpool_stream_t *stream, size_t most,
                                    const struct pinpool_piece **piece);
/* Ends a piece, in any order. Of an incoming piece that was bounced, only the first `moved` bytes
   are copied out. */
PINPOOL_API int pinpool_stream_done(pinpool_stream_t *stream, const struct pinpool_piece *piece,
                                    size_t moved);
/* Also ends the pieces that are out, and copies nothing. The device must be done with them. */
PINPOOL_API int pinpool_stream_close(pinpool_stream_t *stream);

/*
 * For an event loop, which must never wait. A channel has threads that pin for it, and a descriptor
 * that is readable while a completion is ready. Only opening and closing it can take long. Set
 * mpool_base_defer_unpin as well, so that pinpool_deregister() never waits either.
 */

/* *fd belongs to the channel. -EOPNOTSUPP under mpool_base_device_calls=owner. */
PINPOOL_API int pinpool_channel_open(pinpool_t *pool, pinpool_channel_t **channel, int *fd);
/* Cancels all outstanding requests, and waits for the pins that are under way. After
   pinpool_close_force() a channel's other calls give -ESHUTDOWN, and it still needs this one. */
PINPOOL_API int pinpool_channel_close(pinpool_channel_t *channel);
/* pinpool_register() without waiting. 0: a hit, and *reg is set. -EINPROGRESS: one completion with
   this context follows. -ENOBUFS: too many requests are outstanding. With reg NULL it pins ahead of
   use, and takes no reference. */
PINPOOL_API int pinpool_submit(pinpool_channel_t *channel, const void *addr, size_t length,
                               unsigned flags, void *context, pinpool_reg_t **reg);
/* Takes one completion; -EAGAIN if none is ready. Its registration has the pages that the range has
   now, even if they were replaced after the submission, as far as a monitor can tell. */
PINPOOL_API int pinpool_collect(pinpool_channel_t *channel, struct pinpool_completion *completion);
/* Ends every outstanding request with that context, without a completion. -ENOENT: there is none.
 */
PINPOOL_API int pinpool_cancel(pinpool_channel_t *channel, const void *context);

/* The handle_size bytes that the device's register_mem filled in. */
PINPOOL_API void *pinpool_reg_handle(const pinpool_reg_t *reg);
/* The pages that are pinned, which may be more than was asked for. */
PINPOOL_API void *pinpool_reg_base(const pinpool_reg_t *reg);
PINPOOL_API size_t pinpool_reg_length(const pinpool_reg_t *reg);

/*
 * Memory that is registered already, so that registering any part of it is a hit: with local
 * rights, and under mpool_base_trusted_peers with remote ones too. alignment is a power of two, or
 * 0 for that of malloc.
 *
 * Once a block's pages are discarded, replaced or protected, or while the monitors do not work, it
 * is like any other memory. With mpi_leave_pinned off, the monitors start at the first of these
 * calls. Under monitor=none, call pinpool_notify_release() after such a change.
 */
PINPOOL_API int pinpool_alloc(pinpool_t *pool, size_t size, size_t alignment, void **block);
/* *block is NULL or from this pool. It keeps its contents, and is unchanged on failure. */
PINPOOL_API int pinpool_realloc(pinpool_t *pool, size_t size, size_t alignment, void **block);
/* -EINVAL for a block that is not this pool's, or is already free. */
PINPOOL_API int pinpool_free(pinpool_t *pool, void *block);
/* Keeps all of the pool's blocks, present and future, registered in mirror too, as for a second
   adapter. Either pool may be closed first; the blocks go with the first argument. */
PINPOOL_API int pinpool_mirror_blocks(pinpool_t *pool, pinpool_t *mirror);

/* Tells every pool that these pages are going away: call it before an unmap, and after a change
   that leaves the address mapped. It waits for no lock, so an allocator may call it. */
PINPOOL_API void pinpool_notify_release(const void *addr, size_t length);
/* Deregisters what overlaps the range before it returns; NULL and SIZE_MAX name everything.
   -EBUSY: some of it is held, serves no new request, and goes at its last release.
   -EIO: the device refused to deregister some of it. */
PINPOOL_API int pinpool_flush(pinpool_t *pool, const void *addr, size_t length);
/* The same for all memory of one kind, such as "dmabuf" or "cuda", so that its owner can reuse what
   the program has freed. -ENOENT if the pool has no such kind. */
PINPOOL_API int pinpool_flush_kind(pinpool_t *pool, const char *kind);
/* Evicts until this much is free besides the reserve, as before creating a queue pair. The
   room then counts as used up, so in a full pool a second call frees as much again.
   -EAGAIN: everything idle is gone and it is not enough. */
PINPOOL_API int pinpool_reclaim(pinpool_t *pool, size_t bytes, size_t registrations);
/* For a queue, or anything else, that the device refused with errno error. It evicts here, or else
   asks the user's other processes, and returns 0 if another try is worth it:

       for (unsigned attempt = 0; !(qp = ibv_create_qp(pd, &attributes)); attempt++)
           if (pinpool_make_room(pool, errno, 0, attempt) != 0)
               break;

   bytes is what the refused call would have pinned, or 0 if that is not known. -EAGAIN: there is no
   more to free, and pinpool_last_error() names the limit. An error that does not mean "full" comes
   back negated. */
PINPOOL_API int pinpool_make_room(pinpool_t *pool, int error, size_t bytes, unsigned attempt);
/* Evicts the least recently used idle registration. -ENOENT if there is none. */
PINPOOL_API int pinpool_evict(pinpool_t *pool);

/* Unpins, on the calling thread, the registrations that the cache has given up. Under
   mpool_base_device_calls=owner no other thread does, so call it from the event loop. With nothing
   to do, it costs a few ns. */
PINPOOL_API int pinpool_progress(pinpool_t *pool);

PINPOOL_API int pinpool_get_stats(pinpool_t *pool, struct pinpool_stats *stats);
PINPOOL_API int pinpool_get_info(const pinpool_t *pool, struct pinpool_info *info);
/* Counts from 0 through every known monitor; -ENOENT past the last. */
PINPOOL_API int pinpool_get_monitor(const pinpool_t *pool, size_t index,
                                    struct pinpool_monitor_info *info);

/* Opens no pool. Of device, only the limits, memlock and rdma_name are read. */
PINPOOL_API int pinpool_get_share(const struct pinpool_device *device, const char *const *params,
                                  struct pinpool_share *share);

/* Why this thread's last failed call failed. Valid until its next call; never NULL. */
PINPOOL_API const char *pinpool_last_error(void);
/* The errno, positive, with which the device failed this thread's last failed registration; 0 if
   that failed for another reason. It tells ENOMEM from EAGAIN, which both come back as -EAGAIN. */
PINPOOL_API int pinpool_last_device_error(void);
/* Replaces the default of one line on stderr; NULL restores it. It may run on any thread, and
   a call of the old one may still be running when this returns. */
PINPOOL_API void pinpool_set_log_handler(pinpool_log_fn handler, void *context);
PINPOOL_API const char *pinpool_version(void);

#ifdef __cplusplus
}
#endif

#endif
