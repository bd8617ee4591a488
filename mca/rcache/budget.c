/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/rcache/budget.h"

/* After this many rounds, others are taking the room as fast as it is freed, so free it in one go.
 */
#define ROUNDS_OF_SINGLE_EVICTIONS 64

static struct pp_account *account_of(const struct pp_cache *cache, enum pp_tier tier)
{
    return cache->config.limits[tier].account;
}

static struct pinpool_amount fixed_limit(const struct pp_cache *cache, enum pp_tier tier,
                                         enum pinpool_draw draw)
{
    const struct pp_limit *limit = &cache->config.limits[tier];

    return draw == PINPOOL_DRAW_ORDINARY ? limit->ordinary : limit->with_reserve;
}

struct pinpool_amount pp_budget_largest(const struct pp_cache *cache, enum pp_tier tier,
                                        enum pinpool_draw draw)
{
    const struct pp_account *account = account_of(cache, tier);
    struct pinpool_amount limit = fixed_limit(cache, tier, draw);

    return account->policy ? pp_amount_min(limit, account->policy->largest(account->share, draw))
                           : limit;
}

static bool fits_under(struct pinpool_amount limit, enum pp_tier tier, struct pinpool_amount used,
                       struct pinpool_amount amount, struct pp_shortage *shortage)
{
    struct pinpool_amount missing = {
        pp_excess(pp_saturating_sum(used.bytes, amount.bytes), limit.bytes),
        pp_excess(pp_saturating_sum(used.objects, amount.objects), limit.objects)};

    if (!missing.bytes && !missing.objects)
        return true;
    *shortage = (struct pp_shortage){tier,
                                     (missing.bytes ? PINPOOL_SHORT_OF_BYTES : 0) |
                                         (missing.objects ? PINPOOL_SHORT_OF_OBJECTS : 0),
                                     missing};
    return false;
}

bool pp_budget_can_fit(const struct pp_cache *cache, struct pinpool_amount amount,
                       enum pinpool_draw draw, struct pp_shortage *shortage)
{
    if (amount.bytes <= cache->longest_charged)
        return true;
    for (int tier = 0; tier < PP_TIERS && draw != PINPOOL_DRAW_FORCE; tier++) {
        if (!fits_under(pp_budget_largest(cache, tier, draw), tier, (struct pinpool_amount){0},
                        amount, shortage))
            return false;
    }
    return true;
}

bool pp_budget_try_charge(struct pp_cache *cache, struct pinpool_amount amount,
                          enum pinpool_draw draw, struct pp_shortage *shortage)
{
    struct pp_account *node = account_of(cache, PP_TIER_NODE);

    for (int tier = 0; tier < PP_TIERS && draw != PINPOOL_DRAW_FORCE; tier++) {
        if (!fits_under(fixed_limit(cache, tier, draw), tier, account_of(cache, tier)->used, amount,
                        shortage))
            return false;
    }
    unsigned units = node->policy->charge(node->share, amount, draw);
    if (units) {
        *shortage = (struct pp_shortage){.tier = PP_TIER_NODE, .units = units};
        return false;
    }
    for (int tier = 0; tier < PP_TIERS; tier++)
        pp_amount_add(&account_of(cache, tier)->used, amount);
    if (draw == PINPOOL_DRAW_ORDINARY && amount.objects)
        cache->longest_charged = PP_MAX(cache->longest_charged, amount.bytes);
    return true;
}

void pp_budget_credit(struct pp_cache *cache, struct pinpool_amount amount)
{
    struct pp_account *node = account_of(cache, PP_TIER_NODE);

    node->policy->credit(node->share, amount);
    for (int tier = 0; tier < PP_TIERS; tier++)
        pp_amount_subtract(&account_of(cache, tier)->used, amount);
}

static bool peers_are_in_the_way(const struct pp_shortage *shortage)
{
    return !shortage->missing.bytes && !shortage->missing.objects;
}

bool pp_budget_ask_peers(struct pp_account *node, struct pinpool_amount amount,
                         enum pinpool_draw draw, uint64_t *deadline)
{
    if (!node->policy->ask)
        return false;
    pp_engine_unlock();
    int error = node->policy->ask(node->share, amount, draw, deadline);
    pp_engine_lock();
    return !error;
}

static void tell_peers_of_pressure(struct pp_account *node, struct pinpool_amount amount)
{
    if (!node->policy->note_pressure)
        return;
    pp_engine_unlock();
    node->policy->note_pressure(node->share, amount);
    pp_engine_lock();
}

bool pp_budget_charge(struct pp_cache *cache, struct pinpool_amount amount, enum pinpool_draw draw,
                      bool ask_peers, struct pp_shortage *shortage)
{
    struct pp_account *node = account_of(cache, PP_TIER_NODE);
    struct pp_search search = {.cache = cache};
    uint64_t deadline = 0;
    bool evicted_for_peers = false;

    while (!pp_budget_try_charge(cache, amount, draw, shortage)) {
        bool for_peers = peers_are_in_the_way(shortage);
        search.account = account_of(cache, shortage->tier);
        if (pp_search_step(&search, for_peers && search.rounds > ROUNDS_OF_SINGLE_EVICTIONS
                                        ? amount
                                        : shortage->missing))
            evicted_for_peers |= for_peers;
        else if (!for_peers || !ask_peers || !pp_budget_ask_peers(node, amount, draw, &deadline))
            return pp_budget_try_charge(cache, amount, draw, shortage);
    }
    if (evicted_for_peers)
        tell_peers_of_pressure(node, amount);
    return true;
}

void pp_budget_describe(const struct pp_cache *cache, const struct pp_shortage *shortage,
                        enum pinpool_draw draw, struct pp_failure *failure)
{
    *failure = (struct pp_failure){.cause = PP_FAILED_LIMIT,
                                   .tier = shortage->tier,
                                   .short_of = shortage->units,
                                   .used = account_of(cache, shortage->tier)->used,
                                   .largest = pp_budget_largest(cache, shortage->tier, draw)};
}
