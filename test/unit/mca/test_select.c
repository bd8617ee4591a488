/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/unit/mca/fixture.h"

#include <stdio.h>

static const char *selected(const char *framework, const char *const *overrides)
{
    static char names[100];
    struct pp_component_list list;
    int used = 0;

    assert_ok(open_mca(overrides));
    pp_mca_select(mca, framework, &list);
    names[0] = '\0';
    for (size_t i = 0; i < list.count; i++)
        used += snprintf(names + used, sizeof names - (size_t)used, "%s%s", i ? "," : "",
                         list.items[i]->name);
    return names;
}

TEST(priority_gives_the_order)
{
    assert_string_equal(selected("pin", NULL), "high,low");
    assert_string_equal(selected("pin", PARAMS("pin=Auto")), "high,low");
    assert_string_equal(selected("pin", PARAMS("pin=")), "high,low");
    assert_string_equal(selected("pin", PARAMS("pin=LOW, high,low,")), "high,low");
    assert_string_equal(selected("mpool", PARAMS("mpool=rdma")), "rdma");
}

TEST(a_negative_priority_must_be_named)
{
    struct pp_component_list all;

    assert_string_equal(selected("pin", PARAMS("pin=^high")), "low");
    assert_string_equal(selected("pin", PARAMS("pin=shy,low")), "low,shy");
    pp_mca_components(mca, "pin", &all);
    assert_int_equal(all.count, 3);
}

TEST(only_monitors_may_all_be_off)
{
    assert_string_equal(selected("monitor", PARAMS("monitor=none")), "");
    assert_string_equal(selected("monitor", PARAMS("monitor=^hooks")), "");
    assert_contains(refusal_of(PARAMS("pin=none")), "no component \"none\"");
    assert_contains(refusal_of(PARAMS("mpool=^rdma,grdma")), "leaves no component");
    assert_contains(refusal_of(PARAMS("monitor=,")), "leaves no component");
}

TEST(an_unknown_component_fails_with_its_origin_and_the_choices)
{
    setenv("PINPOOL_MCA_mpool", "hugepage", 1);
    assert_contains(refusal_of(NULL), "mpool = \"hugepage\" (from environment PINPOOL_MCA_mpool)");
    assert_contains(refusal_of(NULL), "allowed are grdma, rdma, auto");
    assert_contains(refusal_of(PARAMS("mpool=^rmda")), "did you mean rdma?");
    assert_contains(refusal_of(PARAMS("mpool=rdma,^grdma")), "^ goes once");
}

TEST(open_mpis_own_pools_are_passed_over)
{
    setenv("OMPI_MCA_mpool", "hugepage", 1);
    assert_string_equal(selected("mpool", NULL), "grdma,rdma");
    write_user_file("mpool = rdma");
    assert_string_equal(selected("mpool", NULL), "rdma");
    setenv("OMPI_MCA_mpool", "^hugepage,memkind", 1);
    assert_string_equal(selected("mpool", NULL), "rdma");
    setenv("OMPI_MCA_mpool", "hugepage,grdma", 1);
    assert_string_equal(selected("mpool", NULL), "grdma");
    assert_string_equal(logged, "");

    setenv("OMPI_MCA_mpool", "rmda", 1);
    assert_contains(refusal_of(NULL), "did you mean rdma?");
    setenv("OMPI_MCA_pin", "glue", 1);
    assert_contains(refusal_of(PARAMS("mpool=rdma")), "no component \"glue\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MCA_TEST(priority_gives_the_order),
        MCA_TEST(a_negative_priority_must_be_named),
        MCA_TEST(only_monitors_may_all_be_off),
        MCA_TEST(an_unknown_component_fails_with_its_origin_and_the_choices),
        MCA_TEST(open_mpis_own_pools_are_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
