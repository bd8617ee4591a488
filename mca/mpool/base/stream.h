/* SPDX-License-Identifier: BSD-3-Clause */
/* What a pool keeps for its streams: bounce buffers, and what they have learnt. */
#ifndef PP_MCA_MPOOL_BASE_STREAM_H
#define PP_MCA_MPOOL_BASE_STREAM_H

#include "opal/util/list.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* pin_or_copy.c. Any thread may call, with no lock: a lost update only costs a little time. */

/* Copying less than this is quicker than a call to any device. */
#define PP_SHORTEST_PIN ((size_t)64 << 10)
#define PP_LENGTH_CLASSES 12
#define PP_RECENT_RANGES 1024

enum pp_way { PP_COPY, PP_PIN, PP_WAYS };

/* For ranges of one sort and about one length. A cost is in nanoseconds for a GiB. */
struct pp_costs {
    _Atomic size_t length;             /* of the last such range */
    _Atomic uint64_t of[PP_WAYS];      /* 0 until it has been measured */
    _Atomic uint64_t samples[PP_WAYS]; /* of which that is the average */
    _Atomic uint64_t spent;            /* on the cheaper way, since the dearer one was last tried */
};

/* It starts zeroed. */
struct pp_history {
    _Atomic uint64_t new_in_a_row; /* short messages, since a range last came back */
    struct pp_costs of_private_memory[PP_LENGTH_CLASSES];
    struct pp_costs of_other_memory[PP_LENGTH_CLASSES];
    _Atomic uint64_t recent[PP_RECENT_RANGES];
};

/* NULL for a length below PP_SHORTEST_PIN. */
struct pp_costs *pp_history_costs(struct pp_history *history, size_t length, bool is_private);
/* The way for a range that may never be used again. */
enum pp_way pp_costs_choose(struct pp_costs *costs);
/* Whether the next copy should be timed. A pin always is. */
bool pp_costs_need_timing(const struct pp_costs *costs);
void pp_costs_note(struct pp_costs *costs, enum pp_way way, size_t length, uint64_t nanoseconds);

/* Notes that the range was not in the cache, and says whether it is time to put it there. */
bool pp_history_note_miss(struct pp_history *history, const void *start, size_t length);
void pp_history_note_hit(struct pp_history *history, const void *start, size_t length);
/* Counts a short message, and says whether to look for it here and in the cache. */
bool pp_history_is_worth_a_look(struct pp_history *history);
/* Whether a stream has seen the range lately. */
bool pp_history_has(struct pp_history *history, const void *start, size_t length);

/* stream.c */

struct pp_streams {
    atomic_bool is_locked; /* for the next three; no other lock is taken under it */
    struct pp_link open;
    struct pp_link idle_buffers; /* the most recently used last */
    size_t idle_bytes;
    struct pp_history history;
};

struct pp_pool;

void pp_streams_init(struct pp_streams *streams);
bool pp_pool_has_streams(struct pp_pool *pool);
/* Releases all that the streams hold. They give -ESHUTDOWN until the program closes them. */
void pp_pool_stop_streams(struct pp_pool *pool);

#endif
