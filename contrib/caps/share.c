/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/caps/share.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A container sees the host's adapters in /sys even if it was given none. */
static DIR *open_adapters(const char *root)
{
    char path[256];

    snprintf(path, sizeof path, "%s/dev/infiniband", root);
    if (access(path, F_OK) != 0)
        return NULL;
    snprintf(path, sizeof path, "%s/sys/class/infiniband", root);
    return opendir(path);
}

static bool has_active_port(const char *root, const char *adapter)
{
    bool active = false;

    for (unsigned port = 1; !active; port++) {
        char path[512], state[32];

        snprintf(path, sizeof path, "%s/sys/class/infiniband/%s/ports/%u/state", root, adapter,
                 port);
        FILE *file = fopen(path, "re");
        if (!file)
            break;
        active = fgets(state, sizeof state, file) && strstr(state, "ACTIVE");
        fclose(file);
    }
    return active;
}

/* The list is like "mlx5_0:1,mlx5_2:1". Its other forms are taken to allow every adapter. */
static bool ucx_may_use(const char *adapter)
{
    const char *list = getenv("UCX_NET_DEVICES");
    size_t length = strlen(adapter);

    if (!list || !strchr(list, ':') || *list == '^')
        return true;
    for (; *list; list += strspn(list, ",")) {
        if (strncmp(list, adapter, length) == 0 && strchr(":,", list[length]))
            return true;
        list += strcspn(list, ",");
    }
    return false;
}

static bool has_driver(const char *root, const char *adapter, const char *driver)
{
    char path[512], target[512] = "";

    snprintf(path, sizeof path, "%s/sys/class/infiniband/%s/device/driver", root, adapter);
    return readlink(path, target, sizeof target - 1) > 0 &&
           strncmp(basename(target), driver, strlen(driver)) == 0;
}

static void tighten(struct pp_caps_bound *bound, uint64_t share, const char *ceiling)
{
    if (share < bound->share) {
        bound->share = share;
        bound->ceiling = ceiling;
    }
}

static int add_adapter(const char *root, const char *adapter, pp_caps_estimator estimate,
                       const char *const *params, struct pp_caps_share *share)
{
    const struct pinpool_device device = {
        .struct_size = sizeof device, .memlock = PINPOOL_MEMLOCK_PINNED, .rdma_name = adapter};
    struct pinpool_share found = {.struct_size = sizeof found};
    int error = estimate(&device, params, &found);

    if (error)
        return error;
    tighten(&share->bytes, found.imposed_bytes, found.imposed_bytes_by);
    tighten(&share->objects, found.imposed_registrations, found.imposed_registrations_by);
    share->adapters++;
    share->ucx_adapters += ucx_may_use(adapter);
    share->has_mlx5 |= has_driver(root, adapter, "mlx5");
    share->has_efa |= has_driver(root, adapter, "efa");
    return 0;
}

/* With no adapter too, the parameters are read and checked. */
static int read_parameters(pp_caps_estimator estimate, const char *const *params,
                           struct pp_caps_share *share)
{
    const struct pinpool_device none = {.struct_size = sizeof none};
    struct pinpool_share found = {.struct_size = sizeof found};
    int error = estimate(&none, params, &found);

    if (!error)
        *share = (struct pp_caps_share){.bytes = {UINT64_MAX, NULL, found.rcache_size_limit},
                                        .objects = {UINT64_MAX, NULL, found.rcache_count_limit},
                                        .caps_wanted = found.cap_other_caches,
                                        .run_cache = (unsigned)found.run_cache,
                                        .print_stats = found.print_stats};
    return error;
}

int pp_caps_find_share(const char *root, pp_caps_estimator estimate, const char *const *params,
                       struct pp_caps_share *share)
{
    int error = read_parameters(estimate, params, share);
    DIR *adapters = error ? NULL : open_adapters(root);

    if (!adapters)
        return error;
    for (const struct dirent *entry; !error && (entry = readdir(adapters));)
        if (entry->d_name[0] != '.' && has_active_port(root, entry->d_name))
            error = add_adapter(root, entry->d_name, estimate, params, share);
    closedir(adapters);
    return error;
}
