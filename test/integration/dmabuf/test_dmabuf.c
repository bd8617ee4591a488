/* SPDX-License-Identifier: BSD-3-Clause */
/* Registering dma-bufs, under the newer kernel. buffers.h says what is real and what stands in. */
#include "test/integration/dmabuf/buffers.h"
#include "test/integration/pin/fixture.h"
#include "test/support/connection/connection.h"

#include <pinpool/verbs.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE (4 * KIB)
#define SIZE (16 * PAGE)
#define READ IBV_ACCESS_REMOTE_READ
/* Every buffer gets this address, at which the process has nothing. */
#define IOVA ((uint64_t)0x1234500000)

enum outcome { HIT, MISS };

static pinpool_t *pool;
static struct connection connection;
static struct ibv_mr *inbox;

static void start(const char *param)
{
    pool = open_pool(param);
    connection = connection_open(pinpool_verbs_pd(pool), pinpool_verbs_pd(pool));
    inbox = ibv_reg_mr(pinpool_verbs_pd(pool), map_memory(SIZE), SIZE, IBV_ACCESS_LOCAL_WRITE);
    assert_non_null(inbox);
    importer.stands_in = true;
}

static void finish(void)
{
    connection_close(&connection);
    assert_int_equal(ibv_dereg_mr(inbox), 0);
    assert_ok(pinpool_close(pool));
}

/* Registers that part of the buffer, has a peer read it, and compares the bytes. */
static enum outcome read_part(const struct buffer *buffer, int descriptor, uint64_t offset,
                              size_t length, uint64_t iova)
{
    unsigned imports = importer.imports;
    pinpool_reg_t *reg;

    assert_ok(pinpool_verbs_register_dmabuf(pool, descriptor, offset, length, iova, READ, &reg));
    memset(inbox->addr, 0, length);
    assert_true(connection_read(&connection, (struct place){inbox->addr, inbox->lkey},
                                (struct place){(void *)iova, pinpool_verbs_mr(reg)->rkey}, length));
    assert_int_equal(memcmp(inbox->addr, buffer->bytes + offset, length), 0);
    assert_ok(pinpool_deregister(reg));
    return importer.imports == imports ? HIT : MISS;
}

static enum outcome read_all(const struct buffer *buffer)
{
    return read_part(buffer, buffer->descriptor, 0, SIZE, IOVA);
}

static int error_of(int descriptor, uint64_t offset, size_t length, uint64_t iova, unsigned access)
{
    pinpool_reg_t *reg;
    int error = pinpool_verbs_register_dmabuf(pool, descriptor, offset, length, iova, access, &reg);

    return error ? error : pinpool_deregister(reg);
}

TEST(soft_roce_cannot_import_one_and_the_error_says_so)
{
    start(NULL);
    struct buffer *buffer = buffer_create(SIZE);

    importer.stands_in = false;
    walk(pool, map_memory(4 * PAGE), 4, PAGE);
    assert_int_equal(error_of(buffer->descriptor, 0, SIZE, IOVA, READ), -EOPNOTSUPP);
    assert_contains(pinpool_last_error(), "device verbs.rxe0 cannot import a dma-buf");
    assert_int_equal(stats_of(pool).registrations, 4);
    close(buffer->descriptor);
    assert_false(buffer_is_alive(buffer));
    finish();
}

TEST(the_same_buffer_is_a_hit_by_any_descriptor)
{
    start(NULL);
    struct buffer *buffer = buffer_create(SIZE);

    assert_int_equal(read_all(buffer), MISS);
    assert_int_equal(read_all(buffer), HIT);
    int copy = dup(buffer->descriptor);
    close(buffer->descriptor);
    assert_int_equal(read_part(buffer, copy, 0, SIZE, IOVA), HIT);
    assert_int_equal(stats_of(pool).hits, 2);
    assert_int_equal(stats_of(pool).pinned_bytes, 0);
    finish();
}

TEST(a_second_export_or_a_reused_number_is_another_buffer)
{
    start(NULL);
    struct buffer *first = buffer_create(SIZE);
    struct buffer *other = buffer_create(SIZE);

    assert_int_equal(read_all(first), MISS);
    assert_int_equal(read_all(buffer_export_again(first)), MISS);
    int copy = dup(first->descriptor);
    assert_int_equal(dup2(other->descriptor, first->descriptor), first->descriptor);
    assert_int_equal(read_part(other, first->descriptor, 0, SIZE, IOVA), MISS);
    assert_int_equal(read_part(first, copy, 0, SIZE, IOVA), HIT);
    assert_int_equal(read_all(other), HIT);
    finish();
}

TEST(a_part_is_a_hit_only_at_the_address_that_it_has_in_the_whole)
{
    start(NULL);
    struct buffer *buffer = buffer_create(SIZE);
    int descriptor = buffer->descriptor;

    assert_int_equal(read_part(buffer, descriptor, PAGE + 8, 100, IOVA + PAGE + 8), MISS);
    assert_int_equal(read_part(buffer, descriptor, PAGE + 8, 100, IOVA + PAGE + 8), HIT);
    read_part(buffer, descriptor, PAGE, 200, IOVA + PAGE);
    assert_int_equal(read_all(buffer), MISS);
    assert_int_equal(read_part(buffer, descriptor, 3 * PAGE + 16, PAGE, IOVA + 3 * PAGE + 16), HIT);
    assert_int_equal(read_part(buffer, descriptor, 3 * PAGE, PAGE, IOVA), MISS);
    assert_int_equal(read_part(buffer, descriptor, 0, SIZE, 0), MISS);
    assert_int_equal(read_part(buffer, descriptor, 0, SIZE, 0), HIT);
    assert_int_equal(read_all(buffer), HIT);
    finish();
}

TEST(host_memory_at_the_same_address_is_not_confused_with_it)
{
    start(NULL);
    struct buffer *buffer = buffer_create(SIZE);
    char *memory = map_memory(SIZE);
    pinpool_reg_t *reg;

    assert_int_equal(read_part(buffer, buffer->descriptor, 0, SIZE, (uintptr_t)memory), MISS);
    assert_int_equal(pinpool_find(pool, memory, SIZE, 0, &reg), -ENOENT);
    assert_ok(pinpool_verbs_register(pool, memory, SIZE, READ, &reg));
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(read_part(buffer, buffer->descriptor, 0, SIZE, (uintptr_t)memory), HIT);
    munmap(memory, SIZE);
    assert_int_equal(read_part(buffer, buffer->descriptor, 0, SIZE, (uintptr_t)memory), HIT);
    finish();
}

TEST(verbs_flags_reach_the_device_and_are_matched)
{
    start(NULL);
    int descriptor = buffer_create(SIZE)->descriptor;

    assert_ok(error_of(descriptor, 0, SIZE, IOVA, READ | IBV_ACCESS_RELAXED_ORDERING));
    assert_int_equal(importer.last_access, READ | IBV_ACCESS_RELAXED_ORDERING);
    assert_ok(error_of(descriptor, 0, SIZE, IOVA, READ));
    assert_int_equal(importer.last_access, READ);
    assert_ok(error_of(descriptor, 0, SIZE, IOVA, IBV_ACCESS_REMOTE_WRITE));
    assert_int_equal(importer.last_access & ~READ,
                     IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE);
    finish();
}

TEST(a_cached_buffer_lives_until_a_flush_or_the_close)
{
    start(NULL);
    struct buffer *buffers[] = {buffer_create(SIZE), buffer_create(SIZE), buffer_create(SIZE)};
    pinpool_reg_t *held;

    walk(pool, map_memory(PAGE), 1, PAGE);
    read_all(buffers[0]);
    assert_ok(pinpool_register_dmabuf(pool, buffers[1]->descriptor, 0, SIZE, IOVA, 0, &held));
    assert_ptr_equal(pinpool_reg_base(held), (void *)IOVA);
    assert_int_equal(pinpool_reg_length(held), SIZE);
    close(buffers[0]->descriptor);
    close(buffers[1]->descriptor);
    assert_true(buffer_is_alive(buffers[0]));
    assert_int_equal(pinpool_flush_kind(pool, "dmabuf"), -EBUSY);
    assert_false(buffer_is_alive(buffers[0]));
    assert_true(buffer_is_alive(buffers[1]));
    assert_ok(pinpool_deregister(held));
    assert_false(buffer_is_alive(buffers[1]));
    assert_int_equal(stats_of(pool).registrations, 1);

    read_all(buffers[2]);
    close(buffers[2]->descriptor);
    finish();
    assert_false(buffer_is_alive(buffers[2]));
}

/* Uses and closes that many buffers, and counts those that are still alive. */
static size_t buffers_kept(const char *param)
{
    enum { COUNT = 5 };
    struct buffer *buffers[COUNT];
    size_t kept = 0;

    start(param);
    for (size_t i = 0; i < COUNT; i++) {
        buffers[i] = buffer_create(SIZE);
        assert_int_equal(read_all(buffers[i]), MISS);
        close(buffers[i]->descriptor);
    }
    for (size_t i = 0; i < COUNT; i++)
        kept += buffer_is_alive(buffers[i]);
    finish();
    return kept;
}

TEST(the_limit_caps_what_is_kept_alive)
{
    assert_int_equal(buffers_kept("kind_dmabuf_limit=128KiB"), 2);
    assert_int_equal(buffers_kept("kind_dmabuf_limit=32KiB"), 0);
    assert_int_equal(buffers_kept("kind_dmabuf_limit=0"), 0);
    assert_int_equal(buffers_kept("mpi_leave_pinned=0"), 0);
    assert_int_equal(buffers_kept("mpool_rdma_rcache_size_limit=4KiB"), 5);
}

#define assert_refused(call, error, cause) \
    do { \
        assert_int_equal(call, error); \
        assert_contains(pinpool_last_error(), cause); \
    } while (0)

TEST(bad_requests_are_named_and_never_reach_the_device)
{
    start(NULL);
    struct buffer *buffer = buffer_create(SIZE);
    int descriptor = buffer->descriptor;
    unsigned imports = importer.imports;

    assert_refused(error_of(-1, 0, SIZE, IOVA, READ), -EBADF, "-1");
    assert_refused(error_of(buffer->memfd, 0, SIZE, IOVA, READ), -EINVAL, "not a dma-buf");
    assert_refused(error_of(descriptor, 0, 0, IOVA, READ), -EINVAL, "0 bytes");
    assert_refused(error_of(descriptor, PAGE, SIZE, IOVA, READ), -EINVAL, "the dma-buf has");
    assert_refused(error_of(descriptor, -PAGE, SIZE, IOVA, READ), -EINVAL, "beyond");
    assert_refused(error_of(descriptor, 0, SIZE, -PAGE, READ), -EINVAL, "wraps");
    assert_refused(error_of(descriptor, 8, PAGE, IOVA, READ), -EINVAL, "place in a page");
    assert_refused(error_of(descriptor, 0, SIZE, IOVA, IBV_ACCESS_ON_DEMAND), -EINVAL, "0x40");
    assert_refused(error_of(descriptor, 0, SIZE, IOVA, IBV_ACCESS_MW_BIND), -EINVAL, "0x10");
    assert_int_equal(importer.imports, imports);
    assert_int_equal(read_all(buffer), MISS);
    close(descriptor);
    assert_refused(error_of(descriptor, 0, SIZE, IOVA, READ), -EBADF, "descriptor");
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(soft_roce_cannot_import_one_and_the_error_says_so),
        PIN_TEST(the_same_buffer_is_a_hit_by_any_descriptor),
        PIN_TEST(a_second_export_or_a_reused_number_is_another_buffer),
        PIN_TEST(a_part_is_a_hit_only_at_the_address_that_it_has_in_the_whole),
        PIN_TEST(host_memory_at_the_same_address_is_not_confused_with_it),
        PIN_TEST(verbs_flags_reach_the_device_and_are_matched),
        PIN_TEST(a_cached_buffer_lives_until_a_flush_or_the_close),
        PIN_TEST(the_limit_caps_what_is_kept_alive),
        PIN_TEST(bad_requests_are_named_and_never_reach_the_device),
    };

    setenv("PINPOOL_MCA_mpool_base_trusted_peers", "true", 1);
    use_pin("pin=verbs");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
