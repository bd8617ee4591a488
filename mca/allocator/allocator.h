/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The allocator behind pinpool_alloc(). It carves blocks from large chunks, and asks its owner, a
 * pool, to keep each chunk registered. A chunk whose blocks have all been freed is kept for reuse
 * until the owner asks for it back.
 */
#ifndef PP_MCA_ALLOCATOR_ALLOCATOR_H
#define PP_MCA_ALLOCATOR_ALLOCATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pp_allocator;
struct pp_interval;

/* Whether chunks are made of hugetlb pages: the numbers of mpool_base_hugetlb. */
enum pp_hugetlb { PP_HUGETLB_OFF, PP_HUGETLB_PREFER, PP_HUGETLB_REQUIRE };

/*
 * A thread that adds a chunk holds the allocator's growth lock while it calls pin or unpin. So the
 * callbacks must not allocate from the same allocator, which gives -EDEADLK. They may free blocks,
 * and give back the chunks of any allocator: neither takes the growth lock.
 */
struct pp_allocator_owner {
    void *context;
    const char *rdma_name; /* chunks are placed near this device; may be NULL */
    uint64_t budget_bytes; /* this process's share, so that chunks can be a fraction of it */
    /* Registers a chunk, evicting if it has to. last_try is false if the allocator can do with a
       shorter chunk; a refusal should then be prompt, and neither counted nor logged. */
    int (*pin)(void *context, void *base, size_t length, bool last_try, void **pinned);
    /* Drops that registration. The chunk may be unmapped as soon as this returns. */
    void (*unpin)(void *context, void *pinned);
    enum pp_hugetlb hugetlb;
};

/* Cheap: nothing is mapped and no topology is read before the first block is asked for. */
int pp_allocator_create(const struct pp_allocator_owner *owner, struct pp_allocator **allocator);
/* Unpins and unmaps every chunk, with blocks in use or not. */
void pp_allocator_destroy(struct pp_allocator *allocator);

/* The bodies of the public calls, so they check their arguments and set the error message. In a
   forked child, the parent's allocator gives -ESTALE. */
int pp_allocator_alloc(struct pp_allocator *allocator, size_t size, size_t alignment, void **block);
int pp_allocator_realloc(struct pp_allocator *allocator, size_t size, size_t alignment,
                         void **block);
int pp_allocator_free(struct pp_allocator *allocator, void *block);

/* Whether some chunk has no block in use or in a thread's cache. This is one load, and may be
   called under any lock. Another thread may change the answer at any time. */
bool pp_allocator_has_empty_chunk(const struct pp_allocator *allocator);

/* Any thread may call these two, but not under the registration cache's mutex: they unpin and unmap
   chunks. Each says whether it gave one back. */

/* Gives back the empty chunks, and disturbs no other thread. */
bool pp_allocator_release_empty_chunks(struct pp_allocator *allocator);
/* Also gives back the chunks that only threads' caches keep from being empty. If there is such a
   chunk, every cache is emptied, which interrupts all running threads of the process. */
bool pp_allocator_trim(struct pp_allocator *allocator);

/* For an owner that works through the chunks that there are. Until it lets go, none is added or
   given back, but blocks may come and go. Holding takes the growth lock, or gives -EDEADLK. */
int pp_allocator_hold_chunks(struct pp_allocator *allocator);
void pp_allocator_let_go_of_chunks(struct pp_allocator *allocator);
/* These two need the chunks held. The first starts from NULL, and ends with NULL. */
const struct pp_interval *pp_allocator_next_chunk(const struct pp_allocator *allocator,
                                                  const struct pp_interval *chunk);
void pp_allocator_lower_budget(struct pp_allocator *allocator, uint64_t budget_bytes);

#endif
