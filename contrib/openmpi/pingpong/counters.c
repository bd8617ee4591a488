/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/openmpi/pingpong/pingpong.h"

#include <string.h>

#define MAX_COUNTERS 64

static struct counter {
    char name[64];
    MPI_T_pvar_handle handle;
    bool accumulates;
    unsigned long long last;
} counters[MAX_COUNTERS];
static size_t count;
static MPI_T_pvar_session session;

static const char *short_name(const char *name)
{
    static const char *const prefixes[] = {"mpool_rdma_", "mpool_grdma_"};

    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    return NULL;
}

static void watch_if_ours(int index)
{
    struct counter *counter = &counters[count];
    char name[sizeof counter->name];
    int length = sizeof name, kind, ignored;
    MPI_Datatype type;
    MPI_T_enum values;

    if (MPI_T_pvar_get_info(index, name, &length, &ignored, &kind, &type, &values, NULL, NULL,
                            &ignored, &ignored, &ignored, &ignored) != MPI_SUCCESS ||
        !short_name(name) ||
        MPI_T_pvar_handle_alloc(session, index, NULL, &counter->handle, &ignored) != MPI_SUCCESS)
        return;
    snprintf(counter->name, sizeof counter->name, "%s", short_name(name));
    counter->accumulates = kind == MPI_T_PVAR_CLASS_COUNTER || kind == MPI_T_PVAR_CLASS_AGGREGATE;
    count++;
}

void counters_open(void)
{
    int level, total;

    if (MPI_T_init_thread(MPI_THREAD_SINGLE, &level) != MPI_SUCCESS ||
        MPI_T_pvar_session_create(&session) != MPI_SUCCESS ||
        MPI_T_pvar_get_num(&total) != MPI_SUCCESS)
        give_up("the MPI tool interface does not work");
    for (int index = 0; index < total && count < MAX_COUNTERS; index++)
        watch_if_ours(index);
}

void counters_print(FILE *out)
{
    for (struct counter *counter = counters; counter < counters + count; counter++) {
        unsigned long long value;

        if (MPI_T_pvar_read(session, counter->handle, &value) != MPI_SUCCESS)
            give_up("cannot read a performance variable");
        fprintf(out, " %s=%llu", counter->name, value - counter->last);
        if (counter->accumulates)
            counter->last = value;
    }
}

void counters_close(void)
{
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}
