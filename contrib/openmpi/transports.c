/* SPDX-License-Identifier: BSD-3-Clause */
/* The transports that have a pool, and their counters, summed, as MPI_T performance variables. */
#include "contrib/openmpi/plugin.h"

#include <opal/mca/base/mca_base_pvar.h>

struct counter {
    const char *name;
    size_t offset; /* in struct pinpool_stats */
    int kind;
    const char *help;
    uint64_t of_closed_pools; /* under the lock */
};

#define FIELD(name, kind, help) \
    { \
#name, offsetof(struct pinpool_stats, name), MCA_BASE_PVAR_CLASS_##kind, help, 0 \
    }

static struct counter counters[] = {
    FIELD(hits, COUNTER, "Requests that a cached registration served"),
    FIELD(misses, COUNTER, "Requests that needed a new registration"),
    FIELD(evictions, COUNTER, "Idle registrations dropped to make room"),
    FIELD(invalidations, COUNTER, "Registrations retired because their memory went away"),
    FIELD(uncached_shared, COUNTER, "Misses not kept: shared or file memory"),
    FIELD(uncached_unwatched, COUNTER, "Misses not kept: no monitor could watch the range"),
    FIELD(uncached_over_budget, COUNTER, "Misses not kept: beyond the budget"),
    FIELD(refusals, COUNTER, "Requests that failed for lack of resources"),
    FIELD(device_refusals, COUNTER, "Times that the transport was out of resources"),
    FIELD(failed_deregistrations, COUNTER, "Deregistrations that the transport refused"),
    FIELD(registered_bytes, AGGREGATE, "Bytes of every registration made so far"),
    FIELD(pinned_bytes, LEVEL, "Bytes registered now"),
    FIELD(registrations, LEVEL, "Registrations that exist now"),
    FIELD(limit_bytes, SIZE, "The most bytes that may stay cached"),
    FIELD(limit_registrations, SIZE, "The most registrations that may stay cached"),
};
#define COUNTER_COUNT (sizeof counters / sizeof *counters)

/* Taken before any lock of the library, and never on the way of a transfer. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pp_ompi_transport *transports;
static bool ever_opened;

static uint64_t read_counter(pinpool_t *pool, const struct counter *counter)
{
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    if (pinpool_get_stats(pool, &stats) != 0)
        return 0;
    return *(const uint64_t *)((const char *)&stats + counter->offset);
}

void pp_ompi_transports_add(struct pp_ompi_transport *transport)
{
    pthread_mutex_lock(&lock);
    transport->next = transports;
    transports = transport;
    ever_opened |= !transport->is_beneath;
    pthread_mutex_unlock(&lock);
}

struct pp_ompi_transport *pp_ompi_transports_remove(const pinpool_t *pool)
{
    struct pp_ompi_transport **link = &transports;

    pthread_mutex_lock(&lock);
    while (*link && (*link)->pool != pool)
        link = &(*link)->next;
    struct pp_ompi_transport *transport = *link;
    if (transport)
        *link = transport->next;
    for (struct counter *counter = counters; transport && counter < counters + COUNTER_COUNT;
         counter++)
        if (counter->kind == MCA_BASE_PVAR_CLASS_COUNTER ||
            counter->kind == MCA_BASE_PVAR_CLASS_AGGREGATE)
            counter->of_closed_pools += read_counter(transport->pool, counter);
    pthread_mutex_unlock(&lock);
    return transport;
}

void pp_ompi_transports_visit(void (*visit)(pinpool_t *pool, void *context), void *context)
{
    pthread_mutex_lock(&lock);
    for (struct pp_ompi_transport *each = transports; each; each = each->next)
        if (!each->is_beneath)
            visit(each->pool, context);
    pthread_mutex_unlock(&lock);
}

bool pp_ompi_transports_ever_opened(void)
{
    pthread_mutex_lock(&lock);
    bool result = ever_opened;
    pthread_mutex_unlock(&lock);
    return result;
}

static int get_sum(const mca_base_pvar_t *variable, void *value, void *object)
{
    const struct counter *counter = variable->ctx;
    (void)object;

    pthread_mutex_lock(&lock);
    uint64_t sum = counter->of_closed_pools;
    for (struct pp_ompi_transport *each = transports; each; each = each->next)
        if (__builtin_add_overflow(sum, read_counter(each->pool, counter), &sum))
            sum = UINT64_MAX; /* no limit, twice */
    pthread_mutex_unlock(&lock);
    *(unsigned long long *)value = sum;
    return OPAL_SUCCESS;
}

static int get_allocations(const mca_base_pvar_t *variable, void *value, void *object)
{
    (void)variable;
    (void)object;
    *(unsigned long long *)value = pp_ompi_allocator_served();
    return OPAL_SUCCESS;
}

static int add_variable(const char *name, const char *help, int kind, mca_base_get_value_fn_t get,
                        void *context)
{
    int index = mca_base_component_pvar_register(
        &pp_ompi_component->mpool_version, name, help, OPAL_INFO_LVL_4, kind,
        MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL, MCA_BASE_VAR_BIND_NO_OBJECT,
        MCA_BASE_PVAR_FLAG_READONLY | MCA_BASE_PVAR_FLAG_CONTINUOUS, get, NULL, NULL, context);
    return index < 0 ? index : OPAL_SUCCESS;
}

int pp_ompi_counters_register(void)
{
    int error = add_variable("allocations", "Blocks served to MPI_Alloc_mem",
                             MCA_BASE_PVAR_CLASS_COUNTER, get_allocations, NULL);

    for (struct counter *each = counters; !error && each < counters + COUNTER_COUNT; each++)
        error = add_variable(each->name, each->help, each->kind, get_sum, each);
    return error;
}
