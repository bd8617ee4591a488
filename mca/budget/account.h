/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Accounts count what is pinned, and limits say what may be. A registration is charged to three
 * accounts, the "tiers": its pool's, its process's, and the node account of its device. Each counts
 * this process's use only; it is the node account's policy, an mpool component, that knows of other
 * processes. Nothing here locks or evicts; the caller holds the cache's mutex.
 *
 * There are two sorts of limit. The fixed ones come from the estimator and the parameters, and a
 * request beyond them is refused. The observed ones come from gauges and from the device's
 * refusals, and only bound what is cached: a request beyond them is pinned, and not kept.
 */
#ifndef PP_MCA_BUDGET_ACCOUNT_H
#define PP_MCA_BUDGET_ACCOUNT_H

#include "mca/budget/amount.h"
#include "mca/budget/gauge.h"
#include "opal/util/priority_queue.h"

/* All zero is an empty account without observed limits. */
struct pp_account {
    struct pinpool_amount used;
    /* These three are not kept in a pool's own account. */
    struct pinpool_amount pinned;   /* the part of used that the kernel is sure to count */
    struct pinpool_amount unpinned; /* the sum of all that devices gave back */
    struct pinpool_amount dying;    /* the part of used that is on its way back */

    /* Who else must agree to a charge. Only a node's account has one. */
    const struct pinpool_mpool_component *policy;
    void *share;

    /* The observed limits. */
    bool is_observed; /* false if there was never one */
    uint64_t reserve_millionths;
    struct pp_gauge gauge;
    unsigned readers;                /* threads that are asking the kernel */
    struct pinpool_amount most_used; /* these two: since the first reader began */
    struct pinpool_amount least_pinned;
    uint64_t most_objects;               /* 0 for no limit */
    struct pinpool_amount refusal_level; /* see pp_account_learn_from_refusal() */
    uint64_t refusal_expiry;             /* 0 if there is no such level */

    /* The rcache's: the caches that draw on the account, by the age of their oldest entries. */
    struct pp_priority_queue caches;
};

/* Narrowest first, which is the order in which they are checked. */
enum pp_tier { PP_TIER_POOL, PP_TIER_PROCESS, PP_TIER_NODE, PP_TIERS };

struct pp_limit {
    struct pp_account *account;
    struct pinpool_amount ordinary;
    struct pinpool_amount with_reserve;
};

/* How far a charge may go. Each depth passes limits at which the one before it stops. */
enum pp_depth {
    PP_DEPTH_CACHED,   /* within the observed limits and the fixed ones */
    PP_DEPTH_ORDINARY, /* within the fixed limits, leaving their reserve */
    PP_DEPTH_RESERVE,
    PP_DEPTH_ANY /* counted whether it fits or not */
};

/* Why a charge failed. */
struct pp_shortage {
    enum pp_tier tier;
    unsigned units;                /* PINPOOL_SHORT_OF_ bits */
    struct pinpool_amount missing; /* zero where it is other processes that leave no room */
    bool observed;                 /* the limit in the way is an observed one */
};

static inline enum pinpool_draw pp_draw_of(enum pp_depth depth)
{
    return depth == PP_DEPTH_ANY       ? PINPOOL_DRAW_FORCE
           : depth == PP_DEPTH_RESERVE ? PINPOOL_DRAW_RESERVE
                                       : PINPOOL_DRAW_ORDINARY;
}

/* The amount in the unit of the account's gauge. */
static inline uint64_t pp_account_gauged(const struct pp_account *account,
                                         struct pinpool_amount amount)
{
    return account->gauge.source.kind == PP_GAUGE_CGROUP ? amount.objects : amount.bytes;
}

static inline bool pp_account_needs_reading(const struct pp_account *account,
                                            struct pinpool_amount more)
{
    return account->gauge.has_ceiling &&
           pp_account_gauged(account, account->used) + pp_account_gauged(account, more) >
               account->gauge.next_reading;
}

/* How often to read the gauge while the program makes no call, in ms; 0 for never. Others may use
   up the ceiling at any time. That matters if the cache is larger than its part of the reserve. */
static inline unsigned pp_account_reading_interval(const struct pp_account *account)
{
    const struct pp_gauge *gauge = &account->gauge;

    if (!gauge->has_ceiling || !account->used.objects || !account->reserve_millionths)
        return 0;
    if (gauge->interval_ms)
        return gauge->interval_ms;
    return pp_account_gauged(account, account->used) > 2 * gauge->step ? PP_GAUGE_SLOW_INTERVAL_MS
                                                                       : 0;
}

/* By how much that use would be above the account's observed limits. */
struct pinpool_amount pp_account_excess(struct pp_account *account, struct pinpool_amount use);
/* The device refused until the account was down to its present use, and no gauge says why. So a
   ceiling lies about here, and a reserve is kept below it for a while. */
void pp_account_learn_from_refusal(struct pp_account *account);

/* Each takes an array of PP_TIERS limits. */

/* The most that one tier would allow if nobody else used anything. */
struct pinpool_amount pp_limits_largest(const struct pp_limit *limits, enum pp_tier tier,
                                        enum pp_depth depth);
/* The smallest of the three tiers' ordinary limits. */
struct pinpool_amount pp_limits_tightest(const struct pp_limit *limits);
/* Whether the amount would fit if nothing else were pinned. */
bool pp_limits_could_fit(const struct pp_limit *limits, struct pinpool_amount amount,
                         enum pp_depth depth, struct pp_shortage *shortage);
bool pp_limits_charge(const struct pp_limit *limits, struct pinpool_amount amount,
                      enum pp_depth depth, struct pp_shortage *shortage);
void pp_limits_credit(const struct pp_limit *limits, struct pinpool_amount amount);

#endif
