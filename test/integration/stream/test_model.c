/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random streams under random limits, judged by the bytes that io_uring moves through their pins.
 * The device is the library's own for io_uring, inside a wrapper that counts and refuses. The peer
 * of each stream is a file.
 *
 * PINPOOL_TEST_SEED sets the seed. A stream's choice to pin also depends on the clock, so a failure
 * may not come back at the same step.
 */
#include "test/support/random.h"
#include "test/support/testing.h"

#include <liburing.h>
#include <pinpool/uring.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define POOLS 100
#define STEPS 600
#define TRANSFERS 3
#define AREA_SIZE (512 * KIB)
#define MOST_RANGES 40
#define MOST_PIECES 12
#define MOST_FILLERS 1024
#define REMOTE_RIGHTS (PINPOOL_REMOTE_READ | PINPOOL_REMOTE_WRITE)

enum sort { HEAP, SHARED, PRIVATE_FILE, READ_ONLY, SORTS };

/* Each has an area of each sort of memory to itself. */
static struct transfer {
    char *memory;   /* the areas, side by side */
    char *expected; /* what they should hold */
    int wire;
    struct iovec iov[MOST_RANGES];
    size_t count;
    unsigned flags;
    pinpool_stream_t *stream;
    uint64_t length;
    uint64_t handed_out;
    const struct pinpool_piece *out[MOST_PIECES];
    size_t out_count;
} transfers[TRANSFERS];

static struct {
    size_t bytes;
    size_t registrations;
    size_t max_length;
    bool has_own_keys;
} limits;

static struct {
    size_t pinned, bounced, waits, completed, in_a_full_pool;
    uint64_t hits;
} seen;

static uint64_t seed;
static char noise[2 * AREA_SIZE];
static struct io_uring *ring;
static pinpool_t *pool;
static char *filler_memory;
static pinpool_reg_t *fillers[MOST_FILLERS];
static size_t filler_count;

/* The device. Only the test's thread registers. */

struct handle {
    int slot; /* first, for the inner device */
    unsigned flags;
    size_t span;
};

static const struct pinpool_device *inner;
static _Atomic size_t live_bytes, live_registrations, live_keys;
static unsigned refused_percent;
static size_t injected;

static uint32_t below(size_t bound)
{
    return random_below(&seed, bound);
}

static int pin(void *context, void *base, size_t length, unsigned flags, void *memory)
{
    const size_t page = (size_t)getpagesize();
    struct handle *handle = memory;

    if (below(100) < refused_percent) {
        injected++;
        return -ENOMEM;
    }
    int error = inner->register_mem(context, base, length, flags, handle);
    if (error)
        return error;
    handle->flags = flags;
    handle->span = ((uintptr_t)base % page + length + page - 1) / page * page;
    live_keys += (flags & REMOTE_RIGHTS) != 0;
    live_bytes += handle->span;
    live_registrations++;
    assert_true(handle->span <= limits.max_length);
    assert_true(live_bytes <= limits.bytes);
    assert_true(live_registrations <= limits.registrations);
    return 0;
}

static int unpin(void *context, void *base, size_t length, void *memory)
{
    const struct handle *handle = memory;

    live_keys -= (handle->flags & REMOTE_RIGHTS) != 0;
    live_bytes -= handle->span;
    live_registrations--;
    return inner->deregister_mem(context, base, length, memory);
}

static void move_through_pins(const struct transfer *transfer, const struct pinpool_piece *piece,
                              size_t length, bool inward)
{
    struct io_uring_sqe *request = io_uring_get_sqe(ring);
    struct io_uring_cqe *completion;
    int slot = pinpool_uring_index(piece->reg);

    if (inward)
        io_uring_prep_read_fixed(request, transfer->wire, piece->addr, length, 0, slot);
    else
        io_uring_prep_write_fixed(request, transfer->wire, piece->addr, length, 0, slot);
    assert_int_equal(io_uring_submit(ring), 1);
    assert_int_equal(io_uring_wait_cqe(ring, &completion), 0);
    assert_int_equal(completion->res, length);
    io_uring_cqe_seen(ring, completion);
}

/* The model. */

static const char *random_bytes(void)
{
    return noise + below(AREA_SIZE);
}

/* Mostly short, and at times as long as the bound. */
static size_t random_length(size_t bound)
{
    return below((bound >> below(4) * below(5)) + 1);
}

static bool is_incoming(const struct transfer *transfer)
{
    return transfer->flags & (PINPOOL_LOCAL_WRITE | PINPOOL_REMOTE_WRITE);
}

static bool has_own_keys(const struct transfer *transfer)
{
    return limits.has_own_keys && (transfer->flags & REMOTE_RIGHTS);
}

/* The place in the areas of a byte of the message, and how many more follow it in its range. */
static size_t place_of(const struct transfer *transfer, uint64_t offset, size_t *rest)
{
    const struct iovec *range = transfer->iov;

    for (; offset >= range->iov_len; range++)
        offset -= range->iov_len;
    *rest = range->iov_len - offset;
    return (char *)range->iov_base + offset - transfer->memory;
}

/* Bytes that went out are compared with the model, and bytes that came in are put into it. */
static void account_for(struct transfer *transfer, uint64_t offset, const char *bytes,
                        size_t length)
{
    for (size_t done = 0, part; done < length; done += part) {
        char *expected = transfer->expected + place_of(transfer, offset + done, &part);

        part = part < length - done ? part : length - done;
        if (is_incoming(transfer))
            memcpy(expected, bytes + done, part);
        else
            assert_true(memcmp(expected, bytes + done, part) == 0);
    }
}

static bool is_bounced(const struct transfer *transfer, const struct pinpool_piece *piece)
{
    size_t rest;

    return piece->addr != transfer->memory + place_of(transfer, piece->offset, &rest);
}

/* The ranges do not overlap. Some are empty, and some adjacent, even across two sorts of memory. */
static void choose_vector(struct transfer *transfer)
{
    static const unsigned flags[] = {0, PINPOOL_LOCAL_WRITE, PINPOOL_REMOTE_READ,
                                     PINPOOL_REMOTE_WRITE, PINPOOL_CACHE_BYPASS};

    transfer->flags = flags[below(sizeof flags / sizeof *flags)];
    size_t end = (is_incoming(transfer) ? READ_ONLY : SORTS) * AREA_SIZE;
    size_t place = below(end);
    size_t longest = below(2) ? AREA_SIZE : 16 * KIB;
    size_t wanted = below(2) ? 1 : below(MOST_RANGES);

    transfer->length = 0;
    for (transfer->count = 0; transfer->count < wanted && place < end; transfer->count++) {
        size_t length = random_length(longest < end - place ? longest : end - place);

        transfer->iov[transfer->count] = (struct iovec){transfer->memory + place, length};
        transfer->length += length;
        place += length + (below(2) ? 0 : random_length(AREA_SIZE));
    }
    if (transfer->count && below(2)) {
        struct iovec *other = &transfer->iov[below(transfer->count)];
        struct iovec first = transfer->iov[0];

        transfer->iov[0] = *other;
        *other = first;
    }
}

/* So that a registration which was wrongly kept gives stale bytes. */
static void give_the_heap_new_pages(struct transfer *transfer)
{
    assert_int_equal(madvise(transfer->memory, AREA_SIZE, MADV_DONTNEED), 0);
    memcpy(transfer->expected, random_bytes(), AREA_SIZE);
    memcpy(transfer->memory, transfer->expected, AREA_SIZE);
}

static void open_stream(struct transfer *transfer)
{
    if (below(2))
        choose_vector(transfer);
    if (below(16) == 0)
        give_the_heap_new_pages(transfer);
    transfer->handed_out = 0;
    size_t injected_before = injected;
    int error = pinpool_stream_open(pool, transfer->iov, transfer->count, transfer->flags,
                                    &transfer->stream);
    bool others_hold_room = filler_count;

    for (size_t i = 0; i < TRANSFERS; i++)
        others_hold_room |= transfers[i].stream != NULL;
    if (error != -EAGAIN || (!others_hold_room && injected == injected_before))
        assert_ok(error);
}

static void close_stream(struct transfer *transfer)
{
    assert_ok(pinpool_stream_close(transfer->stream));
    transfer->stream = NULL;
    transfer->out_count = 0;
    if (is_incoming(transfer))
        assert_true(memcmp(transfer->memory, transfer->expected, READ_ONLY * AREA_SIZE) == 0);
}

static void check_piece(const struct transfer *transfer, const struct pinpool_piece *piece,
                        size_t most)
{
    static const char zeros[AREA_SIZE];
    const struct handle *handle = pinpool_reg_handle(piece->reg);

    assert_int_equal(piece->offset, transfer->handed_out);
    assert_in_range(piece->length, 1, transfer->length - piece->offset);
    assert_true(!most || piece->length <= most);
    assert_int_equal(transfer->flags & PINPOOL_ALL_RIGHTS & ~handle->flags, 0);
    if (has_own_keys(transfer)) {
        assert_ptr_equal(pinpool_reg_base(piece->reg), piece->addr);
        assert_int_equal(pinpool_reg_length(piece->reg), piece->length);
        assert_int_equal(handle->flags, transfer->flags);
    }
    if (is_incoming(transfer) && is_bounced(transfer, piece))
        assert_true(memcmp(piece->addr, zeros, piece->length) == 0);
}

static void take_piece(struct transfer *transfer)
{
    size_t most = below(2) ? 0 : random_length(AREA_SIZE);
    size_t injected_before = injected;
    const struct pinpool_piece *piece;
    int error = pinpool_stream_next(transfer->stream, most, &piece);

    if (transfer->handed_out == transfer->length) {
        assert_int_equal(error, -ENODATA);
        return;
    }
    if (error == -EAGAIN && transfer->out_count) {
        seen.waits++;
        return;
    }
    /* Only a piece that needs a registration of its own is at the device's mercy. */
    if (error == -ENOMEM && injected != injected_before &&
        (has_own_keys(transfer) || transfer->flags == PINPOOL_CACHE_BYPASS))
        return;
    assert_ok(error);
    check_piece(transfer, piece, most);
    ++*(is_bounced(transfer, piece) ? &seen.bounced : &seen.pinned);
    seen.in_a_full_pool += filler_count > 0;
    transfer->handed_out += piece->length;
    transfer->out[transfer->out_count++] = piece;
}

static void receive(struct transfer *transfer, const struct pinpool_piece *piece, const char *bytes,
                    size_t length)
{
    assert_int_equal(pwrite(transfer->wire, bytes, length, 0), length);
    if (length)
        move_through_pins(transfer, piece, length, true);
}

static void finish_piece(struct transfer *transfer)
{
    static char sent[SORTS * AREA_SIZE];
    size_t index = below(transfer->out_count);
    const struct pinpool_piece *piece = transfer->out[index];
    size_t moved = piece->length;
    const char *bytes = sent;

    if (is_incoming(transfer)) {
        bytes = random_bytes();
        if (moved > AREA_SIZE || below(4) == 0)
            moved = below(moved < AREA_SIZE ? moved : AREA_SIZE);
        /* What a bounce buffer has beyond the bytes that moved must stay there. */
        receive(transfer, piece, bytes, is_bounced(transfer, piece) ? piece->length : moved);
    } else {
        move_through_pins(transfer, piece, moved, false);
        assert_int_equal(pread(transfer->wire, sent, moved, 0), moved);
    }
    account_for(transfer, piece->offset, bytes, moved);
    assert_ok(pinpool_stream_done(transfer->stream, piece, moved));
    transfer->out[index] = transfer->out[--transfer->out_count];
}

static void abandon(struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->out_count && is_incoming(transfer); i++) {
        if (is_bounced(transfer, transfer->out[i]))
            receive(transfer, transfer->out[i], random_bytes(), transfer->out[i]->length);
    }
    close_stream(transfer);
}

static void step(struct transfer *transfer)
{
    if (!transfer->stream) {
        open_stream(transfer);
    } else if (below(60) == 0) {
        abandon(transfer);
    } else if (transfer->out_count == MOST_PIECES || (transfer->out_count && below(5) < 2)) {
        finish_piece(transfer);
    } else {
        bool is_complete = transfer->handed_out == transfer->length && !transfer->out_count;

        take_piece(transfer);
        seen.completed += is_complete;
        if (is_complete)
            close_stream(transfer);
    }
}

/* Takes all the room that there is, as another thread might at any moment. */
static void fill_pool(void)
{
    const size_t page = (size_t)getpagesize();

    while (filler_count < MOST_FILLERS &&
           pinpool_register(pool, filler_memory + filler_count * page, page, PINPOOL_RESERVED,
                            &fillers[filler_count]) == 0)
        filler_count++;
}

static void release_fillers(void)
{
    while (filler_count)
        assert_ok(pinpool_deregister(fillers[--filler_count]));
}

static void check_keys(void)
{
    size_t pieces = 0;

    for (size_t i = 0; i < TRANSFERS; i++)
        pieces += has_own_keys(&transfers[i]) ? transfers[i].out_count : 0;
    if (limits.has_own_keys)
        assert_int_equal(live_keys, pieces);
}

static void open_random_pool(void)
{
    const size_t page = (size_t)getpagesize();
    struct pinpool_device device = {.struct_size = sizeof device,
                                    .name = "stream-model",
                                    .context = inner->context,
                                    .handle_size = sizeof(struct handle),
                                    .register_mem = pin,
                                    .deregister_mem = unpin,
                                    .settle = inner->settle};
    char bytes[64];
    char count[64];

    limits.bytes = 2 * page + random_length(4 * MIB);
    limits.registrations = below(3) ? 200 : 1 + below(8);
    limits.max_length = device.max_length = below(3) ? GIB : page + random_length(AREA_SIZE);
    limits.has_own_keys = below(2);
    refused_percent = below(3) ? 0 : below(60);
    (void)snprintf(bytes, sizeof bytes, "%s=%zu",
                   below(2) ? "mpool_base_max_registered" : "mpool_rdma_rcache_size_limit",
                   limits.bytes);
    (void)snprintf(count, sizeof count, "mpool_rdma_rcache_count_limit=%zu", limits.registrations);
    assert_ok(pinpool_open(&device,
                           PARAMS("mpool=rdma", bytes, count,
                                  limits.has_own_keys ? "mpool_base_trusted_peers=false"
                                                      : "mpool_base_trusted_peers=true",
                                  below(4) ? "mpi_leave_pinned=true" : "mpi_leave_pinned=false"),
                           &pool));
}

static void close_pool(void)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    for (size_t i = 0; i < TRANSFERS; i++)
        abandon(&transfers[i]);
    release_fillers();
    assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
    assert_ok(pinpool_get_stats(pool, &stats));
    assert_int_equal(stats.pinned_bytes + stats.registrations + live_registrations, 0);
    seen.hits += stats.hits;
    assert_ok(pinpool_close(pool));
}

static void map_area(char *place, int rights, int flags, const char *contents)
{
    int file = memfd_create("area", 0);

    assert_int_equal(write(file, contents, AREA_SIZE), AREA_SIZE);
    assert_ptr_equal(mmap(place, AREA_SIZE, rights, flags | MAP_FIXED, file, 0), place);
    close(file);
}

static char *map_anonymous(size_t size)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(memory, MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE); /* io_uring would charge for all of a huge page */
    return memory;
}

static void set_up_transfer(struct transfer *transfer)
{
    const int read_write = PROT_READ | PROT_WRITE;
    char *memory = map_anonymous(SORTS * AREA_SIZE);

    *transfer = (struct transfer){memory, map_anonymous(SORTS * AREA_SIZE),
                                  .wire = memfd_create("wire", 0)};
    memcpy(memory, random_bytes(), AREA_SIZE);
    map_area(memory + SHARED * AREA_SIZE, read_write, MAP_SHARED, random_bytes());
    map_area(memory + PRIVATE_FILE * AREA_SIZE, read_write, MAP_PRIVATE, random_bytes());
    map_area(memory + READ_ONLY * AREA_SIZE, PROT_READ, MAP_SHARED, random_bytes());
    memcpy(transfer->expected, memory, SORTS * AREA_SIZE);
}

static void drop_log(void *context, enum pinpool_log_level level, const char *message)
{
    (void)context, (void)level, (void)message;
}

static void live_one_pool(void)
{
    bool is_full = false;

    open_random_pool();
    for (int i = 0; i < STEPS; i++) {
        step(&transfers[below(TRANSFERS)]);
        check_keys();
        if (below(is_full ? 50 : 150) == 0)
            is_full = !is_full;
        if (is_full)
            fill_pool();
        else
            release_fillers();
    }
    close_pool();
}

TEST(every_byte_arrives)
{
    struct pinpool_info info = {.struct_size = sizeof info};
    pinpool_t *owner_of_the_ring;

    if (pinpool_open(NULL, PARAMS("pin=uring", "mpool=rdma"), &owner_of_the_ring) != 0)
        skip_for_lack_of("io_uring");
    assert_ok(pinpool_get_info(owner_of_the_ring, &info));
    inner = info.device;
    ring = pinpool_uring_ring(owner_of_the_ring);
    pinpool_set_log_handler(drop_log, NULL);
    seed = random_seed();
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)(1 + below(255));
    filler_memory = map_anonymous(MOST_FILLERS * (size_t)getpagesize());
    for (size_t i = 0; i < TRANSFERS; i++)
        set_up_transfer(&transfers[i]);

    for (int i = 0; i < POOLS; i++)
        live_one_pool();

    print_message("%zu streams completed; %zu pieces pinned, %zu bounced, %zu in a full pool; "
                  "%zu waits, %zu refusals injected\n",
                  seen.completed, seen.pinned, seen.bounced, seen.in_a_full_pool, seen.waits,
                  injected);
    assert_true(seen.completed && seen.pinned && seen.bounced && seen.in_a_full_pool);
    assert_true(seen.waits && seen.hits && injected);
    assert_ok(pinpool_close(owner_of_the_ring));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_byte_arrives)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
