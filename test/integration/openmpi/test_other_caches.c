/* SPDX-License-Identifier: BSD-3-Clause */
/* What the plug-in sets for UCX and libfabric, and a pool that registers through them as btl uct
   and btl ofi do. */
#include "test/integration/openmpi/verbs_transport.h"

#include "test/support/footprint/footprint.h"

#include <dlfcn.h>
#include <rdma/fi_domain.h>
#include <ucm/api/ucm.h>
#include <uct/api/uct.h>
#include <unistd.h>

struct own_registration {
    mca_rcache_base_registration_t base;
    union {
        struct fid_mr *region;
        uct_mem_h handle;
    };
};

static void assert_variable(const char *name, const char *expected)
{
    const char *value = getenv(name);

    assert_string_equal(value ? value : "unset", expected);
}

static void select_with(const char *pml, const char *btl)
{
    first_device();
    host_set("pml", pml);
    host_set("mtl", "ofi");
    host_set("btl", btl);
    host_select("rdma");
}

/* Root has no locked-memory limit. */
TEST(nothing_is_set_where_only_ram_and_max_mr_bind)
{
    select_with("ucx,cm", "self");
    for (char **variable = environ; *variable; variable++)
        assert_true(strncmp(*variable, "UCX_", 4) != 0 && strncmp(*variable, "FI_", 3) != 0);
}

TEST(the_users_value_stays_and_ours_goes_at_the_close)
{
    limit_objects();
    setenv("UCX_RCACHE_MAX_REGIONS", "999", 1);
    select_with("ucx,cm", "self");
    assert_variable("UCX_RCACHE_MAX_REGIONS", "999");
    assert_variable("FI_MR_CACHE_MAX_COUNT", "13");
    host_deselect(NULL);
    assert_variable("UCX_RCACHE_MAX_REGIONS", "999");
    assert_variable("FI_MR_CACHE_MAX_COUNT", "unset");
    unsetenv("UCX_RCACHE_MAX_REGIONS");
}

TEST(a_parameter_turns_it_off)
{
    limit_objects();
    host_set("mpool_base_cap_other_caches", "0");
    select_with("ob1", "ofi,self");
    assert_variable("UCX_RCACHE_MAX_REGIONS", "unset");
    assert_variable("FI_MR_CACHE_MAX_COUNT", "unset");
}

TEST(a_cache_that_may_yet_be_needed_is_only_capped)
{
    limit_objects();
    select_with("^v", "ofi,uct,self");
    assert_variable("FI_MR_CACHE_MAX_COUNT", "13");
    assert_variable("FI_MR_CACHE_MONITOR", "unset");
    assert_variable("UCX_IB_REG_METHODS", "unset");
}

/* The pages of loaded files that are writable. */
static size_t writable_pages_of(const char *file)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    size_t bytes = 0;
    char line[512], *rest;

    assert_non_null(maps);
    while (fgets(line, sizeof line, maps)) {
        size_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        bytes += rest[2] == 'w' && strstr(rest, file) ? end - start : 0;
    }
    fclose(maps);
    return bytes / (size_t)getpagesize();
}

static const char *home_of(const char *call)
{
    Dl_info place;

    assert_true(dladdr(dlsym(RTLD_DEFAULT, call), &place));
    return basename(place.dli_fname);
}

/* It must be the first to select the plug-in. */
TEST(rebinding_leaves_each_page_as_it_was_protected)
{
    const char *const files[] = {"/libc.so", "/libibverbs.so", "/libfabric.so", "/libucs.so"};
    size_t before[4];

    for (size_t i = 0; i < 4; i++)
        assert_true((before[i] = writable_pages_of(files[i])));
    assert_contains(home_of("ibv_dereg_mr"), "libibverbs");
    select_with("ucx,cm", "self");
    assert_string_equal(home_of("ibv_dereg_mr"), "pinpool-preload.so");
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(writable_pages_of(files[i]), before[i]);
}

static uint64_t kernels_pinned_bytes(void)
{
    return footprint_take(NULL).pinned_bytes;
}

static void assert_the_kernel_agrees(mca_rcache_base_resources_t *resources)
{
    char *memory = map_touched(8 * BUFFER);
    uint64_t before = kernels_pinned_bytes();
    mca_rcache_base_registration_t *reg;

    cache = host_create_cache(resources);
    for (size_t i = 0; i < 8; i += 2) {
        assert_int_equal(try_to_hold(memory + i * BUFFER, BUFFER, &reg), OPAL_SUCCESS);
        assert_int_equal(cache->rcache_deregister(cache, reg), OPAL_SUCCESS);
    }
    for (size_t left = 4; left > 0; left--) {
        assert_int_equal(host_counter("pinned_bytes"), left * BUFFER);
        assert_int_equal(kernels_pinned_bytes() - before, left * BUFFER);
        assert_true(cache->rcache_evict(cache));
    }
    assert_int_equal(kernels_pinned_bytes(), before);
    mca_rcache_base_module_destroy(cache);
}

static int ofi_register(void *data, void *base, size_t size, mca_rcache_base_registration_t *reg)
{
    return fi_mr_reg(data, base, size, FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE, 0,
                     (uintptr_t)reg, 0, &((struct own_registration *)reg)->region, NULL)
               ? OPAL_ERR_OUT_OF_RESOURCE
               : OPAL_SUCCESS;
}

static int ofi_deregister(void *data, mca_rcache_base_registration_t *reg)
{
    (void)data;
    return fi_close(&((struct own_registration *)reg)->region->fid) ? OPAL_ERROR : OPAL_SUCCESS;
}

TEST(what_a_pool_evicts_is_unpinned_through_libfabric)
{
    struct fi_info *hints, *found;
    struct fid_fabric *fabric;
    struct fid_domain *ofi;

    select_with("ob1", "ofi,self");
    hints = fi_allocinfo();
    hints->fabric_attr->prov_name = strdup("verbs");
    hints->ep_attr->type = FI_EP_MSG;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    assert_int_equal(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &found), 0);
    assert_int_equal(fi_fabric(found->fabric_attr, &fabric, NULL), 0);
    assert_int_equal(fi_domain(fabric, found, &ofi, NULL), 0);
    assert_the_kernel_agrees(&(mca_rcache_base_resources_t){
        "ofi.(null)", ofi, sizeof(struct own_registration), ofi_register, ofi_deregister});
    assert_int_equal(fi_close(&ofi->fid) | fi_close(&fabric->fid), 0);
    fi_freeinfo(found);
    fi_freeinfo(hints);
}

static int uct_register(void *data, void *base, size_t size, mca_rcache_base_registration_t *reg)
{
    return uct_md_mem_reg(data, base, size, UCT_MD_MEM_ACCESS_RMA,
                          &((struct own_registration *)reg)->handle) == UCS_OK
               ? OPAL_SUCCESS
               : OPAL_ERR_OUT_OF_RESOURCE;
}

static int uct_deregister(void *data, mca_rcache_base_registration_t *reg)
{
    return uct_md_mem_dereg(data, ((struct own_registration *)reg)->handle) == UCS_OK ? OPAL_SUCCESS
                                                                                      : OPAL_ERROR;
}

static uct_component_h ib_component(void)
{
    uct_component_h *components, found = NULL;
    unsigned count;

    assert_int_equal(uct_query_components(&components, &count), UCS_OK);
    for (unsigned i = 0; i < count; i++) {
        uct_component_attr_t attributes = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
        if (uct_component_query(components[i], &attributes) == UCS_OK &&
            strcmp(attributes.name, "ib") == 0)
            found = components[i];
    }
    uct_release_component_list(components);
    assert_non_null(found);
    return found;
}

TEST(so_it_is_through_ucx)
{
    uct_md_config_t *config;
    uct_md_h uct;

    select_with("ob1", "uct,self");
    ucm_set_external_event(UCM_EVENT_VM_UNMAPPED); /* as btl uct does, or UCX keeps no cache */
    uct_component_h ib = ib_component();
    assert_int_equal(uct_md_config_read(ib, NULL, NULL, &config), UCS_OK);
    assert_int_equal(uct_md_open(ib, ibv_get_device_name(first_device()), config, &uct), UCS_OK);
    assert_the_kernel_agrees(&(mca_rcache_base_resources_t){
        "uct.ib", uct, sizeof(struct own_registration), uct_register, uct_deregister});
    uct_md_close(uct);
    uct_config_release(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(rebinding_leaves_each_page_as_it_was_protected, close_transport),
        cmocka_unit_test_teardown(nothing_is_set_where_only_ram_and_max_mr_bind, close_transport),
        cmocka_unit_test_teardown(the_users_value_stays_and_ours_goes_at_the_close,
                                  close_transport),
        cmocka_unit_test_teardown(a_parameter_turns_it_off, close_transport),
        cmocka_unit_test_teardown(a_cache_that_may_yet_be_needed_is_only_capped, close_transport),
        cmocka_unit_test_teardown(what_a_pool_evicts_is_unpinned_through_libfabric,
                                  close_transport),
        cmocka_unit_test_teardown(so_it_is_through_ucx, close_transport),
    };
    return cmocka_run_group_tests(tests, host_start, host_stop);
}
