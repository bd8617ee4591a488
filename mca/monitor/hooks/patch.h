/* SPDX-License-Identifier: BSD-3-Clause */
/* Redirecting system calls in the code of one loaded object. Patches are never taken back. */
#ifndef PP_MCA_MONITOR_HOOKS_PATCH_H
#define PP_MCA_MONITOR_HOOKS_PATCH_H

#include <stddef.h>
#include <stdint.h>

#define PP_MAX_SITES 48

struct pp_sites {
    size_t count;
    uint8_t *items[PP_MAX_SITES];
};

/* Adds the sites in the range that make this call and that nobody has patched. */
void pp_sites_find(struct pp_sites *sites, uint8_t *start, size_t length, long number);
/* The sites must lie in one segment of code. Returns 0 or a negative errno. */
int pp_sites_patch(const struct pp_sites *sites);

#endif
