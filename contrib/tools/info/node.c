/* SPDX-License-Identifier: BSD-3-Clause */
/* The live members of this user's grdma ledgers. */
#include "contrib/tools/common/ledgers.h"
#include "contrib/tools/info/info.h"
#include "opal/util/compiler.h"

#include <inttypes.h>
#include <string.h>

#define BAR_WIDTH 30

static json_t *both_units(struct pinpool_amount amount)
{
    return json_pack("{so so}", "bytes", pp_json_amount(amount.bytes), "objects",
                     pp_json_amount(amount.objects));
}

static json_t *describe_member(const struct pp_surveyed_member *member)
{
    json_t *row = pp_need(json_object());

    info_set(row, "slot", pp_json_amount(member->slot));
    info_set(row, "pid", pp_json_amount(member->pid));
    info_set(row, "command", pp_json_text(member->command));
    info_set(row, "local_size", pp_json_amount(member->local_size));
    info_set(row, "total", both_units(member->total));
    info_set(row, "share", both_units(member->share));
    info_set(row, "floor", both_units(member->floor));
    info_set(row, "pinned", both_units(member->pinned));
    info_set(row, "borrowed", both_units(member->borrowed));
    info_set(row, "overdue", json_boolean(member->overdue));
    return row;
}

static void add_ledger(void *ledgers, const struct pp_surveyed_ledger *ledger)
{
    if (ledger->device && strcmp(ledger->device, INFO_TRIAL_DEVICE) == 0)
        return;
    json_t *row = pp_need(json_object());
    json_t *members = pp_need(json_array());
    for (size_t i = 0; i < ledger->member_count; i++)
        info_append(members, describe_member(&ledger->members[i]));
    info_set(row, "path", pp_json_text(ledger->path));
    info_set(row, "device", pp_json_text(ledger->device));
    info_set(row, "problem", pp_json_text(ledger->problem));
    info_set(row, "members", members);
    info_append(ledgers, row);
}

json_t *info_gather_node(const struct pp_mca *mca)
{
    const char *directory = pp_mca_param(mca, "mpool_grdma_directory")->text;
    json_t *node = pp_need(json_object());
    json_t *ledgers = pp_need(json_array());
    int error = pp_grdma_survey(directory, add_ledger, ledgers);

    info_set(node, "directory", pp_json_text(directory));
    info_set(node, "problem", pp_json_text(error ? pinpool_last_error() : NULL));
    info_set(node, "ledgers", ledgers);
    return node;
}

static uint64_t bytes_of(const json_t *member, const char *key)
{
    return info_amount(json_object_get(member, key), "bytes");
}

/* A share without a limit has no end to draw. */
static uint64_t drawn_share(const json_t *member)
{
    uint64_t share = bytes_of(member, "share");

    return share == UINT64_MAX ? bytes_of(member, "pinned") : share;
}

static unsigned cells(uint64_t bytes, uint64_t scale)
{
    unsigned rounded = (unsigned)((double)bytes / (double)scale * BAR_WIDTH + 0.5);

    return bytes ? PP_MAX(rounded, 1) : 0;
}

static void print_member(const json_t *member, uint64_t scale)
{
    unsigned share = cells(drawn_share(member), scale);
    unsigned pinned = cells(bytes_of(member, "pinned"), scale);
    char bar[BAR_WIDTH + 1] = "";

    memset(bar, '+', pinned);
    memset(bar, '.', share);
    memset(bar, '#', PP_MIN(pinned, share));
    pp_print_line("  %7" PRIu64 " %-15s %10s %10s %10s %10s %7" PRIu64 "  %s%s",
                  info_amount(member, "pid"), info_text(member, "command"),
                  PP_SIZE(bytes_of(member, "total")), PP_SIZE(bytes_of(member, "share")),
                  PP_SIZE(bytes_of(member, "pinned")), PP_SIZE(bytes_of(member, "borrowed")),
                  info_amount(json_object_get(member, "pinned"), "objects"), bar,
                  info_flag(member, "overdue") ? "  (not answering)" : "");
}

static void print_members(const json_t *members)
{
    uint64_t scale = 1;
    uint64_t pinned = 0;
    const json_t *member;

    for (size_t i = 0; (member = json_array_get(members, i)); i++) {
        scale = PP_MAX(scale, PP_MAX(drawn_share(member), bytes_of(member, "pinned")));
        pinned += bytes_of(member, "pinned");
    }
    pp_print_line("  %7s %-15s %10s %10s %10s %10s %7s  %s", "PID", "COMMAND", "TOTAL", "SHARE",
                  "PINNED", "BORROWED", "REGS", "# pinned  . free  + borrowed");
    for (size_t i = 0; (member = json_array_get(members, i)); i++)
        print_member(member, scale);
    pp_print_line("  %7s %-15s %32s", "", "all", PP_SIZE(pinned));
}

static void print_ledger(const json_t *ledger)
{
    const json_t *members = json_object_get(ledger, "members");
    const char *device = info_text(ledger, "device");

    pp_print_line("Ledger of %s%s in %s", device ? "device " : "an unknown device",
                  device ? device : "", info_text(ledger, "path"));
    if (info_text(ledger, "problem"))
        pp_print_line("  cannot be read: %s", info_text(ledger, "problem"));
    else if (!json_array_size(members))
        pp_print_line("  no live member; the next process to join clears it");
    else
        print_members(members);
}

void info_print_node(const json_t *node)
{
    const json_t *ledgers = json_object_get(node, "ledgers");
    const json_t *ledger;

    if (info_text(node, "problem"))
        pp_print_line("Ledgers: %s", info_text(node, "problem"));
    else if (!json_array_size(ledgers))
        pp_print_line("Ledgers: this user has none in %s", info_text(node, "directory"));
    for (size_t i = 0; (ledger = json_array_get(ledgers, i)); i++)
        print_ledger(ledger);
}
