/* SPDX-License-Identifier: BSD-3-Clause */
/* BAR1 is the window through which other PCI devices reach a GPU's memory. What all processes have
   registered must fit in it. */
#ifndef PP_MCA_KIND_CUDA_BAR1_H
#define PP_MCA_KIND_CUDA_BAR1_H

#include "opal/sys/root.h"

/* Its size, or 0 if that is not known. bus_id is as CUDA gives it, such as "0000:3B:00.0". */
uint64_t pp_cuda_bar1_size(const struct pp_root *root, const char *bus_id);

#endif
