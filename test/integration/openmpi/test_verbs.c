/* SPDX-License-Identifier: BSD-3-Clause */
/* The plug-in under a transport that calls ibv_reg_mr as openib does, against the kernel's limits.
 */
#include "test/integration/openmpi/opal_host.h"

#include "test/support/unprivileged.h"

#include <infiniband/verbs.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CGROUPS "/sys/fs/cgroup"
#define OWN_CGROUP CGROUPS "/pinpool-openmpi-test"
#define OBJECT_LIMIT 60
#define BUFFERS 80
#define BUFFER (128 * KIB)

struct own_registration {
    mca_rcache_base_registration_t base;
    struct ibv_mr *mr;
};

static struct ibv_context *context;
static struct ibv_pd *domain;
static struct ibv_cq *completions;
static mca_rcache_base_module_t *cache;
static char *buffers;

static int register_mem(void *data, void *base, size_t size, mca_rcache_base_registration_t *reg)
{
    int access = reg->access_flags & MCA_RCACHE_ACCESS_LOCAL_WRITE ? IBV_ACCESS_LOCAL_WRITE : 0;
    struct ibv_mr *mr = ibv_reg_mr(data, base, size, access);

    ((struct own_registration *)reg)->mr = mr;
    return mr ? OPAL_SUCCESS : OPAL_ERR_OUT_OF_RESOURCE;
}

static int deregister_mem(void *data, mca_rcache_base_registration_t *reg)
{
    (void)data;
    return ibv_dereg_mr(((struct own_registration *)reg)->mr) ? OPAL_ERROR : OPAL_SUCCESS;
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static struct ibv_device *first_device(void)
{
    static struct ibv_device **devices;

    if (!devices)
        devices = ibv_get_device_list(NULL);
    struct ibv_device *first = devices ? devices[0] : NULL;
    if (!first || !getenv("PINPOOL_TEST_GUEST"))
        skip_for_lack_of("the Soft-RoCE guest");
    return first;
}

static void limit_objects(void)
{
    char limit[128];

    snprintf(limit, sizeof limit, "%s hca_object=%d", ibv_get_device_name(first_device()),
             OBJECT_LIMIT);
    assert_int_equal(mkdir(OWN_CGROUP, 0755), 0);
    write_file(OWN_CGROUP "/rdma.max", limit);
    write_file(OWN_CGROUP "/cgroup.procs", "0");
}

/* name NULL: as openib names its cache. */
static void open_transport(const char *name)
{
    char cache_name[80];

    context = ibv_open_device(first_device());
    assert_non_null(context);
    domain = ibv_alloc_pd(context);
    completions = ibv_create_cq(context, 4, NULL, NULL, 0);
    assert_true(domain && completions);
    if (name)
        snprintf(cache_name, sizeof cache_name, "%s", name);
    else
        snprintf(cache_name, sizeof cache_name, "verbs.%" PRIu64,
                 (uint64_t)ibv_get_device_guid(first_device()));
    cache = host_create_cache(&(mca_rcache_base_resources_t){
        cache_name, domain, sizeof(struct own_registration), register_mem, deregister_mem});
    buffers = map_touched(BUFFERS * BUFFER);
}

/* The domain cannot be freed while a registration is left. */
static int close_transport(void **state)
{
    int failed = host_deselect(state);

    if (context) {
        failed |= ibv_destroy_cq(completions) | ibv_dealloc_pd(domain) | ibv_close_device(context);
        munmap(buffers, BUFFERS * BUFFER);
        context = NULL;
    }
    if (access(OWN_CGROUP, F_OK) == 0) {
        write_file(CGROUPS "/cgroup.procs", "0");
        failed |= rmdir(OWN_CGROUP);
    }
    return failed;
}

static int try_to_hold(void *address, size_t size, mca_rcache_base_registration_t **reg)
{
    return cache->rcache_register(cache, address, size, 0, MCA_RCACHE_ACCESS_LOCAL_WRITE, reg);
}

static void fill_cache(void)
{
    mca_rcache_base_registration_t *reg;

    for (size_t i = 0; i < BUFFERS; i++) {
        assert_int_equal(try_to_hold(buffers + i * BUFFER, BUFFER, &reg), OPAL_SUCCESS);
        assert_ptr_equal(((struct own_registration *)reg)->mr->addr, buffers + i * BUFFER);
        assert_int_equal(cache->rcache_deregister(cache, reg), OPAL_SUCCESS);
    }
}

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

#define WITH(selection, test) \
    { \
        selection ": " #test, test, host_select_from_state, close_transport, selection \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH("hugepage", the_stock_cache_starves_a_queue_pair),
        WITH("rdma", a_full_cache_leaves_room_for_a_queue_pair),
        WITH("grdma", a_full_cache_leaves_room_for_a_queue_pair),
        WITH("rdma", so_it_does_under_the_name_that_uct_gives),
        WITH("grdma", so_it_does_where_ofi_names_no_device),
        WITH("rdma", bad_addresses_leave_the_cache_as_it_is),
        WITH("rdma", only_the_kernel_refuses_and_its_limit_is_named),
        WITH("grdma", only_the_kernel_refuses_and_its_limit_is_named),
        /* Last, as it gives up root. */
        WITH("rdma", the_locked_memory_limit_keeps_a_reserve_and_is_named),
    };
    return cmocka_run_group_tests(tests, host_start, host_stop);
}
