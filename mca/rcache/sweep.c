/* SPDX-License-Identifier: BSD-3-Clause */
/* A registration keeps a GPU from reusing memory that the program has freed, and a check on the
   next hit may never come. So the worker checks the idle entries of such kinds from time to time.
 */
#include "mca/rcache/engine.h"
#include "opal/util/thread.h"

static void queue(struct pp_check *check, uint64_t now)
{
    check->next_sweep = now + check->kind->calls.sweep_interval * PP_NS_PER_MS;
    pp_list_append(&check->cache->to_sweep, &check->queued);
}

void pp_sweep_add(struct pp_check *check)
{
    queue(check, pp_now_ns());
    pp_work_request(check->cache);
}

/* The entry may be freed, and its memory used again, while the kind is asked. */
static void retire_if_stale(struct pp_check *check)
{
    const struct pp_check copy = *check;
    const struct pinpool_kind *kind = &copy.kind->calls;
    struct pp_entry *entry = pp_entry_of_check(check);
    uint64_t start = (uintptr_t)pp_entry_base(entry);
    uint64_t length = pp_entry_length(entry);
    struct pp_call call;

    pp_call_begin(copy.cache, &call);
    bool valid = kind->is_valid(kind->context, &copy.token, start, length);
    pp_call_end(&call);
    if (!valid && check->serial == copy.serial && pp_entry_is_listed(entry))
        pp_entry_change(copy.cache, entry, PP_INVALIDATED);
}

void pp_sweep(struct pp_cache *cache)
{
    uint64_t now = pp_now_ns();

    while (!cache->stopping && !pp_list_is_empty(&cache->to_sweep)) {
        struct pp_check *check = PP_CONTAINER_OF(cache->to_sweep.next, struct pp_check, queued);

        if (check->next_sweep > now)
            break;
        pp_list_remove(&check->queued);
        queue(check, now);
        if (!pp_entry_is_held(pp_entry_of_check(check)))
            retire_if_stale(check);
    }
}
