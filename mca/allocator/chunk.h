/* SPDX-License-Identifier: BSD-3-Clause */
/* Where chunks come from: mapped, placed near the device, and registered by the allocator's owner.
 */
#ifndef PP_MCA_ALLOCATOR_CHUNK_H
#define PP_MCA_ALLOCATOR_CHUNK_H

#include "mca/allocator/allocator.h"
#include "mca/allocator/central.h"

struct pp_chunk_source {
    struct pp_allocator_owner owner;
    struct pp_shadow *shadow;
    bool placement_sought;
    struct pp_placement *placement;
};

/* The chunk that the allocator wants. */
struct pp_chunk_order {
    size_t length; /* a multiple of pp_chunk_page_size() */
    size_t alignment;
    bool hugetlb;
    bool last_try; /* as in the owner's pin */
};

size_t pp_chunk_page_size(bool hugetlb);
/* The best length for the next chunk of an allocator whose chunks total this much. */
size_t pp_chunk_usual_length(const struct pp_chunk_source *source, size_t allocator_bytes,
                             bool hugetlb);

/* One thread at a time, and not under the central lock. */
int pp_chunk_create(struct pp_chunk_source *source, const struct pp_chunk_order *order,
                    struct pp_chunk **chunk);
/* From any thread, but not under the central lock. */
void pp_chunks_destroy(struct pp_chunk_source *source, struct pp_chunk_list *chunks);

#endif
