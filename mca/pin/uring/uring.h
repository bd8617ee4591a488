/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices on a ring of the caller's, for the calls of <pinpool/uring.h>. A registration's handle is
   the number of its slot, an int. */
#ifndef PP_MCA_PIN_URING_URING_H
#define PP_MCA_PIN_URING_URING_H

#include "mca/pin/base/pin.h"

#include <pinpool/uring.h>

int pp_uring_device_on(struct io_uring *ring, struct pinpool_device *device);
int pp_uring_device_on_slots(struct io_uring *ring, unsigned first, unsigned count,
                             struct pinpool_device *device);
/* NULL for another kind of device. */
struct io_uring *pp_uring_ring_of(const struct pinpool_device *device);

#endif
