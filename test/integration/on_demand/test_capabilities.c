/* SPDX-License-Identifier: BSD-3-Clause */
/* What the verbs component makes of a device's capability bits, on a stand-in for libibverbs. */
#include "test/integration/pin/fixture.h"

#include <infiniband/verbs.h>
#include <pinpool/verbs.h>

#define SENDING (IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE)
#define RECEIVING (IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV | IBV_ODP_SUPPORT_READ)
#define EVERYTHING (SENDING | RECEIVING | IBV_ODP_SUPPORT_ATOMIC)

static struct ibv_device_attr_ex attributes;
static unsigned last_access;
static int warnings;

const char *ibv_get_device_name(__attribute__((unused)) struct ibv_device *device)
{
    return "standin0";
}

static int query(__attribute__((unused)) struct ibv_context *context,
                 __attribute__((unused)) const struct ibv_query_device_ex_input *input,
                 struct ibv_device_attr_ex *result, __attribute__((unused)) size_t size)
{
    *result = attributes;
    return 0;
}

struct ibv_mr *ibv_reg_mr_iova2(__attribute__((unused)) struct ibv_pd *pd,
                                __attribute__((unused)) void *addr,
                                __attribute__((unused)) size_t length,
                                __attribute__((unused)) uint64_t iova, unsigned access)
{
    static struct ibv_mr region;

    last_access = access;
    return &region;
}

int ibv_dereg_mr(__attribute__((unused)) struct ibv_mr *mr)
{
    return 0;
}

static void count_warning(__attribute__((unused)) void *context,
                          __attribute__((unused)) enum pinpool_log_level level, const char *message)
{
    warnings += strstr(message, "cannot page on demand") != NULL;
}

static pinpool_t *open_with(uint64_t general, uint32_t reliable_connections)
{
    static struct verbs_context context = {.query_device_ex = query, .sz = sizeof context};
    static struct ibv_pd pd = {.context = &context.context};
    pinpool_t *pool;

    context.context.abi_compat = __VERBS_ABI_IS_EXTENDED;
    attributes.orig_attr.atomic_cap = IBV_ATOMIC_HCA;
    attributes.odp_caps.general_caps = general;
    attributes.odp_caps.per_transport_caps.rc_odp_caps = reliable_connections;
    assert_ok(pinpool_verbs_open(
        &pd,
        PARAMS("mpool=rdma", "mpool_base_on_demand=true", "mpool_rdma_rcache_size_limit=64KiB"),
        &pool));
    return pool;
}

static uint64_t rights_with(uint64_t general, uint32_t reliable_connections)
{
    pinpool_t *pool = open_with(general, reliable_connections);
    uint64_t rights = device_of(pool)->on_demand_rights;

    assert_int_equal(device_of(pool)->max_on_demand_length, 0);
    assert_ok(pinpool_close(pool));
    return rights;
}

TEST(a_right_needs_every_operation_that_may_use_it)
{
    assert_int_equal(rights_with(IBV_ODP_SUPPORT, EVERYTHING),
                     PINPOOL_ON_DEMAND | PINPOOL_ALL_RIGHTS);
    assert_int_equal(rights_with(IBV_ODP_SUPPORT, SENDING | RECEIVING),
                     PINPOOL_ON_DEMAND | (PINPOOL_ALL_RIGHTS & ~PINPOOL_REMOTE_ATOMIC));
    assert_int_equal(rights_with(IBV_ODP_SUPPORT, EVERYTHING & ~IBV_ODP_SUPPORT_SRQ_RECV),
                     PINPOOL_ON_DEMAND | PINPOOL_REMOTE_READ);
    assert_int_equal(rights_with(IBV_ODP_SUPPORT, SENDING), PINPOOL_ON_DEMAND);
    assert_int_equal(rights_with(IBV_ODP_SUPPORT, EVERYTHING & ~IBV_ODP_SUPPORT_WRITE), 0);
}

TEST(a_device_that_cannot_gets_a_warning)
{
    warnings = 0;
    assert_int_equal(rights_with(0, EVERYTHING), 0);
    assert_int_equal(warnings, 1);
}

TEST(a_right_that_the_device_lacks_is_not_asked_for)
{
    pinpool_t *pool = open_with(IBV_ODP_SUPPORT, SENDING | RECEIVING);
    char *memory = map_memory(BUFFER);
    pinpool_reg_t *reg;

    assert_int_equal(pinpool_register(pool, memory, BUFFER, PINPOOL_REMOTE_ATOMIC, &reg), -E2BIG);
    assert_ok(pinpool_register(pool, memory, BUFFER, PINPOOL_REMOTE_READ, &reg));
    assert_int_equal(last_access, IBV_ACCESS_ON_DEMAND | IBV_ACCESS_REMOTE_READ);
    assert_ok(pinpool_deregister(reg));
    assert_ok(pinpool_close(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_right_needs_every_operation_that_may_use_it),
        cmocka_unit_test(a_device_that_cannot_gets_a_warning),
        cmocka_unit_test(a_right_that_the_device_lacks_is_not_asked_for),
    };

    pinpool_set_log_handler(count_warning, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
