/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/processes.h"

#include "contrib/tools/common/machine.h"
#include "contrib/tools/common/procfs.h"
#include "opal/sys/cgroup.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_NAME 64
#define MAX_SCAN_SECONDS 5

enum { STAT_PARENT = 4, STAT_START_TIME = 22 };

/* The kernel cuts names to 15 bytes. A login's PAM service is its name, unless one is given. */
static const struct {
    enum role role;
    const char *names;
    const char *pam_service;
} roles[] = {
    {ROLE_SHELL, "sh,bash,dash,ash,ksh,mksh,zsh,csh,tcsh,fish", NULL},
    {ROLE_LOGIN, "sshd,login,su,sudo,runuser,cron,crond,atd,lightdm", NULL},
    {ROLE_LOGIN, "sshd-session", "sshd"},
    {ROLE_LOGIN, "gdm-session-wor", "gdm-password"},
    {ROLE_LOGIN, "sddm-helper", "sddm"},
    {ROLE_SYSTEMD, "systemd", NULL},
    {ROLE_SLURM, "slurmstepd,slurmd", NULL},
    {ROLE_PBS, "pbs_mom", NULL},
    {ROLE_GRID_ENGINE, "sge_shepherd,sge_execd", NULL},
    {ROLE_CONTAINER_RUNTIME, "containerd-shim,docker-containe,conmon", NULL},
};

/* In stat, the name stands between the first "(" and the last ")", and may hold both. */
static bool split_stat(struct pp_span text, struct pp_span *name, struct pp_span *fields)
{
    const char *open = memchr(text.start, '(', text.length);
    const char *close = memrchr(text.start, ')', text.length);

    if (!open || !close || close < open)
        return false;
    *name = (struct pp_span){open + 1, (size_t)(close - open) - 1};
    *fields = (struct pp_span){close + 1, text.length - (size_t)(close + 1 - text.start)};
    return true;
}

static struct pp_span stat_field(struct pp_span fields, int number)
{
    struct pp_span word = {0};

    for (int field = 3; field <= number; field++)
        (void)pp_span_word(&fields, &word);
    return word;
}

static void take_name(struct exam *exam, struct member *member, struct pp_span name)
{
    if (!member->name && name.length)
        member->name = exam_text(exam, "%.*s", (int)PP_MIN(name.length, MAX_NAME), name.start);
}

const char *process_file(struct exam *exam, struct pp_process process, const char *name)
{
    struct pp_file file;

    return pp_process_read(process, name, &file) == 0 ? exam_adopt(exam, file.text) : "";
}

/* Any of the three files may be missing from a recording. */
static void read_name_and_parent(struct exam *exam, struct member *member)
{
    struct pp_span value, fields;
    struct pp_file file;

    if (pp_process_read(member->process, "status", &file) == 0) {
        if (pp_span_field(pp_span_of(file.text), "Name:", &value))
            take_name(exam, member, value);
        if (pp_span_field(pp_span_of(file.text), "PPid:", &value))
            member->parent = pp_pid_from(value);
        if (!member->pid && pp_span_field(pp_span_of(file.text), "Pid:", &value))
            member->pid = PP_MAX(pp_pid_from(value), 0);
        free(file.text);
    }
    if ((!member->name || member->parent < 0) &&
        pp_process_read(member->process, "stat", &file) == 0) {
        if (split_stat(pp_span_of(file.text), &value, &fields)) {
            take_name(exam, member, value);
            member->parent = pp_pid_from(stat_field(fields, STAT_PARENT));
        }
        free(file.text);
    }
    if (!member->name && pp_process_read(member->process, "comm", &file) == 0) {
        take_name(exam, member, pp_span_trim(pp_span_of(file.text)));
        free(file.text);
    }
}

void read_member(struct exam *exam, const struct pp_root *root, pid_t pid, struct member *member)
{
    *member = (struct member){.process = {root, pid}, .pid = pid, .parent = -1};
    read_name_and_parent(exam, member);
    take_name(exam, member, pp_span_of("?"));
    member->has_limit = pp_process_memlock(member->process, &member->limit) == 0;
    for (size_t i = 0; i < PP_COUNT_OF(roles); i++) {
        if (pp_span_lists(pp_span_of(roles[i].names), ',', member->name)) {
            member->role = roles[i].role;
            member->pam_service = roles[i].pam_service ? roles[i].pam_service : member->name;
        }
    }
}

static bool process_exists(struct exam *exam, pid_t pid)
{
    return exam_exists(exam, pid ? exam_text(exam, "/proc/%d", (int)pid) : "/proc/self");
}

static const char *why_chain_ends(struct exam *exam, pid_t parent)
{
    if (parent < 0)
        return "its parent is unknown";
    for (size_t i = 0; i < exam->chain_length; i++)
        if (exam->chain[i].pid == parent)
            return "its parents form a loop";
    if (exam->chain_length == MAX_CHAIN)
        return "there are too many";
    return process_exists(exam, parent) ? NULL : "its parent is hidden or gone";
}

bool read_chain(struct exam *exam, pid_t pid)
{
    if (!process_exists(exam, pid))
        return false;
    for (;;) {
        struct member *member = &exam->chain[exam->chain_length++];

        read_member(exam, &exam->root, pid, member);
        if (!member->has_limit)
            exam_gap(exam, "the limits of %s: %s", exam_who(exam, member),
                     pp_root_error(pp_process_memlock(member->process, &member->limit)));
        pid = member->parent;
        if (pid == 0 || member->pid == 1)
            return true;
        const char *reason = why_chain_ends(exam, pid);
        if (reason) {
            exam_gap(exam, "the processes above %s: %s", exam_who(exam, member), reason);
            return true;
        }
    }
}

void each_process(struct exam *exam, bool (*visit)(struct exam *exam, pid_t pid, void *context),
                  void *context)
{
    time_t deadline = time(NULL) + MAX_SCAN_SECONDS;
    struct pp_names names;
    int error = pp_root_list(&exam->quiet, "/proc", &names);

    if (error)
        exam_gap(exam, "the other processes: %s", pp_root_error(error));
    for (size_t i = 0; i < names.count; i++) {
        pid_t pid = pp_pid_from(pp_span_of(names.items[i]));
        if (pid > 0 && !visit(exam, pid, context))
            break;
        if (time(NULL) > deadline) {
            exam_gap(exam, "the other processes that %d s did not suffice for", MAX_SCAN_SECONDS);
            break;
        }
    }
    pp_names_free(&names);
}

/* A recording of one chain, as people copy it by hand. */
struct family {
    pid_t pids[MAX_CHAIN];
    pid_t parents[MAX_CHAIN];
    size_t count;
};

static bool add_to_family(struct exam *exam, pid_t pid, void *context)
{
    struct family *family = context;
    struct member member;

    read_member(exam, &exam->quiet, pid, &member);
    family->pids[family->count] = pid;
    family->parents[family->count] = member.parent;
    return ++family->count < MAX_CHAIN;
}

static pid_t only_childless(struct exam *exam)
{
    struct family family = {0};
    pid_t found = -1;

    each_process(exam, add_to_family, &family);
    for (size_t i = 0; i < family.count; i++) {
        bool has_child = false;
        for (size_t j = 0; j < family.count; j++)
            has_child |= family.parents[j] == family.pids[i];
        if (!has_child && found > 0)
            return -1;
        if (!has_child)
            found = family.pids[i];
    }
    return family.count < MAX_CHAIN ? found : -1;
}

pid_t default_pid(struct exam *exam)
{
    int proc = pp_root_open_folder(&exam->quiet, "/proc");
    struct stat status;
    char target[16];

    if (proc < 0)
        return -1;
    ssize_t length = readlinkat(proc, "self", target, sizeof target);
    close(proc);
    pid_t pid = length > 0 ? pp_pid_from((struct pp_span){target, (size_t)length}) : -1;
    if (pid > 0)
        return pid;
    return pp_root_stat(&exam->quiet, "/proc/self", &status) == 0 ? 0 : only_childless(exam);
}

const struct member *find_parent(const struct exam *exam, enum role role)
{
    for (size_t i = 1; i < exam->chain_length; i++)
        if (exam->chain[i].role == role)
            return &exam->chain[i];
    return NULL;
}

bool has_systemd(struct exam *exam)
{
    /* If pid 1 is hidden, a unit in the process's own cgroup has to do. */
    return exam->init.role == ROLE_SYSTEMD || exam_exists(exam, "/run/systemd/system") ||
           (!exam->init.has_limit && strstr(exam->cgroups, ".slice/"));
}

const char *systemd_cgroup(struct exam *exam, const struct member *member)
{
    struct pp_span groups = pp_span_of(process_file(exam, member->process, "cgroup"));
    struct pp_span path = pp_span_of("");

    if (!pp_cgroup_path(groups, "name=systemd", &path))
        (void)pp_cgroup_path(groups, "", &path);
    return exam_text(exam, "%.*s", (int)PP_MIN(path.length, PATH_MAX), path.start);
}

time_t start_time(struct exam *exam, const struct member *member)
{
    struct pp_file process = {0}, system = {0};
    struct pp_span name, fields, boot_text;
    uint64_t ticks, boot;

    bool known = pp_process_read(member->process, "stat", &process) == 0 &&
                 split_stat(pp_span_of(process.text), &name, &fields) &&
                 pp_span_number(stat_field(fields, STAT_START_TIME), 10, &ticks) &&
                 pp_root_read(&exam->root, &system, "/proc/stat") == 0 &&
                 pp_span_field(pp_span_of(system.text), "btime ", &boot_text) &&
                 pp_span_number(boot_text, 10, &boot);
    free(process.text);
    free(system.text);
    return known ? (time_t)(boot + ticks / (uint64_t)sysconf(_SC_CLK_TCK)) : 0;
}
