/* SPDX-License-Identifier: BSD-3-Clause */
/* The plug-in under a transport that calls ibv_reg_mr as openib does, against the kernel's limits.
 */
#include "test/integration/openmpi/verbs_transport.h"

#include "test/support/unprivileged.h"

#include <stdio.h>
#include <sys/mman.h>

static bool can_create_queue_pair(void)
{
    struct ibv_qp_init_attr wanted = {.send_cq = completions,
                                      .recv_cq = completions,
                                      .cap = {.max_send_wr = 1, .max_recv_wr = 1},
                                      .qp_type = IBV_QPT_RC};
    struct ibv_qp *pair = ibv_create_qp(domain, &wanted);

    return pair && ibv_destroy_qp(pair) == 0;
}

/* Shows that the next test's limit bites. */
TEST(the_stock_cache_starves_a_queue_pair)
{
    limit_objects();
    open_transport(NULL);
    fill_cache();
    assert_false(can_create_queue_pair());
}

static void assert_full_cache_leaves_room(const char *name)
{
    uint64_t refusals = host_counter("device_refusals"), evictions = host_counter("evictions");

    limit_objects();
    open_transport(name);
    fill_cache();
    assert_in_range(host_counter("registrations"), OBJECT_LIMIT * 3 / 4, OBJECT_LIMIT * 7 / 8 + 1);
    assert_int_equal(host_counter("evictions") - evictions,
                     BUFFERS - host_counter("registrations"));
    assert_int_equal(host_counter("device_refusals"), refusals);
    assert_true(can_create_queue_pair());
}

TEST(a_full_cache_leaves_room_for_a_queue_pair)
{
    assert_full_cache_leaves_room(NULL);
}

TEST(so_it_does_under_the_name_that_uct_gives)
{
    char name[80];

    snprintf(name, sizeof name, "uct.ib/%s", ibv_get_device_name(first_device()));
    assert_full_cache_leaves_room(name);
}

TEST(so_it_does_where_ofi_names_no_device)
{
    assert_full_cache_leaves_room("ofi.(null)");
}

/* With two devices, it takes libfabric's variable to tell. */
TEST(an_unnamed_ofi_device_is_named_plainly_or_rightly)
{
    char expected[96];

    host_set("mpool_grdma_print_stats", "1");
    open_transport("ofi.(null)");
    capture_stderr();
    mca_rcache_base_module_destroy(cache);
    assert_contains(captured_stderr(), " device=ofi\n");

    setenv("FI_VERBS_DEVICE_NAME", ibv_get_device_name(first_device()), 1);
    open_cache("ofi.(null)");
    unsetenv("FI_VERBS_DEVICE_NAME");
    capture_stderr();
    mca_rcache_base_module_destroy(cache);
    snprintf(expected, sizeof expected, " device=verbs.%s\n", ibv_get_device_name(first_device()));
    assert_contains(captured_stderr(), expected);
}

TEST(bad_addresses_leave_the_cache_as_it_is)
{
    mca_rcache_base_registration_t *reg;
    char *read_only = map_touched(BUFFER);

    limit_objects();
    open_transport(NULL);
    fill_cache();
    uint64_t cached = host_counter("registrations");
    mprotect(read_only, BUFFER, PROT_READ);
    assert_int_equal(try_to_hold(read_only, BUFFER, &reg), OPAL_ERR_BAD_PARAM);
    assert_int_equal(try_to_hold((void *)BUFFER, BUFFER, &reg), OPAL_ERR_BAD_PARAM);
    assert_int_equal(host_counter("registrations"), cached);
}

static bool is_a_hit(char *buffer)
{
    uint64_t before = host_counter("hits");
    mca_rcache_base_registration_t *reg;

    assert_int_equal(try_to_hold(buffer, BUFFER, &reg), OPAL_SUCCESS);
    assert_int_equal(cache->rcache_deregister(cache, reg), OPAL_SUCCESS);
    return host_counter("hits") > before;
}

static char *map_window(void)
{
    return mmap(NULL, BUFFER, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* The hole is made through a second mapping, so that no monitor reports it for the window. */
TEST(a_shared_window_is_cached_until_a_hole_is_punched)
{
    char *window = map_window();
    char *elsewhere = mremap(window, 0, BUFFER, MREMAP_MAYMOVE);
    int tries = 0;

    open_transport(NULL);
    while (!is_a_hit(window))
        assert_in_range(++tries, 1, 16);
    assert_int_equal(madvise(elsewhere, BUFFER, MADV_REMOVE), 0);
    assert_false(is_a_hit(window));
}

TEST(a_parameter_vouches_for_shared_windows)
{
    char *window = map_window();

    host_set("kind_shared_vouch", "1");
    open_transport(NULL);
    assert_false(is_a_hit(window));
    assert_true(is_a_hit(window));
}

/* As bnxt_re, qedr and ocrdma do. */
TEST(a_driver_that_says_efault_when_it_is_full_gets_room)
{
    open_transport(NULL);
    refuse_with_efault_beyond(10);
    fill_cache();
    assert_in_range(host_counter("registrations"), 1, 10);
}

TEST(only_the_kernel_refuses_and_its_limit_is_named)
{
    mca_rcache_base_registration_t *reg;
    size_t held = 0;

    limit_objects();
    open_transport(NULL);
    capture_stderr();
    for (size_t i = 0; i < BUFFERS; i++)
        held += try_to_hold(buffers + i * BUFFER, BUFFER, &reg) == OPAL_SUCCESS;
    const char *said = captured_stderr();
    assert_int_equal(held, OBJECT_LIMIT - 2); /* the domain and the completion queue */
    assert_one_refusal(said, "rdma.max");
}

TEST(the_locked_memory_limit_keeps_a_reserve_and_is_named)
{
    mca_rcache_base_registration_t *reg;

    first_device();
    assert_int_equal(become_unprivileged(4 * MIB), 0);
    open_transport(NULL);
    fill_cache();
    assert_int_equal(host_counter("pinned_bytes"), 4 * MIB * 7 / 8);
    struct ibv_mr *ring = ibv_reg_mr(domain, buffers, 4 * MIB / 8, 0);
    assert_non_null(ring);
    assert_int_equal(ibv_dereg_mr(ring), 0);

    capture_stderr();
    int result = try_to_hold(buffers, 5 * MIB, &reg);
    assert_one_refusal(captured_stderr(), "RLIMIT_MEMLOCK is 4 MiB");
    assert_int_equal(result, OPAL_ERR_OUT_OF_RESOURCE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH("hugepage", the_stock_cache_starves_a_queue_pair),
        WITH("rdma", a_full_cache_leaves_room_for_a_queue_pair),
        WITH("grdma", a_full_cache_leaves_room_for_a_queue_pair),
        WITH("rdma", so_it_does_under_the_name_that_uct_gives),
        WITH("grdma", so_it_does_where_ofi_names_no_device),
        WITH("grdma", an_unnamed_ofi_device_is_named_plainly_or_rightly),
        WITH("rdma", bad_addresses_leave_the_cache_as_it_is),
        WITH("rdma", a_shared_window_is_cached_until_a_hole_is_punched),
        WITH("grdma", a_parameter_vouches_for_shared_windows),
        WITH("rdma", a_driver_that_says_efault_when_it_is_full_gets_room),
        WITH("rdma", only_the_kernel_refuses_and_its_limit_is_named),
        WITH("grdma", only_the_kernel_refuses_and_its_limit_is_named),
        /* Last, as it gives up root. */
        WITH("rdma", the_locked_memory_limit_keeps_a_reserve_and_is_named),
    };
    return cmocka_run_group_tests(tests, host_start, host_stop);
}
