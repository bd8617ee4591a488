/* SPDX-License-Identifier: BSD-3-Clause */
/* Looking at this user's ledgers from outside. It takes no lock and writes nothing. */
#ifndef PP_CONTRIB_TOOLS_COMMON_LEDGERS_H
#define PP_CONTRIB_TOOLS_COMMON_LEDGERS_H

#include <pinpool/component_mpool.h>
#include <stdbool.h>

struct pp_surveyed_member {
    unsigned slot;
    uint64_t pid; /* in its own namespace */
    char command[16];
    uint64_t local_size;
    struct pinpool_amount total; /* the smallest that it shares with others */
    struct pinpool_amount share;
    struct pinpool_amount floor;
    struct pinpool_amount pinned;
    struct pinpool_amount borrowed;
    bool overdue; /* it let a deadline pass and has not answered since */
};

/* The strings are outside text. All of it lasts only for the call that is given it. */
struct pp_surveyed_ledger {
    const char *path;
    const char *device;                       /* NULL if the header cannot be read */
    const char *problem;                      /* NULL, or why the members are unknown */
    const struct pp_surveyed_member *members; /* the live ones */
    size_t member_count;
};

/* Visits the ledgers in the order of their names. Explains a failure. */
int pp_grdma_survey(const char *directory,
                    void (*visit)(void *context, const struct pp_surveyed_ledger *ledger),
                    void *context);

#endif
