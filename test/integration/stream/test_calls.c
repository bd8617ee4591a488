/* SPDX-License-Identifier: BSD-3-Clause */
/* What streams register, refuse and leave behind. test_model.c judges their bytes on real pins. */
#include "test/integration/pool/fixture.h"
#include "test/support/footprint/footprint.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define DEFAULT_KEYS "mpool_base_trusted_peers=false"
#define MOST_PIECES 64

static pinpool_stream_t *open_stream(void *start, size_t length, unsigned flags)
{
    pinpool_stream_t *stream = NULL;

    assert_ok(pinpool_stream_open(pool, &(struct iovec){start, length}, 1, flags, &stream));
    return stream;
}

static const struct pinpool_piece *next(pinpool_stream_t *stream)
{
    const struct pinpool_piece *piece = NULL;

    assert_ok(pinpool_stream_next(stream, 0, &piece));
    return piece;
}

struct outcome {
    int error;
    size_t pieces;
    size_t most_out;
    size_t bounced_bytes;
};

/* Keeps as many pieces out as the stream gives, and then closes it. */
static struct outcome drain(pinpool_stream_t *stream, const char *start)
{
    const struct pinpool_piece *out[MOST_PIECES];
    struct outcome outcome = {0};
    size_t count;

    do {
        for (count = 0; count < MOST_PIECES; count++) {
            if ((outcome.error = pinpool_stream_next(stream, 0, &out[count])))
                break;
        }
        outcome.pieces += count;
        outcome.most_out = count > outcome.most_out ? count : outcome.most_out;
        for (size_t i = 0; i < count; i++) {
            outcome.bounced_bytes += out[i]->addr == start + out[i]->offset ? 0 : out[i]->length;
            int error = pinpool_stream_done(stream, out[i], out[i]->length);
            outcome.error = error ? error : outcome.error;
        }
    } while (count && (!outcome.error || outcome.error == -EAGAIN));
    pinpool_stream_close(stream);
    if (outcome.error == -ENODATA)
        outcome.error = 0;
    return outcome;
}

static int try_stream(void *start, size_t length, unsigned flags)
{
    pinpool_stream_t *stream;
    int error = pinpool_stream_open(pool, &(struct iovec){start, length}, 1, flags, &stream);

    return error ? error : drain(stream, start).error;
}

static struct outcome send_all(char *start, size_t length, unsigned flags)
{
    struct outcome outcome = drain(open_stream(start, length, flags), start);

    assert_ok(outcome.error);
    return outcome;
}

static char *map_file(size_t file_size, size_t length, int rights, int flags)
{
    int file = memfd_create("stream", 0);

    assert_int_equal(ftruncate(file, (off_t)file_size), 0);
    char *memory = mmap(NULL, length, rights, flags, file, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    close(file);
    return memory;
}

/* Holds registrations until there is no room, not even in the reserve. */
static void hold_all_room(void)
{
    static size_t used;

    while (try_register(buffer(BUFFERS - 1 - used++), page, PINPOOL_RESERVED) == 0)
        continue;
}

TEST(a_buffer_that_comes_back_is_pinned_and_then_a_hit)
{
    const size_t lengths[] = {100, 16 * KIB, 4 * MIB};

    open_pool(NULL);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        char *start = buffer(10 * i);

        assert_int_equal(send_all(start, lengths[i], 0).bounced_bytes, lengths[i]);
        for (int use = 0; use < 200; use++)
            send_all(start, lengths[i], 0);
        struct pinpool_stats before = stats();
        assert_int_equal(send_all(start, lengths[i], 0).bounced_bytes, 0);
        assert_int_equal(stats().hits, before.hits + 1);
        assert_int_equal(stats().misses, before.misses);
    }
}

TEST(so_are_many_short_ones)
{
    size_t copied = 0;

    open_pool(NULL);
    for (int use = 0; use < 100; use++) {
        copied = 0;
        for (size_t i = 0; i < 300; i++)
            copied += send_all(buffer(i * i), 8 * KIB, 0).bounced_bytes > 0;
    }
    assert_in_range(copied, 0, 6);
}

TEST(and_one_that_takes_turns_with_new_ones_after_many_of_those)
{
    open_pool(NULL);
    for (size_t before = 200; before < 204; before++) {
        char *fresh = buffer(20 * before);
        size_t copied = 0;

        for (size_t i = 0; i < before; i++)
            send_all(fresh++, 16 * KIB, 0);
        for (int use = 0; use < 100; use++) {
            send_all(fresh++, 16 * KIB, 0);
            copied = send_all(buffer(10 * before), 16 * KIB, 0).bounced_bytes;
        }
        assert_int_equal(copied, 0);
    }
}

TEST(shared_memory_that_comes_back_is_a_hit)
{
    char *memory = map_file(MIB, MIB, READ_WRITE, MAP_SHARED);

    open_pool(NULL);
    send_all(memory, MIB, 0);
    send_all(memory, MIB, 0);
    uint64_t misses = stats().misses;
    assert_int_equal(send_all(memory, MIB, 0).bounced_bytes, 0);
    assert_int_equal(stats().misses, misses);
    munmap(memory, MIB);
}

TEST(short_messages_share_one_registration_even_with_caching_off)
{
    open_pool(PARAMS("mpi_leave_pinned=false"));
    for (size_t i = 0; i < 1000; i++)
        send_all(buffer(i), 1000, 0);
    assert_int_equal(fake.registered, 1);
    assert_int_equal(stats().hits, 999);
    assert_ok(pinpool_evict(pool));
    assert_int_equal(fake.live, 0);
}

static struct outcome send_2000_ranges(size_t distance, unsigned flags)
{
    static struct iovec iov[2000];
    pinpool_stream_t *stream = NULL;

    for (size_t i = 0; i < 2000; i++)
        iov[i] = (struct iovec){buffer(0) + i * distance, 16 * KIB};
    assert_ok(pinpool_stream_open(pool, iov, 2000, flags, &stream));
    struct outcome outcome = drain(stream, buffer(0));
    assert_ok(outcome.error);
    return outcome;
}

TEST(adjacent_ranges_take_few_registrations)
{
    open_pool(PARAMS(DEFAULT_KEYS));
    send_2000_ranges(16 * KIB, 0);
    send_2000_ranges(16 * KIB, 0);
    assert_int_equal(send_2000_ranges(16 * KIB, 0).pieces, 1);
    assert_int_equal(send_2000_ranges(16 * KIB, PINPOOL_REMOTE_READ).pieces, 1);
    assert_in_range(fake.registered, 1, 20);
}

TEST(short_ranges_that_lie_apart_are_gathered)
{
    open_pool(NULL);
    for (int use = 0; use < 20; use++)
        assert_int_equal(send_2000_ranges(20 * KIB, 0).pieces, 125);
    assert_in_range(fake.registered, 1, 20);
}

TEST(a_long_stream_keeps_several_pieces_out_and_spares_the_cache)
{
    open_pool(PARAMS("mpool_base_max_registered=8m"));
    uint64_t serial = use(buffer(BUFFERS - 1), page, 0);
    for (int use = 0; use < 3; use++)
        assert_true(send_all(buffer(0), 32 * MIB, 0).most_out >= 2);
    assert_int_equal(use(buffer(BUFFERS - 1), page, 0), serial);
    assert_int_equal(stats().refusals, 0);
}

TEST(short_pieces_with_keys_leave_room_for_others)
{
    const struct pinpool_piece *piece;

    open_pool(PARAMS(DEFAULT_KEYS, "mpool_base_max_registered=1m"));
    pinpool_stream_t *stream = open_stream(buffer(0), MIB, PINPOOL_REMOTE_READ);
    while (pinpool_stream_next(stream, 512, &piece) == 0)
        continue;
    assert_in_range(stats().pinned_bytes, 256 * KIB, 600 * KIB);
    assert_ok(pinpool_stream_close(stream));
}

TEST(a_private_mapping_of_a_file_is_never_pinned)
{
    char *memory = map_file(16 * MIB, 16 * MIB, READ_WRITE, MAP_PRIVATE);

    open_pool(PARAMS(DEFAULT_KEYS));
    for (int use = 0; use < 3; use++)
        assert_int_equal(send_all(memory, 16 * MIB, 0).bounced_bytes, 16 * MIB);
    assert_true(stats().peak_pinned_bytes < 4 * MIB);
    assert_int_equal(send_all(memory, 16 * MIB, PINPOOL_REMOTE_READ).bounced_bytes, 16 * MIB);
    munmap(memory, 16 * MIB);
}

TEST(an_open_stream_finishes_in_a_full_pool_and_says_nothing)
{
    open_pool(PARAMS("mpool_base_max_registered=1m"));
    for (size_t i = 0; try_register(buffer(1000 + i), page, 0) == 0; i++)
        continue;
    pinpool_stream_t *from_the_reserve = open_stream(buffer(0), 4 * MIB, 0);
    hold_all_room();
    log_lines = 0;
    fake.register_error = -ENOMEM;
    assert_ok(drain(from_the_reserve, buffer(0)).error);
    assert_int_equal(log_lines, 0);
}

/* The device has a limit that the pool does not know, and others take whatever room comes free. */
static void finish_in_a_full_device(char *start, unsigned flags)
{
    fake.capacity = 4;
    open_pool(PARAMS(DEFAULT_KEYS));
    pinpool_stream_t *stream = open_stream(start, MIB, flags);

    for (size_t done = 0; done < MIB;) {
        hold_all_room();
        const struct pinpool_piece *piece = next(stream);
        assert_ptr_equal(handle_of(piece->reg)->base, piece->addr);
        assert_true(!(flags & PINPOOL_FOREIGN_MEMORY) || piece->addr == start + done);
        done += piece->length;
        assert_ok(pinpool_stream_done(stream, piece, piece->length));
    }
    assert_ok(pinpool_stream_close(stream));
    assert_ok(pinpool_flush(pool, start, MIB));
    assert_int_equal(stats().registrations, fake.live);
}

TEST(so_does_one_whose_pieces_need_keys)
{
    finish_in_a_full_device(buffer(0), PINPOOL_REMOTE_WRITE);
}

TEST(so_does_one_that_cannot_be_copied)
{
    assert_int_equal(mprotect(buffer(0), MIB, PROT_NONE), 0);
    finish_in_a_full_device(buffer(0), PINPOOL_FOREIGN_MEMORY);
}

TEST(a_spare_that_pages_on_demand_gives_back_no_room)
{
    char *memory = map_file(4 * page, 4 * page, READ_WRITE, MAP_PRIVATE);

    fake.device.on_demand_rights = PINPOOL_ON_DEMAND | PINPOOL_ALL_RIGHTS;
    open_pool(PARAMS(DEFAULT_KEYS, "mpool_base_on_demand=true", "mpool_rdma_rcache_size_limit=1m"));
    hold(buffer(1), MIB, PINPOOL_RESERVED);
    send_all(memory, 4 * page, PINPOOL_REMOTE_READ);
    assert_true(handle_of(hold(buffer(0), page, PINPOOL_RESERVED))->rights & PINPOOL_ON_DEMAND);
    munmap(memory, 4 * page);
}

TEST(memory_that_cannot_be_copied_is_pinned_unasked)
{
    fake.device.memlock = PINPOOL_MEMLOCK_PINNED;
    fake.device.max_length = 64 * KIB;
    open_pool(NULL);
    assert_int_equal(mprotect(buffer(0), MIB, PROT_NONE), 0);
    assert_int_equal(send_all(buffer(0), 100, PINPOOL_LOCAL_WRITE).bounced_bytes, 0);
    assert_int_equal(send_all(buffer(0) + 1, 512 * KIB, 0).bounced_bytes, 0);

    pinpool_stream_t *stream = open_stream(buffer(0), 100, 0);
    fake.register_error = -EFAULT;
    assert_int_equal(drain(stream, buffer(0)).error, -EFAULT);
}

/* As mlock() would. */
TEST(read_only_memory_takes_no_data_even_if_the_device_would_pin_it)
{
    fake.device.memlock = PINPOOL_MEMLOCK_LOCKED;
    open_pool(NULL);
    assert_int_equal(mprotect(buffer(0), page, PROT_READ), 0);
    assert_int_equal(try_stream(buffer(0), 100, PINPOOL_LOCAL_WRITE), -EFAULT);
    assert_contains(pinpool_last_error(), "writable");
}

TEST(an_open_without_room_names_the_limit)
{
    open_pool(PARAMS("mpool_rdma_rcache_size_limit=1k"));
    assert_int_equal(try_stream(buffer(0), MIB, 0), -E2BIG);
    assert_contains(pinpool_last_error(), "rcache_size_limit is 1 KiB");
    assert_ok(pinpool_close(pool));

    open_pool(PARAMS("mpool_base_max_registered=1m"));
    hold_all_room();
    assert_int_equal(try_stream(buffer(0), MIB, 0), -EAGAIN);
    assert_contains(pinpool_last_error(), "mpool_base_max_registered");
}

TEST(bad_arguments_are_named)
{
    const struct iovec wraps[] = {{buffer(0), 1}, {buffer(1), SIZE_MAX}};
    const struct iovec too_long[] = {
        {NULL, SIZE_MAX / 2}, {NULL, SIZE_MAX / 2}, {NULL, SIZE_MAX / 2}};
    const struct pinpool_piece *piece;
    pinpool_stream_t *stream;

    open_pool(NULL);
    assert_int_equal(pinpool_stream_open(NULL, wraps, 1, 0, &stream), -EINVAL);
    assert_int_equal(pinpool_stream_open(pool, NULL, 1, 0, &stream), -EINVAL);
    assert_int_equal(pinpool_stream_open(pool, wraps, 1, 0, NULL), -EINVAL);
    assert_int_equal(pinpool_stream_open(pool, wraps, SIZE_MAX, 0, &stream), -EINVAL);
    assert_int_equal(pinpool_stream_open(pool, wraps, 1, PINPOOL_PERSIST, &stream), -EINVAL);
    assert_int_equal(pinpool_stream_open(pool, wraps, 1, PINPOOL_ON_DEMAND, &stream), -EINVAL);
    assert_int_equal(pinpool_stream_open(pool, too_long, 3, 0, &stream), -EINVAL);
    assert_int_equal(pinpool_stream_open(pool, wraps, 2, 0, &stream), -EINVAL);
    assert_contains(pinpool_last_error(), "iov[1]");
    assert_int_equal(pinpool_stream_next(NULL, 0, &piece), -EINVAL);
    assert_ok(pinpool_stream_close(NULL));

    stream = open_stream(buffer(0), 10, PINPOOL_LOCAL_WRITE);
    assert_int_equal(pinpool_stream_next(stream, 0, NULL), -EINVAL);
    piece = next(stream);
    assert_int_equal(pinpool_stream_done(stream, piece, 11), -EINVAL);
    assert_int_equal(pinpool_stream_done(stream, NULL, 0), -EINVAL);
    assert_ok(pinpool_stream_done(stream, piece, 10));
    assert_int_equal(pinpool_stream_done(stream, piece, 10), -EINVAL);
    assert_ok(pinpool_stream_close(stream));
}

/* For a device that takes any address. Gives the number of the first case that fails, or 0. */
static int first_bad_address_without_an_error(void)
{
    char *read_only = map_file(page, page, PROT_READ, MAP_SHARED);
    char *beyond_its_file = map_file(page, 3 * page, READ_WRITE, MAP_SHARED);
    /* Far from where the kernel would put the library's next mapping, which might fill the hole. */
    static uintptr_t low_address;
    low_address += GIB;
    char *hole = (char *)mmap((void *)low_address, 2 * page, READ_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) +
                 page;

    /* The mappings are known before they change. */
    if (try_stream(hole, 1, 0) != 0 || try_stream(buffer(3), 1, 0) != 0)
        return -1;
    munmap(hole, page);
    mprotect(buffer(3), page, PROT_NONE);
    const struct {
        char *start;
        size_t length;
        unsigned flags;
    } cases[] = {
        {NULL, 1, 0},
        {hole, 1, 0},
        {hole - 1, 2, PINPOOL_LOCAL_WRITE},
        {buffer(4), (size_t)1 << 46, 0},
        {buffer(3), 1, 0},
        {buffer(3) - 1, page + 2, 0},
        {buffer(3) - 1, page + 2, PINPOOL_LOCAL_WRITE},
        {read_only, 1, PINPOOL_LOCAL_WRITE},
        {beyond_its_file, 2 * page, 0},
        {beyond_its_file, 2 * page, PINPOOL_LOCAL_WRITE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (try_stream(cases[i].start, cases[i].length, cases[i].flags) != -EFAULT ||
            !strstr(pinpool_last_error(), "not all mapped"))
            return (int)i + 1;
    }
    return try_stream(read_only, page, 0) == 0 ? 0 : -1;
}

TEST(a_bad_address_gives_an_error)
{
    open_pool(NULL);
    assert_int_equal(first_bad_address_without_an_error(), 0);
}

TEST(also_with_caching_off)
{
    open_pool(PARAMS("mpi_leave_pinned=false"));
    assert_int_equal(first_bad_address_without_an_error(), 0);
}

static int sandboxed_result;

/* A filter stays with its thread. */
static void try_bad_addresses_in_a_sandbox(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};

    sandboxed_result = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) ||
                       first_bad_address_without_an_error();
}

TEST(also_where_the_kernel_may_not_copy)
{
    open_pool(NULL);
    on_another_thread(try_bad_addresses_in_a_sandbox);
    assert_int_equal(sandboxed_result, 0);
}

TEST(also_if_the_memory_goes_after_the_open)
{
    open_pool(NULL);
    pinpool_stream_t *outgoing = open_stream(buffer(0), 100, 0);
    pinpool_stream_t *incoming = open_stream(buffer(0), 100, PINPOOL_LOCAL_WRITE);
    assert_int_equal(mprotect(buffer(0), page, PROT_NONE), 0);
    assert_int_equal(drain(outgoing, buffer(0)).error, -EFAULT);
    assert_int_equal(drain(incoming, buffer(0)).error, -EFAULT);
}

TEST(a_kept_key_opens_nothing_of_an_earlier_stream)
{
    open_pool(NULL);
    memset(buffer(0), 's', page);
    memset(buffer(1), 'm', page);
    send_all(buffer(0), page, PINPOOL_REMOTE_READ);
    pinpool_stream_t *stream = open_stream(buffer(1), 10, PINPOOL_REMOTE_READ);
    const struct pinpool_piece *piece = next(stream);

    assert_int_equal(fake.registered, 1);
    assert_null(memchr(pinpool_reg_base(piece->reg), 's', pinpool_reg_length(piece->reg)));
    assert_ok(pinpool_stream_close(stream));
}

TEST(a_key_that_will_not_die_opens_no_later_bytes)
{
    char *memory = map_file(page, page, READ_WRITE, MAP_PRIVATE);

    open_pool(PARAMS(DEFAULT_KEYS));
    pinpool_stream_t *stream = open_stream(memory, page, PINPOOL_REMOTE_READ);
    void *exposed = next(stream)->addr;
    fake.deregister_error = -EIO;
    assert_ok(pinpool_stream_close(stream));
    assert_int_equal(msync(exposed, page, MS_ASYNC), -1); /* so its pages are used no more */
    fake.deregister_error = 0;
    munmap(memory, page);
}

TEST(a_pool_closes_under_a_stream_only_by_force)
{
    const struct pinpool_piece *piece;

    open_pool(NULL);
    pinpool_stream_t *stream = open_stream(buffer(0), MIB, PINPOOL_LOCAL_WRITE);
    piece = next(stream);
    assert_int_equal(pinpool_close(pool), -EBUSY);
    assert_contains(pinpool_last_error(), "a stream is still open");
    assert_ok(pinpool_close_force(pool));
    pool = NULL;
    assert_int_equal(pinpool_stream_done(stream, piece, 0), -ESHUTDOWN);
    assert_int_equal(pinpool_stream_next(stream, 0, &piece), -ESHUTDOWN);
    assert_ok(pinpool_stream_close(stream));
}

TEST(a_child_lets_its_parents_stream_be)
{
    const struct pinpool_piece *piece;
    int status;

    open_pool(NULL);
    pinpool_stream_t *stream = open_stream(buffer(0), MIB, PINPOOL_LOCAL_WRITE);
    piece = next(stream);
    pid_t child = fork();
    if (child == 0)
        _exit(pinpool_stream_done(stream, piece, 1) != 0 ||
              pinpool_stream_next(stream, 0, &piece) != -ESTALE ||
              pinpool_stream_close(stream) != 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_ok(drain(stream, buffer(0)).error);
}

TEST(few_bounce_buffers_are_kept_and_none_outlives_its_pool)
{
    pinpool_stream_t *streams[200];

    open_pool(NULL);
    assert_ok(pinpool_close(pool));
    struct footprint before = footprint_take(NULL);
    open_pool(PARAMS("mpi_leave_pinned=false"));
    for (size_t i = 0; i < 200; i++)
        streams[i] = open_stream(buffer(0), MIB, 0);
    assert_true(fake.live_bytes > 8 * MIB);
    for (size_t i = 0; i < 200; i++)
        assert_ok(pinpool_stream_close(streams[i]));
    assert_int_equal(fake.live_bytes, 4 * MIB);
    assert_ok(pinpool_close(pool));
    pool = NULL;
    assert_true(footprint_is_flat(&before, NULL, MIB));
}

/* Gives a message if something went wrong, since only the main thread may assert. */
static void *stream_own_bytes(void *message)
{
    const unsigned flags[] = {0, PINPOOL_REMOTE_READ};

    for (size_t i = 0; i < 300; i++) {
        const struct iovec iov[] = {{message, 1 + i * 97 % (60 * KIB)}, {message, 1}};
        const struct pinpool_piece *piece;
        pinpool_stream_t *stream;
        int error = pinpool_stream_open(pool, iov, 2, flags[i % 2], &stream);

        if (error == -EAGAIN)
            continue;
        while (!error && (error = pinpool_stream_next(stream, 0, &piece)) == 0) {
            sched_yield();
            if (memcmp(piece->addr, message, piece->length) != 0)
                return "a piece has the wrong bytes";
            error = pinpool_stream_done(stream, piece, piece->length);
        }
        if (error != -ENODATA || pinpool_stream_close(stream) != 0)
            return "a stream did not finish";
    }
    return NULL;
}

TEST(threads_compete_for_little_room)
{
    pthread_t threads[4];

    open_pool(PARAMS(DEFAULT_KEYS, "mpool_rdma_rcache_count_limit=4"));
    for (size_t i = 0; i < 4; i++) {
        char *message = memset(buffer(100 * i), (int)i + 1, 64 * KIB);
        assert_int_equal(pthread_create(&threads[i], NULL, stream_own_bytes, message), 0);
    }
    void *failures[4];
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_join(threads[i], &failures[i]), 0);
    for (size_t i = 0; i < 4; i++)
        assert_string_equal(failures[i] ? failures[i] : "", "");
    assert_true(fake.registered > 100);
    assert_ok(pinpool_flush(pool, NULL, SIZE_MAX));
    assert_int_equal(stats().registrations, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_buffer_that_comes_back_is_pinned_and_then_a_hit),
        POOL_TEST(so_are_many_short_ones),
        POOL_TEST(and_one_that_takes_turns_with_new_ones_after_many_of_those),
        POOL_TEST(shared_memory_that_comes_back_is_a_hit),
        POOL_TEST(short_messages_share_one_registration_even_with_caching_off),
        POOL_TEST(adjacent_ranges_take_few_registrations),
        POOL_TEST(short_ranges_that_lie_apart_are_gathered),
        POOL_TEST(a_long_stream_keeps_several_pieces_out_and_spares_the_cache),
        POOL_TEST(short_pieces_with_keys_leave_room_for_others),
        POOL_TEST(a_private_mapping_of_a_file_is_never_pinned),
        POOL_TEST(an_open_stream_finishes_in_a_full_pool_and_says_nothing),
        POOL_TEST(so_does_one_whose_pieces_need_keys),
        POOL_TEST(so_does_one_that_cannot_be_copied),
        POOL_TEST(a_spare_that_pages_on_demand_gives_back_no_room),
        POOL_TEST(memory_that_cannot_be_copied_is_pinned_unasked),
        POOL_TEST(read_only_memory_takes_no_data_even_if_the_device_would_pin_it),
        POOL_TEST(an_open_without_room_names_the_limit),
        POOL_TEST(bad_arguments_are_named),
        POOL_TEST(a_bad_address_gives_an_error),
        POOL_TEST(also_with_caching_off),
        POOL_TEST(also_where_the_kernel_may_not_copy),
        POOL_TEST(also_if_the_memory_goes_after_the_open),
        POOL_TEST(a_kept_key_opens_nothing_of_an_earlier_stream),
        POOL_TEST(a_key_that_will_not_die_opens_no_later_bytes),
        POOL_TEST(a_pool_closes_under_a_stream_only_by_force),
        POOL_TEST(a_child_lets_its_parents_stream_be),
        POOL_TEST(few_bounce_buffers_are_kept_and_none_outlives_its_pool),
        POOL_TEST(threads_compete_for_little_room),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
