/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/base/resource.h"

#include "opal/util/fork.h"
#include "opal/util/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct registry {
    pthread_mutex_t lock;
    struct pp_resource *resources;
    /* The kernel keeps VmPin and VmLck for the process, whatever the device. */
    struct pp_account pinned;
    struct pp_account locked;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void reset_in_child(void)
{
    registry = (struct registry){.lock = PTHREAD_MUTEX_INITIALIZER};
}

struct pp_account *pp_resource_process_account(struct pp_resource *resource, uint64_t memlock)
{
    if (memlock == PINPOOL_MEMLOCK_PINNED)
        return &registry.pinned;
    return memlock == PINPOOL_MEMLOCK_LOCKED ? &registry.locked : &resource->process;
}

static void shed(void *device, struct pinpool_amount wanted)
{
    pp_device_shed(device, wanted);
}

static int join(struct pp_resource *resource, const struct pp_mca *mca,
                const struct pp_budget *budget)
{
    struct pp_account *node = &resource->node;
    const struct pinpool_share_terms terms = {.device_name = resource->name,
                                              .total = budget->node_limit,
                                              .reserve = budget->node_reserve,
                                              .process_limit = budget->process_limit,
                                              .local_size = budget->local_size,
                                              .shed = shed,
                                              .owner = resource->device,
                                              .scope = budget->scope};

    int error = node->policy->join(pp_mca_host(mca), &terms, &node->share);
    if (error)
        return error;
    error = pp_device_start(resource->device);
    if (error)
        node->policy->leave(node->share);
    return error;
}

static int find_or_create(const struct pp_mca *mca, const struct pinpool_mpool_component *policy,
                          const char *name, const struct pp_budget *budget,
                          struct pp_resource **result)
{
    struct pp_resource *resource = registry.resources;

    while (resource && (resource->node.policy != policy || strcmp(resource->name, name) != 0))
        resource = resource->next;
    if (!resource) {
        size_t name_size = strlen(name) + 1;
        resource = calloc(1, sizeof *resource + name_size);
        if (!resource)
            return pp_fail(-ENOMEM, "out of memory while opening a pool");
        memcpy(resource->name, name, name_size);
        resource->node.policy = policy;
        resource->device = pp_device_create(&resource->node);
        int error = resource->device ? join(resource, mca, budget)
                                     : pp_fail(-ENOMEM, "out of memory while opening a pool");
        if (error) {
            free(resource->device);
            free(resource);
            return error;
        }
        resource->next = registry.resources;
        registry.resources = resource;
    }
    resource->users++;
    *result = resource;
    return 0;
}

static int get_from_best_component(const struct pp_mca *mca, const char *name,
                                   const struct pp_budget *budget, struct pp_resource **resource)
{
    struct pp_component_list components;
    int error = -ENODEV; /* never returned: a selection is not empty */

    pp_mca_select(mca, "mpool", &components);
    for (size_t i = 0; i < components.count && error && error != -ENOMEM; i++)
        error = find_or_create(mca, (const struct pinpool_mpool_component *)components.items[i],
                               name, budget, resource);
    return error;
}

int pp_resource_get(const struct pp_mca *mca, const char *name, const struct pp_budget *budget,
                    struct pp_resource **resource)
{
    pp_fork_on_child(reset_in_child);
    pthread_mutex_lock(&registry.lock);
    int error = get_from_best_component(mca, name, budget, resource);
    pthread_mutex_unlock(&registry.lock);
    return error;
}

int pp_resource_start_worker(struct pp_resource *resource, bool is_needed)
{
    pthread_mutex_lock(&registry.lock);
    int error = pp_device_start_worker(resource->device, is_needed);
    pthread_mutex_unlock(&registry.lock);
    return error;
}

/* What they have observed would mislead the next pool, whose limits may differ. */
static void forget_process_accounts(void)
{
    pp_gauge_close(&registry.pinned.gauge.files);
    pp_gauge_close(&registry.locked.gauge.files);
    registry.pinned = registry.locked = (struct pp_account){0};
}

void pp_resource_put(struct pp_resource *resource)
{
    pthread_mutex_lock(&registry.lock);
    if (--resource->users == 0) {
        struct pp_resource **link = &registry.resources;
        while (*link != resource)
            link = &(*link)->next;
        *link = resource->next;

        pp_device_stop(resource->device);
        resource->node.policy->leave(resource->node.share);
        pp_gauge_close(&resource->node.gauge.files);
        pp_gauge_close(&resource->process.gauge.files);
        free(resource->device);
        free(resource);
        if (!registry.resources)
            forget_process_accounts();
    }
    pthread_mutex_unlock(&registry.lock);
}
