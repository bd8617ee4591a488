/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/unit/mca/fixture.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define COMPONENT(framework, name, priority, params) \
    &(const struct pinpool_component) \
    { \
        PINPOOL_COMPONENT_ABI, priority, framework, name, "", params \
    }

static const struct pinpool_param rdma_params[] = {
    {"mpool_rdma_rcache_size_limit", PINPOOL_PARAM_SIZE, "auto", "", NULL},
    {"mpool_rdma_print_stats", PINPOOL_PARAM_BOOL, "false", "", NULL},
    {0},
};

static const struct pinpool_param common_params[] = {
    {"mpi_leave_pinned", PINPOOL_PARAM_BOOL, "auto", "", NULL},
    {"size", PINPOOL_PARAM_SIZE, "1k", "", NULL},
    {"count", PINPOOL_PARAM_COUNT, "1", "", NULL},
    {"part", PINPOOL_PARAM_PERCENT, "12.5%", "", NULL},
    {"mode", PINPOOL_PARAM_CHOICE, "all", "", "all,idle"},
    {"text", PINPOOL_PARAM_STRING, "", "", NULL},
    {0},
};

static const struct pinpool_component *const components[] = {
    COMPONENT("mpool", "rdma", 10, rdma_params),
    COMPONENT("mpool", "grdma", 20, NULL),
    COMPONENT("pin", "low", 1, NULL),
    COMPONENT("pin", "shy", -1, NULL),
    COMPONENT("pin", "high", 9, NULL),
    COMPONENT("monitor", "hooks", 1, NULL),
    NULL,
};

struct pp_mca *mca;
char logged[4096];
static char home[] = "/tmp/pinpool-test-XXXXXX";

static void record(void *context, enum pinpool_log_level level, const char *message)
{
    size_t used = strlen(logged);

    (void)context;
    assert_int_equal(level, PINPOOL_LOG_WARNING);
    (void)snprintf(logged + used, sizeof logged - used, "%s\n", message);
}

int fixture_set_up(void **state)
{
    char directory[PATH_MAX];

    (void)state;
    logged[0] = '\0';
    pinpool_set_log_handler(record, NULL);
    memset(strrchr(home, '-') + 1, 'X', strlen("XXXXXX"));
    if (!mkdtemp(home))
        return -1;
    (void)snprintf(directory, sizeof directory, "%s/.pinpool", home);
    return clearenv() || setenv("HOME", home, 1) || mkdir(directory, 0700);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int fixture_tear_down(void **state)
{
    (void)state;
    pp_mca_close(mca);
    mca = NULL;
    return nftw(home, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int open_mca(const char *const *overrides)
{
    static const struct pp_mca_catalog catalog = {components, common_params};

    pp_mca_close(mca);
    mca = NULL;
    return pp_mca_open(&catalog, overrides, &mca);
}

const char *refusal_of(const char *const *overrides)
{
    assert_int_equal(open_mca(overrides), -EINVAL);
    assert_null(mca);
    return pinpool_last_error();
}

void write_file(const char *name_in_home, const char *contents, size_t length)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/%s", home, name_in_home);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(contents, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
}

void write_user_file(const char *contents)
{
    write_file(".pinpool/mca-params.conf", contents, strlen(contents));
}
