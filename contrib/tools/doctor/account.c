/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/account.h"

#include "contrib/tools/common/output.h"
#include "contrib/tools/doctor/record.h"

#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_GROUPS 1024

static void take_user(struct exam *exam, const struct passwd *user)
{
    exam->account.name = exam_text(exam, "%.256s", user->pw_name);
    exam->account.gid = user->pw_gid;
    if (user->pw_dir && user->pw_dir[0] == '/')
        exam->account.home = exam_text(exam, "%.1024s", user->pw_dir);
}

static void take_group(struct exam *exam, const struct group *group)
{
    struct account *account = &exam->account;

    if (account->group_count < MAX_GROUPS)
        account->groups[account->group_count++] =
            (struct membership){exam_text(exam, "%.256s", group->gr_name), group->gr_gid};
}

/* Through libc, since the users of a cluster are seldom in /etc/passwd. */
static void ask_name_service(struct exam *exam)
{
    const struct passwd *user = getpwuid((uid_t)exam->account.uid);
    gid_t gids[MAX_GROUPS];
    int count = MAX_GROUPS;

    if (!user)
        return;
    take_user(exam, user);
    (void)getgrouplist(exam->account.name, (gid_t)exam->account.gid, gids, &count);
    for (int i = 0; i < PP_MIN(count, MAX_GROUPS); i++) {
        const struct group *group = getgrgid(gids[i]);
        if (group)
            take_group(exam, group);
    }
}

static void find_user(struct exam *exam, FILE *stream)
{
    for (const struct passwd *user; !exam->account.name && (user = fgetpwent(stream));)
        if (user->pw_uid == exam->account.uid)
            take_user(exam, user);
}

static void find_groups(struct exam *exam, FILE *stream)
{
    for (const struct group *group; (group = fgetgrent(stream));) {
        bool is_member = group->gr_gid == exam->account.gid;
        for (char **name = group->gr_mem; name && *name; name++)
            is_member |= strcmp(*name, exam->account.name) == 0;
        if (is_member)
            take_group(exam, group);
    }
}

static void search_file(struct exam *exam, const char *path, void (*find)(struct exam *, FILE *))
{
    struct pp_file file;

    if (pp_root_read(&exam->quiet, &file, "%s", path) != 0)
        return;
    FILE *stream = fmemopen(file.text, file.length, "r");
    if (stream) {
        find(exam, stream);
        (void)fclose(stream);
    }
    free(file.text);
}

static void record_account(struct exam *exam)
{
    const struct account *account = &exam->account;
    const char *user =
        exam_text(exam, "%s:x:%" PRIu64 ":%" PRIu64 "::%s:\n", account->name, account->uid,
                  (uint64_t)(gid_t)account->gid, account->home ? account->home : "");
    struct pp_file groups;
    FILE *stream = pp_need(open_memstream(&groups.text, &groups.length));

    for (size_t i = 0; i < account->group_count; i++)
        (void)fprintf(stream, "%s:x:%" PRIu64 ":%s\n", account->groups[i].name,
                      account->groups[i].gid, account->name);
    (void)pp_need(fclose(stream) == 0 ? groups.text : NULL);
    record_file(exam->recorder, "/etc/passwd", pp_span_of(user), NULL);
    record_file(exam->recorder, "/etc/group", pp_span_of(groups.text), NULL);
    free(groups.text);
}

/* For a recording that was made by hand, and lacks /etc/passwd. */
static void ask_environment(struct exam *exam)
{
    const char *name = pp_environment_get(&exam->environment, "USER");
    const char *home = pp_environment_get(&exam->environment, "HOME");

    if (name)
        exam->account.name = exam_text(exam, "%.256s", name);
    if (home && home[0] == '/')
        exam->account.home = exam_text(exam, "%.1024s", home);
}

void read_account(struct exam *exam)
{
    struct account *account = &exam->account;

    account->uid = exam->has_status ? exam->status.uid : PP_NO_ID;
    account->gid = PP_NO_ID;
    account->groups = exam_allocate(exam, MAX_GROUPS * sizeof *account->groups);
    if (account->uid == PP_NO_ID)
        return;
    if (pp_root_is_live(&exam->root)) {
        ask_name_service(exam);
    } else {
        search_file(exam, "/etc/passwd", find_user);
        if (!account->name)
            ask_environment(exam);
        if (account->name)
            search_file(exam, "/etc/group", find_groups);
    }
    if (account->name)
        record_account(exam);
}
