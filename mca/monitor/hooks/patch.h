/* SPDX-License-Identifier: BSD-3-Clause */
/* Redirecting system calls in the code of one loaded object. Patches are never taken back. */
#ifndef PP_MCA_MONITOR_HOOKS_PATCH_H
#define PP_MCA_MONITOR_HOOKS_PATCH_H

#include "mca/monitor/hooks/arch.h"

#define PP_MAX_SITES 48

struct pp_sites {
    size_t count;
    struct pp_site items[PP_MAX_SITES];
};

/* Adds the sites in the range that make this call and that nobody has patched. */
void pp_sites_find(struct pp_sites *sites, uint8_t *start, size_t length, long number);
/* Adds a site that a scan has found. False if there is no room, or if somebody has patched it. */
bool pp_sites_add(struct pp_sites *sites, uint8_t *at, uint8_t *call);
/* The sites must lie in one segment of code. Returns 0 or a negative errno. */
int pp_sites_patch(const struct pp_sites *sites);

#endif
