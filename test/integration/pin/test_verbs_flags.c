/* SPDX-License-Identifier: BSD-3-Clause */
/* Verbs' own flags, judged by what the device then allows. */
#include "contrib/examples/loopback.h"
#include "test/integration/pin/fixture.h"

#include <pinpool/verbs.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define MESSAGE 64

static struct loopback connection;
static pinpool_t *pool;
static pinpool_reg_t *source_reg;
static char *source;
static char *target;
static char *huge_page;

/* A failed request ruins the queue pair, so each test has its own. */
static void connect_and_open(void)
{
    assert_ok(pinpool_close(open_pool(NULL))); /* skips where there is no device */
    connection = loopback_open();
    assert_ok(pinpool_verbs_open(connection.pd, PARAMS("mpool_base_trusted_peers=true"), &pool));
    source = map_memory(BUFFER);
    target = map_memory(BUFFER);
    assert_ok(pinpool_verbs_register(pool, source, MESSAGE, 0, &source_reg));
}

static void disconnect(void)
{
    assert_ok(pinpool_close_force(pool));
    loopback_close(&connection);
}

static enum ibv_wc_status completion(void)
{
    struct ibv_wc done;

    for (time_t start = time(NULL); ibv_poll_cq(connection.qp->send_cq, 1, &done) != 1;)
        assert_true(time(NULL) - start < (time_t)4 * PATIENCE_SECONDS);
    return done.status;
}

static bool write_arrives(char *to, uint32_t rkey)
{
    static char filling;
    struct ibv_sge piece = {(uintptr_t)source, MESSAGE, pinpool_verbs_mr(source_reg)->lkey};
    struct ibv_send_wr request = {.sg_list = &piece,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_RDMA_WRITE,
                                  .wr.rdma = {(uintptr_t)to, rkey}};
    struct ibv_send_wr *refused;

    memset(source, ++filling, MESSAGE);
    assert_int_equal(ibv_post_send(connection.qp, &request, &refused), 0);
    bool succeeded = completion() == IBV_WC_SUCCESS;
    assert_int_equal(memcmp(to, source, MESSAGE) == 0, succeeded);
    return succeeded;
}

/* It is released, and stays cached. */
static struct ibv_mr *region_for(size_t length, unsigned access)
{
    pinpool_reg_t *reg;

    assert_ok(pinpool_verbs_register(pool, target, length, access, &reg));
    struct ibv_mr *mr = pinpool_verbs_mr(reg);
    assert_ok(pinpool_deregister(reg));
    return mr;
}

/* Soft-RoCE takes the flag in Linux 6.1, and not in 6.12. The pool must give the device's answer.
 */
static bool device_takes_hugetlb(size_t length)
{
    struct ibv_mr *mr = ibv_reg_mr(connection.pd, target, length, WRITABLE | IBV_ACCESS_HUGETLB);
    int error = errno;
    pinpool_reg_t *reg;

    if (mr)
        return ibv_dereg_mr(mr) == 0;
    assert_int_equal(
        pinpool_verbs_register(pool, target, length, WRITABLE | IBV_ACCESS_HUGETLB, &reg), -error);
    return false;
}

TEST(remote_read_grants_no_write)
{
    connect_and_open();
    assert_false(write_arrives(target, region_for(MESSAGE, IBV_ACCESS_REMOTE_READ)->rkey));
    disconnect();
}

TEST(either_call_takes_either_set_of_flags)
{
    pinpool_reg_t *reg;

    connect_and_open();
    uint64_t before = stats_of(pool).registrations;
    assert_ok(pinpool_verbs_register(pool, target, MESSAGE, WRITABLE | PINPOOL_CACHE_BYPASS, &reg));
    assert_true(write_arrives(target, pinpool_verbs_mr(reg)->rkey));
    assert_ok(pinpool_deregister(reg));
    assert_int_equal(stats_of(pool).registrations, before);
    assert_int_equal(pinpool_verbs_register(pool, target, 1, IBV_ACCESS_ZERO_BASED, &reg), -EINVAL);

    assert_ok(pinpool_register(pool, target, MESSAGE, IBV_ACCESS_REMOTE_READ, &reg));
    assert_false(write_arrives(target, pinpool_verbs_mr(reg)->rkey));
    disconnect();
}

TEST(each_attribute_has_a_region_of_its_own_that_works)
{
    static const unsigned attributes[] = {IBV_ACCESS_RELAXED_ORDERING, IBV_ACCESS_MW_BIND, 0,
                                          IBV_ACCESS_HUGETLB};
    uint32_t keys[4];

    connect_and_open();
    size_t count = device_takes_hugetlb(BUFFER) ? 4 : 3;
    for (size_t i = 0; i < count; i++) {
        keys[i] = region_for(BUFFER, WRITABLE | attributes[i])->rkey;
        for (size_t earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(keys[i], keys[earlier]);
    }
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(region_for(MESSAGE, WRITABLE | attributes[i])->rkey, keys[i]);
        assert_true(write_arrives(target, keys[i]));
    }
    disconnect();
}

TEST(a_region_of_huge_pages_is_cached_and_works)
{
    if (huge_page == MAP_FAILED)
        skip_for_lack_of("a free huge page");
    connect_and_open();
    target = huge_page;
    unsigned access = WRITABLE | (device_takes_hugetlb(2 * MIB) ? IBV_ACCESS_HUGETLB : 0);
    uint32_t key = region_for(2 * MIB, access)->rkey;
    assert_int_equal(region_for(MESSAGE, access)->rkey, key);
    assert_true(write_arrives(target + MIB, key));
    disconnect();
}

TEST(relaxed_ordering_is_an_attribute_in_either_call)
{
    const unsigned flags = PINPOOL_ALL_RIGHTS | IBV_ACCESS_RELAXED_ORDERING;
    pinpool_reg_t *first, *again;

    connect_and_open();
    assert_ok(pinpool_register(pool, target, BUFFER, flags, &first));
    assert_ok(pinpool_register(pool, target, BUFFER, flags, &again));
    uint32_t key = pinpool_verbs_mr(first)->rkey;
    assert_int_equal(pinpool_verbs_mr(again)->rkey, key);
    assert_int_equal(region_for(BUFFER, WRITABLE | IBV_ACCESS_RELAXED_ORDERING)->rkey, key);
    assert_int_not_equal(region_for(BUFFER, WRITABLE)->rkey, key);
    disconnect();
}

static void count_mentions(void *count, enum pinpool_log_level level, const char *message)
{
    *(int *)count += level == PINPOOL_LOG_WARNING && strstr(message, "device bits 0x10000");
}

TEST(another_device_bit_draws_one_warning)
{
    pinpool_reg_t *reg;
    int warnings = 0;

    connect_and_open();
    pinpool_set_log_handler(count_mentions, &warnings);
    for (size_t i = 0; i < 2; i++)
        assert_ok(pinpool_register(pool, target + i * BUFFER / 2, 1, 0x10000, &reg));
    pinpool_set_log_handler(NULL, NULL);
    assert_int_equal(warnings, 1);
    disconnect();
}

static bool binds(struct ibv_mw *window, struct ibv_mr *mr)
{
    struct ibv_mw_bind bind = {
        .send_flags = IBV_SEND_SIGNALED,
        .bind_info = {mr, (uintptr_t)target + MESSAGE, MESSAGE, IBV_ACCESS_REMOTE_WRITE}};

    return ibv_bind_mw(connection.qp, window, &bind) == 0 && completion() == IBV_WC_SUCCESS;
}

static struct ibv_mw *new_window(void)
{
    struct ibv_mw *window = ibv_alloc_mw(connection.pd, IBV_MW_TYPE_1);

    if (!window) {
        disconnect();
        skip_for_lack_of("a device with memory windows");
    }
    return window;
}

TEST(a_window_opens_part_of_a_region_that_may_be_bound)
{
    connect_and_open();
    struct ibv_mw *window = new_window();
    struct ibv_mr *mr = region_for(BUFFER, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    assert_true(binds(window, mr));
    assert_true(write_arrives(target + MESSAGE, window->rkey));
    assert_false(write_arrives(target + MESSAGE, mr->rkey));
    assert_int_equal(ibv_dealloc_mw(window), 0);
    disconnect();
}

TEST(such_a_region_does_not_serve_a_request_that_allows_no_window)
{
    connect_and_open();
    struct ibv_mw *window = new_window();
    region_for(BUFFER, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    assert_false(binds(window, region_for(BUFFER, IBV_ACCESS_LOCAL_WRITE)));
    assert_int_equal(ibv_dealloc_mw(window), 0);
    disconnect();
}

/* Only the throwaway guest's setting is changed. */
static void allow_surplus_huge_pages(const char *count)
{
    FILE *setting =
        getenv("PINPOOL_TEST_GUEST") ? fopen("/proc/sys/vm/nr_overcommit_hugepages", "we") : NULL;

    if (setting) {
        (void)fputs(count, setting);
        (void)fclose(setting);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PIN_TEST(remote_read_grants_no_write),
        PIN_TEST(either_call_takes_either_set_of_flags),
        PIN_TEST(each_attribute_has_a_region_of_its_own_that_works),
        PIN_TEST(a_region_of_huge_pages_is_cached_and_works),
        PIN_TEST(relaxed_ordering_is_an_attribute_in_either_call),
        PIN_TEST(another_device_bit_draws_one_warning),
        PIN_TEST(a_window_opens_part_of_a_region_that_may_be_bound),
        PIN_TEST(such_a_region_does_not_serve_a_request_that_allows_no_window),
    };

    allow_surplus_huge_pages("1");
    huge_page = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_POPULATE, -1, 0);
    allow_surplus_huge_pages("0");
    use_pin("pin=verbs");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
