/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/integration/openmpi/opal_host.h"

#include <opal/mca/base/mca_base_pvar.h>
#include <opal/runtime/opal.h>
#include <opal/runtime/opal_params.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_SETTINGS 8

static const char *selected;
static char settings[MAX_SETTINGS][96];
static size_t setting_count;
static int saved_stderr = -1, capture_file;

int host_start(void **state)
{
    (void)state;
    setenv("OMPI_MCA_mca_base_component_path", "contrib/openmpi/components:SYSTEM_DEFAULT", 1);
    if (opal_init(NULL, NULL) != OPAL_SUCCESS)
        return -1;
    return mca_base_framework_open(&opal_rcache_base_framework, 0);
}

int host_stop(void **state)
{
    (void)state;
    return mca_base_framework_close(&opal_rcache_base_framework);
}

void host_select(const char *selection)
{
    selected = selection;
    setenv("OMPI_MCA_mpool", selection, 1);
    assert_int_equal(mca_base_framework_open(&opal_mpool_base_framework, 0), OPAL_SUCCESS);
    /* Open MPI resolves "auto" once in a process, when it installs its hooks. */
    opal_leave_pinned = 1;
}

int host_select_from_state(void **state)
{
    host_select(*state);
    return 0;
}

/* In a job the rcache framework closes too, but its hooks cannot be installed a second time. */
static void remove_alias(void)
{
    opal_list_t *list = &opal_rcache_base_framework.framework_components;
    mca_base_component_list_item_t *first = (void *)opal_list_get_first(list);

    if (strcmp(first->cli_component->mca_type_name, "rcache") != 0) {
        opal_list_remove_first(list);
        OBJ_RELEASE(first);
    }
}

int host_deselect(void **state)
{
    (void)state;
    if (saved_stderr >= 0)
        fputs(captured_stderr(), stderr); /* the test failed while it was capturing */
    while (!opal_list_is_empty(&mca_rcache_base_modules)) {
        mca_rcache_base_selected_module_t *left =
            (void *)opal_list_get_first(&mca_rcache_base_modules);
        mca_rcache_base_module_destroy(left->rcache_module);
    }
    while (setting_count)
        unsetenv(settings[--setting_count]);
    int error = mca_base_framework_close(&opal_mpool_base_framework);
    remove_alias();
    return error;
}

void host_set(const char *name, const char *value)
{
    assert_true(setting_count < MAX_SETTINGS);
    snprintf(settings[setting_count], sizeof *settings, "OMPI_MCA_%s", name);
    setenv(settings[setting_count++], value, 1);
}

mca_rcache_base_module_t *host_create_cache(mca_rcache_base_resources_t *resources)
{
    mca_rcache_base_module_t *cache = mca_rcache_base_module_create("grdma", NULL, resources);

    assert_non_null(cache);
    return cache;
}

uint64_t host_counter(const char *name)
{
    const mca_base_pvar_t *variable;
    unsigned long long value;

    assert_int_equal(
        mca_base_pvar_get(mca_base_pvar_find("opal", "mpool", selected, name), &variable),
        OPAL_SUCCESS);
    assert_int_equal(variable->get_value(variable, &value, NULL), OPAL_SUCCESS);
    return value;
}

void capture_stderr(void)
{
    capture_file = memfd_create("stderr", 0);
    saved_stderr = dup(STDERR_FILENO);
    assert_int_equal(dup2(capture_file, STDERR_FILENO), STDERR_FILENO);
}

const char *captured_stderr(void)
{
    static char text[4096];
    ssize_t length = pread(capture_file, text, sizeof text - 1, 0);

    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stderr);
    close(capture_file);
    saved_stderr = -1;
    assert_true(length >= 0);
    text[length] = '\0';
    return text;
}

void assert_one_refusal(const char *said, const char *naming)
{
    size_t lines = 0;

    assert_contains(said, naming);
    assert_contains(said, "hangs without a word");
    for (; *said; said++)
        lines += *said == '\n';
    assert_int_equal(lines, 2);
}

void *map_touched(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}
