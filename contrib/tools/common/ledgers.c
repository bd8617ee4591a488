/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/common/ledgers.h"

#include "mca/mpool/grdma/folder.h"
#include "mca/mpool/grdma/segment.h"
#include "mca/mpool/grdma/shares.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct survey {
    struct pp_surveyed_ledger result;
    struct pp_folder folder;
    struct pp_ledger_header header;
    struct pp_surveyed_member members[PP_LEDGER_SLOTS];
    struct pp_shares shares;
};

static void set_amount(struct pinpool_amount *amount, unsigned unit, uint64_t value)
{
    *(unit == PP_LEDGER_BYTES ? &amount->bytes : &amount->objects) = value;
}

static void describe(struct pp_surveyed_member *member, const struct pp_peer *peer,
                     const struct pp_slot *slot)
{
    member->pid = peer->record.pid;
    memcpy(member->command, peer->record.command, sizeof member->command);
    member->local_size = peer->record.job.local_size;
    member->overdue = pp_ticket_is_after(slot->mailbox.overdue, slot->mailbox.answered);
    for (unsigned unit = 0; unit < PP_LEDGER_UNITS; unit++) {
        const struct pp_bound *bounds = peer->record.job.bounds[unit];
        uint64_t share = peer->share[unit];
        uint64_t used = slot->used[unit];
        set_amount(&member->total, unit,
                   PP_MIN(bounds[PP_LEDGER_NODE].limit, bounds[PP_LEDGER_CGROUP].limit));
        set_amount(&member->share, unit, share);
        set_amount(&member->floor, unit, share == PINPOOL_UNLIMITED ? share : pp_floor_of(share));
        set_amount(&member->pinned, unit, used);
        set_amount(&member->borrowed, unit, pp_excess(used, share));
    }
}

static int list_members(struct survey *survey, const struct pp_segment *segment)
{
    struct pp_shares *shares = &survey->shares;

    if (!pp_shares_refresh(shares, segment))
        return pp_fail(-EPROTO, "the ledger's shared memory is damaged");
    for (unsigned slot = 0; slot < shares->extent; slot++) {
        if (shares->peers[slot].member_id &&
            !pp_folder_is_locked(&survey->folder, PP_LEDGER_FIRST_SLOT_BYTE + slot, 1))
            pp_shares_forget(shares, slot);
    }
    for (unsigned slot = 0; slot < shares->extent; slot++) {
        if (!shares->peers[slot].member_id)
            continue;
        struct pp_surveyed_member *member = &survey->members[survey->result.member_count++];
        member->slot = slot;
        describe(member, &shares->peers[slot], &segment->slots[slot]);
    }
    return 0;
}

/* A ledger with no member is being made or was left by a crash, so a bad header is no fault. Once
   it has a member, its header no longer changes. */
static int read_ledger(struct survey *survey)
{
    bool in_use = pp_folder_is_locked(&survey->folder, PP_LEDGER_FIRST_SLOT_BYTE, 0);
    ssize_t size = pp_folder_read_header(&survey->folder, &survey->header);
    struct pp_segment *segment;

    if (size < 0)
        return (int)size;
    const char *fault = pp_header_fault(&survey->header, (size_t)size);
    survey->result.device = fault ? NULL : survey->header.device;
    if (!in_use)
        return 0;
    if (fault)
        return pp_fail(-EPROTO, "%s/ledger %s", survey->folder.path, fault);
    int error = pp_segment_attach(&survey->header, true, &segment);
    if (error)
        return pp_folder_is_current(&survey->folder) ? error : -ENOENT;
    error = list_members(survey, segment);
    pp_segment_detach(segment);
    return error;
}

static int survey_folder(const char *directory, const char *name,
                         void (*visit)(void *, const struct pp_surveyed_ledger *), void *context)
{
    struct survey *survey = calloc(1, sizeof *survey);

    if (!survey)
        return pp_fail(-ENOMEM, "out of memory while reading the ledgers");
    int error = pp_folder_of_name(&survey->folder, directory, name);
    if (!error) {
        int problem = pp_folder_open_read_only(&survey->folder);
        if (!problem)
            problem = read_ledger(survey);
        pp_folder_close(&survey->folder);
        survey->result.path = survey->folder.path;
        survey->result.problem = problem ? pinpool_last_error() : NULL;
        survey->result.members = survey->members;
        if (problem != -ENOENT)
            visit(context, &survey->result);
    }
    free(survey);
    return error;
}

static int is_ours(const struct dirent *entry)
{
    struct pp_folder_prefix prefix = pp_folder_prefix();

    return strncmp(entry->d_name, prefix.text, strlen(prefix.text)) == 0;
}

int pp_grdma_survey(const char *directory,
                    void (*visit)(void *context, const struct pp_surveyed_ledger *ledger),
                    void *context)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_ours, alphasort);
    int error = 0;

    if (count < 0)
        return pp_fail(-errno, "cannot look for ledgers in %s: %s", directory, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (!error)
            error = survey_folder(directory, entries[i]->d_name, visit, context);
        free(entries[i]);
    }
    free(entries);
    return error;
}
