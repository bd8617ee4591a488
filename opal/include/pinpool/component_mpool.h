/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The mpool framework. A component decides how much of the node a process may use. A process has
 * one share for each device name, however many pools it opens on it.
 */
#ifndef PINPOOL_COMPONENT_MPOOL_H
#define PINPOOL_COMPONENT_MPOOL_H

#include <pinpool/component.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A limit in either unit may be PINPOOL_UNLIMITED. */
struct pinpool_amount {
    uint64_t bytes;
    uint64_t objects;
};

enum pinpool_draw {
    PINPOOL_DRAW_ORDINARY = 0, /* leave the reserve free */
    PINPOOL_DRAW_RESERVE = 1,
    PINPOOL_DRAW_FORCE = 2 /* count it even though it does not fit */
};

/* The units in which a charge did not fit. */
#define PINPOOL_SHORT_OF_BYTES 0x1U
#define PINPOOL_SHORT_OF_OBJECTS 0x2U

/* Who shares a total. All zero means the whole node, in both units. */
struct pinpool_total_scope {
    /* In a unit whose total is a cgroup's limit, a number that names that cgroup: its inode. */
    struct pinpool_amount cgroup;
    /* In such a unit, the smallest ceiling that the whole node shares, split into total and reserve
       as in struct pinpool_share_terms. */
    struct pinpool_amount node_total;
    struct pinpool_amount node_reserve;
};

struct pinpool_share_terms {
    const char *device_name;
    struct pinpool_amount total;   /* for all processes together, the reserve already taken off */
    struct pinpool_amount reserve; /* for all processes together */
    struct pinpool_amount process_limit; /* what this process can never pass, whatever is lent */
    uint64_t local_size;                 /* the job's processes on this node */
    /* Evicts and unpins idle registrations until that much was credited in both units, or none is
       left. Only answer() may call it. */
    void (*shed)(void *owner, struct pinpool_amount wanted);
    void *owner;
    struct pinpool_total_scope scope;
};

struct pinpool_mpool_component {
    struct pinpool_component base;
    unsigned pools_share_lru; /* 1: pools that draw on one resource evict for each other */
    int (*join)(const struct pinpool_host *host, const struct pinpool_share_terms *terms,
                void **share);
    /* No other call is running or follows. Never called in a forked child for its parent's share.
     */
    void (*leave)(void *share);

    /* These three run one at a time, under the library's lock: they must not block, allocate or
       log. charge returns 0, or the PINPOOL_SHORT_OF_ bits and has then counted nothing. */
    unsigned (*charge)(void *share, struct pinpool_amount amount, enum pinpool_draw draw);
    void (*credit)(void *share, struct pinpool_amount amount);
    /* The most that this process could hold if no other used anything. */
    struct pinpool_amount (*largest)(void *share, enum pinpool_draw draw);

    /* The rest is NULL unless processes lend to each other. These run with no lock held. */

    /* A charge failed and nothing is idle here: asks the other processes for room. Returns 0 as
       soon as the charge is worth another try, or -EAGAIN when it is not. *deadline is 0 in a
       request's first call and is the component's to set; retries must end by then.
       With PINPOOL_DRAW_FORCE, the charge was granted and the device refused all the same: the
       others are asked to unpin that much, although there seems to be room. */
    int (*ask)(void *share, struct pinpool_amount amount, enum pinpool_draw draw,
               uint64_t *deadline);
    /* The cache is too small: an idle registration was evicted because a charge failed, or because
       the kernel's count for a cgroup had no room. Must not wait. */
    void (*note_pressure)(void *share, struct pinpool_amount amount);
    /* A descriptor, or -1. Whenever it is readable, a library thread calls answer. */
    int (*doorbell)(void *share);
    void (*answer)(void *share);
};

#ifdef __cplusplus
}
#endif

#endif
