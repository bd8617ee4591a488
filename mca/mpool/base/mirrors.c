/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/base/mirrors.h"

#include "mca/mpool/base/pool.h"
#include "opal/util/fork.h"

#include <pthread.h>
#include <stdlib.h>

/* A source and its mirror have one in each direction. */
struct link {
    struct link *next;
    struct pp_pool *from;
    struct pp_pool *to;
    enum pp_relation relation; /* what `to` is to `from` */
    uint64_t serial;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t call_ended;
    struct link *links; /* the highest serial first */
    uint64_t serials;
} all;

/* Also runs in a forked child, where it forgets the parent's pools. */
static void reset(void)
{
    pthread_mutex_init(&all.lock, NULL);
    pthread_cond_init(&all.call_ended, NULL);
    all.links = NULL;
}

__attribute__((constructor)) static void set_up(void)
{
    reset();
    pp_fork_on_child(reset);
}

static void add(struct link *link, struct pp_pool *from, struct pp_pool *to,
                enum pp_relation relation)
{
    *link = (struct link){all.links, from, to, relation, ++all.serials};
    all.links = link;
}

bool pp_mirror_link(struct pp_pool *source, struct pp_pool *mirror)
{
    struct link *forth = malloc(sizeof *forth);
    struct link *back = malloc(sizeof *back);

    if (!forth || !back) {
        free(forth);
        free(back);
        return false;
    }
    pthread_mutex_lock(&all.lock);
    add(forth, source, mirror, PP_MIRRORS);
    add(back, mirror, source, PP_SOURCES);
    mirror->mirroring.source_count++;
    pthread_mutex_unlock(&all.lock);
    return true;
}

bool pp_mirror_is_linked(struct pp_pool *source, const struct pp_pool *mirror)
{
    bool found = false;

    pthread_mutex_lock(&all.lock);
    for (const struct link *link = all.links; link && !found; link = link->next)
        found = link->from == source && link->to == mirror && link->relation == PP_MIRRORS;
    pthread_mutex_unlock(&all.lock);
    return found;
}

/* Links may go during a call, so the next one is found by its serial number. */
static const struct link *newest_before(uint64_t serial, const struct pp_pool *from,
                                        enum pp_relation relation)
{
    const struct link *link = all.links;

    while (link && (link->serial >= serial || link->from != from || link->relation != relation))
        link = link->next;
    return link;
}

int pp_mirror_each(struct pp_pool *pool, enum pp_relation relation,
                   int (*call)(struct pp_pool *other, void *argument), void *argument)
{
    const struct link *link;
    uint64_t serial = UINT64_MAX;
    int error = 0;

    pthread_mutex_lock(&all.lock);
    while (!error && (link = newest_before(serial, pool, relation))) {
        struct pp_pool *other = link->to;

        serial = link->serial;
        other->mirroring.callers++;
        pthread_mutex_unlock(&all.lock);
        error = call(other, argument);
        pthread_mutex_lock(&all.lock);
        if (--other->mirroring.callers == 0)
            pthread_cond_broadcast(&all.call_ended);
    }
    pthread_mutex_unlock(&all.lock);
    return error;
}

/* Under the lock. One of the two pools is NULL. */
static void remove_links(const struct pp_pool *from, const struct pp_pool *to)
{
    for (struct link **place = &all.links, *link; (link = *place);) {
        if (link->from != from && link->to != to) {
            place = &link->next;
            continue;
        }
        link->from->mirroring.source_count -= link->relation == PP_SOURCES;
        *place = link->next;
        free(link);
    }
}

void pp_mirror_unlink_into(struct pp_pool *pool)
{
    pthread_mutex_lock(&all.lock);
    remove_links(NULL, pool);
    while (pool->mirroring.callers)
        pthread_cond_wait(&all.call_ended, &all.lock);
    pthread_mutex_unlock(&all.lock);
}

void pp_mirror_unlink_from(struct pp_pool *pool)
{
    pthread_mutex_lock(&all.lock);
    remove_links(pool, NULL);
    pthread_mutex_unlock(&all.lock);
}

void pp_mirror_put_record(struct pp_pool *mirror, struct pp_interval *record)
{
    pthread_mutex_lock(&all.lock);
    pp_interval_insert(&mirror->mirroring.chunks, record);
    pthread_mutex_unlock(&all.lock);
}

struct pp_interval *pp_mirror_take_record(struct pp_pool *mirror, uintptr_t start, uintptr_t end)
{
    pthread_mutex_lock(&all.lock);
    struct pp_interval *record = pp_interval_first_overlap(&mirror->mirroring.chunks, start, end);
    if (record)
        pp_interval_remove(&mirror->mirroring.chunks, record);
    pthread_mutex_unlock(&all.lock);
    return record;
}
