/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A program does not free a domain while it registers in it, so a registration needs no lock. But
 * making room uses other domains' pools, so it holds the lock under which pools are closed.
 */
#include "contrib/tools/run/preload/domains.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

struct pp_tags pp_run_domains;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pp_run_domain *domains; /* under the lock, like their next */

static struct pp_run_domain **link_to(const struct ibv_context *context, const struct ibv_pd *pd)
{
    struct pp_run_domain **link = &domains;

    while (*link && ((*link)->context != context || (*link)->pd != pd))
        link = &(*link)->next;
    return link;
}

/* Returns the domain that is now listed, which may be another thread's. */
static struct pp_run_domain *add(struct pp_run_domain *domain)
{
    pthread_mutex_lock(&lock);
    struct pp_run_domain **link = link_to(domain->context, domain->pd);
    if (!*link && (!domain->pd || pp_tags_set(&pp_run_domains, domain->pd, (uintptr_t)domain)))
        *link = domain;
    domain = *link;
    pthread_mutex_unlock(&lock);
    return domain;
}

/* Opening takes the loader's lock, so it must not happen under ours. */
struct pp_run_domain *pp_run_domain_open(struct ibv_context *context, struct ibv_pd *pd)
{
    pthread_mutex_lock(&lock);
    struct pp_run_domain *domain = *link_to(context, pd);
    pthread_mutex_unlock(&lock);
    if (domain || !(domain = malloc(sizeof *domain)))
        return domain;

    *domain = (struct pp_run_domain){.context = context, .pd = pd};
    pp_run_open_pool(domain);
    struct pp_run_domain *listed = add(domain);
    if (listed != domain) {
        if (domain->pool)
            pp_real.pinpool_close(domain->pool);
        free(domain);
    }
    return listed;
}

static void close_at(struct pp_run_domain **link, bool force)
{
    struct pp_run_domain *domain = *link;
    int (*close_pool)(pinpool_t *) = force ? pp_real.pinpool_close_force : pp_real.pinpool_close;

    if (domain->pool && close_pool(domain->pool) == -EBUSY)
        return;
    *link = domain->next;
    if (domain->pd)
        pp_tags_set(&pp_run_domains, domain->pd, 0);
    /* In a forked child, the parent's regions still point to it. */
    if (domain->pool)
        free(domain);
}

void pp_run_domain_close(struct ibv_pd *pd, bool force)
{
    if (!pp_tags_get(&pp_run_domains, pd))
        return;
    pthread_mutex_lock(&lock);
    struct pp_run_domain **link = link_to(pd->context, pd);
    if (*link)
        close_at(link, force);
    pthread_mutex_unlock(&lock);
}

void pp_run_domains_close_all_of(struct ibv_context *context)
{
    pthread_mutex_lock(&lock);
    for (struct pp_run_domain **link = &domains; *link;) {
        if ((*link)->context == context)
            close_at(link, true);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&lock);
}

void pp_run_domains_flush(void)
{
    pthread_mutex_lock(&lock);
    for (const struct pp_run_domain *domain = domains; domain; domain = domain->next) {
        if (domain->pool)
            pp_real.pinpool_flush(domain->pool, NULL, SIZE_MAX);
    }
    pthread_mutex_unlock(&lock);
}

/* The list changes by single stores, so it is whole even if another thread had the lock. */
void pp_run_domains_abandon_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    for (struct pp_run_domain **link = &domains; *link;) {
        (*link)->pool = NULL;
        if ((*link)->pd)
            link = &(*link)->next;
        else
            *link = (*link)->next; /* so that the child opens its own to make room */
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
