/* SPDX-License-Identifier: BSD-3-Clause */
/* What a device can do with a region that pages on demand, as struct pinpool_device says it. */
#ifndef PP_MCA_PIN_VERBS_ON_DEMAND_H
#define PP_MCA_PIN_VERBS_ON_DEMAND_H

#include <infiniband/verbs.h>

uint64_t pp_verbs_on_demand_rights(const struct ibv_device_attr_ex *device);
uint64_t pp_verbs_max_on_demand_length(const struct ibv_device_attr_ex *device);

#endif
