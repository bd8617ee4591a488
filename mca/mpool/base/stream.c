/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Streams: a message of any size, handed out in registered pieces.
 *
 * A stream works through the caller's ranges one *region* at a time. A region is one registration:
 * of the caller's own memory, or of a bounce buffer that stands in for it. Pieces are cut from the
 * current region, which is released when the last of them is done.
 *
 * From its open to its close, a stream holds one small bounce buffer, the *spare*. Every other
 * region may be refused, and the stream then goes on through the spare. A stream that one cached
 * registration covers holds that instead.
 *
 * message.c examines and copies the caller's memory, and pin_or_copy.c learns which way is cheaper.
 */
#include "mca/mpool/base/message.h"
#include "mca/mpool/base/pool.h"
#include "mca/rcache/entry.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/thread.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LARGEST_SPARE ((size_t)64 << 10)
#define LARGEST_BUFFER ((size_t)256 << 10)
#define MOST_BOUNCED_BYTES ((size_t)2 << 20) /* that one stream has out */
#define MOST_IDLE_BYTES ((size_t)4 << 20)    /* of a pool's bounce buffers */

/* Those are further bounded by these parts of what the process may pin. */
#define SPARE_PART 64
#define BUFFER_PART 8
#define PIN_PART 4
#define WINDOW_PART 2 /* all that one stream has out */

#define TRIES_BEFORE_SLEEP 200

/* The caller's flags that say something about the device, and not about the caller's memory. */
#define BUFFER_FLAGS (PP_RIGHTS | PINPOOL_WINDOW_BINDING | PINPOOL_RELAXED_ORDERING)

enum region_type {
    REGION_PINNED,
    REGION_BUFFER,         /* the pool keeps it for later streams */
    REGION_ONE_TIME_BUFFER /* it has a key of its own; see needs_own_registrations() */
};

struct region {
    enum region_type type;
    char *start;
    size_t size;
    size_t length; /* how much of that is part of the message; the rest of a buffer is zero */
    pinpool_reg_t *reg;
    size_t users;           /* its pieces, and the stream while it is the current region */
    struct pp_costs *costs; /* where to note the time of a copy, or NULL */
    struct pp_link idle;
};

struct piece {
    struct pinpool_piece public;
    struct pp_link in_stream;
    struct region *region;
    struct pp_position position;
};

struct pinpool_stream {
    struct pp_message message; /* its pool is NULL once that has been closed by force */
    struct pp_link in_pool;

    /* Where the next piece begins. */
    uint64_t offset;
    struct pp_position position;
    struct region *current; /* NULL if it begins a new region */
    size_t offset_in_current;

    uint64_t copy_until;         /* the offset up to which the stream has chosen to copy... */
    struct pp_costs *copy_costs; /* ...and where to note how long that takes, or NULL */
    bool pin_has_failed;

    struct piece first_piece; /* which saves most streams a malloc() */
    struct pp_link pieces;    /* those that are out, oldest first */
    size_t pinned_bytes;      /* of the regions in use */
    size_t bounced_bytes;

    struct region *spare;
    struct region *spare_borrower; /* see borrow_from_spare() */
    struct pinpool_amount kept_room;

    struct pp_message_range ranges[]; /* the message's */
};

/* Whether each piece must be registered for itself, as by default for a remote right: its key then
   opens only its bytes, and dies with it. */
static bool needs_own_registrations(const pinpool_stream_t *stream)
{
    return stream->message.flags & (PINPOOL_EXACT | PINPOOL_CACHE_BYPASS);
}

static bool has_pieces_out(const pinpool_stream_t *stream)
{
    return !pp_list_is_empty(&stream->pieces);
}

static int fail_for_memory(void)
{
    pp_fail_plainly(-ENOMEM, "out of memory for a stream");
    return -ENOMEM;
}

/* The lock is held for a few instructions. A mutex would add a fifth to the time of a short stream.
   A waiter soon sleeps, since the holder may need its processor. */
static void lock(struct pp_streams *streams)
{
    for (unsigned tries = 0;
         atomic_exchange_explicit(&streams->is_locked, true, memory_order_acquire); tries++) {
        if (tries >= TRIES_BEFORE_SLEEP)
            PP_RAW(nanosleep, &(struct timespec){.tv_nsec = 1000});
    }
}

static void unlock(struct pp_streams *streams)
{
    atomic_store_explicit(&streams->is_locked, false, memory_order_release);
}

/* Registering. */

static bool is_refusal(int error)
{
    return error == -EAGAIN || error == -E2BIG;
}

static struct pp_request request_for(const char *start, size_t length, unsigned flags)
{
    struct pp_request request = {.flags = flags};

    pp_request_set_range(&request, (uintptr_t)start, (uintptr_t)start + length);
    return request;
}

/* The quickest sort of hit, as in pinpool_register(). */
static bool find_by_shortcut(const struct pp_pool *pool, const char *start, size_t length,
                             unsigned flags, pinpool_reg_t **reg)
{
    struct pp_view *view;

    if (!pp_view_for_hit(pool->cache, &view))
        return false;
    pinpool_reg_t *lease = *pp_index_shortcut(&view->index, (uintptr_t)start);
    return lease && pp_lease_covers(lease, (uintptr_t)start, length, flags) &&
           pp_view_try_hit(view, lease, reg);
}

/* A refusal is explained, and so logged, only if the stream has no other way. */
static int acquire(struct pp_pool *pool, const struct pp_request *request, bool is_last_way,
                   pinpool_reg_t **reg)
{
    struct pp_failure failure;
    unsigned failures = pp_failure_count();
    int error = pp_cache_acquire(pool->cache, request, true, reg, &failure);

    if (!error)
        pp_index_add_shortcut(&(*reg)->view->index, request->start, *reg);
    if (!error || (is_refusal(error) && !is_last_way))
        return error;
    return pp_pool_explain(pool, request, error, &failure, failures);
}

static struct region *new_region(enum region_type type, char *start, size_t size)
{
    struct region *region = malloc(sizeof *region);

    if (region)
        *region = (struct region){.type = type, .start = start, .size = size};
    return region;
}

/*
 * Bounce buffers. Their sizes are powers of two. An idle one is an ordinary idle entry of the
 * cache, so it is evicted when the room is needed, and registered again at its next use.
 */

static size_t buffer_size_for(size_t length)
{
    size_t size = pp_page_size;

    while (size < length)
        size *= 2;
    return size;
}

/* The largest size that is within both bounds, or else a page. */
static size_t largest_buffer(const struct pp_pool *pool, size_t bytes, unsigned part_of_share)
{
    uint64_t max_length = pool->device.max_length ? pool->device.max_length : UINT64_MAX;
    uint64_t bound = PP_MIN(pool->share_bytes / part_of_share, max_length);

    while (bytes > bound && bytes > pp_page_size)
        bytes /= 2;
    return bytes;
}

static struct region *map_buffer(enum region_type type, size_t size)
{
    char *pages = pp_pages_map(size);
    struct region *buffer = pages ? new_region(type, pages, size) : NULL;

    if (!buffer) {
        pp_pages_unmap(pages, size);
        return NULL;
    }
    madvise(pages, size, MADV_NOHUGEPAGE);     /* io_uring would charge for all of a huge page */
    madvise(pages, size, MADV_DONTFORK);       /* before Linux 5.12, a fork would spoil the pin */
    madvise(pages, size, MADV_POPULATE_WRITE); /* or the first copy would seem slow */
    return buffer;
}

static void unmap_buffer(struct region *buffer)
{
    pp_pages_unmap(buffer->start, buffer->size);
    free(buffer);
}

/* Takes the buffer out of the cache, and finishes any unpin that was deferred. */
static void flush_buffer(const struct pp_pool *pool, const struct region *buffer)
{
    PP_NO_CANCELLATION;
    uintptr_t start = (uintptr_t)buffer->start;
    int unused;

    pp_cache_flush(pool->cache, start, start + buffer->size, &unused);
}

/* Under the lock. With size 0, it takes the one that has been idle longest. */
static struct region *take_idle_buffer(struct pp_streams *streams, size_t size)
{
    struct pp_link *head = &streams->idle_buffers;

    for (struct pp_link *link = size ? head->previous : head->next; link != head;
         link = link->previous) {
        struct region *buffer = PP_CONTAINER_OF(link, struct region, idle);

        if (!size || buffer->size == size) {
            pp_list_remove(link);
            streams->idle_bytes -= buffer->size;
            return buffer;
        }
    }
    return NULL;
}

static struct region *take_buffer(struct pp_streams *streams, size_t size)
{
    lock(streams);
    struct region *buffer = take_idle_buffer(streams, size);
    unlock(streams);
    return buffer ? buffer : map_buffer(REGION_BUFFER, size);
}

/* Under the lock, which it releases for each unmap. */
static void trim_idle_buffers(struct pp_pool *pool, size_t most_bytes)
{
    struct pp_streams *streams = &pool->streams;

    while (streams->idle_bytes > most_bytes) {
        struct region *oldest = take_idle_buffer(streams, 0);

        unlock(streams);
        flush_buffer(pool, oldest); /* no monitor may be there to report the unmap */
        unmap_buffer(oldest);
        lock(streams);
    }
}

/* Likewise. */
static void add_idle_buffer(struct pp_pool *pool, struct region *buffer)
{
    pp_list_append(&pool->streams.idle_buffers, &buffer->idle);
    pool->streams.idle_bytes += buffer->size;
    trim_idle_buffers(pool, MOST_IDLE_BYTES);
}

static void deregister_region(struct region *region)
{
    if (region->reg)
        pinpool_deregister(region->reg);
    region->reg = NULL;
}

static void free_region(struct pp_pool *pool, struct region *region)
{
    deregister_region(region);
    if (region->type == REGION_BUFFER) {
        lock(&pool->streams);
        add_idle_buffer(pool, region);
        unlock(&pool->streams);
    } else if (region->type == REGION_ONE_TIME_BUFFER) {
        unmap_buffer(region);
    } else {
        free(region);
    }
}

/* A pool's buffer never gets a key that was meant for one piece. */
static unsigned buffer_flags(const pinpool_stream_t *stream)
{
    return needs_own_registrations(stream) ? 0 : stream->message.flags & BUFFER_FLAGS;
}

/* Unless this is the last way, it does not wait for other processes, nor count as a refusal. */
static int register_buffer(struct pp_pool *pool, struct region *buffer, size_t length,
                           unsigned flags, bool is_last_way)
{
    if (find_by_shortcut(pool, buffer->start, length, flags, &buffer->reg))
        return 0;
    struct pp_request request = request_for(buffer->start, length, flags);

    request.is_bounce_buffer = true;
    request.which_try = is_last_way ? PP_ONLY_TRY : PP_FIRST_TRY;
    return acquire(pool, &request, is_last_way, &buffer->reg);
}

/* The spare. */

/* The stream has an idle buffer of that size already, if there was one. */
static int register_spare(pinpool_stream_t *stream, size_t size)
{
    struct pp_pool *pool = stream->message.pool;

    for (;; size /= 2) {
        bool is_smallest = size == pp_page_size;

        if (!stream->spare && !(stream->spare = take_buffer(&pool->streams, size)))
            return fail_for_memory();
        int error = register_buffer(pool, stream->spare, size,
                                    buffer_flags(stream) | PINPOOL_RESERVED, is_smallest);
        if (!is_refusal(error) || is_smallest)
            return error;
        free_region(pool, stream->spare);
        stream->spare = NULL;
    }
}

/*
 * Some pieces cannot go through the spare: those that need a key of their own, and memory that
 * cannot be copied. In a full pool such a piece borrows the spare's room: the spare is unpinned,
 * and pinned again afterwards. The room stays charged all the while, so that no other thread or
 * process can take it in between.
 */

/* Unpins the region before it returns, and gives the amount that stays charged for it. */
static struct pinpool_amount unpin_but_keep_room(pinpool_stream_t *stream, struct region *region)
{
    struct pinpool_amount amount = pp_entry_amount(pp_entry_of_handle(region->reg->handle));

    /* This makes up for the credit of the unpin. */
    pp_cache_charge(stream->message.pool->cache, amount);
    deregister_region(region);
    flush_buffer(stream->message.pool, stream->spare);
    return amount;
}

static int pin_in_kept_room(pinpool_stream_t *stream, struct pp_request request,
                            struct region *region)
{
    request.flags |= PINPOOL_CACHE_BYPASS;
    request.is_charged = true;
    int error = acquire(stream->message.pool, &request, true, &region->reg);

    /* The device itself has refused, and there is no piece for the caller to wait for. */
    return is_refusal(error) ? -ENOMEM : error;
}

static int restore_spare(pinpool_stream_t *stream)
{
    struct region *spare = stream->spare;

    if (spare->reg)
        return 0;
    return pin_in_kept_room(stream, request_for(spare->start, spare->size, buffer_flags(stream)),
                            spare);
}

/* No piece is out, and the request is no larger than the spare. */
static int borrow_from_spare(pinpool_stream_t *stream, struct pp_request request,
                             struct region *region)
{
    if (stream->spare->reg) {
        struct pinpool_amount amount = unpin_but_keep_room(stream, stream->spare);

        if (!stream->kept_room.objects) /* a restored spare was never charged for */
            stream->kept_room = amount;
    }
    int error = pin_in_kept_room(stream, request, region);
    if (!error)
        stream->spare_borrower = region;
    return error;
}

static void deregister_spare(pinpool_stream_t *stream)
{
    if (stream->kept_room.objects) {
        if (stream->spare->reg)
            unpin_but_keep_room(stream, stream->spare);
        pp_cache_credit(stream->message.pool->cache, stream->kept_room);
    }
    deregister_region(stream->spare);
}

/* The life of a region in a stream. */

static size_t *bytes_in_use(pinpool_stream_t *stream, const struct region *region)
{
    return region->type == REGION_PINNED ? &stream->pinned_bytes : &stream->bounced_bytes;
}

static void make_current(pinpool_stream_t *stream, struct region *region, size_t length)
{
    region->length = length;
    region->users = 1;
    *bytes_in_use(stream, region) += region->size;
    stream->current = region;
    stream->offset_in_current = 0;
}

static void release_region(pinpool_stream_t *stream, struct region *region)
{
    if (--region->users)
        return;
    *bytes_in_use(stream, region) -= region->size;
    if (region == stream->spare_borrower) {
        unpin_but_keep_room(stream, region);
        stream->spare_borrower = NULL;
        restore_spare(stream); /* if this fails, it is tried again when the spare is needed */
    }
    if (region != stream->spare)
        free_region(stream->message.pool, region);
}

static void release_current(pinpool_stream_t *stream)
{
    release_region(stream, stream->current);
    stream->current = NULL;
}

static int wait_for_a_piece(void)
{
    return pp_fail_plainly(-EAGAIN, "the stream can give no more until one of its pieces is done");
}

/* Regions of the caller's own memory. Each of these makes one current, or fails. */

static int use_registration(pinpool_stream_t *stream, pinpool_reg_t *reg, size_t length)
{
    bool is_foreign = stream->position.range->memory == PP_MEMORY_FOREIGN;
    char *start = pp_position_address(stream->position);
    size_t pinned = is_foreign ? 0 : pp_page_ceiling(pp_offset_in_page(start) + length);
    struct region *region = new_region(REGION_PINNED, start, pinned);

    if (!region) {
        if (reg)
            pinpool_deregister(reg);
        return fail_for_memory();
    }
    region->reg = reg;
    make_current(stream, region, length);
    return 0;
}

static bool find_by_search(const pinpool_stream_t *stream, const char *start, size_t length,
                           pinpool_reg_t **reg)
{
    const struct pp_request request = request_for(start, length, stream->message.flags);
    struct pp_failure unused;

    /* A search in vain would add much to the time of a short copy, so the first use has none. */
    if (length <= PP_SHORTEST_PIN &&
        !pp_history_has(&stream->message.pool->streams.history, start, length) &&
        pp_monitor_is_watched(stream->message.pool->monitors, request.start, request.end))
        return false;
    if (pp_cache_acquire(stream->message.pool->cache, &request, false, reg, &unused) != 0)
        return false;
    pp_index_add_shortcut(&(*reg)->view->index, request.start, *reg);
    return true;
}

static bool find_in_cache(pinpool_stream_t *stream, size_t length)
{
    const char *start = pp_position_address(stream->position);
    pinpool_reg_t *reg;

    if (needs_own_registrations(stream))
        return false;
    if (!find_by_shortcut(stream->message.pool, start, length, stream->message.flags, &reg) &&
        !find_by_search(stream, start, length, &reg))
        return false;
    pp_history_note_hit(&stream->message.pool->streams.history, start, length);
    return use_registration(stream, reg, length) == 0;
}

/* A stream that is longer than the cache can hold would only push everything else out of it. */
static bool fits_in_cache(const pinpool_stream_t *stream)
{
    return stream->message.length <= stream->message.pool->share_bytes ||
           stream->position.range->memory == PP_MEMORY_FOREIGN;
}

static int pin(pinpool_stream_t *stream, size_t length, bool will_come_back)
{
    unsigned flags = stream->message.flags | (fits_in_cache(stream) ? 0 : PINPOOL_CACHE_BYPASS);
    struct pp_request request = request_for(pp_position_address(stream->position), length, flags);
    pinpool_reg_t *reg;

    request.is_ahead = will_come_back;
    int error = acquire(stream->message.pool, &request, false, &reg);
    return error ? error : use_registration(stream, reg, length);
}

/* For memory that cannot be copied. */
static int pin_at_any_cost(pinpool_stream_t *stream, size_t length)
{
    const char *start = pp_position_address(stream->position);
    size_t fits_spare = stream->spare->size - pp_offset_in_page(start);
    int error;

    while (is_refusal(error = pin(stream, length, false)) && length > fits_spare)
        length = PP_MAX(length / 2, fits_spare);
    if (!is_refusal(error))
        return error;
    if (has_pieces_out(stream))
        return wait_for_a_piece();
    error = use_registration(stream, NULL, length);
    if (error)
        return error;
    error = borrow_from_spare(stream, request_for(start, length, stream->message.flags),
                              stream->current);
    if (error)
        release_current(stream);
    return error;
}

/* After one failure the stream copies, since each may have evicted or waited in vain. */
static bool try_to_pin(pinpool_stream_t *stream, size_t length, bool will_come_back)
{
    if (stream->pin_has_failed || !pp_is_harmless_to_pin(stream->position, length))
        return false;
    stream->pin_has_failed = pin(stream, length, will_come_back) != 0;
    return !stream->pin_has_failed;
}

/* Regions that are bounce buffers. */

static bool is_short_and_copyable(const struct pp_message_range *range)
{
    return range->length && range->length < PP_SHORTEST_PIN && range->memory <= PP_MEMORY_OTHER;
}

/* What the stream has chosen to copy, and after the end of a range the short ones that follow. */
static size_t length_to_copy(const pinpool_stream_t *stream, size_t most)
{
    size_t length = stream->copy_until - stream->offset;
    const struct pp_message_range *next = stream->position.range + 1;

    if (length == pp_rest_of_range(stream->position)) {
        for (; length < most && is_short_and_copyable(next); next++)
            length += next->length;
    }
    return PP_MIN(length, most);
}

/* Nothing of the buffer's last use is left for a peer to read, or to be copied out. */
static int fill_buffer(pinpool_stream_t *stream, struct region *buffer, size_t length)
{
    size_t overwritten = pp_message_is_incoming(&stream->message) ? 0 : length;

    if (buffer->length > overwritten)
        memset(buffer->start + overwritten, 0, buffer->length - overwritten);
    buffer->costs = stream->copy_costs;
    make_current(stream, buffer, length);
    if (pp_message_is_incoming(&stream->message))
        return 0;
    int error =
        pp_message_copy(&stream->message, stream->position, buffer->start, length, buffer->costs);
    if (error)
        release_current(stream);
    return error;
}

static int bounce_through_spare(pinpool_stream_t *stream, size_t length)
{
    if (stream->spare->users || stream->spare_borrower)
        return wait_for_a_piece();
    int error = restore_spare(stream);
    if (error)
        return has_pieces_out(stream) ? wait_for_a_piece() : error;
    return fill_buffer(stream, stream->spare, PP_MIN(length, stream->spare->size));
}

static int bounce(pinpool_stream_t *stream, size_t length)
{
    struct pp_pool *pool = stream->message.pool;

    if (length <= stream->spare->size && !stream->spare->users && stream->spare->reg)
        return fill_buffer(stream, stream->spare, length);
    struct region *buffer = take_buffer(&pool->streams, buffer_size_for(length));
    if (!buffer)
        return bounce_through_spare(stream, length);
    if (register_buffer(pool, buffer, buffer->size, buffer_flags(stream), false) == 0)
        return fill_buffer(stream, buffer, length);
    free_region(pool, buffer);
    return bounce_through_spare(stream, length);
}

/* The buffer is unmapped afterwards, since its key can outlive it if an unpin is late or fails. */
static int bounce_with_own_key(pinpool_stream_t *stream, size_t length)
{
    const unsigned flags =
        (stream->message.flags & BUFFER_FLAGS) | PINPOOL_EXACT | PINPOOL_CACHE_BYPASS;
    struct region *buffer = map_buffer(REGION_ONE_TIME_BUFFER, buffer_size_for(length));

    if (!buffer)
        return fail_for_memory();
    int error = register_buffer(stream->message.pool, buffer, length, flags, false);
    if (is_refusal(error) && has_pieces_out(stream)) {
        error = wait_for_a_piece();
    } else if (is_refusal(error)) {
        length = PP_MIN(length, stream->spare->size);
        error = borrow_from_spare(stream, request_for(buffer->start, length, flags), buffer);
    }
    if (!error)
        return fill_buffer(stream, buffer, length);
    free_region(stream->message.pool, buffer);
    return error;
}

/* Choosing the next region. */

/* It ends with its range or with a page, so that the same message is always cut alike. */
static size_t length_to_pin(const pinpool_stream_t *stream, size_t most)
{
    const struct pp_pool *pool = stream->message.pool;
    uint64_t span = pool->device.max_length ? pool->device.max_length : SIZE_MAX;

    if (stream->position.range->memory != PP_MEMORY_FOREIGN)
        span = PP_MIN(span, pool->share_bytes / PIN_PART);
    span = PP_MAX(pp_page_floor(span), pp_page_size);
    size_t length = span - pp_offset_in_page(pp_position_address(stream->position));
    length = PP_MIN(length, pp_rest_of_range(stream->position));
    return needs_own_registrations(stream) ? PP_MIN(length, most) : length;
}

/* Says whether it has pinned. If not, the range is to be copied. */
static bool pin_if_cheaper(pinpool_stream_t *stream, size_t length)
{
    struct pp_pool *pool = stream->message.pool;
    struct pp_history *history = &pool->streams.history;
    const struct pp_message_range *range = stream->position.range;

    stream->copy_costs = NULL;
    /* Short neighbours are cheaper to send in one piece, however often they come. */
    if (is_short_and_copyable(range) && is_short_and_copyable(range + 1))
        return false;
    if (needs_own_registrations(stream)) /* a bounce buffer would need one too */
        return try_to_pin(stream, length, false);

    if (fits_in_cache(stream) &&
        pp_history_note_miss(history, pp_position_address(stream->position), length) &&
        !pp_pool_why_not_caching(pool) && try_to_pin(stream, length, true))
        return true;

    struct pp_costs *costs = pp_history_costs(history, length, range->memory == PP_MEMORY_PRIVATE);
    if (!costs)
        return false;
    stream->copy_costs = pp_costs_need_timing(costs) ? costs : NULL;
    if (pp_costs_choose(costs) == PP_COPY)
        return false;
    uint64_t started = pp_now_ns();
    if (!try_to_pin(stream, length, false))
        return false;
    pp_costs_note(costs, PP_PIN, length, pp_now_ns() - started);
    return true;
}

/* So that one stream leaves room for others, and a long one takes little memory. */
static bool has_enough_out(const pinpool_stream_t *stream)
{
    uint64_t window = stream->message.pool->share_bytes / WINDOW_PART;

    return has_pieces_out(stream) && (stream->bounced_bytes >= MOST_BOUNCED_BYTES ||
                                      stream->pinned_bytes + stream->bounced_bytes >= window);
}

static int begin_region(pinpool_stream_t *stream, size_t most)
{
    if (has_enough_out(stream))
        return wait_for_a_piece();
    if (stream->offset >= stream->copy_until) {
        size_t length = length_to_pin(stream, most);

        /* The open has already looked for the whole message. */
        if (length < stream->message.length && find_in_cache(stream, length))
            return 0;
        if (stream->position.range->memory > PP_MEMORY_OTHER)
            return pin_at_any_cost(stream, length);
        if (pin_if_cheaper(stream, length))
            return 0;
        stream->copy_until = stream->offset + length;
    }
    size_t largest = largest_buffer(stream->message.pool, LARGEST_BUFFER, BUFFER_PART);
    if (needs_own_registrations(stream))
        return bounce_with_own_key(stream, length_to_copy(stream, PP_MIN(most, largest)));
    return bounce(stream, length_to_copy(stream, largest));
}

/* Opening. */

/* A spare_size of 0 is for none. The spare is taken here so that one turn of the lock does both. */
static void join_pool(pinpool_stream_t *stream, size_t spare_size)
{
    struct pp_streams *streams = &stream->message.pool->streams;

    lock(streams);
    pp_list_append(&streams->open, &stream->in_pool);
    stream->spare = spare_size ? take_idle_buffer(streams, spare_size) : NULL;
    unlock(streams);
}

static void leave_pool(pinpool_stream_t *stream)
{
    struct pp_pool *pool = stream->message.pool;

    if (stream->spare)
        deregister_spare(stream);
    lock(&pool->streams);
    pp_list_remove(&stream->in_pool);
    if (stream->spare)
        add_idle_buffer(pool, stream->spare);
    unlock(&pool->streams);
    stream->message.pool = NULL;
}

/* For a message of one range. */
static bool is_copied_without_a_look(const pinpool_stream_t *stream)
{
    return stream->message.length <= PP_SHORTEST_PIN && !needs_own_registrations(stream) &&
           !(stream->message.flags & PINPOOL_FOREIGN_MEMORY) &&
           !pp_history_is_worth_a_look(&stream->message.pool->streams.history) &&
           pp_memory_is_private(stream->message.pool, stream->ranges[0].start,
                                stream->message.length);
}

/* Takes what the stream needs to be sure of finishing. */
static int start(pinpool_stream_t *stream)
{
    bool is_one_range = stream->ranges[0].length == stream->message.length;
    int error = 0;

    if (stream->message.length && is_one_range && is_copied_without_a_look(stream)) {
        stream->ranges[0].memory = PP_MEMORY_PRIVATE;
        stream->copy_until = stream->message.length;
    } else if (!stream->message.length ||
               (is_one_range && find_in_cache(stream, stream->message.length))) {
        join_pool(stream, 0);
        return 0;
    } else {
        error = pp_message_examine(&stream->message);
    }
    if (error)
        return error;
    size_t largest = largest_buffer(stream->message.pool, LARGEST_SPARE, SPARE_PART);
    size_t spare_size = buffer_size_for(PP_MIN(stream->message.length, largest));
    join_pool(stream, spare_size);
    error = register_spare(stream, spare_size);
    if (error)
        leave_pool(stream);
    return error;
}

static int check_open(const pinpool_t *pool, const struct iovec *iov, size_t count, unsigned flags,
                      pinpool_stream_t **stream)
{
    int error = pp_pool_check(pool);

    if (error)
        return error;
    if (!stream || (count && !iov))
        return pp_fail(-EINVAL, "%s is NULL", stream ? "iov" : "the place for the stream");
    if (count > SIZE_MAX / 2 / sizeof(struct pp_message_range))
        return pp_fail(-EINVAL, "a stream cannot have %zu ranges", count);
    if (flags & ~PP_KNOWN_FLAGS)
        return pp_fail(-EINVAL, "unknown flags 0x%x", flags & ~PP_KNOWN_FLAGS);
    if (flags & PINPOOL_PERSIST)
        return pp_fail(-EINVAL, "a stream's registrations cannot have PINPOOL_PERSIST");
    return 0;
}

int pinpool_stream_open(pinpool_t *pool, const struct iovec *iov, size_t count, unsigned flags,
                        pinpool_stream_t **result)
{
    int error = check_open(pool, iov, count, flags, result);
    if (error)
        return error;
    pinpool_stream_t *stream =
        malloc(sizeof *stream + (count + 1) * sizeof(struct pp_message_range));
    if (!stream)
        return fail_for_memory();

    struct pp_request adjusted = {.flags = flags};
    pp_pool_adjust_request(pp_pool_of(pool), &adjusted);
    *stream = (pinpool_stream_t){
        .message = {.pool = pp_pool_of(pool), .flags = adjusted.flags, .ranges = stream->ranges},
        .position.range = stream->ranges};
    pp_list_init(&stream->pieces);
    error = pp_message_take_ranges(&stream->message, iov, count);
    if (!error)
        error = start(stream);
    if (error)
        free(stream);
    else
        *result = stream;
    return error;
}

/* Pieces. */

static int check_stream(const pinpool_stream_t *stream)
{
    if (!stream)
        return pp_fail(-EINVAL, "the stream is NULL");
    if (!stream->message.pool)
        return pp_fail(-ESHUTDOWN, "the stream's pool was closed by force");
    return pp_pool_check((const pinpool_t *)stream->message.pool->cache);
}

static void cut_piece(pinpool_stream_t *stream, size_t most, struct piece *piece)
{
    struct region *region = stream->current;
    size_t length = PP_MIN(most, region->length - stream->offset_in_current);

    piece->public = (struct pinpool_piece){region->start + stream->offset_in_current, length,
                                           stream->offset, region->reg};
    piece->region = region;
    piece->position = stream->position;
    pp_list_append(&stream->pieces, &piece->in_stream);
    region->users++;

    stream->offset += length;
    pp_position_advance(&stream->position, length);
    stream->offset_in_current += length;
    if (stream->offset_in_current == region->length)
        release_current(stream);
}

int pinpool_stream_next(pinpool_stream_t *stream, size_t most, const struct pinpool_piece **result)
{
    int error = check_stream(stream);

    if (error)
        return error;
    if (!result)
        return pp_fail(-EINVAL, "the place for the piece is NULL");
    if (stream->offset == stream->message.length)
        return pp_fail_plainly(-ENODATA, "the stream has no more pieces");
    if (!most)
        most = SIZE_MAX;
    error = stream->current ? 0 : begin_region(stream, most);
    if (error)
        return error;
    struct piece *piece = stream->offset ? malloc(sizeof *piece) : &stream->first_piece;
    if (!piece)
        return fail_for_memory();
    cut_piece(stream, most, piece);
    *result = &piece->public;
    return 0;
}

/* The caller's pointer is not followed, since it may be of a piece that has been freed. */
static struct piece *find_piece(const pinpool_stream_t *stream, const struct pinpool_piece *public)
{
    for (struct pp_link *link = stream->pieces.next; link != &stream->pieces; link = link->next) {
        struct piece *piece = PP_CONTAINER_OF(link, struct piece, in_stream);

        if (&piece->public == public)
            return piece;
    }
    return NULL;
}

static void end_piece(pinpool_stream_t *stream, struct piece *piece)
{
    pp_list_remove(&piece->in_stream);
    release_region(stream, piece->region);
    if (piece != &stream->first_piece)
        free(piece);
}

int pinpool_stream_done(pinpool_stream_t *stream, const struct pinpool_piece *public, size_t moved)
{
    int error = check_stream(stream);

    if (error)
        return error == -ESTALE ? 0 : error;
    struct piece *piece = find_piece(stream, public);
    if (!piece)
        return pp_fail(-EINVAL, "the piece is not one that this stream has out");
    if (moved > public->length)
        return pp_fail(-EINVAL, "%zu bytes cannot have moved in a piece of %zu", moved,
                       public->length);
    if (pp_message_is_incoming(&stream->message) && piece->region->type != REGION_PINNED)
        error = pp_message_copy(&stream->message, piece->position, public->addr, moved,
                                piece->region->costs);
    end_piece(stream, piece);
    return error;
}

/* Closing. */

static void release_everything(pinpool_stream_t *stream)
{
    for (struct pp_link *link = stream->pieces.next, *next; link != &stream->pieces; link = next) {
        next = link->next;
        end_piece(stream, PP_CONTAINER_OF(link, struct piece, in_stream));
    }
    if (stream->current)
        release_current(stream);
    leave_pool(stream);
}

int pinpool_stream_close(pinpool_stream_t *stream)
{
    if (stream && stream->message.pool) {
        if (pp_cache_is_inherited(stream->message.pool->cache))
            return 0;
        release_everything(stream);
    }
    free(stream);
    return 0;
}

void pp_streams_init(struct pp_streams *streams)
{
    pp_list_init(&streams->open);
    pp_list_init(&streams->idle_buffers);
}

bool pp_pool_has_streams(struct pp_pool *pool)
{
    lock(&pool->streams);
    bool any = !pp_list_is_empty(&pool->streams.open);
    unlock(&pool->streams);
    return any;
}

void pp_pool_stop_streams(struct pp_pool *pool)
{
    struct pp_streams *streams = &pool->streams;

    while (pp_pool_has_streams(pool))
        release_everything(PP_CONTAINER_OF(streams->open.next, pinpool_stream_t, in_pool));
    lock(streams);
    trim_idle_buffers(pool, 0);
    unlock(streams);
}
