/* SPDX-License-Identifier: BSD-3-Clause */
/* The program is the monitor: it promises to call pinpool_notify_release() before each release. */
#include <pinpool/component_monitor.h>

static int start(const struct pinpool_host *host, struct pinpool_monitor_sink *sink)
{
    (void)host, (void)sink;
    return 0;
}

const struct pinpool_monitor_component pinpool_monitor_manual_component = {
    .base = {.abi = PINPOOL_COMPONENT_ABI,
             .priority = -1,
             .framework = "monitor",
             .name = "manual",
             .summary = "The program reports every release through pinpool_notify_release()"},
    .start = start,
};
