/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/rdma.h"

#include "opal/util/pages.h"
#include "opal/util/parse/span.h"
#include "opal/util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define MLX4_PARAMETERS "/sys/module/mlx4_core/parameters"
#define MTHCA_PARAMETERS "/sys/module/ib_mthca/parameters"

static enum pp_rdma_driver driver_by_name(struct pp_span name)
{
    if (pp_span_skip(&name, "mlx4"))
        return PP_RDMA_MLX4;
    (void)pp_span_skip(&name, "ib_");
    return pp_span_skip(&name, "mthca") ? PP_RDMA_MTHCA : PP_RDMA_OTHER;
}

enum pp_rdma_driver pp_rdma_driver(const struct pp_root *root, const char *device)
{
    enum pp_rdma_driver driver = driver_by_name(pp_span_of(device));
    struct pp_file uevent;
    struct pp_span name;

    /* udev may have renamed the device after its slot, as in ibp3s0. */
    if (driver != PP_RDMA_OTHER ||
        pp_root_read(root, &uevent, PP_RDMA_CLASS "/%s/device/uevent", device) != 0)
        return driver;
    if (pp_span_field(pp_span_of(uevent.text), "DRIVER=", &name))
        driver = driver_by_name(name);
    free(uevent.text);
    return driver;
}

static int read_parameter(const struct pp_root *root, const char *folder, const char *name,
                          uint64_t *value, struct pp_fact *bytes)
{
    int error = pp_root_read_number(root, value, "%s/%s", folder, name);

    if (error)
        pp_fact_unknown(bytes, "%s/%s: %s", folder, name, pp_root_error(error));
    return error;
}

static bool table_bytes(uint64_t segments, uint64_t log_per_segment, uint64_t *bytes)
{
    return segments && log_per_segment < 32 &&
           !__builtin_mul_overflow(segments, (uint64_t)pp_page_size << log_per_segment, bytes);
}

static void mlx4_table(const struct pp_root *root, struct pp_fact *bytes)
{
    uint64_t log_segments, log_per_segment, size;

    if (read_parameter(root, MLX4_PARAMETERS, "log_num_mtt", &log_segments, bytes) ||
        read_parameter(root, MLX4_PARAMETERS, "log_mtts_per_seg", &log_per_segment, bytes))
        return;
    if (log_segments == 0)
        pp_fact_unknown(bytes, "mlx4_core's log_num_mtt is 0, which leaves the size to the driver");
    else if (log_segments >= 64 ||
             !table_bytes((uint64_t)1 << log_segments, log_per_segment, &size))
        pp_fact_unknown(bytes, MLX4_PARAMETERS " holds values out of range");
    else
        pp_fact_set(bytes, size,
                    "mlx4_core: 2^(log_num_mtt %" PRIu64 " + log_mtts_per_seg %" PRIu64
                    ") pages of %s",
                    log_segments, log_per_segment, PP_SIZE(pp_page_size));
}

static void mthca_table(const struct pp_root *root, struct pp_fact *bytes)
{
    uint64_t segments, log_per_segment, size, reserved = 0;

    if (read_parameter(root, MTHCA_PARAMETERS, "num_mtt", &segments, bytes) ||
        read_parameter(root, MTHCA_PARAMETERS, "log_mtts_per_seg", &log_per_segment, bytes))
        return;
    /* A driver without this parameter sets nothing aside. */
    int error = read_parameter(root, MTHCA_PARAMETERS, "fmr_reserved_mtts", &reserved, bytes);
    if (error && error != -ENOENT)
        return;
    if (reserved > segments || !table_bytes(segments - reserved, log_per_segment, &size))
        pp_fact_unknown(bytes, MTHCA_PARAMETERS " holds values out of range");
    else
        pp_fact_set(bytes, size,
                    "ib_mthca: (num_mtt %" PRIu64 " - fmr_reserved_mtts %" PRIu64
                    ") x 2^(log_mtts_per_seg %" PRIu64 ") pages of %s",
                    segments, reserved, log_per_segment, PP_SIZE(pp_page_size));
}

void pp_rdma_translation_table(const struct pp_root *root, enum pp_rdma_driver driver,
                               struct pp_fact *bytes)
{
    if (driver == PP_RDMA_MLX4)
        mlx4_table(root, bytes);
    else if (driver == PP_RDMA_MTHCA)
        mthca_table(root, bytes);
    else
        pp_fact_set(bytes, UINT64_MAX, "only mlx4 and mthca have a table of fixed size");
}
