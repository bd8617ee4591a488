/* SPDX-License-Identifier: BSD-3-Clause */
/* The estimate that a pool opens with: this process, the parameters in force, and the warning. */
#include "mca/budget/estimator.h"

#include "opal/util/descriptor.h"
#include "opal/util/log.h"
#include "opal/util/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Holds an abstract socket name until the process ends, which leaves nothing to clean up. The
   socket never listens. */
static bool is_first_of_user(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = pp_fd_keep(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));

    (void)snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "pinpool-warned-%u",
                   (unsigned)getuid());
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) == 0)
        return true;
    bool taken = errno == EADDRINUSE;
    pp_fd_close(fd);
    return !taken;
}

static bool speaks_for_node(const struct pp_estimate *estimate)
{
    if (estimate->launch.local_rank != PP_RANK_UNKNOWN)
        return estimate->launch.local_rank == 0;
    return estimate->budget.local_size == 1 || is_first_of_user();
}

void pp_estimate_warn(const struct pp_estimate *estimate)
{
    static atomic_bool considered;
    const struct pp_fact *table = &estimate->ceilings[PP_CEILING_TRANSLATION_TABLE].limit;

    if (!pp_estimate_table_is_small(estimate) || atomic_exchange(&considered, true) ||
        !speaks_for_node(estimate))
        return;
    pp_log(PINPOOL_LOG_WARNING,
           "%s can register only %s of this node's %s of RAM (%s); run pinpool-doctor",
           estimate->rdma_name, PP_SIZE(table->value),
           PP_SIZE(estimate->ceilings[PP_CEILING_RAM].limit.value), table->origin);
}

void pp_raise_memlock_if_asked(const struct pp_mca *mca)
{
    struct rlimit64 limit;

    if (pp_mca_number(mca, "mpool_base_raise_memlock") != true ||
        getrlimit64(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == limit.rlim_max)
        return;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit64(RLIMIT_MEMLOCK, &limit) != 0)
        pp_log(PINPOOL_LOG_WARNING, "mpool_base_raise_memlock cannot raise the soft limit: %s",
               strerror(errno));
}

int pp_estimate_make(const struct pp_mca *mca, const struct pinpool_device *device,
                     struct pp_estimate *estimate)
{
    const struct pp_param_value *max_registered = pp_mca_param(mca, "mpool_base_max_registered");
    const struct pp_param_value *local_size = pp_mca_param(mca, "mpool_base_local_size");
    const struct pp_estimate_settings settings = {max_registered->number, local_size->number,
                                                  pp_mca_number(mca, "mpool_base_reserve")};

    if (settings.local_size != PINPOOL_PARAM_AUTO &&
        (settings.local_size == 0 || settings.local_size > PP_LOCAL_SIZE_MAX))
        return pp_fail(-EINVAL,
                       "mpool_base_local_size is %s (%s), but must be from 1 to %d, or auto",
                       local_size->text, local_size->source, PP_LOCAL_SIZE_MAX);
    pp_estimate_process((struct pp_process){&pp_live_root, 0}, device, &settings, estimate);
    if (settings.max_registered != PINPOOL_PARAM_AUTO)
        pp_fact_set(&estimate->ceilings[PP_CEILING_MAX_REGISTERED].limit, settings.max_registered,
                    "%s", max_registered->source);
    pp_estimate_warn(estimate);
    return 0;
}
