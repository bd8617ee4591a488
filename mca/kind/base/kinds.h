/* SPDX-License-Identifier: BSD-3-Clause */
/* The kinds of memory that one pool has opened. No call here is made with a lock held. */
#ifndef PP_MCA_KIND_BASE_KINDS_H
#define PP_MCA_KIND_BASE_KINDS_H

#include "mca/base/mca.h"

#include <pinpool/component_kind.h>

struct pp_kind {
    const struct pinpool_component *component;
    struct pinpool_kind calls;
};

struct pp_kinds {
    struct pp_kind *items; /* highest priority first */
    size_t count;
};

/* A kind's word that some memory is its own. */
struct pp_claim {
    const struct pp_kind *kind;
    struct pinpool_memory memory;
    uint64_t shift; /* added to an address in the cache's tree, it gives the device's address */
};

/* Opens those that are selected and work here. Returns 0 or -ENOMEM. */
int pp_kinds_open(const struct pp_mca *mca, struct pp_kinds *kinds);
void pp_kinds_close(struct pp_kinds *kinds);
/* NULL if the pool has no such kind. */
const struct pp_kind *pp_kinds_find(const struct pp_kinds *kinds, const char *name);
/* Asks each kind about claim->memory. Returns 1 with the claim filled in, 0 if nobody claims the
   memory, or an explained error. */
int pp_kinds_classify(const struct pp_kinds *kinds, struct pp_claim *claim);

/* Opens and closes one kind. Returns 0, or an error if a pool could not use it. */
int pp_kind_try(const struct pp_mca *mca, const struct pinpool_component *component);

#endif
