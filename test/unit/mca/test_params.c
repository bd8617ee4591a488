/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/unit/mca/fixture.h"

#include <stdio.h>

static void expect_size(const char *const *overrides, uint64_t size, const char *source)
{
    assert_ok(open_mca(overrides));
    assert_int_equal(pp_mca_number(mca, "size"), size);
    assert_contains(pp_mca_param(mca, "size")->source, source);
    assert_int_equal(pp_mca_param(mca, "size")->is_default, strcmp(source, "default") == 0);
}

TEST(each_source_beats_the_weaker_ones)
{
    expect_size(NULL, 1024, "default");
    write_user_file("\nsize = 2\n");
    expect_size(NULL, 2, "/.pinpool/mca-params.conf:2");
    setenv("OMPI_MCA_size", "3", 1);
    expect_size(NULL, 3, "environment OMPI_MCA_size");
    setenv("PINPOOL_MCA_SIZE", "4", 1);
    expect_size(NULL, 4, "environment PINPOOL_MCA_SIZE");
    expect_size(PARAMS("size=9", " size = 5 "), 5, "pinpool_open");
    setenv("PINPOOL_MCA_SIZE", "", 1);
    expect_size(NULL, 3, "environment OMPI_MCA_size");
    assert_string_equal(logged, "");
}

TEST(the_first_file_named_wins)
{
    write_user_file("size = 1");
    write_file("a", "size = 2", 8);
    write_file("b", "size = 3\ncount = 7", 18);
    expect_size(PARAMS("param_files=~/a:~/b"), 2, "/a:1");
    assert_int_equal(pp_mca_number(mca, "count"), 7);
    expect_size(PARAMS("param_files=none"), 1024, "default");
    assert_int_equal(open_mca(PARAMS("param_files=~/missing")), -ENOENT);
    assert_contains(pinpool_last_error(), "/missing");
    unsetenv("HOME");
    expect_size(NULL, 1024, "default");
}

TEST(a_bad_value_names_itself_its_origin_and_what_is_allowed)
{
    setenv("PINPOOL_MCA_size", "12x", 1);
    assert_contains(refusal_of(NULL), "size = \"12x\" (from environment PINPOOL_MCA_size)");
    assert_contains(refusal_of(NULL), "such as 4096, 64k");
    expect_size(PARAMS("size=1"), 1, "pinpool_open");
    assert_contains(refusal_of(PARAMS("size=9999999t")), "too large");
    assert_contains(refusal_of(PARAMS("size=auto")), "not valid");
    assert_contains(refusal_of(PARAMS("size=")), "not valid");
    assert_contains(refusal_of(PARAMS("mode=some")), "all,idle");
    assert_contains(refusal_of(PARAMS("mpi_leave_pinned=maybe")), "auto, or true");
    assert_contains(refusal_of(PARAMS("count=\033[2J")), "\\x1b[2J");
}

TEST(malformed_overrides_fail)
{
    char too_long[5000];

    assert_contains(refusal_of(PARAMS("size")), "\"size\" is not of the form name=value");
    assert_contains(refusal_of(PARAMS(" =1")), "name=value");
    assert_contains(refusal_of(PARAMS("")), "name=value");
    (void)snprintf(too_long, sizeof too_long, "text=%04097d", 0);
    assert_contains(refusal_of(PARAMS(too_long)), "limit of 4096 bytes");
}

TEST(components_see_typed_values_through_the_host)
{
    assert_ok(open_mca(PARAMS("mode=IDLE", "text=a=b", "mpool_rdma_print_stats=On")));
    const struct pinpool_host *host = pp_mca_host(mca);
    assert_int_equal(host->number(host, "mode"), 1);
    assert_int_equal(host->number(host, "part"), 125000);
    assert_int_equal(host->number(host, "mpool_rdma_print_stats"), 1);
    assert_true(host->number(host, "mpool_rdma_rcache_size_limit") == PINPOOL_PARAM_AUTO);
    assert_string_equal(host->text(host, "text"), "a=b");
    assert_null(host->text(host, "unknown"));
    assert_string_equal(pp_mca_param(mca, "mpool_rdma_print_stats")->owner->name, "rdma");
}

static void expect_one_warning(const char *const *overrides, const char *part)
{
    assert_ok(open_mca(overrides));
    assert_contains(logged, part);
    logged[0] = '\0';
    assert_ok(open_mca(overrides));
    assert_string_equal(logged, "");
}

TEST(an_unknown_name_draws_one_warning)
{
    expect_one_warning(PARAMS("mpi_leave_pined=1"), "did you mean mpi_leave_pinned?");
    expect_one_warning(PARAMS("kind_shared_weigh=1"), "which is gone");
    expect_one_warning(PARAMS("leave_pinned=1"), "did you mean mpi_leave_pinned?");
    expect_one_warning(PARAMS("nothing_like_it=1"), "nothing_like_it");
    write_user_file("mpool-rdma-print-stats = 1");
    expect_one_warning(NULL, "conf:1): did you mean mpool_rdma_print_stats?");
    setenv("PINPOOL_MCA_mpol", "rdma", 1);
    expect_one_warning(NULL, "did you mean mpool?");
    setenv("OMPI_MCA_mpool_rdma_rcache_size_limt", "1", 1);
    expect_one_warning(NULL, "did you mean mpool_rdma_rcache_size_limit?");
}

TEST(open_mpis_own_settings_pass_in_silence)
{
    const char *const *name =
        PARAMS("OMPI_MCA_pml", "OMPI_MCA_plm", "OMPI_MCA_opal_leave_pinned",
               "OMPI_MCA_mpi_leave_pinned_pipeline", "OMPI_MCA_mpool_rdma_rcache_name",
               "OMPI_MCA_rcache_grdma_print_stats", "OMPI_MCA_mpool_base_verbose",
               "OMPI_MCA_mca_base_component_path", "OMPI_MCA_mca_component_path",
               "OMPI_MCA_mca_param_files");

    for (; *name; name++)
        setenv(*name, "x", 1);
    setenv("OMPI_MCA_mpi_leave_pinned", "-1", 1);
    write_user_file("OMPI_MCA_btl = self");
    assert_ok(open_mca(NULL));
    assert_true(pp_mca_number(mca, "mpi_leave_pinned") == PINPOOL_PARAM_AUTO);
    assert_string_equal(logged, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MCA_TEST(each_source_beats_the_weaker_ones),
        MCA_TEST(the_first_file_named_wins),
        MCA_TEST(a_bad_value_names_itself_its_origin_and_what_is_allowed),
        MCA_TEST(malformed_overrides_fail),
        MCA_TEST(components_see_typed_values_through_the_host),
        MCA_TEST(an_unknown_name_draws_one_warning),
        MCA_TEST(open_mpis_own_settings_pass_in_silence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
