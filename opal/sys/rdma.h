/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs says about RDMA devices. */
#ifndef PP_OPAL_SYS_RDMA_H
#define PP_OPAL_SYS_RDMA_H

#include "opal/sys/root.h"

#define PP_RDMA_CLASS "/sys/class/infiniband"
#define PP_RDMA_NAME_MAX 64

/* The drivers that keep registered pages in a table of a fixed size. */
enum pp_rdma_driver { PP_RDMA_OTHER, PP_RDMA_MLX4, PP_RDMA_MTHCA };

enum pp_rdma_driver pp_rdma_driver(const struct pp_root *root, const char *device);
/* The bytes that the driver's translation table covers; UINT64_MAX for PP_RDMA_OTHER. */
void pp_rdma_translation_table(const struct pp_root *root, enum pp_rdma_driver driver,
                               struct pp_fact *bytes);

#endif
