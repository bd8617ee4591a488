/* SPDX-License-Identifier: BSD-3-Clause */
/* The components. Whether one is usable is found out by starting it. */
#include "contrib/tools/info/info.h"
#include "mca/kind/base/kinds.h"
#include "mca/monitor/base/monitor.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <errno.h>
#include <pinpool/component_mpool.h>
#include <stdio.h>
#include <string.h>

static void shed_nothing(void *owner, struct pinpool_amount wanted)
{
    (void)owner, (void)wanted;
}

static int try_mpool(const struct pp_mca *mca, const struct pinpool_component *component)
{
    const struct pinpool_mpool_component *mpool = (const struct pinpool_mpool_component *)component;
    const struct pinpool_amount unlimited = {PINPOOL_UNLIMITED, PINPOOL_UNLIMITED};
    const struct pinpool_share_terms terms = {.device_name = INFO_TRIAL_DEVICE,
                                              .total = unlimited,
                                              .process_limit = unlimited,
                                              .local_size = 1,
                                              .shed = shed_nothing};
    void *share;
    int error = mpool->join(pp_mca_host(mca), &terms, &share);

    if (!error)
        mpool->leave(share);
    return error;
}

static int open_pin(const struct pp_mca *mca, const struct pinpool_component *component,
                    struct pinpool_device *device)
{
    *device = (struct pinpool_device){0};
    return ((const struct pinpool_pin_component *)component)->open(pp_mca_host(mca), device);
}

void info_close_device(const struct pinpool_device *device)
{
    if (device->close)
        device->close(device->context);
}

const char *info_open_device(const struct pp_mca *mca, struct pinpool_device *device)
{
    struct pp_component_list selected;

    pp_mca_select(mca, "pin", &selected);
    for (size_t i = 0; i < selected.count; i++) {
        if (open_pin(mca, selected.items[i], device) == 0)
            return selected.items[i]->name;
    }
    *device = (struct pinpool_device){0};
    return NULL;
}

static int try_pin(const struct pp_mca *mca, const struct pinpool_component *component)
{
    struct pinpool_device device;
    int error = open_pin(mca, component, &device);

    if (!error)
        info_close_device(&device);
    return error;
}

static const struct framework {
    const char *name;
    int (*try)(const struct pp_mca *mca, const struct pinpool_component *component);
    bool stacks; /* all that are selected and usable are used, not just the first */
} frameworks[] = {
    {"mpool", try_mpool, false},
    {"pin", try_pin, false},
    {"monitor", pp_monitor_try, true},
    {"kind", pp_kind_try, true},
};

static json_t *new_row(const char *framework, const char *name)
{
    return pp_need(json_pack("{so so sn sn sn sb sb sb sn sn}", "framework",
                             pp_json_text(framework), "name", pp_json_text(name), "summary",
                             "priority", "file", "usable", false, "selected", false, "in_use",
                             false, "reason", "warning"));
}

static void keep_warning(void *row, enum pinpool_log_level level, const char *message)
{
    if (level <= PINPOOL_LOG_WARNING)
        info_set(row, "warning", pp_json_text(message));
}

static json_t *try_component(const struct pp_mca *mca, const struct framework *framework,
                             const struct pinpool_component *component)
{
    json_t *row = new_row(framework->name, component->name);
    unsigned failures = pp_failure_count();

    pinpool_set_log_handler(keep_warning, row);
    int error = framework->try(mca, component);
    pinpool_set_log_handler(NULL, NULL);
    if (error) {
        info_set(
            row, "reason",
            pp_json_text(failures == pp_failure_count() ? strerror(-error) : pinpool_last_error()));
        if (framework->stacks)
            info_set(row, "warning", json_null()); /* it gave the same reason */
    }
    info_set(row, "usable", json_boolean(!error));
    info_set(row, "summary", pp_json_text(component->summary));
    info_set(row, "priority", json_integer(component->priority));
    info_set(row, "file", pp_json_text(pp_mca_component_file(mca, component)));
    return row;
}

static bool is_selected(const struct pp_mca *mca, const struct pinpool_component *component)
{
    struct pp_component_list selected;

    pp_mca_select(mca, component->framework, &selected);
    for (size_t i = 0; i < selected.count; i++) {
        if (selected.items[i] == component)
            return true;
    }
    return false;
}

/* Why a usable component is not in use, or NULL if it is. taken is one that is in use before it. */
static json_t *why_unused(const struct pp_mca *mca, const struct framework *framework,
                          const struct pinpool_component *component, const char *taken)
{
    if (!is_selected(mca, component))
        return pp_need(json_sprintf(component->priority < 0
                                        ? "it is used only if the parameter %s names it"
                                        : "the parameter %s leaves it out",
                                    framework->name));
    if (framework->stacks)
        return pp_mca_number(mca, "mpi_leave_pinned") ? NULL
                                                      : pp_json_text("mpi_leave_pinned is off");
    return taken ? pp_need(json_sprintf("%s comes first", taken)) : NULL;
}

static void gather_framework(json_t *rows, const struct pp_mca *mca,
                             const struct framework *framework)
{
    const struct pp_absent_component *absent;
    struct pp_component_list known;
    const char *taken = NULL;

    pp_mca_components(mca, framework->name, &known);
    for (size_t i = 0; i < known.count; i++) {
        json_t *row = try_component(mca, framework, known.items[i]);
        info_set(row, "selected", json_boolean(is_selected(mca, known.items[i])));
        if (info_flag(row, "usable")) {
            json_t *reason = why_unused(mca, framework, known.items[i], taken);
            info_set(row, "in_use", json_boolean(!reason));
            info_set(row, "reason", reason ? reason : json_null());
            taken = reason ? taken : info_text(row, "name");
        }
        info_append(rows, row);
    }
    for (size_t i = 0; (absent = pp_mca_absent_at(mca, i)); i++) {
        if (strcmp(absent->framework, framework->name) != 0)
            continue;
        json_t *row = new_row(absent->framework, absent->name);
        info_set(row, "reason", pp_json_text(absent->reason));
        info_append(rows, row);
    }
}

json_t *info_gather_components(const struct pp_mca *mca)
{
    json_t *rows = pp_need(json_array());

    for (size_t i = 0; i < PP_COUNT_OF(frameworks); i++)
        gather_framework(rows, mca, &frameworks[i]);
    return rows;
}

static void print_detail(const json_t *row, const char *key, const char *lead)
{
    if (info_text(row, key))
        pp_print_line("%24s%s%s", "", lead, info_text(row, key));
}

void info_print_components(const json_t *components)
{
    const json_t *row;

    pp_print_line("Components");
    for (size_t i = 0; (row = json_array_get(components, i)); i++) {
        const char *reason = info_text(row, "reason");
        pp_print_line("  %-7s %-13s %s%s", info_text(row, "framework"), info_text(row, "name"),
                      info_flag(row, "in_use")   ? "in use"
                      : info_flag(row, "usable") ? "usable, but "
                                                 : "not usable: ",
                      reason ? reason : "");
        print_detail(row, "summary", "");
        print_detail(row, "file", "from ");
        print_detail(row, "warning", "warning: ");
    }
}
