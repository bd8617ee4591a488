/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A cache cannot have the whole share. Its library also pins buffers and creates queues, more with
 * each connection, and it evicts only after it has registered the next message. So an allowance for
 * buffers and queues comes off the share, and the cache gets half of the rest. Where the share is
 * too small for that, the job runs only if its buffers were made smaller, and the cache gets a
 * quarter of the share.
 *
 * The environment is read with secure_getenv(), since the preload's getenv() answers from here.
 */
#include "contrib/caps/variables.h"

#include "contrib/caps/ucx_conf.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* About twice what UCX's default queues and buffers take on one adapter. */
#define BYTES_ALLOWANCE (UINT64_C(128) << 20)
#define OBJECTS_ALLOWANCE 64

#define LIBFABRIC_DEFAULT_COUNT 1024

/* "NAME=VALUE " for each variable that we have set. */
#define OUR_VARIABLES "PINPOOL_RUN_CAPS"

enum variable {
    UCX_BYTES,
    UCX_OBJECTS,
    UCX_OFF,
    FABRIC_BYTES,
    FABRIC_OBJECTS,
    FABRIC_OFF,
    EFA_BYTES,
    EFA_OBJECTS,
    EFA_OFF,
    VARIABLES
};

static const struct {
    const char *name;
    const char *rival; /* if the user has set this one, they have made the choice */
} variables[VARIABLES] = {
    /* Up to 1.15, UCX has a cache for each adapter, with variables of its own. Those inherit from
       the names that later releases use, and the later ones would warn of the old names. */
    [UCX_BYTES] = {"UCX_RCACHE_MAX_SIZE", "UCX_IB_RCACHE_MAX_SIZE"},
    [UCX_OBJECTS] = {"UCX_RCACHE_MAX_REGIONS", "UCX_IB_RCACHE_MAX_REGIONS"},
    [UCX_OFF] = {"UCX_IB_REG_METHODS", NULL},
    [FABRIC_BYTES] = {"FI_MR_CACHE_MAX_SIZE", NULL},
    [FABRIC_OBJECTS] = {"FI_MR_CACHE_MAX_COUNT", NULL},
    /* Not a count of 0, with which the provider shm fails beside a GPU. */
    [FABRIC_OFF] = {"FI_MR_CACHE_MONITOR", "FI_MR_CACHE_MAX_COUNT"},
    /* The provider efa overwrites the two limits above, and fails without a monitor. */
    [EFA_BYTES] = {"FI_EFA_MR_MAX_CACHED_SIZE", NULL},
    [EFA_OBJECTS] = {"FI_EFA_MR_MAX_CACHED_COUNT", NULL},
    [EFA_OFF] = {"FI_EFA_MR_CACHE_ENABLE", NULL},
};

/* The environment. */

static bool is_ours(const char *name)
{
    const char *list = secure_getenv(OUR_VARIABLES), *value = secure_getenv(name);
    char item[128];

    return list && value && snprintf(item, sizeof item, "%s=%s ", name, value) < (int)sizeof item &&
           strstr(list, item);
}

const char *pp_caps_users_value(const char *name)
{
    return is_ours(name) ? NULL : secure_getenv(name);
}

/* Where the user has set it, or NULL. */
static const char *users_place(const char *name)
{
    if (pp_caps_users_value(name))
        return "environment";
    return strncmp(name, "UCX_", strlen("UCX_")) == 0 && pp_caps_ucx_conf_sets(name) ? "ucx.conf"
                                                                                     : NULL;
}

/* In the ways that UCX and libfabric say no. */
static bool is_no(const char *value)
{
    return value && (strchr("nNfF0", *value) || strcasecmp(value, "off") == 0);
}

void pp_caps_unset(void)
{
    for (enum variable variable = 0; variable < VARIABLES; variable++) {
        if (is_ours(variables[variable].name))
            unsetenv(variables[variable].name);
    }
    unsetenv(OUR_VARIABLES);
}

int pp_caps_export(const struct pp_caps caps[PP_CAPS_LIBRARIES])
{
    char list[VARIABLES * 64] = "";

    pp_caps_unset();
    for (const struct pp_caps *each = caps; each < caps + PP_CAPS_LIBRARIES; each++) {
        for (size_t i = 0; i < each->set_count; i++) {
            size_t used = strlen(list);
            snprintf(list + used, sizeof list - used, "%s=%s ", each->set[i].name,
                     each->set[i].value);
            if (setenv(OUR_VARIABLES, list, 1) != 0 ||
                setenv(each->set[i].name, each->set[i].value, 0) != 0)
                return -ENOMEM;
        }
    }
    return 0;
}

enum pp_caps_library pp_caps_library_of(const char *name)
{
    for (enum variable variable = 0; variable < VARIABLES; variable++) {
        if (strcmp(name, variables[variable].name) == 0)
            return variable < FABRIC_BYTES ? PP_CAPS_UCX : PP_CAPS_LIBFABRIC;
    }
    return strcmp(name, PP_CAPS_UCX_UPPER_CACHE) == 0 ? PP_CAPS_UCX : PP_CAPS_LIBRARIES;
}

const char *pp_caps_value(const struct pp_caps *caps, const char *name)
{
    const char *value = pp_caps_users_value(name);

    for (size_t i = 0; !value && i < caps->set_count; i++) {
        if (strcmp(name, caps->set[i].name) == 0)
            value = caps->set[i].value;
    }
    return value;
}

/* Choosing the values. */

__attribute__((format(printf, 2, 3))) static void note(struct pp_caps *caps, const char *format,
                                                       ...)
{
    char clause[160];
    size_t used = strlen(caps->account);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(clause, sizeof clause, format, arguments);
    va_end(arguments);
    snprintf(caps->account + used, sizeof caps->account - used, "%s%s", used ? "; " : "", clause);
}

/* Notes it if so. name may be NULL. */
static bool user_has_set(const char *name, struct pp_caps *caps)
{
    const char *place = name ? users_place(name) : NULL;

    if (place)
        note(caps, "kept your %s (%s)", name, place);
    return place;
}

/* False if the user's choice stands. */
static bool set(enum variable variable, const char *value, const char *reason, struct pp_caps *caps)
{
    const char *name = variables[variable].name;

    if (user_has_set(name, caps) || user_has_set(variables[variable].rival, caps))
        return false;
    caps->set[caps->set_count].name = name;
    snprintf(caps->set[caps->set_count++].value, sizeof caps->set[0].value, "%s", value);
    note(caps, "set %s=%s (for %s)", name, value, reason);
    return true;
}

/* What the cache may count, if the kernel counts each of its regions that many times. Never 0,
   which libfabric reads as "the default" for bytes. */
static uint64_t part_for_cache(uint64_t share, uint64_t allowance, unsigned times)
{
    if (share == UINT64_MAX)
        return share;
    uint64_t part = (share > 2 * allowance ? (share - allowance) / 2 : share / 4) / times;
    return part ? part : 1;
}

/* part is what bound->share allows. A cap that the library's default already keeps is not set,
   unless the user's parameter asks for it. */
static void cap(enum variable variable, const struct pp_caps_bound *bound, uint64_t part,
                uint64_t by_default, const char *parameter, struct pp_caps *caps)
{
    bool requested = bound->requested < part;
    char value[24];

    if (part >= by_default && bound->requested == UINT64_MAX)
        return;
    snprintf(value, sizeof value, "%" PRIu64, requested ? bound->requested : part);
    set(variable, value, requested ? parameter : bound->ceiling, caps);
}

/* If so, UCX registers each buffer twice, once without it for atomic operations. By default it does
   on several of AMD's and Arm's processors. */
static bool ucx_may_relax_ordering(void)
{
    const char *name = "UCX_IB_PCI_RELAXED_ORDERING", *value = pp_caps_users_value(name);

    if (users_place(name) && !(value && strcasecmp(value, "auto") == 0))
        return !is_no(value);
#ifdef __x86_64__
    __builtin_cpu_init();
    return __builtin_cpu_is("amd");
#else
    return true;
#endif
}

static void cap_ucx(const struct pp_caps_share *share, struct pp_caps *caps)
{
    unsigned pins = 1 + ucx_may_relax_ordering();
    uint64_t bytes = share->bytes.share;

    /* UCX may register a buffer with every adapter, and the kernel charges each time. */
    if (share->ucx_adapters > 1 && bytes != UINT64_MAX)
        bytes /= share->ucx_adapters;
    cap(UCX_BYTES, &share->bytes, part_for_cache(bytes, BYTES_ALLOWANCE, pins), UINT64_MAX,
        "rcache_size_limit", caps);
    /* On mlx5, a region may have an indirect key too. */
    cap(UCX_OBJECTS, &share->objects,
        part_for_cache(share->objects.share, OBJECTS_ALLOWANCE, pins + share->has_mlx5), UINT64_MAX,
        "rcache_count_limit", caps);
    caps->is_capped = caps->set_count;
}

/* Half of each processor's part of RAM. */
static uint64_t libfabric_default_bytes(void)
{
    long pages = sysconf(_SC_PHYS_PAGES), processors = sysconf(_SC_NPROCESSORS_ONLN);

    if (pages <= 0 || processors <= 0)
        return UINT64_MAX;
    return (uint64_t)pages * (uint64_t)getpagesize() / (uint64_t)processors / 2;
}

bool pp_caps_libfabric_has_a_cache(void)
{
    const char *monitor = pp_caps_users_value(variables[FABRIC_OFF].name);

    return !(monitor && strcmp(monitor, "disabled") == 0) &&
           !is_no(pp_caps_users_value(variables[FABRIC_OBJECTS].name)) &&
           !is_no(pp_caps_users_value(variables[EFA_OFF].name));
}

static void cap_libfabric(const struct pp_caps_share *share, struct pp_caps *caps)
{
    uint64_t bytes = part_for_cache(share->bytes.share, BYTES_ALLOWANCE, 1);
    uint64_t objects = part_for_cache(share->objects.share, OBJECTS_ALLOWANCE, 1);

    cap(FABRIC_BYTES, &share->bytes, bytes, libfabric_default_bytes(), "rcache_size_limit", caps);
    cap(FABRIC_OBJECTS, &share->objects, objects, LIBFABRIC_DEFAULT_COUNT, "rcache_count_limit",
        caps);
    if (share->has_efa) {
        cap(EFA_BYTES, &share->bytes, bytes, UINT64_MAX, "rcache_size_limit", caps);
        cap(EFA_OBJECTS, &share->objects, objects, UINT64_MAX, "rcache_count_limit", caps);
    }
    caps->is_capped = caps->set_count;
    caps->has_uncached_keys = share->has_efa; /* its fi_mr_reg() is not cached */
}

static bool switch_off(enum pp_caps_library library, const struct pp_caps_share *share,
                       struct pp_caps *caps)
{
    const char *reason = "pinpool's cache above it";

    if (library == PP_CAPS_UCX)
        return set(UCX_OFF, "direct", reason, caps);
    return share->has_efa ? set(EFA_OFF, "0", reason, caps)
                          : set(FABRIC_OFF, "disabled", reason, caps);
}

void pp_caps_choose(enum pp_caps_library library, const struct pp_caps_share *share,
                    bool below_pool, struct pp_caps *caps)
{
    *caps = (struct pp_caps){0};
    if (!share->caps_wanted)
        note(caps, "set nothing, as mpool_base_cap_other_caches is off");
    else if (!share->adapters)
        note(caps, "set nothing, as there is no active RDMA adapter");
    else if (!below_pool || !switch_off(library, share, caps))
        (library == PP_CAPS_UCX ? cap_ucx : cap_libfabric)(share, caps);
    if (!caps->account[0])
        note(caps, "set nothing, as no limit calls for it");
}
