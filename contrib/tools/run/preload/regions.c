/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The calls that make and end memory regions.
 *
 * A request that the setting keeps goes to its domain's pool, which lends the provider's own region
 * to one holder at a time. Any other goes straight to the device, and is only counted. So is one
 * that the pool fails for a reason of its own: the verdict on a request is always the device's.
 */
#include "contrib/tools/run/preload/counting.h"
#include "contrib/tools/run/preload/domains.h"
#include "contrib/tools/run/preload/forecast.h"
#include "contrib/tools/run/preload/process.h"
#include "contrib/tools/run/preload/refusal.h"
#include "contrib/tools/run/preload/report.h"

#include <errno.h>

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))

struct request {
    struct ibv_pd *pd;
    void *addr;
    size_t length;
    uint64_t iova;
    unsigned access;
    const void *caller;
};

static struct pp_run_call registration = {.name = "ibv_reg_mr"};

/* The start of rdma-core's struct ibv_mr_init_attr, which an older header lacks. */
static size_t length_in(const struct ibv_mr_init_attr *attributes)
{
    return *(const size_t *)attributes;
}

static uint64_t bytes_for(const struct request *request)
{
    return request->access & IBV_ACCESS_ON_DEMAND
               ? 0
               : pp_bytes_pinned_by(request->addr, request->length);
}

static struct ibv_mr *count_passed(struct ibv_mr *mr, uint64_t bytes)
{
    if (mr && pp_tags_set(&pp_run_regions, mr, bytes | PP_RUN_PASSED))
        pp_meter_add(&pp_run_registered, bytes);
    return mr;
}

static bool is_of_a_library(const struct ibv_pd *pd)
{
    const struct pp_run_domain *domain = pp_run_domain_of(pd);

    return domain && domain->owner.is_library;
}

/* A pool of the program's names the limit itself, and makes what room it can. But it may not be
   able to evict from ours. */
static bool may_retry(struct ibv_pd *pd, uint64_t bytes, struct pp_run_tries *tries)
{
    const int error = errno;

    if (!pp_run_process.has_own_pools || pp_run_host || is_of_a_library(pd))
        return pp_run_may_retry(&registration, pd->context, bytes, tries);
    bool evicted =
        (error == ENOMEM || error == EAGAIN) && !tries->attempts++ && pp_run_domains_evict();
    errno = error;
    return evicted;
}

/* libfabric takes the EAGAIN of a cgroup's rdma.max for "try again", and so spins for ever. On
   ENOMEM it empties its own cache. */
static struct ibv_mr *refuse(const void *caller, int error)
{
    errno = error == EAGAIN && pp_run_library_at(caller) == PP_CAPS_LIBFABRIC ? ENOMEM : error;
    return NULL;
}

static struct ibv_mr *call_device(const struct request *request)
{
    return pp_run_call_device(request->pd, request->addr, request->length, request->iova,
                              request->access);
}

static struct ibv_mr *call_device_with_retries(const struct request *request)
{
    struct ibv_mr *mr;

    for (struct pp_run_tries tries = {0}; !(mr = call_device(request));) {
        if (!may_retry(request->pd, bytes_for(request), &tries))
            return refuse(request->caller, errno);
    }
    return mr;
}

static struct ibv_mr *pass_through(const struct request *request)
{
    struct ibv_mr *mr = count_passed(call_device_with_retries(request), bytes_for(request));

    if (mr && bytes_for(request) && is_of_a_library(request->pd))
        pp_run_counting_add(mr);
    return mr;
}

/* A region at this address may have gone unseen, and left its tag. */
static struct ibv_mr *leave_alone(struct ibv_mr *mr)
{
    if (mr && pp_tags_get(&pp_run_regions, mr))
        pp_tags_set(&pp_run_regions, mr, 0);
    return mr;
}

/* A pool that finds the device full has already made what room it can, and has named the limit.
   But under mpool=rdma it does not evict from the other domains' pools. */
NOINLINE struct ibv_mr *after_pool_failed(struct ibv_pd *pd, void *addr, size_t length,
                                          unsigned access, const void *caller, int error)
{
    int device_error = pp_real.pinpool_last_device_error();

    if (device_error && (error == -EAGAIN || device_error == EPERM) && !pp_run_domains_evict())
        return refuse(caller, device_error);
    return pass_through(&(struct request){pd, addr, length, (uintptr_t)addr, access, caller});
}

INLINE bool is_plain_memory(const struct request *request)
{
    return request->length && request->iova == (uintptr_t)request->addr;
}

INLINE bool is_for_a_pool(const struct pp_run_domain *domain, const struct request *request)
{
    return pp_run_keeps(domain->keeps, request->access) && is_plain_memory(request);
}

INLINE struct ibv_mr *take_from(pinpool_t *pool, const struct request *request)
{
    pinpool_reg_t *reg;
    int error = pp_real.pinpool_register(pool, request->addr, request->length,
                                         PINPOOL_EXACT | request->access, &reg);

    if (PP_RARELY(error))
        return after_pool_failed(request->pd, request->addr, request->length, request->access,
                                 request->caller, error);
    struct pp_run_cached *cached = pp_real.pinpool_reg_handle(reg);
    cached->reg = reg;
    return cached->mr;
}

/* A cache also gives back the regions that it merges, just before it registers their union. It
   would not have kept those, and a buffer that grows would fill the share with them. A flush goes
   by pages, so it is of the middle, which no neighbour shares. */
static void drop_merged_regions(struct pp_run_domain *domain, const struct request *request)
{
    const uintptr_t from = (uintptr_t)request->addr, to = from + request->length;
    pinpool_reg_t *kept;

    for (int i = 0; i < 2; i++) {
        uintptr_t start = domain->given_back[i].start;
        uintptr_t end = atomic_exchange(&domain->given_back[i].end, 0);

        if (start >= end || start < from || end > to || end - start == request->length)
            continue;
        if (pp_real.pinpool_find(domain->pool, request->addr, request->length,
                                 PINPOOL_EXACT | request->access, &kept) == 0)
            pp_real.pinpool_deregister(kept);
        else
            pp_real.pinpool_flush(domain->pool, (void *)(start + (end - start) / 2), 1);
    }
}

static void note_given_back(struct pp_run_domain *domain, const struct ibv_mr *mr)
{
    domain->given_back[1].start = domain->given_back[0].start;
    domain->given_back[1].end = domain->given_back[0].end;
    domain->given_back[0].start = (uintptr_t)mr->addr;
    domain->given_back[0].end = (uintptr_t)mr->addr + mr->length;
}

static struct ibv_mr *serve(struct pp_run_domain *domain, const struct request *request)
{
    pinpool_t *pool = is_for_a_pool(domain, request) ? pp_run_domain_pool(domain) : NULL;

    if (pool && domain->owner.is_library)
        drop_merged_regions(domain, request);
    return pool ? take_from(pool, request) : pass_through(request);
}

/* Notes that the region has a holder, and says whether it has had one before. */
static bool is_reused(const struct ibv_mr *mr)
{
    struct pp_run_cached *cached = pp_run_cached_in(pp_tags_get(&pp_run_regions, mr));
    bool used = cached && cached->used;

    if (cached)
        cached->used = true;
    return used;
}

static struct ibv_mr *serve_and_report(struct pp_run_domain *domain, const struct request *request)
{
    uint64_t started = pp_run_now_ns();
    struct ibv_mr *mr = serve(domain, request);

    pp_run_tally_call(&pp_run_registrations, started, mr);
    if (mr) {
        pp_run_registrations.hits += is_reused(mr);
        pp_run_forecast_hold(mr, is_plain_memory(request) ? request->addr : NULL, request->length,
                             request->access, bytes_for(request));
    } else if (errno == ENOMEM || errno == EAGAIN || errno == EPERM) {
        pp_run_report_refusal(bytes_for(request));
    }
    pp_run_report_save();
    return mr;
}

NOINLINE struct ibv_mr *register_slowly(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                        unsigned access, const void *caller)
{
    const struct request request = {pd, addr, length, iova, access, caller};
    const struct pp_run_host *host = pp_run_host;

    if (!pp_run_start())
        return pp_run_existing(NULL);
    if (host && host->is_in_a_pool())
        return leave_alone(call_device(&request));
    struct pp_run_domain *domain = pp_run_domain_of(pd);
    if (!domain)
        return leave_alone(call_device_with_retries(&request));
    return pp_run_process.reporting ? serve_and_report(domain, &request) : serve(domain, &request);
}

/* The short way to a pool that is open. The functions that it leaves by take the request's fields
   one by one, so that those can stay in registers. */
INLINE struct ibv_mr *register_region(struct request request)
{
    const struct pp_run_domain *domain = pp_run_domain_of(request.pd);
    pinpool_t *pool = domain ? domain->pool : NULL;

    if (PP_RARELY(!pool || domain->owner.is_library || !pp_run_process.plain ||
                  !is_for_a_pool(domain, &request)))
        return register_slowly(request.pd, request.addr, request.length, request.iova,
                               request.access, request.caller);
    return take_from(pool, &request);
}

PP_EXPORT struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return register_region((struct request){pd, addr, length, (uintptr_t)addr, (unsigned)access,
                                            __builtin_return_address(0)});
}

PP_EXPORT struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length,
                                         uint64_t iova, int access)
{
    return register_region(
        (struct request){pd, addr, length, iova, (unsigned)access, __builtin_return_address(0)});
}

PP_EXPORT struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
                                          uint64_t iova, unsigned access)
{
    return register_region(
        (struct request){pd, addr, length, iova, access, __builtin_return_address(0)});
}

/* For the kinds of region that always pass through. */
static struct ibv_mr *count_other(struct ibv_mr *mr, uint64_t bytes, uint64_t started,
                                  const void *caller)
{
    if (pp_run_process.reporting) {
        pp_run_tally_call(&pp_run_registrations, started, mr);
        if (mr)
            pp_run_forecast_hold(mr, NULL, 0, 0, bytes);
        pp_run_report_save();
    }
    return mr ? count_passed(mr, bytes) : refuse(caller, errno);
}

static uint64_t time_if_reporting(void)
{
    return pp_run_process.reporting ? pp_run_now_ns() : 0;
}

PP_EXPORT struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *attributes)
{
    __typeof__(ibv_reg_mr_ex) *real = PP_RUN_REAL(ibv_reg_mr_ex, pd->context);

    if (!real)
        return NULL;
    uint64_t started = time_if_reporting(), bytes = pp_bytes_pinned_by(NULL, length_in(attributes));
    struct ibv_mr *mr;
    for (struct pp_run_tries tries = {0};
         !(mr = real(pd, attributes)) && may_retry(pd, bytes, &tries);)
        continue;
    return count_other(mr, bytes, started, __builtin_return_address(0));
}

PP_EXPORT struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
                                           uint64_t iova, int fd, int access)
{
    __typeof__(ibv_reg_dmabuf_mr) *real = PP_RUN_REAL(ibv_reg_dmabuf_mr, pd->context);

    if (!real)
        return NULL;
    uint64_t started = time_if_reporting();
    struct ibv_mr *mr;
    for (struct pp_run_tries tries = {0};
         !(mr = real(pd, offset, length, iova, fd, access)) && may_retry(pd, 0, &tries);)
        continue;
    return count_other(mr, 0, started, __builtin_return_address(0));
}

PP_EXPORT struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t handle)
{
    __typeof__(ibv_import_mr) *real = PP_RUN_REAL(ibv_import_mr, pd->context);

    if (!real)
        return NULL;
    uint64_t started = time_if_reporting();
    return count_other(real(pd, handle), 0, started, __builtin_return_address(0));
}

/* Makes a cached region one that passed through. Returns its tag, and clears that. */
static uintptr_t take_over(struct ibv_mr *mr)
{
    uintptr_t tag = pp_tags_get(&pp_run_regions, mr);
    struct pp_run_cached *cached = pp_run_cached_in(tag);

    if (!tag)
        return 0;
    pp_run_counting_remove(mr);
    pp_tags_set(&pp_run_regions, mr, 0);
    if (!cached)
        return tag;
    if (cached->domain->pool) {
        cached->mr = NULL;
        pp_real.pinpool_flush(cached->domain->pool, mr->addr, mr->length);
        pp_real.pinpool_deregister(cached->reg);
    }
    return pp_bytes_pinned_by(mr->addr, mr->length) | PP_RUN_PASSED;
}

static void uncount(uintptr_t tag)
{
    if (tag)
        pp_meter_remove(&pp_run_registered, tag - PP_RUN_PASSED);
}

NOINLINE int deregister_at_device(struct ibv_mr *mr)
{
    struct pp_run_domain *domain = pp_run_domain_of(mr->pd);
    uintptr_t tag = take_over(mr);
    int error = pp_run_verbs_of(mr->context)->ibv_dereg_mr(mr);

    if (domain && domain->awaits_a_release)
        domain->awaits_a_release = false;
    if (!error)
        uncount(tag);
    else if (tag)
        pp_tags_set(&pp_run_regions, mr, tag);
    return error;
}

INLINE int release(struct ibv_mr *mr)
{
    struct pp_run_cached *cached = pp_run_cached_in(pp_tags_get(&pp_run_regions, mr));

    if (PP_RARELY(!cached || (pp_run_process.forked && !cached->domain->pool)))
        return deregister_at_device(mr);
    pinpool_reg_t *reg = cached->reg;
    if (PP_RARELY(!reg))
        return errno = EINVAL;
    if (PP_RARELY(cached->domain->owner.is_library))
        note_given_back(cached->domain, mr);
    cached->reg = NULL;
    return -pp_real.pinpool_deregister(reg);
}

NOINLINE int start_or_report_release(struct ibv_mr *mr)
{
    if (!PP_RUN_REAL(ibv_dereg_mr, mr->context))
        return ENOSYS;
    if (!pp_run_process.reporting || !pp_tags_get(&pp_run_regions, mr))
        return release(mr);
    pp_run_forecast_release(mr);
    uint64_t started = pp_run_now_ns();
    int error = release(mr);
    pp_run_tally_call(&pp_run_deregistrations, started, !error);
    pp_run_report_save();
    return error;
}

PP_EXPORT int ibv_dereg_mr(struct ibv_mr *mr)
{
    return PP_RARELY(!pp_run_process.plain) ? start_or_report_release(mr) : release(mr);
}

/* Whatever becomes of the region, it is no longer what the pool registered. */
PP_EXPORT int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
                           size_t length, int access)
{
    __typeof__(ibv_rereg_mr) *real = PP_RUN_REAL(ibv_rereg_mr, mr->context);

    if (!real)
        return IBV_REREG_MR_ERR_INPUT;
    uintptr_t tag = take_over(mr);
    int result = real(mr, flags, pd, addr, length, access);
    int error = errno;
    uint64_t bytes = tag > PP_RUN_PASSED ? pp_bytes_pinned_by(mr->addr, mr->length) : 0;

    uncount(tag);
    count_passed(mr, bytes);
    if (pp_run_process.reporting) {
        pp_run_forecast_release(mr);
        pp_run_forecast_hold(mr, NULL, 0, 0, bytes);
    }
    errno = error;
    return result;
}

PP_EXPORT void ibv_unimport_mr(struct ibv_mr *mr)
{
    __typeof__(ibv_unimport_mr) *real = PP_RUN_REAL(ibv_unimport_mr, mr->context);

    if (!real)
        return;
    pp_run_forecast_release(mr);
    uncount(take_over(mr));
    real(mr);
}
