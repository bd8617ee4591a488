/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * peers STEP...: shares a process with the real hooks of Open MPI, UCX and libfabric. Steps
 * run in order.
 *
 *   pool          opens ours
 *   ompi, ucx     has that library install its hooks
 *   fabric        likewise; it needs an RDMA device
 *   no-ompi       has Open MPI take its hooks back
 *   forms         prints the monitors, then "form|our outcome|whether the peer heard of it"
 */
#include "test/integration/monitor/trial.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UCM_EVENT_VM_UNMAPPED (1 << 17)

static struct oracle *oracle;
static atomic_bool peer_heard;

static void *find(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    void *symbol = handle ? dlsym(handle, name) : NULL;

    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    return symbol;
}

static void hear(const char *start, size_t length)
{
    const char *buffer = changing_buffer;

    if (buffer && start < buffer + LENGTH && buffer < start + length)
        peer_heard = true;
}

static void on_ompi_release(void *start, size_t length, void *context, bool from_allocator)
{
    (void)context, (void)from_allocator;
    hear(start, length);
}

static void *opal(const char *name)
{
    return find("libopen-pal.so", name);
}

static bool ompi_is_loaded;

static int start_ompi(void)
{
    int (*init)(int *, char ***) = opal("opal_init");
    int (*open_framework)(void *, int) = opal("mca_base_framework_open");
    int (*subscribe)(void *, void *) = opal("opal_mem_hooks_register_release");

    ompi_is_loaded = true;
    return init(NULL, NULL) || open_framework(opal("opal_memory_base_framework"), 0) ||
           subscribe(on_ompi_release, NULL);
}

static int stop_ompi(void)
{
    int (*close_framework)(void *) = opal("mca_base_framework_close");

    return close_framework(opal("opal_memory_base_framework")) ||
           close_framework(opal("opal_patcher_base_framework"));
}

struct ucm_range {
    char *start;
    size_t length;
};

static void on_ucx_release(int type, const struct ucm_range *range, void *context)
{
    (void)type, (void)context;
    hear(range->start, range->length);
}

static bool ucx_is_loaded;

static int start_ucx(void)
{
    /* libucs sets libucm up when it is loaded. */
    int8_t (*subscribe)(int, int, void *, void *) = find("libucs.so.0", "ucm_set_event_handler");

    ucx_is_loaded = true;
    /* UCX 1.18 gives up where Open MPI's hooks came first, with or without ours. */
    return subscribe(UCM_EVENT_VM_UNMAPPED, 0, on_ucx_release, NULL) != 0 && !ompi_is_loaded;
}

static void try_forms(const struct form *forms)
{
    for (const struct form *form = forms; form->name; form++) {
        /* Under UCX 1.13's hook, an mremap that names its target fails, with or without ours. */
        if (ucx_is_loaded && strncmp(form->name, "MREMAP_", strlen("MREMAP_")) == 0)
            continue;
        peer_heard = false;
        enum outcome outcome = try_form(oracle, form);
        printf("%s|%s|%s\n", form->name, outcome_names[outcome], peer_heard ? "heard" : "unheard");
    }
}

static int run_step(const char *step)
{
    if (strcmp(step, "pool") == 0) {
        oracle = open_oracle_or_exit();
        return 0;
    }
    if (strcmp(step, "forms") == 0 && oracle) {
        print_monitors(oracle_pool(oracle));
        try_forms(libc_forms);
        try_forms(mapping_forms);
        return 0;
    }
    if (strcmp(step, "ompi") == 0)
        return start_ompi();
    if (strcmp(step, "fabric") == 0)
        return ((int (*)(void))find(module_path("fabric"), "open_fabric_domain"))();
    if (strcmp(step, "no-ompi") == 0)
        return stop_ompi();
    return strcmp(step, "ucx") == 0 ? start_ucx() : -1;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (run_step(argv[i]) != 0) {
            fprintf(stderr, "the step %s failed\n", argv[i]);
            return 2;
        }
    }
    return oracle && oracle_close(oracle) != 0;
}
