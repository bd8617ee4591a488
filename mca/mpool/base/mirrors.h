/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which pools mirror which. A mirror keeps the chunks of another pool, its source, registered too.
 *
 * So a thread in one pool calls into another: a source registers and drops chunks in its mirrors,
 * and a mirror that needs room has its sources give empty chunks back. Nothing orders such a call
 * against the other pool's close. Each therefore follows a link, and is counted in the pool that it
 * enters. A close first removes the links into its pool, and waits until the count is zero.
 *
 * One lock guards the links, the counts and the records. It is never held during a call.
 */
#ifndef PP_MCA_MPOOL_BASE_MIRRORS_H
#define PP_MCA_MPOOL_BASE_MIRRORS_H

#include "opal/util/interval_tree.h"

#include <stdatomic.h>

struct pp_pool;

enum pp_relation { PP_MIRRORS, PP_SOURCES };

/* A pool's part, zeroed at first. */
struct pp_mirroring {
    unsigned callers;
    struct pp_interval_tree chunks; /* the sources' chunks that are registered in this pool */
    atomic_uint source_count;       /* may be read without the lock */
};

/* False if there is no memory. */
bool pp_mirror_link(struct pp_pool *source, struct pp_pool *mirror);
bool pp_mirror_is_linked(struct pp_pool *source, const struct pp_pool *mirror);

/* Calls each of the pool's mirrors or sources, until a call gives an error, which is returned. */
int pp_mirror_each(struct pp_pool *pool, enum pp_relation relation,
                   int (*call)(struct pp_pool *other, void *argument), void *argument);

/* The two steps of a close. After the first, no other pool calls into this one. */
void pp_mirror_unlink_into(struct pp_pool *pool);
void pp_mirror_unlink_from(struct pp_pool *pool);

/* A mirror's records of its sources' chunks. Taking gives one that overlaps the range, or NULL. */
void pp_mirror_put_record(struct pp_pool *mirror, struct pp_interval *record);
struct pp_interval *pp_mirror_take_record(struct pp_pool *mirror, uintptr_t start, uintptr_t end);

#endif
