/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Merging a miss with the entries that it overlaps, by the rule of rent or buy.
 *
 * A cache that never merges thrashes on reads anywhere in one large blob. A cache that always
 * merges registers a sliding window's whole past again and again. So each entry remembers its
 * "rent": what the misses that overlapped it have cost. Once that is as much as pinning its pages
 * again would cost, the next such miss takes the entry in. Neither kind of work then costs much
 * more than twice what the best choice would have.
 *
 * The merged range is the union of ranges that the program named, all with the same rights.
 */
#include "mca/rcache/internal.h"

/* Costs are counted in KiB pinned. A call to a typical adapter costs as much as this many: 16 us,
   at 0.06 ns a byte. */
#define COST_OF_A_CALL 260
/* The longest slice that is taken in without rent; see is_slice_beside(). */
#define LONGEST_SLICE ((uintptr_t)64 << 10)
#define MOST_CANDIDATES 64

struct merge {
    const struct pp_request *request;
    uintptr_t start;
    uintptr_t end;
    uint64_t longest;   /* that the merged range may become */
    uint64_t room_left; /* for entries that stay pinned beside it because they are held */
};

static uint64_t kib(uint64_t bytes)
{
    return bytes >> 10;
}

/* Two misses in a row that lie end to end, to the byte, are slices of one array, as in an exchange
   of halos. The boundary between them is likely to move. */
static bool is_slice_beside(const struct pp_cache *cache, const struct pp_entry *entry,
                            const struct pp_request *request)
{
    return pp_entry_span(entry) <= LONGEST_SLICE &&
           ((request->start + request->head == cache->last_miss.end &&
             entry->range.start < request->start) ||
            (request->end - request->tail == cache->last_miss.start &&
             entry->range.end > request->end));
}

/* Neighbours from malloc share a page, which says nothing about what the program will ask for. */
static bool is_candidate(const struct pp_entry *entry, const struct pp_request *request,
                         bool is_slice)
{
    uintptr_t shared =
        PP_MIN(entry->range.end, request->end) - PP_MAX(entry->range.start, request->start);
    /* The merged range gets a token of its own, unless the request vouches for it. */
    unsigned ignored = request->flags & PINPOOL_TRUST_MAPPING ? 0 : PP_CHECKED;

    return (is_slice || shared > pp_page_size) && pp_entry_is_evictable(entry) &&
           (entry->flags & ~ignored) == (request->flags & (PP_RIGHTS | PP_ATTRIBUTES));
}

static void consider(struct merge *merge, struct pp_entry *entry, bool is_slice)
{
    const struct pp_request *request = merge->request;
    uintptr_t start = PP_MIN(merge->start, entry->range.start);
    uintptr_t end = PP_MAX(merge->end, entry->range.end);
    uint64_t extra = (end - start) - (merge->end - merge->start);
    uint64_t rent = entry->rent;
    uint64_t stays_pinned = pp_entry_is_held(entry) ? pp_entry_amount(entry).bytes : 0;

    entry->rent = PP_MIN(rent + COST_OF_A_CALL + kib(request->end - request->start), UINT32_MAX);
    if ((rent < kib(extra) && !is_slice) || end - start > merge->longest ||
        stays_pinned > merge->room_left)
        return;
    merge->start = start;
    merge->end = end;
    merge->room_left -= stays_pinned;
}

/*
 * A small request that holds a merged entry keeps all of it from being evicted. So that others
 * still find room, merged entries stay below three quarters of the limit, and a cache that has once
 * been short of room that it could not evict merges no more.
 */
bool pp_merge_widen(struct pp_cache *cache, struct pp_request *request)
{
    if (!cache->config.merging || cache->was_short || (request->flags & PINPOOL_EXACT))
        return false;
    uint64_t limit = pp_limits_tightest(cache->config.limits).bytes;
    uint64_t max_length = cache->config.driver->max_length;
    uint64_t used = cache->config.device->account->used.bytes + (request->end - request->start);
    struct merge merge = {request, request->start, request->end,
                          PP_MIN(limit / 4 * 3, max_length ? max_length : UINT64_MAX),
                          pp_excess(limit, used)};
    struct pp_interval *range =
        pp_interval_first_overlap(&cache->listed, request->start, request->end);

    for (int left = MOST_CANDIDATES; range && left; left--) {
        struct pp_entry *entry = pp_entry_of_range(range);
        bool is_slice = is_slice_beside(cache, entry, request);

        if (is_candidate(entry, request, is_slice))
            consider(&merge, entry, is_slice);
        range = pp_interval_next_overlap(range, request->start, request->end);
    }
    bool widened = merge.start != request->start || merge.end != request->end;
    if (widened)
        pp_request_set_range(request, merge.start, merge.end);
    return widened;
}
