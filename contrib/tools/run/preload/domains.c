/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program does not free a domain while it registers in it, so a registration needs no lock. But
 * making room uses other domains' pools, so it holds the lock under which pools are closed.
 */
#include "contrib/tools/run/preload/domains.h"

#include "contrib/tools/run/preload/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pp_tags pp_run_domains;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pp_run_domain *domains; /* those that may have a pool; under the lock */

/* Some servers have a domain for each connection, and register once in each. A pool for each would
   cost more than all of that. So after a pool has closed without a hit, a new domain gets one only
   if it registers again after a release. */
static atomic_bool last_pool_was_wasted;

/* The tag of every domain that keeps nothing. */
static struct pp_run_domain of_the_program, of_a_library = {.owner.is_library = true};

static enum pp_run_cache kept_for(struct pp_run_owner owner)
{
    const struct pp_run_host *host = pp_run_host;
    enum pp_run_cache wanted = pp_run_settings()->cache;

    if (host && wanted == PP_RUN_AUTO)
        wanted = host->cache;
    /* PP_RUN_AUTO is above the others. Where the preload was loaded late, it cannot tell whether
       the program has pools. */
    return (wanted == PP_RUN_AUTO || pp_run_process.has_own_pools ||
            (host && !host->is_preloaded)) &&
                   owner.owed < wanted
               ? owner.owed
               : wanted;
}

void pp_run_domain_add(struct ibv_pd *pd, const void *caller)
{
    const struct pp_run_owner owner = pp_run_owner_at(caller);
    struct pp_run_domain *domain =
        kept_for(owner) == PP_RUN_NONE && !owner.start ? NULL : malloc(sizeof *domain);

    if (!domain) {
        pp_tags_set(&pp_run_domains, pd,
                    (uintptr_t)(owner.is_library ? &of_a_library : &of_the_program));
        return;
    }
    pthread_mutex_lock(&lock);
    *domain = (struct pp_run_domain){.keeps = kept_for(owner),
                                     .pd = pd,
                                     .context = pd->context,
                                     .owner = owner,
                                     .awaits_a_release = last_pool_was_wasted && !owner.is_library,
                                     .next = domains};
    if (pp_tags_set(&pp_run_domains, pd, (uintptr_t)domain))
        domains = domain;
    else
        free(domain);
    pthread_mutex_unlock(&lock);
}

void pp_run_domains_have_a_cache(uint64_t start, const char *device)
{
    pthread_mutex_lock(&lock);
    for (struct pp_run_domain *domain = domains; domain; domain = domain->next) {
        if (domain->owner.start != start || domain->is_inherited ||
            (device && strcmp(device, domain->context->device->name) != 0))
            continue;
        domain->owner.owed = PP_RUN_ALL;
        domain->keeps = kept_for(domain->owner);
    }
    pthread_mutex_unlock(&lock);
}

/* Opening takes the loader's lock, so it must not happen under ours. */
pinpool_t *pp_run_domain_pool(struct pp_run_domain *domain)
{
    pinpool_t *first = NULL;

    if (domain->pool || domain->awaits_a_release)
        return domain->pool;
    pinpool_t *pool = pp_run_open_cache(domain);
    if (!pool)
        domain->keeps = PP_RUN_NONE;
    else if (!atomic_compare_exchange_strong(&domain->pool, &first, pool))
        pp_run_close_cache(pool, true);
    return domain->pool;
}

/* False if the domain stays. */
static bool close_at(struct pp_run_domain **link, bool force)
{
    struct pp_run_domain *domain = *link;
    struct pinpool_stats stats = {.struct_size = sizeof stats};

    if (domain->pool && pp_real.pinpool_get_stats(domain->pool, &stats) == 0)
        last_pool_was_wasted = !stats.hits;
    if (domain->pool && !pp_run_close_cache(domain->pool, force))
        return false;
    *link = domain->next;
    pp_tags_set(&pp_run_domains, domain->pd, 0);
    /* In a forked child, the parent's regions still point to it. */
    if (!domain->is_inherited)
        free(domain);
    return true;
}

void pp_run_domain_close(struct ibv_pd *pd, bool force)
{
    const struct pp_run_domain *domain = pp_run_domain_of(pd);
    struct pp_run_domain **link = &domains;

    if (domain && !domain->pd)
        pp_tags_set(&pp_run_domains, pd, 0);
    if (!domain || !domain->pd)
        return;
    pthread_mutex_lock(&lock);
    while (*link && *link != domain)
        link = &(*link)->next;
    if (*link)
        close_at(link, force);
    pthread_mutex_unlock(&lock);
}

void pp_run_domains_close_all_of(struct ibv_context *context)
{
    pthread_mutex_lock(&lock);
    for (struct pp_run_domain **link = &domains; *link;) {
        if ((*link)->context != context || !close_at(link, true))
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&lock);
}

void pp_run_domains_flush(const void *addr, size_t length)
{
    pthread_mutex_lock(&lock);
    for (const struct pp_run_domain *domain = domains; domain; domain = domain->next) {
        if (domain->pool)
            pp_real.pinpool_flush(domain->pool, addr, length);
    }
    pthread_mutex_unlock(&lock);
}

void pp_run_domains_step_aside(void)
{
    pthread_mutex_lock(&lock);
    for (struct pp_run_domain *domain = domains; domain; domain = domain->next) {
        if (domain->keeps <= domain->owner.owed)
            continue;
        domain->keeps = domain->owner.owed;
        if (domain->pool)
            pp_real.pinpool_flush(domain->pool, NULL, SIZE_MAX);
    }
    pthread_mutex_unlock(&lock);
}

/* The list changes by single stores, so it is whole even if another thread had the lock. */
void pp_run_domains_abandon_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    last_pool_was_wasted = false;
    for (struct pp_run_domain *domain = domains; domain; domain = domain->next) {
        if (!domain->pool)
            continue;
        domain->pool = NULL;
        domain->keeps = PP_RUN_NONE;
        domain->is_inherited = true;
    }
}

static pinpool_t *pool_on(const struct ibv_device *device)
{
    for (const struct pp_run_domain *domain = domains; domain; domain = domain->next) {
        if (domain->pool && domain->context->device == device)
            return domain->pool;
    }
    return NULL;
}

/* Under mpool=rdma one pool does not evict for another. */
static bool evict_everywhere(void)
{
    bool evicted = false;

    for (const struct pp_run_domain *domain = domains; domain; domain = domain->next) {
        for (uint64_t most = pp_run_registered.regions;
             most && domain->pool && pp_real.pinpool_evict(domain->pool) == 0; most--)
            evicted = true;
    }
    return evicted;
}

bool pp_run_domains_evict(void)
{
    pthread_mutex_lock(&lock);
    bool evicted = evict_everywhere();
    pthread_mutex_unlock(&lock);
    return evicted;
}

int pp_run_domains_make_room(struct ibv_context *context, int error, size_t bytes, unsigned attempt,
                             char *cause, size_t size)
{
    pthread_mutex_lock(&lock);
    pinpool_t *pool = pool_on(context->device);
    int result = pool ? pp_real.pinpool_make_room(pool, error, bytes, attempt) : -ENOENT;
    if (pool && result)
        (void)snprintf(cause, size, "%s", pp_real.pinpool_last_error());
    if (result == -EAGAIN && evict_everywhere())
        result = 0;
    pthread_mutex_unlock(&lock);
    return result;
}
