/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/allocator/central.h"

#include "opal/util/compiler.h"

static size_t block_size(const struct pp_run *run)
{
    return run->mark == PP_MARK_RUN ? run->units * PP_ALLOC_UNIT : pp_class_size(run->mark - 1U);
}

static size_t block_count(const struct pp_run *run)
{
    return run->units * PP_ALLOC_UNIT / block_size(run);
}

static void describe(struct pp_chunk *chunk, struct pp_run *run, size_t units, unsigned mark)
{
    *run = (struct pp_run){.units = (uint32_t)units, .mark = (uint8_t)mark, .chunk = chunk};
    run[units - 1].distance = (uint32_t)(units - 1);
}

static void add_free_run(struct pp_central *central, struct pp_chunk *chunk, struct pp_run *run,
                         size_t units)
{
    if (!units)
        return;
    describe(chunk, run, units, PP_MARK_NONE);
    pp_free_runs_add(&central->free_runs, run);
}

/* Frees the run, and merges it with free neighbours. */
static void release_run(struct pp_central *central, struct pp_run *run)
{
    struct pp_run *next = pp_run_next(run);
    struct pp_run *previous = pp_run_previous(run);
    size_t units = run->units;

    if (next && next->mark == PP_MARK_NONE) {
        pp_free_runs_remove(&central->free_runs, next);
        units += next->units;
    }
    if (previous && previous->mark == PP_MARK_NONE) {
        pp_free_runs_remove(&central->free_runs, previous);
        units += previous->units;
        run = previous;
    }
    add_free_run(central, run->chunk, run, units);
}

static bool release_empty_slabs(struct pp_central *central)
{
    bool any = false;

    for (unsigned size_class = 0; size_class < PP_ALLOC_CLASSES; size_class++) {
        for (struct pp_run *slab; (slab = LIST_FIRST(&central->empty_slabs[size_class]));) {
            LIST_REMOVE(slab, link);
            release_run(central, slab);
            any = true;
        }
    }
    return any;
}

static size_t units_to_alignment(const struct pp_run *run, size_t alignment)
{
    return (-(uintptr_t)pp_run_base(run) & (alignment - 1)) / PP_ALLOC_UNIT;
}

/* What is left of the free run, before and after the new one, stays free. */
static struct pp_run *carve_run(struct pp_central *central, size_t units, size_t alignment,
                                unsigned mark)
{
    struct pp_run *room =
        pp_free_runs_find(&central->free_runs, &central->chunks, units, alignment);

    if (!room && release_empty_slabs(central))
        room = pp_free_runs_find(&central->free_runs, &central->chunks, units, alignment);
    if (!room)
        return NULL;
    struct pp_chunk *chunk = room->chunk;
    size_t before = units_to_alignment(room, alignment);
    size_t after = room->units - before - units;
    pp_free_runs_remove(&central->free_runs, room);
    add_free_run(central, chunk, room, before);
    describe(chunk, room + before, units, mark);
    add_free_run(central, chunk, room + before + units, after);
    return room + before;
}

static void count_busy_run(struct pp_central *central, struct pp_chunk *chunk)
{
    if (chunk->busy_runs++ == 0)
        central->empty_chunk_count--;
}

static void uncount_busy_run(struct pp_central *central, struct pp_chunk *chunk)
{
    if (--chunk->busy_runs == 0)
        central->empty_chunk_count++;
}

void *pp_central_take_run(struct pp_central *central, size_t length, size_t alignment)
{
    struct pp_run *run = carve_run(central, length / PP_ALLOC_UNIT, alignment, PP_MARK_RUN);

    if (!run)
        return NULL;
    count_busy_run(central, run->chunk);
    return pp_run_base(run);
}

/* The shortest slab of which at most an eighth is too small for another block. */
size_t pp_slab_length(unsigned size_class)
{
    size_t size = pp_class_size(size_class);
    size_t length = pp_round_up(size, PP_ALLOC_UNIT);

    while (length % size > length / 8)
        length += PP_ALLOC_UNIT;
    return length;
}

static struct pp_run *carve_slab(struct pp_central *central, unsigned size_class)
{
    size_t units = pp_slab_length(size_class) / PP_ALLOC_UNIT;
    struct pp_run *slab = carve_run(central, units, PP_ALLOC_UNIT, size_class + 1);

    if (!slab)
        return NULL;
    for (uint32_t i = 1; i < units; i++)
        slab[i].distance = i;
    for (size_t first = 0, count = block_count(slab); first < count; first += 64)
        slab->vacant[first / 64] = UINT64_MAX >> (64 - PP_MIN(count - first, 64));
    return slab;
}

static struct pp_run *open_slab(struct pp_central *central, unsigned size_class)
{
    struct pp_run *slab = LIST_FIRST(&central->empty_slabs[size_class]);

    if (slab)
        LIST_REMOVE(slab, link);
    else
        slab = carve_slab(central, size_class);
    if (slab)
        LIST_INSERT_HEAD(&central->open_slabs[size_class], slab, link);
    return slab;
}

static bool has_vacancy(const struct pp_run *slab)
{
    uint64_t any = 0;

    for (size_t i = 0; i < PP_SLAB_WORDS; i++)
        any |= slab->vacant[i];
    return any != 0;
}

void *pp_central_take_small(struct pp_central *central, unsigned size_class)
{
    struct pp_run *slab = LIST_FIRST(&central->open_slabs[size_class]);
    size_t word = 0;

    if (!slab)
        slab = open_slab(central, size_class);
    if (!slab)
        return NULL;
    while (!slab->vacant[word])
        word++;
    size_t index = word * 64 + (size_t)__builtin_ctzll(slab->vacant[word]);
    slab->vacant[word] &= slab->vacant[word] - 1;
    if (slab->taken++ == 0)
        count_busy_run(central, slab->chunk);
    if (!has_vacancy(slab))
        LIST_REMOVE(slab, link);
    return pp_run_base(slab) + index * pp_class_size(size_class);
}

static struct pp_chunk *find_chunk(struct pp_central *central, const void *address)
{
    uintptr_t start = (uintptr_t)address & ~(PP_ALLOC_GRAIN - 1);
    struct pp_interval *range = pp_interval_first_cover(&central->by_address, start, start + 1);

    return range ? PP_CONTAINER_OF(range, struct pp_chunk, range) : NULL;
}

static struct pp_run *run_of(struct pp_central *central, const void *block)
{
    struct pp_chunk *chunk = find_chunk(central, block);
    struct pp_run *unit = &chunk->runs[((uintptr_t)block - chunk->range.start) / PP_ALLOC_UNIT];

    return unit - unit->distance;
}

static void vacate(struct pp_central *central, struct pp_run *slab, const char *block)
{
    uint32_t offset = (uint32_t)(block - pp_run_base(slab));
    /* Most large classes have one block to a slab, and are spared the division. */
    uint32_t index = offset ? offset / (uint32_t)block_size(slab) : 0;

    if (!has_vacancy(slab))
        LIST_INSERT_HEAD(&central->open_slabs[slab->mark - 1], slab, link);
    slab->vacant[index / 64] |= UINT64_C(1) << index % 64;
    if (--slab->taken == 0) {
        uncount_busy_run(central, slab->chunk);
        LIST_REMOVE(slab, link);
        LIST_INSERT_HEAD(&central->empty_slabs[slab->mark - 1], slab, link);
    }
}

void pp_central_put_back(struct pp_central *central, void *block)
{
    struct pp_run *run = run_of(central, block);

    if (run->mark == PP_MARK_RUN) {
        uncount_busy_run(central, run->chunk);
        release_run(central, run);
    } else {
        vacate(central, run, block);
    }
}

size_t pp_central_block_size(struct pp_central *central, const void *block)
{
    return block_size(run_of(central, block));
}

bool pp_central_contains(struct pp_central *central, const void *address)
{
    return find_chunk(central, address) != NULL;
}

void pp_central_add_chunk(struct pp_central *central, struct pp_chunk *chunk)
{
    LIST_INSERT_HEAD(&central->chunks, chunk, link);
    pp_interval_insert(&central->by_address, &chunk->range);
    add_free_run(central, chunk, chunk->runs, pp_chunk_units(chunk));
    central->empty_chunk_count++;
    central->bytes += chunk->range.end - chunk->range.start;
}

void pp_central_remove_empty_chunks(struct pp_central *central, struct pp_chunk_list *removed)
{
    if (!central->empty_chunk_count)
        return;
    release_empty_slabs(central); /* which leaves each empty chunk as one free run */
    for (struct pp_chunk *chunk = LIST_FIRST(&central->chunks), *next; chunk; chunk = next) {
        next = LIST_NEXT(chunk, link);
        if (chunk->busy_runs)
            continue;
        pp_free_runs_remove(&central->free_runs, chunk->runs);
        LIST_REMOVE(chunk, link);
        pp_interval_remove(&central->by_address, &chunk->range);
        central->empty_chunk_count--;
        central->bytes -= chunk->range.end - chunk->range.start;
        LIST_INSERT_HEAD(removed, chunk, link);
    }
}

void pp_central_hold_chunks(struct pp_central *central)
{
    for (struct pp_chunk *chunk = LIST_FIRST(&central->chunks); chunk;
         chunk = LIST_NEXT(chunk, link))
        count_busy_run(central, chunk);
}

void pp_central_let_go_of_chunks(struct pp_central *central)
{
    for (struct pp_chunk *chunk = LIST_FIRST(&central->chunks); chunk;
         chunk = LIST_NEXT(chunk, link))
        uncount_busy_run(central, chunk);
}

static pp_mark *find_block_in_use(struct pp_central *central, struct pp_chunk *chunk)
{
    for (struct pp_run *run = chunk->runs; run; run = pp_run_next(run)) {
        size_t count = run->mark == PP_MARK_NONE ? 0 : block_count(run);
        for (size_t i = 0; i < count; i++) {
            pp_mark *mark =
                pp_shadow_find(&central->shadow, pp_run_base(run) + i * block_size(run));
            if (pp_mark_get(mark) != PP_MARK_NONE)
                return mark;
        }
    }
    return NULL;
}

/* A full pool asks often. Each chunk remembers a block that was in use, and that block usually
   still is, so the answer costs one load for each chunk. */
bool pp_central_has_unused_chunk(struct pp_central *central)
{
    for (struct pp_chunk *chunk = LIST_FIRST(&central->chunks); chunk;
         chunk = LIST_NEXT(chunk, link)) {
        if (pp_mark_get(chunk->last_used) == PP_MARK_NONE)
            chunk->last_used = find_block_in_use(central, chunk);
        if (!chunk->last_used)
            return true;
    }
    return false;
}
