/* SPDX-License-Identifier: BSD-3-Clause */
/* The machine's RDMA devices, and real registrations on them. */
#ifndef PP_CONTRIB_TOOLS_DOCTOR_DEVICES_H
#define PP_CONTRIB_TOOLS_DOCTOR_DEVICES_H

#include "contrib/tools/doctor/exam.h"

#include <pinpool.h>

/* Lists them. Their limits come from the devices themselves, or from a recording's extras. */
void read_devices(struct exam *exam);
/* Registers memory on each, or locks some if there is none, and notes how much was granted. */
void run_trials(struct exam *exam);

/* Through the library's own pin component: verbs on that device, or mlock for NULL. */
int open_pin_device(const char *rdma_name, struct pinpool_device *device);
/* The memory regions that exist on the device, as `rdma resource show` counts them. */
int count_regions(const char *rdma_name, uint64_t *count);

#endif
