/* SPDX-License-Identifier: BSD-3-Clause */
/* For --report: what each setting of --cache would have done with the program's calls. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_FORECAST_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_FORECAST_H

#include "contrib/tools/run/preload/meter.h"
#include "contrib/tools/run/preload/settings.h"

struct pp_run_forecast {
    _Atomic uint64_t hits;
    struct pp_meter pinned;
};

extern struct pp_run_forecast pp_run_forecasts[PP_RUN_ALL + 1];
/* The last reason for which a request could not be cached under any setting, or NULL. */
extern const char *_Atomic pp_run_why_not_caching;

/* The program has got this region. addr is NULL if no setting could keep it, whatever its access.
 */
void pp_run_forecast_hold(struct ibv_mr *mr, void *addr, size_t length, unsigned access,
                          uint64_t bytes);
/* The program is about to give it up. */
void pp_run_forecast_release(const struct ibv_mr *mr);
void pp_run_forecast_forget_domain(const struct ibv_pd *pd);
void pp_run_forecast_reset_in_child(void);

#endif
