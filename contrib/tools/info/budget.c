/* SPDX-License-Identifier: BSD-3-Clause */
/* The estimator's arithmetic, for the device that pinpool_open() would choose. */
#include "contrib/tools/info/info.h"
#include "mca/budget/estimator.h"

#include <inttypes.h>
#include <string.h>

static json_t *describe_ceiling(const struct pp_estimate *estimate,
                                const struct pp_ceiling *ceiling)
{
    json_t *row = pp_need(json_object());

    info_set(row, "key", pp_json_text(ceiling->key));
    info_set(row, "name", pp_json_text(ceiling->name));
    info_set(row, "unit", pp_json_text(ceiling->unit == PP_UNIT_BYTES ? "bytes" : "objects"));
    info_set(row, "scope", pp_json_text(pp_scope_name(ceiling->scope)));
    info_set(row, "limit", pp_json_fact(&ceiling->limit));
    info_set(row, "origin", pp_json_text(ceiling->limit.origin));
    info_set(row, "replaced", json_boolean(ceiling->replaced));
    info_set(row, "reserve", pp_json_amount(ceiling->reserve));
    info_set(row, "divisor", pp_json_amount(ceiling->divisor));
    info_set(row, "share", pp_json_amount(ceiling->share));
    info_set(row, "binds", json_boolean(ceiling == pp_estimate_binding(estimate, ceiling->unit)));
    return row;
}

static json_t *share_in(const struct pp_estimate *estimate, enum pp_unit unit)
{
    const struct pp_ceiling *binding = pp_estimate_binding(estimate, unit);

    return pp_json_amount(binding ? binding->share : PINPOOL_UNLIMITED);
}

static json_t *describe_estimate(const struct pp_estimate *estimate, const char *pin,
                                 const char *device)
{
    json_t *budget = pp_need(json_object());
    json_t *ceilings = pp_need(json_array());

    for (size_t i = 0; i < PP_CEILING_KINDS; i++)
        info_append(ceilings, describe_ceiling(estimate, &estimate->ceilings[i]));
    info_set(budget, "pin", pp_json_text(pin));
    info_set(budget, "device", pp_json_text(device));
    info_set(budget, "local_size", pp_json_fact(&estimate->launch.local_size));
    info_set(budget, "local_size_origin", pp_json_text(estimate->launch.local_size.origin));
    info_set(budget, "reserve_millionths", pp_json_amount(estimate->reserve_millionths));
    info_set(budget, "ceilings", ceilings);
    info_set(budget, "share",
             json_pack("{so so}", "bytes", share_in(estimate, PP_UNIT_BYTES), "objects",
                       share_in(estimate, PP_UNIT_OBJECTS)));
    return budget;
}

json_t *info_gather_budget(const struct pp_mca *mca)
{
    struct pinpool_device device;
    struct pp_estimate estimate;

    pp_raise_memlock_if_asked(mca);
    const char *pin = info_open_device(mca, &device);
    json_t *budget = pp_estimate_make(mca, &device, &estimate) == 0
                         ? describe_estimate(&estimate, pin, device.name)
                         : NULL;

    info_close_device(&device);
    return budget;
}

static void print_ceiling(const json_t *row)
{
    bool in_bytes = strcmp(info_text(row, "unit"), "bytes") == 0;
    struct pp_size_text limit = info_format(info_amount(row, "limit"), in_bytes);
    const char *name = info_text(row, "name");
    const char *origin = info_text(row, "origin");

    if (json_is_null(json_object_get(row, "limit"))) {
        pp_print_line("  %-42s unknown (%s)", name, origin);
    } else if (info_amount(row, "limit") == UINT64_MAX) {
        pp_print_line("  %-42s unlimited (%s)", name, origin);
    } else if (info_flag(row, "replaced")) {
        pp_print_line("  %-42s %s (%s), replaced by mpool_base_max_registered", name, limit.text,
                      origin);
    } else {
        pp_print_line("  %-42s (%s - %s) / %" PRIu64 " = %s%s", name, limit.text,
                      info_format(info_amount(row, "reserve"), in_bytes).text,
                      info_amount(row, "divisor"),
                      info_format(info_amount(row, "share"), in_bytes).text,
                      info_flag(row, "binds") ? "   <- binds" : "");
        pp_print_line("  %-42s per %s (%s)", "", info_text(row, "scope"), origin);
    }
}

void info_print_budget(const json_t *budget)
{
    const json_t *share = json_object_get(budget, "share");
    uint64_t local_size = info_amount(budget, "local_size");
    const json_t *row;

    if (info_text(budget, "pin"))
        pp_print_line("Budget on device %s (pin %s)", info_text(budget, "device"),
                      info_text(budget, "pin"));
    else
        pp_print_line("Budget on a device of the program's own (no pin component is usable)");
    pp_print_line("  %-42s %s (%s)", "local processes",
                  local_size == UINT64_MAX ? "unknown, taken as 1"
                                           : info_format(local_size, false).text,
                  info_text(budget, "local_size_origin"));
    pp_print_line("  %-42s (limit - %g%% reserve) / processes that share it", "each ceiling gives",
                  (double)info_amount(budget, "reserve_millionths") / 10000);
    for (size_t i = 0; (row = json_array_get(json_object_get(budget, "ceilings"), i)); i++)
        print_ceiling(row);
    pp_print_line("  %-42s %s; registrations: %s", "this process's share",
                  info_format(info_amount(share, "bytes"), true).text,
                  info_format(info_amount(share, "objects"), false).text);
}
