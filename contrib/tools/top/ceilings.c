/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits that the node's processes share, and how full they are. */
#include "contrib/tools/common/device.h"
#include "contrib/tools/common/machine.h"
#include "contrib/tools/common/output.h"
#include "contrib/tools/top/sample.h"
#include "opal/sys/cgroup.h"
#include "opal/util/compiler.h"
#include "opal/util/saturating.h"

#include <stdlib.h>
#include <string.h>

/* Each takes a dozen files to examine. */
#define MAX_CGROUPS 64

void sample_gap(struct sample *sample, char *text)
{
    sample->gaps = pp_grow(sample->gaps, sample->gap_count, sizeof text);
    sample->gaps[sample->gap_count++] = text;
}

/* Finds it, or adds it with nothing used. */
static struct ceiling *ceiling_of(struct sample *sample, const char *key, const char *subject,
                                  bool counts_bytes, uint64_t limit)
{
    struct ceiling wanted = {.key = key, .counts_bytes = counts_bytes, .limit = limit};

    (void)snprintf(wanted.subject, sizeof wanted.subject, "%s", subject);
    for (size_t i = 0; i < sample->ceiling_count; i++) {
        struct ceiling *ceiling = &sample->ceilings[i];
        if (strcmp(ceiling->key, key) == 0 && strcmp(ceiling->subject, wanted.subject) == 0)
            return ceiling;
    }
    sample->ceilings = pp_grow(sample->ceilings, sample->ceiling_count, sizeof wanted);
    sample->ceilings[sample->ceiling_count] = wanted;
    return &sample->ceilings[sample->ceiling_count++];
}

static void charge(struct ceiling *ceiling, uint64_t amount)
{
    ceiling->used = pp_saturating_sum(ceiling->used, amount);
}

/* Only the kernel's figures go into a ceiling: any user can make up a pool's. */
static uint64_t kernels_bytes(const struct process *process)
{
    return PP_MAX(process->kernel_pinned_bytes, process->locked_bytes);
}

static void add_ram(struct sample *sample)
{
    struct ceiling *ram = ceiling_of(sample, "ram", "", true, sample->ram);

    for (size_t i = 0; i < sample->process_count; i++)
        charge(ram, kernels_bytes(&sample->processes[i]));
}

/* io_uring compares all of a user's processes together with the limit of the one that asks. */
static void add_users(struct sample *sample)
{
    for (size_t i = 0; i < sample->process_count; i++) {
        const struct process *process = &sample->processes[i];
        if (!process->uses_io_uring || process->memlock_bytes == UINT64_MAX)
            continue;
        struct ceiling *user = ceiling_of(sample, "io_uring_user", process->user, true, UINT64_MAX);
        user->limit = PP_MIN(user->limit, process->memlock_bytes);
        charge(user, process->kernel_pinned_bytes);
    }
}

static void add_translation_table(struct sample *sample, const char *device)
{
    struct pp_fact size;

    pp_rdma_translation_table(&pp_live_root, pp_rdma_driver(&pp_live_root, device), &size);
    if (!size.known)
        sample_gap(sample, pp_format("the translation table of %s: %s", device, size.origin));
    if (!size.known || size.value == UINT64_MAX)
        return;
    struct ceiling *table = ceiling_of(sample, "translation_table", device, true, size.value);
    for (size_t i = 0; i < sample->process_count; i++)
        if (pp_span_lists(pp_span_of(sample->processes[i].devices), ',', device))
            charge(table, sample->processes[i].kernel_pinned_bytes);
}

/* Opening a device is slow, and takes one of its contexts, so each is asked once. 0 for unknown. */
static uint64_t max_mr_of(const char *device)
{
    static struct {
        char name[PP_RDMA_NAME_MAX];
        uint64_t max_mr;
    } asked[MAX_ADAPTERS];
    struct pinpool_device pin;
    size_t i = 0;

    while (i < MAX_ADAPTERS - 1 && asked[i].max_mr && strcmp(asked[i].name, device) != 0)
        i++;
    if (strcmp(asked[i].name, device) == 0)
        return asked[i].max_mr;
    if (pp_open_pin_device(device, &pin) != 0)
        return 0;
    if (pin.close)
        pin.close(pin.context);
    (void)snprintf(asked[i].name, sizeof asked[i].name, "%s", device);
    return asked[i].max_mr = pin.max_registrations;
}

static void add_registration_count(struct sample *sample, const char *device)
{
    uint64_t limit = max_mr_of(device), count;

    if (limit && pp_count_regions(device, &count) == 0)
        charge(ceiling_of(sample, "max_mr", device, false, limit), count);
    else
        sample_gap(sample, pp_format("the registrations on %s: it does not tell", device));
}

static void add_group(struct sample *sample, const char *key, bool counts_bytes,
                      const struct pp_cgroup_limit *group)
{
    if (!group->limit.known || group->limit.value == UINT64_MAX || !group->use_is_known)
        return;
    const char *folder = group->limit.origin;
    const char *slash = strrchr(folder, '/');
    char *subject = pp_format("%s%s%.*s", group->device, *group->device ? " " : "",
                              slash ? (int)(slash - folder) : 0, folder);
    ceiling_of(sample, key, subject, counts_bytes, group->limit.value)->used = group->used;
    free(subject);
}

static void add_groups_of(struct sample *sample, struct pp_process process,
                          const struct pp_names *devices)
{
    struct pp_cgroup_limit group;

    pp_cgroup_memory(process, PP_CGROUP_FULLEST, &group);
    add_group(sample, "cgroup_memory", true, &group);
    for (size_t i = 0; i < devices->count; i++) {
        pp_cgroup_rdma(process, devices->items[i], PP_CGROUP_FULLEST, &group);
        add_group(sample, "cgroup_rdma", false, &group);
    }
}

static void add_cgroups(struct sample *sample, const struct pp_names *devices)
{
    char *seen[MAX_CGROUPS], buffer[4096];
    size_t count = 0, i = 0;

    for (; i < sample->process_count && count < MAX_CGROUPS; i++) {
        struct pp_process process = {&pp_live_root, sample->processes[i].pid};
        struct pp_span groups;
        size_t match = 0;

        if (pp_read_briefly(process.pid, "cgroup", buffer, sizeof buffer, &groups) != 0)
            continue;
        while (match < count && !pp_span_is(groups, seen[match]))
            match++;
        if (match == count) {
            seen[count++] = pp_format("%.*s", PP_SPAN_ARGS(groups));
            add_groups_of(sample, process, devices);
        }
    }
    if (i < sample->process_count)
        sample_gap(sample, pp_format("the limits of cgroups after the first %d", MAX_CGROUPS));
    while (count)
        free(seen[--count]);
}

void sample_ceilings(struct sample *sample)
{
    struct pp_names devices;

    (void)pp_root_list(&pp_live_root, PP_RDMA_CLASS, &devices);
    add_ram(sample);
    for (size_t i = 0; i < devices.count; i++) {
        add_translation_table(sample, devices.items[i]);
        add_registration_count(sample, devices.items[i]);
    }
    add_users(sample);
    add_cgroups(sample, &devices);
    pp_names_free(&devices);
}
