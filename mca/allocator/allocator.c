/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The allocator's calls, and the order in which they look for room:
 *
 *  1. The thread's cache, with no lock. Only blocks of a size class are cached.
 *  2. The central store, under the central lock.
 *  3. A new chunk, under the growth lock: of the usual length, and if the owner cannot pin that
 *     much, ever shorter ones, down to what the block needs. Where hugetlb pages are preferred,
 *     all those lengths are tried with them first.
 *  4. The room that all threads' caches take up.
 *  5. The shortest chunk again, as the owner's last try, which may wait for other processes.
 *
 * A free takes the reverse way, and learns the block's class from its shadow mark.
 */
#include "mca/allocator/allocator.h"

#include "mca/allocator/chunk.h"
#include "mca/allocator/placement.h"
#include "mca/allocator/thread_cache.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/pages.h"
#include "opal/util/text.h"
#include "opal/util/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BYTES_IN_BIN ((size_t)256 << 10)
/* Under a small budget, a bin may hold only this fraction of it. */
#define BINS_IN_BUDGET 64

struct pp_allocator {
    struct pp_tcache_set caches;
    unsigned fork_generation;
    /* Lets threads that run out together share one new chunk. It is taken before the central lock,
       and held while the owner pins. The owner may then trim, so trimming must not take it. */
    pthread_mutex_t growth_lock;
    struct pp_chunk_source source;
    bool fallback_logged; /* under the growth lock */
    struct pp_central central;
};

struct request {
    unsigned mark;    /* the block's shadow mark: its class plus one, or PP_MARK_RUN */
    size_t length;    /* of the run or slab that has to be carved for it */
    size_t alignment; /* likewise */
    bool last_try;    /* false if the caller has something smaller to ask for next */
};

/* So that a device's callback that allocates gets an error, and does not hang. */
static void init_error_checking(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

int pp_allocator_create(const struct pp_allocator_owner *owner, struct pp_allocator **result)
{
    struct pp_allocator *allocator = calloc(1, sizeof *allocator);

    if (!allocator)
        return pp_fail(-ENOMEM, "out of memory for the pool's allocator");
    allocator->caches.central = &allocator->central;
    allocator->caches.bin_bytes = PP_MIN(owner->budget_bytes / BINS_IN_BUDGET, MOST_BYTES_IN_BIN);
    allocator->fork_generation = pp_fork_generation;
    allocator->source =
        (struct pp_chunk_source){.owner = *owner, .shadow = &allocator->central.shadow};
    init_error_checking(&allocator->growth_lock);
    pthread_mutex_init(&allocator->central.lock, NULL);
    *result = allocator;
    return 0;
}

static bool is_parents(const struct pp_allocator *allocator)
{
    return allocator->fork_generation != pp_fork_generation;
}

static int fail_in_child(void)
{
    return pp_fail(-ESTALE, "this pool belongs to the parent process; open another after fork");
}

void pp_allocator_destroy(struct pp_allocator *allocator)
{
    if (is_parents(allocator))
        return;
    pp_tcache_set_disband(&allocator->caches);
    pp_chunks_destroy(&allocator->source, &allocator->central.chunks);
    pp_placement_close(allocator->source.placement);
    pp_shadow_destroy(&allocator->central.shadow);
    pthread_mutex_destroy(&allocator->central.lock);
    pthread_mutex_destroy(&allocator->growth_lock);
    free(allocator);
}

bool pp_allocator_has_empty_chunk(const struct pp_allocator *allocator)
{
    return atomic_load_explicit(&allocator->central.empty_chunk_count, memory_order_relaxed) != 0;
}

bool pp_allocator_release_empty_chunks(struct pp_allocator *allocator)
{
    struct pp_chunk_list empty = LIST_HEAD_INITIALIZER(empty);

    if (!pp_allocator_has_empty_chunk(allocator) || is_parents(allocator))
        return false;
    pthread_mutex_lock(&allocator->central.lock);
    pp_central_remove_empty_chunks(&allocator->central, &empty);
    pthread_mutex_unlock(&allocator->central.lock);
    bool any = !LIST_EMPTY(&empty);
    pp_chunks_destroy(&allocator->source, &empty);
    return any;
}

bool pp_allocator_trim(struct pp_allocator *allocator)
{
    struct pp_chunk_list empty = LIST_HEAD_INITIALIZER(empty);

    if (!allocator->central.bytes || is_parents(allocator))
        return false;
    pthread_mutex_lock(&allocator->central.lock);
    if (pp_central_has_unused_chunk(&allocator->central)) {
        pp_tcache_set_drain(&allocator->caches);
        pp_central_remove_empty_chunks(&allocator->central, &empty);
    }
    pthread_mutex_unlock(&allocator->central.lock);
    bool any = !LIST_EMPTY(&empty);
    pp_chunks_destroy(&allocator->source, &empty);
    return any;
}

static int lock_growth(struct pp_allocator *allocator)
{
    if (pthread_mutex_lock(&allocator->growth_lock) == EDEADLK)
        return pp_fail(-EDEADLK, "a device's callback cannot allocate from its own pool");
    return 0;
}

int pp_allocator_hold_chunks(struct pp_allocator *allocator)
{
    int error = lock_growth(allocator);

    if (error)
        return error;
    pthread_mutex_lock(&allocator->central.lock);
    pp_central_hold_chunks(&allocator->central);
    pthread_mutex_unlock(&allocator->central.lock);
    return 0;
}

void pp_allocator_let_go_of_chunks(struct pp_allocator *allocator)
{
    pthread_mutex_lock(&allocator->central.lock);
    pp_central_let_go_of_chunks(&allocator->central);
    pthread_mutex_unlock(&allocator->central.lock);
    pthread_mutex_unlock(&allocator->growth_lock);
}

const struct pp_interval *pp_allocator_next_chunk(const struct pp_allocator *allocator,
                                                  const struct pp_interval *chunk)
{
    return pp_interval_first_overlap(&allocator->central.by_address, chunk ? chunk->end : 0,
                                     UINTPTR_MAX);
}

void pp_allocator_lower_budget(struct pp_allocator *allocator, uint64_t budget_bytes)
{
    struct pp_allocator_owner *owner = &allocator->source.owner;

    owner->budget_bytes = PP_MIN(owner->budget_bytes, budget_bytes);
}

/* Under the central lock. */
static bool carve(struct pp_allocator *allocator, const struct request *request, void **result)
{
    void *block =
        request->mark == PP_MARK_RUN
            ? pp_central_take_run(&allocator->central, request->length, request->alignment)
            : pp_central_take_small(&allocator->central, request->mark - 1);

    if (!block)
        return false;
    pp_mark_set(pp_shadow_find(&allocator->central.shadow, block), request->mark);
    *result = block;
    return true;
}

static int carve_from_new_chunk(struct pp_allocator *allocator, const struct request *request,
                                const struct pp_chunk_order *order, void **block)
{
    size_t usual =
        pp_chunk_usual_length(&allocator->source, allocator->central.bytes, order->hugetlb);
    struct pp_chunk *chunk;
    int error = pp_chunk_create(&allocator->source, order, &chunk);

    if (error)
        return error;
    chunk->oversized = order->length > usual && request->length > order->length / 2;
    /* Add and carve under one hold of the lock, or a trim could take the empty chunk away. */
    pthread_mutex_lock(&allocator->central.lock);
    pp_central_add_chunk(&allocator->central, chunk);
    bool carved = carve(allocator, request, block);
    pthread_mutex_unlock(&allocator->central.lock);
    PP_ASSERT(carved);
    return 0;
}

/* An empty chunk that cannot serve the request makes way for one that can. */
static bool carve_or_drop_empty_chunks(struct pp_allocator *allocator,
                                       const struct request *request, void **block)
{
    struct pp_chunk_list empty = LIST_HEAD_INITIALIZER(empty);

    pthread_mutex_lock(&allocator->central.lock);
    bool carved = carve(allocator, request, block);
    if (!carved)
        pp_central_remove_empty_chunks(&allocator->central, &empty);
    pthread_mutex_unlock(&allocator->central.lock);
    pp_chunks_destroy(&allocator->source, &empty);
    return carved;
}

static bool is_shortage(int error)
{
    return error == -EAGAIN || error == -E2BIG || error == -ENOMEM;
}

static struct pp_chunk_order shortest_order(const struct request *request, bool hugetlb,
                                            bool last_try)
{
    return (struct pp_chunk_order){pp_round_up(request->length, pp_chunk_page_size(hugetlb)),
                                   request->alignment, hugetlb, last_try};
}

/* Step 3. */
static int carve_from_ever_shorter_chunks(struct pp_allocator *allocator,
                                          const struct request *request, bool hugetlb, void **block)
{
    struct pp_chunk_order order = shortest_order(request, hugetlb, false);
    size_t shortest = order.length;
    size_t page = pp_chunk_page_size(hugetlb);

    order.length = PP_MAX(
        pp_chunk_usual_length(&allocator->source, allocator->central.bytes, hugetlb), shortest);
    int error = carve_from_new_chunk(allocator, request, &order, block);
    while (is_shortage(error) && order.length > shortest) {
        order.length = PP_MAX(order.length / 2 / page * page, shortest);
        error = carve_from_new_chunk(allocator, request, &order, block);
    }
    return error;
}

static int fall_back_to_ordinary_pages(struct pp_allocator *allocator,
                                       const struct request *request, void **block)
{
    int error = carve_from_ever_shorter_chunks(allocator, request, false, block);

    if (!error && !allocator->fallback_logged) {
        allocator->fallback_logged = true;
        pp_log(PINPOOL_LOG_WARNING,
               "mpool_base_hugetlb is prefer, but some blocks get ordinary pages: too few 2 MiB "
               "pages are free (see vm.nr_hugepages), or the budget has no room for whole ones");
    }
    return error;
}

/* Steps 3 to 5, under the growth lock. Another thread may have added a chunk while this one waited.
 */
static int grow(struct pp_allocator *allocator, const struct request *request, void **block)
{
    PP_NO_CANCELLATION;
    enum pp_hugetlb hugetlb = allocator->source.owner.hugetlb;

    if (carve_or_drop_empty_chunks(allocator, request, block))
        return 0;
    int error =
        carve_from_ever_shorter_chunks(allocator, request, hugetlb != PP_HUGETLB_OFF, block);
    if (is_shortage(error) && hugetlb == PP_HUGETLB_PREFER)
        error = fall_back_to_ordinary_pages(allocator, request, block);
    if (!is_shortage(error))
        return error;

    pthread_mutex_lock(&allocator->central.lock);
    pp_tcache_set_drain(&allocator->caches);
    pthread_mutex_unlock(&allocator->central.lock);
    if (carve_or_drop_empty_chunks(allocator, request, block))
        return 0;
    struct pp_chunk_order last = shortest_order(request, hugetlb == PP_HUGETLB_REQUIRE, true);
    return request->last_try ? carve_from_new_chunk(allocator, request, &last, block) : error;
}

static int serve(struct pp_allocator *allocator, const struct request *request, void **block)
{
    bool cached = request->mark != PP_MARK_RUN && pp_tcache_attach(&allocator->caches);

    if (cached && pp_tcache_pop(&allocator->caches, request->mark - 1, block))
        return 0;
    pthread_mutex_lock(&allocator->central.lock);
    bool carved = carve(allocator, request, block);
    if (carved && cached)
        pp_tcache_refill(&allocator->caches, request->mark - 1);
    pthread_mutex_unlock(&allocator->central.lock);
    if (carved)
        return 0;
    int error = lock_growth(allocator);
    if (error)
        return error;
    error = grow(allocator, request, block);
    pthread_mutex_unlock(&allocator->growth_lock);
    return error;
}

static int check_request(const struct pp_allocator *allocator, size_t size, size_t alignment,
                         void **block)
{
    if (is_parents(allocator))
        return fail_in_child();
    if (!block)
        return pp_fail(-EINVAL, "the place for the block's address is NULL");
    if (alignment & (alignment - 1))
        return pp_fail(-EINVAL, "the alignment %zu is not a power of two", alignment);
    if (size > PP_ALLOC_LARGEST_BLOCK || alignment > PP_ALLOC_LARGEST_BLOCK)
        return pp_fail(-E2BIG, "a size or alignment of %zu bytes is above the largest, %s",
                       PP_MAX(size, alignment), PP_SIZE(PP_ALLOC_LARGEST_BLOCK));
    return 0;
}

static int allocate(struct pp_allocator *allocator, size_t size, size_t alignment, bool last_try,
                    void **block)
{
    size = PP_MAX(size, 1);
    struct request run = {PP_MARK_RUN, pp_round_up(size, PP_ALLOC_UNIT),
                          PP_MAX(alignment, PP_ALLOC_UNIT), last_try};

    if (size <= PP_ALLOC_LARGEST_CLASS_SIZE && alignment <= PP_ALLOC_UNIT) {
        unsigned size_class = pp_size_class(pp_round_up(size, PP_MAX(alignment, 1)));
        size_t slab = pp_slab_length(size_class);
        /* A slab holds several blocks. If there is no room for one, a single block may still fit.
         */
        bool run_is_shorter = run.length < slab;
        struct request small = {size_class + 1, slab, PP_ALLOC_UNIT, last_try && !run_is_shorter};
        int error = serve(allocator, &small, block);
        if (!run_is_shorter || !is_shortage(error))
            return error;
    }
    return serve(allocator, &run, block);
}

static PP_NOINLINE int alloc_slowly(struct pp_allocator *allocator, size_t size, size_t alignment,
                                    void **block)
{
    int error = check_request(allocator, size, alignment, block);

    return error ? error : allocate(allocator, size, alignment, true, block);
}

int pp_allocator_alloc(struct pp_allocator *allocator, size_t size, size_t alignment, void **block)
{
    size_t last_byte = size - 1; /* wraps for 0, which takes the slow way */

    /* Rounding the size up to the alignment picks a class that is aligned; see size_class.h. */
    if (PP_UNLIKELY(alignment)) {
        if (alignment > PP_ALLOC_UNIT || (alignment & (alignment - 1)))
            return alloc_slowly(allocator, size, alignment, block);
        last_byte |= alignment - 1;
    }
    if (PP_LIKELY(last_byte < PP_ALLOC_LARGEST_CLASS_SIZE && block &&
                  pp_tcache_pop(&allocator->caches, pp_size_class(last_byte + 1), block)))
        return 0;
    return alloc_slowly(allocator, size, alignment, block);
}

static int fail_not_in_use(struct pp_allocator *allocator, const void *block)
{
    pthread_mutex_lock(&allocator->central.lock);
    bool ours = pp_central_contains(&allocator->central, block);
    pthread_mutex_unlock(&allocator->central.lock);
    if (ours)
        return pp_fail(-EINVAL, "%p is already free, or is not the start of a block", block);
    return pp_fail(-EINVAL, "%p is not from this pool, or was freed and its chunk given back",
                   block);
}

static PP_NOINLINE int free_slowly(struct pp_allocator *allocator, void *block)
{
    if (is_parents(allocator))
        return fail_in_child();
    if (!block)
        return 0;
    pp_mark *mark = pp_shadow_find(&allocator->central.shadow, block);
    unsigned size_class = pp_mark_get(mark) - 1;
    if (size_class < PP_ALLOC_CLASSES && pp_tcache_attach(&allocator->caches)) {
        if (pp_tcache_push(&allocator->caches, size_class, block, mark))
            return 0;
        pthread_mutex_lock(&allocator->central.lock);
        pp_tcache_make_room(&allocator->caches, size_class);
        pthread_mutex_unlock(&allocator->central.lock);
        if (pp_tcache_push(&allocator->caches, size_class, block, mark))
            return 0;
    }

    pthread_mutex_lock(&allocator->central.lock);
    bool in_use = pp_mark_get(mark) != PP_MARK_NONE;
    if (in_use) {
        pp_mark_set(mark, PP_MARK_NONE);
        pp_central_put_back(&allocator->central, block);
    }
    pthread_mutex_unlock(&allocator->central.lock);
    return in_use ? 0 : fail_not_in_use(allocator, block);
}

int pp_allocator_free(struct pp_allocator *allocator, void *block)
{
    pp_mark *mark = pp_shadow_find(&allocator->central.shadow, block);
    unsigned size_class = pp_mark_get(mark) - 1;

    if (PP_LIKELY(size_class < PP_ALLOC_CLASSES &&
                  pp_tcache_push(&allocator->caches, size_class, block, mark)))
        return 0;
    return free_slowly(allocator, block);
}

/* 0 if the block is not in use. */
static size_t capacity_of(struct pp_allocator *allocator, const void *block)
{
    unsigned mark = pp_mark_get(pp_shadow_find(&allocator->central.shadow, block));

    if (mark != PP_MARK_RUN)
        return mark == PP_MARK_NONE ? 0 : pp_class_size(mark - 1);
    pthread_mutex_lock(&allocator->central.lock);
    size_t capacity = pp_central_block_size(&allocator->central, block);
    pthread_mutex_unlock(&allocator->central.lock);
    return capacity;
}

int pp_allocator_realloc(struct pp_allocator *allocator, size_t size, size_t alignment,
                         void **block)
{
    int error = check_request(allocator, size, alignment, block);

    if (error)
        return error;
    void *old = *block;
    if (!old)
        return pp_allocator_alloc(allocator, size, alignment, block);
    size_t capacity = capacity_of(allocator, old);
    if (!capacity)
        return fail_not_in_use(allocator, old);
    /* A block that still fits moves only to give back half of its room or more. */
    bool can_stay = size <= capacity && (uintptr_t)old % PP_MAX(alignment, 1) == 0;
    if (can_stay && PP_MAX(PP_MAX(size, alignment), PP_ALLOC_GRAIN) > capacity / 2)
        return 0;
    /* A large block that grows by small steps gets a quarter more, or every step would copy it. */
    size_t roomy = capacity + capacity / 4;
    bool small_step = size > PP_MAX(capacity, PP_ALLOC_LARGEST_CLASS_SIZE) && size < roomy;
    if (!small_step || allocate(allocator, roomy, alignment, false, block) != 0)
        error = allocate(allocator, size, alignment, !can_stay, block);
    if (error)
        return can_stay ? 0 : error;
    memcpy(*block, old, PP_MIN(size, capacity));
    return pp_allocator_free(allocator, old);
}
