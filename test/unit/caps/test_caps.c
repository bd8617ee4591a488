/* SPDX-License-Identifier: BSD-3-Clause */
/* The caps on UCX's and libfabric's caches, on made-up adapters and shares. */
#include "test/support/testing.h"

#include "contrib/caps/variables.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define RELAXED "UCX_IB_PCI_RELAXED_ORDERING"

static char root[64];
static struct pp_caps_share share;
static struct pp_caps caps;

static int start(void **state)
{
    (void)state;
    snprintf(root, sizeof root, "/tmp/pinpool-caps-XXXXXX");
    caps = (struct pp_caps){0};
    share = (struct pp_caps_share){.bytes = {14 * MIB, "RLIMIT_MEMLOCK", UINT64_MAX},
                                   .objects = {26, "rdma.max", UINT64_MAX},
                                   .adapters = 1,
                                   .ucx_adapters = 1,
                                   .caps_wanted = true};
    return !mkdtemp(root) || chdir(root) || clearenv() || setenv(RELAXED, "off", 1);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static int stop(void **state)
{
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void write_file(const char *name, const char *text)
{
    char path[256];

    snprintf(path, sizeof path, "%s", name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

/* -1 if it is not set. */
static long long number_in(const char *variable)
{
    const char *value = getenv(variable);

    return value ? strtoll(value, NULL, 10) : -1;
}

static void choose_and_export(enum pp_caps_library library, bool below_pool)
{
    struct pp_caps both[PP_CAPS_LIBRARIES] = {0};

    pp_caps_choose(library, &share, below_pool, &both[library]);
    assert_ok(pp_caps_export(both));
    caps = both[library];
}

static void cap(enum pp_caps_library library)
{
    choose_and_export(library, false);
}

TEST(a_small_share_gives_the_cache_a_quarter)
{
    cap(PP_CAPS_UCX);
    assert_string_equal(caps.account, "set UCX_RCACHE_MAX_SIZE=3670016 (for RLIMIT_MEMLOCK); "
                                      "set UCX_RCACHE_MAX_REGIONS=6 (for rdma.max)");
    assert_int_equal(number_in("UCX_RCACHE_MAX_SIZE"), 14 * MIB / 4);
    assert_int_equal(number_in("UCX_RCACHE_MAX_REGIONS"), 6);
    cap(PP_CAPS_LIBFABRIC);
    assert_int_equal(number_in("FI_MR_CACHE_MAX_SIZE"), 14 * MIB / 4);
    assert_int_equal(number_in("FI_MR_CACHE_MAX_COUNT"), 6);
    assert_null(getenv("UCX_RCACHE_MAX_SIZE"));

    share.bytes.share = 0;
    cap(PP_CAPS_LIBFABRIC);
    assert_int_equal(number_in("FI_MR_CACHE_MAX_SIZE"), 1);
}

TEST(a_large_share_gives_it_half_of_what_the_buffers_leave_on_each_adapter)
{
    share.bytes.share = 2 * GIB;
    share.objects.share = 1064;
    share.adapters = share.ucx_adapters = 2;
    cap(PP_CAPS_UCX);
    assert_int_equal(number_in("UCX_RCACHE_MAX_SIZE"), (GIB - 128 * MIB) / 2);
    assert_int_equal(number_in("UCX_RCACHE_MAX_REGIONS"), 500);
}

TEST(libfabrics_defaults_are_raised_only_on_request)
{
    share.bytes.share = UINT64_MAX / 2;
    share.objects.share = 10064;
    cap(PP_CAPS_LIBFABRIC);
    assert_int_equal(caps.set_count, 0);
    share.objects.requested = 2000;
    cap(PP_CAPS_LIBFABRIC);
    assert_string_equal(caps.account, "set FI_MR_CACHE_MAX_COUNT=2000 (for rcache_count_limit)");
    share.objects.requested = 9000;
    cap(PP_CAPS_LIBFABRIC);
    assert_string_equal(caps.account, "set FI_MR_CACHE_MAX_COUNT=5000 (for rdma.max)");
}

static void assert_nothing_is_set(const char *reason)
{
    for (enum pp_caps_library library = 0; library < PP_CAPS_LIBRARIES; library++) {
        cap(library);
        assert_null(environ[1]);
        assert_contains(caps.account, reason);
    }
}

TEST(nothing_is_set_without_a_reason)
{
    share.caps_wanted = false;
    assert_nothing_is_set("mpool_base_cap_other_caches is off");
    share.caps_wanted = true;
    share.adapters = 0;
    assert_nothing_is_set("no active RDMA adapter");
    share.adapters = share.ucx_adapters = 2;
    share.bytes.share = share.objects.share = UINT64_MAX;
    assert_nothing_is_set("no limit");
}

TEST(the_users_variables_stay_under_either_name)
{
    setenv("UCX_IB_RCACHE_MAX_SIZE", "1G", 1);
    setenv("UCX_RCACHE_MAX_REGIONS", "999", 1);
    cap(PP_CAPS_UCX);
    assert_string_equal(caps.account, "kept your UCX_IB_RCACHE_MAX_SIZE (environment); "
                                      "kept your UCX_RCACHE_MAX_REGIONS (environment)");
    assert_null(getenv("UCX_RCACHE_MAX_SIZE"));
    pp_caps_unset();
    assert_int_equal(number_in("UCX_RCACHE_MAX_REGIONS"), 999);
}

TEST(so_do_those_in_each_of_ucxs_files)
{
    const char *const files[] = {"ucx.conf", "home/ucx.conf", "chosen/ucx.conf",
                                 "ucx/etc/ucx/ucx.conf", "ucx/etc/ucx.conf"};

    setenv("HOME", "home", 1);
    setenv("UCX_CONFIG_DIR", "chosen", 1);
    setenv("LD_LIBRARY_PATH", "other/lib::ucx/lib", 1);
    write_file("ucx/lib/libucs.so.0", "");
    write_file("other/lib/libother.so", "");
    write_file("other/etc/ucx.conf", "UCX_RCACHE_MAX_REGIONS=1\n");
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        write_file(files[i], "# UCX_RCACHE_MAX_REGIONS=1\nUCX_RCACHE_MAX_REGIONS_X=1\n"
                             "[a section]\n  UCX_RCACHE_MAX_SIZE = inf\n");
        cap(PP_CAPS_UCX);
        assert_string_equal(caps.account, "kept your UCX_RCACHE_MAX_SIZE (ucx.conf); "
                                          "set UCX_RCACHE_MAX_REGIONS=6 (for rdma.max)");
        assert_null(getenv("UCX_RCACHE_MAX_SIZE"));
        assert_int_equal(remove(files[i]), 0);
    }
}

TEST(a_cache_below_a_pool_is_switched_off)
{
    choose_and_export(PP_CAPS_LIBFABRIC, true);
    assert_string_equal(getenv("FI_MR_CACHE_MONITOR"), "disabled");
    assert_null(getenv("FI_MR_CACHE_MAX_COUNT"));
    assert_false(caps.is_capped);
    choose_and_export(PP_CAPS_UCX, true);
    assert_contains(caps.account, "set UCX_IB_REG_METHODS=direct");

    setenv("FI_MR_CACHE_MONITOR", "memhooks", 1);
    choose_and_export(PP_CAPS_LIBFABRIC, true);
    assert_int_equal(number_in("FI_MR_CACHE_MAX_COUNT"), 6);
}

TEST(efa_has_variables_of_its_own)
{
    share.has_efa = true;
    cap(PP_CAPS_LIBFABRIC);
    assert_int_equal(number_in("FI_EFA_MR_MAX_CACHED_SIZE"), 14 * MIB / 4);
    assert_int_equal(number_in("FI_EFA_MR_MAX_CACHED_COUNT"), 6);
    assert_true(caps.has_uncached_keys);
    choose_and_export(PP_CAPS_LIBFABRIC, true);
    assert_int_equal(number_in("FI_EFA_MR_CACHE_ENABLE"), 0);
    assert_null(getenv("FI_MR_CACHE_MONITOR"));
}

TEST(a_region_of_ucxs_may_be_two_pins_and_three_objects)
{
    setenv(RELAXED, "on", 1);
    cap(PP_CAPS_UCX);
    assert_int_equal(number_in("UCX_RCACHE_MAX_SIZE"), 14 * MIB / 8);
    assert_int_equal(number_in("UCX_RCACHE_MAX_REGIONS"), 3);
    share.has_mlx5 = true;
    cap(PP_CAPS_UCX);
    assert_int_equal(number_in("UCX_RCACHE_MAX_REGIONS"), 2);
}

TEST(the_user_may_have_switched_libfabrics_cache_off)
{
    const char *const switches[][2] = {{"FI_MR_CACHE_MONITOR", "disabled"},
                                       {"FI_MR_CACHE_MAX_COUNT", "0"},
                                       {"FI_EFA_MR_CACHE_ENABLE", "no"}};

    for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
        assert_true(pp_caps_libfabric_has_a_cache());
        setenv(switches[i][0], switches[i][1], 1);
        assert_false(pp_caps_libfabric_has_a_cache());
        unsetenv(switches[i][0]);
    }
}

TEST(a_parents_caps_are_not_taken_for_the_users)
{
    cap(PP_CAPS_UCX);
    share.objects.share = 40;
    pp_caps_choose(PP_CAPS_UCX, &share, false, &caps);
    assert_string_equal(pp_caps_value(&caps, "UCX_RCACHE_MAX_REGIONS"), "10");
    setenv("UCX_RCACHE_MAX_REGIONS", "66", 1);
    assert_string_equal(pp_caps_value(&caps, "UCX_RCACHE_MAX_REGIONS"), "66");
}

/* Adapter "aN" may have N objects. */
static int estimate(const struct pinpool_device *device, const char *const *params,
                    struct pinpool_share *found)
{
    int error = pinpool_get_share(device, params, found);

    if (!error && device->rdma_name) {
        found->imposed_registrations = strtoull(device->rdma_name + 1, NULL, 10);
        found->imposed_registrations_by = "its name";
    }
    return error;
}

TEST(the_smallest_share_of_the_active_adapters_counts)
{
    write_file("sys/class/infiniband/a5/ports/1/state", "1: DOWN\n");
    write_file("sys/class/infiniband/a70/ports/1/state", "1: DOWN\n");
    write_file("sys/class/infiniband/a70/ports/2/state", "4: ACTIVE\n");
    write_file("sys/class/infiniband/a700/ports/1/state", "4: ACTIVE\n");
    assert_ok(pp_caps_find_share(root, estimate, NULL, &share));
    assert_int_equal(share.adapters, 0); /* as in a container that was given none */

    write_file("dev/infiniband/uverbs0", "");
    assert_ok(pp_caps_find_share(root, estimate, NULL, &share));
    assert_int_equal(share.adapters, 2);
    assert_int_equal(share.ucx_adapters, 2);
    assert_int_equal(share.objects.share, 70);
    assert_string_equal(share.objects.ceiling, "its name");

    assert_false(share.has_mlx5);
    write_file("sys/class/infiniband/a70/device/vendor", "");
    assert_ok(symlink("../../drivers/mlx5_core", "sys/class/infiniband/a70/device/driver"));
    setenv("UCX_NET_DEVICES", "eth0,a700:1", 1);
    assert_ok(pp_caps_find_share(root, estimate, NULL, &share));
    assert_int_equal(share.ucx_adapters, 1);
    assert_true(share.has_mlx5 && !share.has_efa);
    assert_int_equal(pp_caps_find_share(root, estimate, PARAMS("mpool_base_reserve=x"), &share),
                     -EINVAL);
}

#define FRESH(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(a_small_share_gives_the_cache_a_quarter),
        FRESH(a_large_share_gives_it_half_of_what_the_buffers_leave_on_each_adapter),
        FRESH(libfabrics_defaults_are_raised_only_on_request),
        FRESH(nothing_is_set_without_a_reason),
        FRESH(the_users_variables_stay_under_either_name),
        FRESH(so_do_those_in_each_of_ucxs_files),
        FRESH(a_cache_below_a_pool_is_switched_off),
        FRESH(efa_has_variables_of_its_own),
        FRESH(a_region_of_ucxs_may_be_two_pins_and_three_objects),
        FRESH(the_user_may_have_switched_libfabrics_cache_off),
        FRESH(a_parents_caps_are_not_taken_for_the_users),
        FRESH(the_smallest_share_of_the_active_adapters_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
