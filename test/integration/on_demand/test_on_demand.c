/* SPDX-License-Identifier: BSD-3-Clause */
/* On-demand paging on Soft-RoCE under the newer kernel, unprivileged, with a limit of 8 MiB. */
#include "test/integration/pin/fixture.h"
#include "test/support/connection/connection.h"

#include <pinpool/verbs.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define ON "mpool_base_on_demand=true"
#define OVER_THE_LIMIT (FULL_LIMIT + MIB)
#define PAGE (4 * KIB)

static char *file_mapping = MAP_FAILED; /* made as root */
static int file = -1;

static pinpool_reg_t *take(pinpool_t *pool, const void *address, size_t length, unsigned access)
{
    pinpool_reg_t *reg;

    assert_ok(pinpool_verbs_register(pool, address, length, access, &reg));
    return reg;
}

static int error_of(pinpool_t *pool, const void *address, size_t length, unsigned access)
{
    pinpool_reg_t *reg;
    int error = pinpool_verbs_register(pool, address, length, access, &reg);

    return error ? error : pinpool_deregister(reg);
}

static void fill(void *memory, size_t length)
{
    static uint64_t word;

    for (size_t i = 0; i < length / sizeof word; i++)
        ((uint64_t *)memory)[i] = ++word;
}

/* Whether an RDMA write within the pool's domain completes. Each has a connection of its own. */
static bool writes(pinpool_t *pool, const void *from, uint32_t lkey, void *to, uint32_t rkey)
{
    struct connection connection = connection_open(pinpool_verbs_pd(pool), pinpool_verbs_pd(pool));
    bool written =
        connection_write(&connection, (struct place){from, lkey}, (struct place){to, rkey}, PAGE);

    connection_close(&connection);
    return written;
}

static bool registrations_become(pinpool_t *pool, uint64_t count)
{
    for (time_t start = time(NULL); stats_of(pool).registrations != count; usleep(5000)) {
        if (time(NULL) - start > PATIENCE_SECONDS)
            return false;
    }
    return true;
}

TEST(sixty_four_mib_cross_between_two_devices_with_nothing_pinned)
{
    const size_t length = 64 * MIB;
    char *from = map_memory(length);
    char *to = map_memory(length);
    pinpool_t *sender = open_pool(ON);
    pinpool_t *receiver;

    assert_ok(pinpool_open(NULL, PARAMS("pin=verbs", "pin_verbs_device=rxe1", ON), &receiver));
    struct connection connection =
        connection_open(pinpool_verbs_pd(sender), pinpool_verbs_pd(receiver));
    size_t of_the_queues = charged();
    fill(from, length);
    pinpool_reg_t *near = take(sender, from, length, 0);
    pinpool_reg_t *far = take(receiver, to, length, IBV_ACCESS_REMOTE_WRITE);
    assert_true(connection_write(&connection, (struct place){from, pinpool_verbs_mr(near)->lkey},
                                 (struct place){to, pinpool_verbs_mr(far)->rkey}, length));
    assert_int_equal(memcmp(from, to, length), 0);
    assert_int_equal(charged(), of_the_queues);
    assert_int_equal(stats_of(receiver).pinned_bytes, 0);
    assert_int_equal(stats_of(receiver).registrations, 1);
    assert_int_equal(stats_of(receiver).refusals, 0);
    connection_close(&connection);
    assert_ok(pinpool_close_force(sender));
    assert_ok(pinpool_close_force(receiver));
    munmap(from, length);
    munmap(to, length);
}

TEST(it_is_off_unless_asked_for)
{
    pinpool_t *pool = open_pool(NULL);

    assert_int_equal(device_of(pool)->on_demand_rights, PINPOOL_ON_DEMAND | PINPOOL_ALL_RIGHTS);
    assert_int_equal(error_of(pool, map_memory(OVER_THE_LIMIT), OVER_THE_LIMIT, 0), -E2BIG);
    assert_ok(pinpool_close(pool));
}

TEST(what_fits_is_pinned_and_only_the_rest_is_paged)
{
    pinpool_t *pool = open_pool(ON);
    char *memory = map_memory(12 * MIB);

    hold(pool, memory, 6 * MIB);
    assert_int_equal(charged(), 6 * MIB);
    hold(pool, memory + 6 * MIB, 6 * MIB);
    assert_int_equal(charged(), 6 * MIB);
    assert_int_equal(stats_of(pool).registrations, 2);
    assert_ok(pinpool_close_force(pool));
}

TEST(a_limit_of_zero_is_enough)
{
    set_memlock(0);
    pinpool_t *pool = open_pool(ON);

    assert_ok(error_of(pool, map_memory(BUFFER), BUFFER, IBV_ACCESS_REMOTE_WRITE));
    assert_ok(pinpool_close(pool));
}

TEST(a_limit_on_the_count_still_binds)
{
    char *memory = map_memory(2 * OVER_THE_LIMIT);
    pinpool_t *pool;

    assert_ok(pinpool_open(
        NULL, PARAMS("pin=verbs", "mpool=rdma", ON, "mpool_rdma_rcache_count_limit=1"), &pool));
    hold(pool, memory, OVER_THE_LIMIT);
    assert_int_equal(error_of(pool, memory + OVER_THE_LIMIT, OVER_THE_LIMIT, 0), -EAGAIN);
    assert_contains(pinpool_last_error(), "mpool_rdma_rcache_count_limit");
    assert_int_equal(stats_of(pool).registrations, 1);
    assert_ok(pinpool_close_force(pool));
}

/* The kernel would register each of these, and the transfer would break the connection. */
TEST(a_bad_address_fails_at_registration)
{
    pinpool_t *pool = open_pool(ON);
    char *memory = map_memory(OVER_THE_LIMIT);
    char *last_page = memory + OVER_THE_LIMIT - PAGE;

    assert_return_code(mprotect(last_page, PAGE, PROT_READ), errno);
    assert_int_equal(error_of(pool, memory, OVER_THE_LIMIT, IBV_ACCESS_REMOTE_WRITE), -EFAULT);
    assert_int_equal(error_of(pool, last_page, PAGE, IBV_ACCESS_LOCAL_WRITE), -EFAULT);
    assert_ok(error_of(pool, memory, OVER_THE_LIMIT, IBV_ACCESS_REMOTE_READ));
    assert_return_code(mprotect(last_page, PAGE, PROT_NONE), errno);
    assert_int_equal(error_of(pool, memory, OVER_THE_LIMIT, 0), -EFAULT);
    assert_return_code(munmap(last_page - PAGE, PAGE), errno);
    assert_int_equal(error_of(pool, memory, OVER_THE_LIMIT - PAGE, 0), -EFAULT);
    assert_contains(pinpool_last_error(), "not all mapped");
    assert_int_equal(stats_of(pool).registrations, 0);
    assert_ok(pinpool_close(pool));
}

static void replace(char *memory, size_t length)
{
    assert_ptr_equal(mmap(memory, length, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                     memory);
}

TEST(a_remote_key_dies_at_its_release_and_so_never_reaches_the_next_mapping)
{
    pinpool_t *pool = open_pool(ON);
    char *source = map_memory(PAGE);
    char *memory = map_memory(OVER_THE_LIMIT);
    uint32_t lkey = pinpool_verbs_mr(hold(pool, source, PAGE))->lkey;
    pinpool_reg_t *reg = take(pool, memory, OVER_THE_LIMIT, IBV_ACCESS_REMOTE_WRITE);
    uint32_t rkey = pinpool_verbs_mr(reg)->rkey;

    fill(source, PAGE);
    assert_true(writes(pool, source, lkey, memory, rkey));
    assert_memory_equal(memory, source, PAGE);
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(stats_of(pool).registrations, 1);
    replace(memory, OVER_THE_LIMIT);
    assert_false(writes(pool, source, lkey, memory, rkey));
    assert_int_equal(*(uint64_t *)memory, 0);
    assert_ok(pinpool_close_force(pool));
}

TEST(a_local_key_is_cached_and_dies_with_its_mapping)
{
    pinpool_t *pool = open_pool(ON);
    char *target = map_memory(PAGE);
    char *memory = map_memory(OVER_THE_LIMIT);
    uint32_t rkey = pinpool_verbs_mr(take(pool, target, PAGE, IBV_ACCESS_REMOTE_WRITE))->rkey;

    assert_ok(error_of(pool, memory, OVER_THE_LIMIT, 0));
    pinpool_reg_t *reg = take(pool, memory + MIB, PAGE, 0);
    uint32_t lkey = pinpool_verbs_mr(reg)->lkey;
    assert_int_equal(stats_of(pool).hits, 1);
    fill(memory, PAGE);
    assert_true(writes(pool, memory, lkey, target, rkey));
    assert_memory_equal(target, memory, PAGE);
    assert_ok(pinpool_deregister(reg));

    replace(memory, OVER_THE_LIMIT);
    assert_int_equal(pinpool_find(pool, memory, PAGE, 0, &reg), -ENOENT);
    assert_true(registrations_become(pool, 1));
    assert_false(writes(pool, memory, lkey, target, rkey));
    assert_ok(pinpool_close_force(pool));
}

TEST(a_peer_writes_to_a_shared_disk_file_that_cannot_be_pinned)
{
    pinpool_t *pinning = open_pool(NULL);
    pinpool_t *pool = open_pool(ON);
    char *source = map_memory(PAGE);
    char stored[PAGE];

    assert_ptr_not_equal(file_mapping, MAP_FAILED);
    assert_int_equal(error_of(pinning, file_mapping, BUFFER, IBV_ACCESS_REMOTE_WRITE), -EFAULT);
    assert_ok(pinpool_close(pinning));
    fill(source, PAGE);
    uint32_t lkey = pinpool_verbs_mr(hold(pool, source, PAGE))->lkey;
    uint32_t rkey =
        pinpool_verbs_mr(take(pool, file_mapping, BUFFER, IBV_ACCESS_REMOTE_WRITE))->rkey;
    assert_true(writes(pool, source, lkey, file_mapping + PAGE, rkey));
    assert_int_equal(pread(file, stored, PAGE, PAGE), PAGE);
    assert_memory_equal(stored, source, PAGE);
    assert_ok(pinpool_close_force(pool));
}

/* Faulting the range in would take more memory than the guest has. */
TEST(two_gib_are_refused_before_anything_is_touched)
{
    pinpool_t *pool = open_pool(ON);
    char *memory = map_memory(2 * GIB);
    unsigned char resident = 0;

    assert_int_equal(device_of(pool)->max_on_demand_length, 2 * GIB - PAGE);
    assert_int_equal(error_of(pool, memory, 2 * GIB, 0), -E2BIG);
    assert_return_code(mincore(memory, PAGE, &resident), errno);
    assert_int_equal(resident & 1, 0);
    assert_ok(pinpool_close(pool));
    munmap(memory, 2 * GIB);
}

/* The guest has no disk. Its working directory is on 9p, whose pages are written back as a disk's
   are, so the kernel refuses to pin them for the same reason. */
static void map_a_file(void)
{
    char name[] = "on-demand-XXXXXX";

    file = mkstemp(name);
    if (file >= 0 && ftruncate(file, BUFFER) == 0)
        file_mapping = mmap(NULL, BUFFER, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    unlink(name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(it_is_off_unless_asked_for),
        PIN_TEST(sixty_four_mib_cross_between_two_devices_with_nothing_pinned),
        PIN_TEST(what_fits_is_pinned_and_only_the_rest_is_paged),
        PIN_TEST(a_limit_of_zero_is_enough),
        PIN_TEST(a_limit_on_the_count_still_binds),
        PIN_TEST(a_bad_address_fails_at_registration),
        PIN_TEST(a_remote_key_dies_at_its_release_and_so_never_reaches_the_next_mapping),
        PIN_TEST(a_local_key_is_cached_and_dies_with_its_mapping),
        PIN_TEST(a_peer_writes_to_a_shared_disk_file_that_cannot_be_pinned),
        PIN_TEST(two_gib_are_refused_before_anything_is_touched),
    };

    map_a_file();
    use_pin("pin=verbs");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
