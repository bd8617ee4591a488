/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/mpool/base/catalog.h"

#include <pinpool/component_kind.h>
#include <pinpool/component_monitor.h>
#include <pinpool/component_mpool.h>

#define DECLARE(framework, name) \
    extern const struct pinpool_##framework##_component pinpool_##framework##_##name##_component;
#define ADDRESS(framework, name) &pinpool_##framework##_##name##_component.base,

PP_BUILT_COMPONENTS(DECLARE)

static const struct pinpool_component *const components[] = {PP_BUILT_COMPONENTS(ADDRESS) NULL};

static const struct pinpool_param params[] = {
    {"mpi_leave_pinned", PINPOOL_PARAM_BOOL, "auto",
     "Keep released registrations pinned for reuse; auto does so wherever that is safe", NULL},
    {"mpool_base_max_registered", PINPOOL_PARAM_SIZE, "auto",
     "The bytes that the node may register; stands in for RAM and the translation table", NULL},
    {"mpool_base_local_size", PINPOOL_PARAM_COUNT, "auto",
     "The job's processes on this node; auto asks the launcher", NULL},
    {"mpool_base_raise_memlock", PINPOOL_PARAM_BOOL, "false",
     "Raise the process's soft RLIMIT_MEMLOCK to the hard one before the budget is made", NULL},
    {"mpool_base_reserve", PINPOOL_PARAM_PERCENT, "12.5%",
     "The part of each ceiling that is kept free for new connections", NULL},
    {"mpool_base_budget_binds", PINPOOL_PARAM_CHOICE, "all",
     "all: refuse what does not fit the budget; idle: pin it anyway, but do not keep it",
     "all,idle"},
    {"mpool_base_cap_other_caches", PINPOOL_PARAM_BOOL, "true",
     "Under Open MPI or pinpool-run, limit UCX's and libfabric's own caches", NULL},
    {"mpool_base_channel_requests", PINPOOL_PARAM_COUNT, "1024",
     "The requests that one channel may have outstanding", NULL},
    {"mpool_base_channel_threads", PINPOOL_PARAM_COUNT, "2",
     "The requests that one channel pins at the same time", NULL},
    {"mpool_base_defer_unpin", PINPOOL_PARAM_BOOL, "false",
     "A release never unpins on the caller's thread, but leaves that to the device's worker", NULL},
    {"mpool_base_device_calls", PINPOOL_PARAM_CHOICE, "any",
     "any: a library thread may call the device; owner: only calls on the pool itself do",
     "any,owner"},
    {"mpool_base_hugetlb", PINPOOL_PARAM_CHOICE, "off",
     "Give pinpool_alloc reserved 2 MiB pages; with none free, prefer falls back and require fails",
     "off,prefer,require"},
    {"mpool_base_merge", PINPOOL_PARAM_BOOL, "true",
     "Join overlapping registrations where that saves misses", NULL},
    {"mpool_base_on_demand", PINPOOL_PARAM_BOOL, "false",
     "Register by on-demand paging what is over the byte budget or cannot be pinned", NULL},
    {"mpool_base_publish", PINPOOL_PARAM_BOOL, "true",
     "Let this user and root read the pool's counters, as pinpool-top does", NULL},
    {"mpool_base_run_cache", PINPOOL_PARAM_CHOICE, "auto",
     "The regions that pinpool-run keeps; auto keeps what a cache that it capped gives back",
     "none,local,all"},
    {"mpool_base_trusted_peers", PINPOOL_PARAM_BOOL, "false",
     "Keep and share registrations that have a remote right, so that their keys outlive a release",
     NULL},
    {0},
};

const struct pp_mca_catalog pp_catalog = {components, params};
