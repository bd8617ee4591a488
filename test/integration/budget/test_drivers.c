/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs component on a stand-in for libibverbs, which answers as various kernel drivers do. The
   answers were read in Linux's source; no such adapter has been tried. */
#include "test/support/testing.h"

#include <infiniband/verbs.h>
#include <pinpool/verbs.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUFFER (256 * KIB)

static struct driver {
    int says_when_full;
    size_t most_bytes;
    size_t most_regions;
    unsigned lacks; /* IBV_ACCESS_ flags */
    int says_to_those;
    const char *bad_page; /* gives EFAULT */

    size_t bytes;
    size_t regions;
    unsigned last_access;
} driver;

static pinpool_t *pool;
static char *memory;

const char *ibv_get_device_name(struct ibv_device *device)
{
    (void)device;
    return "standin0";
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    *device_attr = (struct ibv_device_attr){
        .max_mr = 100000, .max_mr_size = UINT64_MAX, .atomic_cap = IBV_ATOMIC_HCA};
    return 0;
}

static int objection_to(const char *address, size_t length, unsigned access)
{
    if (access & driver.lacks)
        return driver.says_to_those;
    if (driver.bad_page >= address && driver.bad_page < address + length)
        return EFAULT;
    bool full = (driver.most_bytes && driver.bytes + length > driver.most_bytes) ||
                (driver.most_regions && driver.regions == driver.most_regions);
    return full ? driver.says_when_full : 0;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned access)
{
    int error = objection_to(addr, length, access);
    struct ibv_mr *mr = error ? NULL : malloc(sizeof *mr);

    (void)iova;
    errno = error;
    if (!mr)
        return NULL;
    *mr = (struct ibv_mr){.pd = pd, .addr = addr, .length = length};
    driver.bytes += length;
    driver.regions++;
    driver.last_access = access;
    return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    driver.bytes -= mr->length;
    driver.regions--;
    free(mr);
    return 0;
}

static void open_on(struct driver chosen)
{
    static struct ibv_context context;
    static struct ibv_pd pd = {.context = &context};

    assert_ok(pinpool_close(pool));
    assert_int_equal(driver.regions, 0);
    driver = chosen;
    assert_ok(pinpool_verbs_open(&pd, PARAMS("mpool=rdma"), &pool));
}

static int use(size_t number, size_t length, unsigned access)
{
    pinpool_reg_t *reg;
    int error = pinpool_verbs_register(pool, memory + 2 * BUFFER * number, length, access, &reg);

    return error ? error : pinpool_deregister(reg);
}

static void fill(size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_ok(use(i, BUFFER, IBV_ACCESS_LOCAL_WRITE));
}

static const int ways_to_say_full[] = {ENOMEM, EAGAIN, ENOSPC, EFAULT, EIO, EINVAL};
#define WAYS (sizeof ways_to_say_full / sizeof ways_to_say_full[0])

TEST(each_way_to_say_full_leads_to_eviction)
{
    for (size_t i = 0; i < WAYS; i++) {
        open_on((struct driver){.says_when_full = ways_to_say_full[i], .most_bytes = 4 * MIB});
        fill(100);
        assert_in_range(driver.bytes, 3 * MIB, 4 * MIB / 8 * 7);
        assert_ok(use(101, 4 * MIB, 0));
        open_on((struct driver){.says_when_full = ways_to_say_full[i], .most_regions = 16});
        fill(100);
        assert_int_equal(driver.regions, 14);
    }
}

TEST(also_with_room_for_one_region)
{
    for (size_t i = 0; i < WAYS; i++) {
        open_on((struct driver){.says_when_full = ways_to_say_full[i], .most_regions = 1});
        fill(10);
    }
}

TEST(rights_that_the_device_lacks_cannot_empty_the_cache)
{
    open_on((struct driver){.lacks = IBV_ACCESS_REMOTE_ATOMIC, .says_to_those = EINVAL});
    fill(16);
    assert_int_equal(use(20, 2 * MIB, IBV_ACCESS_REMOTE_ATOMIC), -EINVAL);
    assert_int_equal(driver.regions, 15);
    for (int i = 0; i < 100; i++)
        assert_int_equal(use(20, 2 * MIB, IBV_ACCESS_REMOTE_ATOMIC), -EINVAL);
    assert_int_equal(driver.regions, 12);
}

TEST(nor_can_memory_that_it_will_not_pin)
{
    const char *start = memory + 2 * BUFFER * 20;

    open_on((struct driver){.bad_page = start});
    fill(16);
    assert_int_equal(use(20, 2 * MIB, 0), -EFAULT);
    assert_int_equal(driver.regions, 16);
    driver.bad_page = start + 2 * MIB;
    assert_int_equal(use(20, 3 * MIB, 0), -EFAULT);
    assert_int_equal(driver.regions, 12);
    fill(16);
    driver.bad_page = start + BUFFER / 2;
    for (int i = 0; i < 100; i++)
        assert_int_equal(use(20, BUFFER, 0), -EFAULT);
    assert_in_range(driver.regions, 10, 15);
}

TEST(a_writable_shared_file_is_named_as_the_cause)
{
    FILE *file = tmpfile();
    pinpool_reg_t *reg;

    assert_return_code(ftruncate(fileno(file), BUFFER), errno);
    char *mapping = mmap(NULL, BUFFER, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
    open_on((struct driver){.bad_page = mapping});
    fill(4);
    assert_int_equal(pinpool_register(pool, mapping, BUFFER, PINPOOL_LOCAL_WRITE, &reg), -EFAULT);
    assert_contains(pinpool_last_error(), "no writable shared mapping of a disk file");
    assert_int_equal(driver.regions, 4);
    (void)fclose(file);
}

TEST(the_allocator_takes_the_rights_that_the_device_has)
{
    const unsigned no_writes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
    void *block;

    setenv("PINPOOL_MCA_mpool_base_trusted_peers", "true", 1);
    open_on((struct driver){.lacks = no_writes, .says_to_those = EOPNOTSUPP});
    assert_ok(pinpool_alloc(pool, 100, 0, &block));
    assert_int_equal(driver.last_access, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
    open_on((struct driver){.lacks = no_writes | IBV_ACCESS_REMOTE_READ, .says_to_those = EINVAL});
    assert_ok(pinpool_alloc(pool, 100, 0, &block));
    assert_int_equal(driver.last_access, IBV_ACCESS_LOCAL_WRITE);
}

TEST(verbs_own_flags_reach_the_driver_unchanged)
{
    static const unsigned flags[] = {IBV_ACCESS_REMOTE_READ,      IBV_ACCESS_REMOTE_WRITE,
                                     IBV_ACCESS_REMOTE_ATOMIC,    IBV_ACCESS_MW_BIND,
                                     IBV_ACCESS_RELAXED_ORDERING, IBV_ACCESS_HUGETLB};

    open_on((struct driver){0});
    for (size_t i = 0; i < sizeof flags / sizeof flags[0]; i++) {
        assert_ok(use(i, BUFFER, flags[i] | IBV_ACCESS_LOCAL_WRITE));
        assert_int_equal(driver.last_access, flags[i] | IBV_ACCESS_LOCAL_WRITE);
    }
    assert_int_equal(use(0, BUFFER, IBV_ACCESS_ON_DEMAND), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_way_to_say_full_leads_to_eviction),
        cmocka_unit_test(also_with_room_for_one_region),
        cmocka_unit_test(rights_that_the_device_lacks_cannot_empty_the_cache),
        cmocka_unit_test(nor_can_memory_that_it_will_not_pin),
        cmocka_unit_test(a_writable_shared_file_is_named_as_the_cause),
        cmocka_unit_test(the_allocator_takes_the_rights_that_the_device_has),
        cmocka_unit_test(verbs_own_flags_reach_the_driver_unchanged),
    };

    memory = mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return pinpool_close(pool) || failures;
}
