/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/devices.h"

#include "contrib/tools/common/machine.h"
#include "contrib/tools/common/procfs.h"
#include "contrib/tools/doctor/record.h"
#include "opal/sys/rdma.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static const char *extra_path(struct exam *exam, const struct device *device, const char *name)
{
    return exam_text(exam, RECORD_EXTRAS "/devices/%s/%s", device->name, name);
}

static void take_figure(struct exam *exam, const struct device *device, const char *name,
                        uint64_t value, struct pp_fact *fact)
{
    pp_fact_set(fact, value, "%s", device->name);
    record_file(exam->recorder, extra_path(exam, device, name),
                pp_span_of(exam_text(exam, "%" PRIu64 "\n", value)), NULL);
}

static void replay_figure(struct exam *exam, const struct device *device, const char *name,
                          struct pp_fact *fact)
{
    uint64_t value;

    if (pp_root_read_number(&exam->quiet, &value, "%s", extra_path(exam, device, name)) == 0)
        take_figure(exam, device, name, value, fact);
}

static void query(struct exam *exam, struct device *device)
{
    struct pinpool_device pin = {0};
    uint64_t count;

    if (pp_count_regions(device->name, &count) == 0)
        take_figure(exam, device, "mr_count", count, &device->mr_count);
    if (pp_open_pin_device(device->name, &pin) != 0) {
        exam_gap(exam, "max_mr and max_mr_size of %s: %s", device->name, pinpool_last_error());
        return;
    }
    if (pin.max_registrations)
        take_figure(exam, device, "max_mr", pin.max_registrations, &device->max_mr);
    take_figure(exam, device, "max_mr_size", pin.max_length ? pin.max_length : UINT64_MAX,
                &device->max_mr_size);
    if (pin.close)
        pin.close(pin.context);
}

/* udev may have named the device after its slot, so the name is the last resort. */
static const char *driver_of(struct exam *exam, const char *name)
{
    struct pp_span driver = pp_span_of(strncmp(name, "efa", strlen("efa")) == 0 ? "efa" : "");
    struct pp_file uevent;

    if (pp_root_read(&exam->root, &uevent, PP_RDMA_CLASS "/%s/device/uevent", name) == 0)
        (void)pp_span_field(pp_span_of(exam_adopt(exam, uevent.text)), "DRIVER=", &driver);
    return exam_text(exam, "%.*s", PP_SPAN(driver));
}

static uint64_t count_open_adapters(struct exam *exam)
{
    const char *path = RECORD_EXTRAS "/open_adapters";
    struct pp_descriptors open;
    uint64_t count = 0;

    if (!pp_root_is_live(&exam->root)) {
        (void)pp_root_read_number(&exam->root, &count, "%s", path);
    } else if (!exam->is_of_caller && pp_scan_descriptors(exam->chain[0].pid, NULL, &open) == 0) {
        count = (uint64_t)__builtin_popcountll(open.uverbs);
        record_file(exam->recorder, path, pp_span_of(exam_text(exam, "%" PRIu64 "\n", count)),
                    NULL);
    }
    return PP_MIN(count, MAX_DEVICES);
}

void read_devices(struct exam *exam)
{
    struct pp_names names;
    int error = pp_root_list(&exam->quiet, PP_RDMA_CLASS, &names);

    if (error && error != -ENOENT)
        exam_gap(exam, PP_RDMA_CLASS ": %s", pp_root_error(error));
    if (names.count > MAX_DEVICES)
        exam_gap(exam, "RDMA devices after the first %d", MAX_DEVICES);
    for (size_t i = 0; i < PP_MIN(names.count, MAX_DEVICES); i++) {
        struct device *device = &exam->devices[exam->device_count++];

        device->name = exam_text(exam, "%s", names.items[i]);
        record_folder(exam->recorder, exam_text(exam, PP_RDMA_CLASS "/%s", device->name));
        device->driver = driver_of(exam, device->name);
        if (pp_root_is_live(&exam->root)) {
            query(exam, device);
        } else {
            replay_figure(exam, device, "max_mr", &device->max_mr);
            replay_figure(exam, device, "max_mr_size", &device->max_mr_size);
            replay_figure(exam, device, "mr_count", &device->mr_count);
        }
    }
    pp_names_free(&names);
    exam->adapters = count_open_adapters(exam);
    if (!exam->adapters)
        exam->adapters = PP_MAX(exam->device_count, 1);
}
