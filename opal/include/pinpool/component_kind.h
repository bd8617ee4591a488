/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The kind framework. A component makes it safe to cache memory that can change with no monitor
 * hearing of it, such as a shared mapping or a GPU's memory.
 *
 * On a miss in memory that is not private, the kinds are asked in order of priority whether it is
 * theirs. The one that claims it takes a token before the memory is pinned, and is asked on each
 * hit whether the token still holds. A miss that the monitors have found to be in private
 * memory never comes here, but one that they were not asked about does, as with caching off.
 *
 * Callbacks run on any thread, at once, and with no lock held.
 */
#ifndef PINPOOL_COMPONENT_KIND_H
#define PINPOOL_COMPONENT_KIND_H

#include <pinpool/component.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The kind's own four words about one registration. The library copies them freely. */
struct pinpool_token {
    uint64_t words[4];
};

/* The memory has an address but is not the host's: the monitors do not watch it, nothing touches
   it, and its bytes do not count against the host's limits. */
#define PINPOOL_MEMORY_FOREIGN 0x1U
/* Register it for this request alone. No token is taken. */
#define PINPOOL_MEMORY_UNCACHED 0x2U
/* A token is dear, so take one only when the same range has missed several times. */
#define PINPOOL_MEMORY_CACHE_ON_RETURN 0x4U

/* The library fills in the first six fields and zeroes the rest, which are classify's answer. */
struct pinpool_memory {
    size_t struct_size;
    /* What was asked for, not rounded. With a descriptor, start is an offset in its buffer.
       classify may widen the two, say to a whole allocation. */
    uint64_t start;
    uint64_t length;
    unsigned flags;  /* the rights */
    int descriptor;  /* -1 for memory that is named by its address */
    int maps_a_file; /* 1 if the request could be cached but for a shared or file mapping in it */

    unsigned traits;            /* PINPOOL_MEMORY_... */
    uint64_t identity;          /* with a descriptor: a number that no other buffer ever has */
    struct pinpool_token token; /* for stamp to finish, or the whole token if there is no stamp */

    /* All of a process's registrations with one kind and one budget number share the limits below,
       and the oldest idle ones go to keep them. What does not fit is registered, but not kept. */
    uint64_t budget;               /* such as the number of a GPU */
    uint64_t budget_bytes;         /* 0: no limit */
    uint64_t budget_registrations; /* 0: no limit */
    uint64_t granule;              /* a power of two in which the bytes are counted; 0: pages */
};

/* What one pool has of a kind. Only classify is required. */
struct pinpool_kind {
    size_t struct_size;
    void *context;

    /* 1 if the memory is of this kind, and 0 if it is not. A negative errno, explained through
       pinpool_host's fail, refuses the request. It runs on a miss; with a descriptor, on a hit too.
     */
    int (*classify)(void *context, struct pinpool_memory *memory);
    /* Finishes the token, before the memory is pinned. After an error, it is not cached. */
    int (*stamp)(void *context, const struct pinpool_memory *memory, struct pinpool_token *token);
    /* 1 if this part of the memory is still what was stamped, and otherwise 0. Without it, the
       host's memory is cached as with PINPOOL_TRUST_MAPPING. */
    int (*is_valid)(void *context, const struct pinpool_token *token, uint64_t start,
                    uint64_t length);
    /* Undoes stamp. It may run inside free() or a signal handler, and after close, so it must not
       allocate or wait for a lock. */
    void (*drop)(const struct pinpool_token *token);
    /* Gives a dma-buf of the range, which the library closes, and the range's offset in it. The
       range is in whole pages. After an error, the device is given the address. */
    int (*export_dmabuf)(void *context, const struct pinpool_token *token, uint64_t start,
                         uint64_t length, int *descriptor, uint64_t *offset);
    void (*close)(void *context);

    /* For memory that a registration keeps from being freed: how often a library thread checks the
       idle registrations, in ms. 0: never. */
    uint64_t sweep_interval;
};

struct pinpool_kind_component {
    struct pinpool_component base;
    /* Fills in a kind, zeroed but for its struct_size, for a pool that is being opened. After an
       error, which it explains through host->fail, the pool does without this kind. host's fail and
       log may be kept and called later. */
    int (*open)(const struct pinpool_host *host, struct pinpool_kind *kind);
};

#ifdef __cplusplus
}
#endif

#endif
