/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls on devices, domains and queues. Those that create something are retried after room has
   been made, and those that end something first close the pools that depend on it. */
#include "contrib/tools/run/preload/domains.h"
#include "contrib/tools/run/preload/forecast.h"
#include "contrib/tools/run/preload/process.h"
#include "contrib/tools/run/preload/refusal.h"
#include "contrib/tools/run/preload/report.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

/* The body of a function that creates something. errno is cleared, since not every provider sets
 * it. */
#define RETURN_WITH_RETRIES(context, creation, label) \
    static struct pp_run_call call = {.name = (label)}; \
    const int errno_before = errno; \
    for (struct pp_run_tries tries = {0};;) { \
        errno = 0; \
        void *object = (creation); \
        if (object) \
            return created(object, errno_before); \
        if (!pp_run_may_retry(&call, (context), 0, &tries)) \
            return NULL; \
    }

/* The "_ex" calls are inline, and jump through these pointers of a struct verbs_context. The tag
   of a context is a copy of them from before we put ours in. */
struct extended_calls {
    struct ibv_cq_ex *(*create_cq)(struct ibv_context *, struct ibv_cq_init_attr_ex *);
    struct ibv_qp *(*create_qp)(struct ibv_context *, struct ibv_qp_init_attr_ex *);
    struct ibv_srq *(*create_srq)(struct ibv_context *, struct ibv_srq_init_attr_ex *);
    struct ibv_wq *(*create_wq)(struct ibv_context *, struct ibv_wq_init_attr *);
};

static struct pp_tags contexts;

static void *created(void *object, int errno_before)
{
    if (pp_run_process.reporting)
        pp_run_report_new_queue();
    errno = errno_before;
    return object;
}

static struct extended_calls *calls_of(const struct ibv_context *context)
{
    return (struct extended_calls *)pp_tags_get(&contexts, context);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *wish)
{
    RETURN_WITH_RETRIES(context, calls_of(context)->create_cq(context, wish), "ibv_create_cq_ex")
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *wish)
{
    RETURN_WITH_RETRIES(context, calls_of(context)->create_qp(context, wish), "ibv_create_qp_ex")
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *wish)
{
    RETURN_WITH_RETRIES(context, calls_of(context)->create_srq(context, wish), "ibv_create_srq_ex")
}

static struct ibv_wq *create_wq(struct ibv_context *context, struct ibv_wq_init_attr *wish)
{
    RETURN_WITH_RETRIES(context, calls_of(context)->create_wq(context, wish), "ibv_create_wq")
}

static void replace_extended_calls(struct ibv_context *context)
{
    /* create_wq is the newest of the four, so a context with room for it has room for all. */
    struct verbs_context *table = verbs_get_ctx_op(context, create_wq);

    if (!table || table->create_wq == create_wq)
        return;
    struct extended_calls *calls = malloc(sizeof *calls);
    if (!calls)
        return;
    *calls = (struct extended_calls){table->create_cq_ex, table->create_qp_ex, table->create_srq_ex,
                                     table->create_wq};
    if (!pp_tags_set(&contexts, context, (uintptr_t)calls)) {
        free(calls);
        return;
    }
    table->create_cq_ex = calls->create_cq ? create_cq_ex : NULL;
    table->create_qp_ex = calls->create_qp ? create_qp_ex : NULL;
    table->create_srq_ex = calls->create_srq ? create_srq_ex : NULL;
    table->create_wq = create_wq;
}

/* Threads may come here together with a context that was opened by mlx5dv_open_device(). */
static void adopt(struct ibv_context *context)
{
    static _Atomic pid_t busy; /* not a mutex, which a fork could leave locked */
    pid_t self = getpid();

    while (atomic_exchange(&busy, self) == self)
        sched_yield();
    replace_extended_calls(context);
    busy = 0;
}

PP_EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    __typeof__(ibv_open_device) *real =
        pp_run_existing(pp_run_start() ? pp_run_verbs_with(device)->ibv_open_device : NULL);
    struct ibv_context *context = real ? real(device) : NULL;

    if (context) {
        pp_run_verbs_forget(context); /* one at this address may have been closed unseen */
        adopt(context);
    }
    return context;
}

PP_EXPORT int ibv_close_device(struct ibv_context *context)
{
    __typeof__(ibv_close_device) *real = PP_RUN_REAL(ibv_close_device, context);

    if (!real)
        return -1;
    struct extended_calls *calls = calls_of(context);
    pp_run_domains_close_all_of(context);
    pp_run_verbs_forget(context);
    if (calls)
        pp_tags_set(&contexts, context, 0);
    free(calls);
    return real(context);
}

static struct ibv_pd *allocate_domain(__typeof__(ibv_alloc_pd) *real, struct ibv_context *context){
    RETURN_WITH_RETRIES(context, real(context), "ibv_alloc_pd")}

PP_EXPORT struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    __typeof__(ibv_alloc_pd) *real = PP_RUN_REAL(ibv_alloc_pd, context);

    if (!real)
        return NULL;
    adopt(context);
    struct ibv_pd *pd = allocate_domain(real, context);
    if (pd)
        pp_run_domain_add(pd, __builtin_return_address(0));
    return pd;
}

/* If the program still holds a region, the pool stays open, and the device says EBUSY. */
PP_EXPORT int ibv_dealloc_pd(struct ibv_pd *pd)
{
    __typeof__(ibv_dealloc_pd) *real = PP_RUN_REAL(ibv_dealloc_pd, pd->context);

    if (!real)
        return ENOSYS;
    const bool was_known = pp_run_domain_of(pd);
    pp_run_domain_close(pd, false);
    pp_run_forecast_forget_domain(pd);
    int error = real(pd);
    if (error && was_known && !pp_run_domain_of(pd))
        pp_run_domain_add(pd, __builtin_return_address(0));
    return error;
}

PP_EXPORT void ibv_unimport_pd(struct ibv_pd *pd)
{
    __typeof__(ibv_unimport_pd) *real = PP_RUN_REAL(ibv_unimport_pd, pd->context);

    if (!real)
        return;
    pp_run_domain_close(pd, true);
    pp_run_forecast_forget_domain(pd);
    real(pd);
}

PP_EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int entries, void *cq_context,
                                       struct ibv_comp_channel *channel, int vector)
{
    __typeof__(ibv_create_cq) *real = PP_RUN_REAL(ibv_create_cq, context);

    if (!real)
        return NULL;
    RETURN_WITH_RETRIES(context, real(context, entries, cq_context, channel, vector),
                        "ibv_create_cq")
}

PP_EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *wish)
{
    __typeof__(ibv_create_qp) *real = PP_RUN_REAL(ibv_create_qp, pd->context);

    if (!real)
        return NULL;
    RETURN_WITH_RETRIES(pd->context, real(pd, wish), "ibv_create_qp")
}

PP_EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *wish)
{
    __typeof__(ibv_create_srq) *real = PP_RUN_REAL(ibv_create_srq, pd->context);

    if (!real)
        return NULL;
    RETURN_WITH_RETRIES(pd->context, real(pd, wish), "ibv_create_srq")
}

PP_EXPORT struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *wish)
{
    __typeof__(ibv_create_ah) *real = PP_RUN_REAL(ibv_create_ah, pd->context);

    if (!real)
        return NULL;
    RETURN_WITH_RETRIES(pd->context, real(pd, wish), "ibv_create_ah")
}
