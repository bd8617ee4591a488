/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The central store, which all of an allocator's threads share. It divides chunks into runs, hands
 * out large blocks and the blocks of slabs, and merges free neighbours.
 *
 * The caller holds the central lock. Nothing here maps or allocates, or touches a chunk's memory.
 */
#ifndef PP_MCA_ALLOCATOR_CENTRAL_H
#define PP_MCA_ALLOCATOR_CENTRAL_H

#include "mca/allocator/free_runs.h"

#include <pthread.h>

struct pp_central {
    pthread_mutex_t lock;
    /* These two are written under the lock, and may be read without it. */
    _Atomic size_t bytes;             /* of all chunks */
    _Atomic size_t empty_chunk_count; /* chunks without a busy run */
    struct pp_chunk_list chunks;
    struct pp_interval_tree by_address; /* the same chunks */
    struct pp_free_runs free_runs;
    /* Slabs with both taken and vacant blocks. A full slab is on no list. */
    struct pp_run_list open_slabs[PP_ALLOC_CLASSES];
    /* Kept until their room is wanted: making and merging a slab costs more than using it. */
    struct pp_run_list empty_slabs[PP_ALLOC_CLASSES];
    struct pp_shadow shadow;
};

void pp_central_add_chunk(struct pp_central *central, struct pp_chunk *chunk);
void pp_central_remove_empty_chunks(struct pp_central *central, struct pp_chunk_list *removed);
/* A held chunk counts as busy. No chunk may be added in between. */
void pp_central_hold_chunks(struct pp_central *central);
void pp_central_let_go_of_chunks(struct pp_central *central);
/* Whether some chunk has no block in use, even if thread caches still hold parts of it. */
bool pp_central_has_unused_chunk(struct pp_central *central);

/* The free room that a block of this class needs when no slab has a vacancy. */
size_t pp_slab_length(unsigned size_class);

/* Both give NULL if no chunk has room. length and alignment are multiples of the unit. */
void *pp_central_take_small(struct pp_central *central, unsigned size_class);
void *pp_central_take_run(struct pp_central *central, size_t length, size_t alignment);
void pp_central_put_back(struct pp_central *central, void *block);

size_t pp_central_block_size(struct pp_central *central, const void *block);
bool pp_central_contains(struct pp_central *central, const void *address);

#endif
