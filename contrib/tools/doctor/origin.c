/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/origin.h"

#include "contrib/tools/doctor/processes.h"
#include "contrib/tools/doctor/startup.h"
#include "contrib/tools/doctor/units.h"

#include <inttypes.h>
#include <string.h>

struct trace {
    struct exam *exam;
    bool of_soft_limit; /* the hard one would do */
    enum container container;
    const struct limits_conf *conf;
    struct startup startup;
    const struct startup_line *blamed_line;
};

static uint64_t limit_of(const struct trace *trace, const struct member *member)
{
    return trace->of_soft_limit ? member->limit.soft : member->limit.hard;
}

/* Does it give its children limits of its own choosing? */
static bool sets_limits(const struct member *member)
{
    return member->role != ROLE_NONE && member->role != ROLE_SHELL;
}

/* The nearest parent that has something to tell, or NULL. */
static struct member *above(struct exam *exam, struct member *member)
{
    while (++member < exam->chain + exam->chain_length)
        if (member->has_limit || sets_limits(member))
            return member;
    return NULL;
}

/* Nothing in a container can pass the hard limit of its first process. UINT64_MAX outside one. */
static uint64_t container_limit(const struct trace *trace, uint64_t if_unknown)
{
    const struct exam *exam = trace->exam;
    const struct member *runtime = find_parent(exam, ROLE_CONTAINER_RUNTIME);
    const struct member *first = runtime ? runtime - 1 : &exam->chain[exam->chain_length - 1];

    if (!trace->container)
        return UINT64_MAX;
    return first->has_limit ? first->limit.hard : if_unknown;
}

/* Did member lower the limit by itself, rather than get it from parent? */
static bool lowered_it(const struct trace *trace, const struct member *member,
                       const struct member *parent)
{
    uint64_t limit = limit_of(trace, member);

    if (!parent->has_limit || limit_of(trace, parent) <= limit)
        return false;
    if (parent->role != ROLE_LOGIN)
        return !sets_limits(parent);
    return !limits_conf_gives(trace->conf, limit) &&
           (find_startup_line(&trace->startup, limit) || member->role == ROLE_SHELL);
}

static void blame_member(struct trace *trace, struct member *member, const struct member *parent)
{
    struct exam *exam = trace->exam;
    uint64_t limit = limit_of(trace, member);
    const struct startup_line *line = find_startup_line(&trace->startup, limit);
    const char *drop =
        exam_text(exam, "%s has %s, where its parent %s has %s", exam_who(exam, member),
                  PP_SIZE(limit), exam_who(exam, parent), PP_SIZE(limit_of(trace, parent)));

    member->is_origin = true;
    if (line && (member->role == ROLE_SHELL || parent->role != ROLE_NONE)) {
        bool is_users = strncmp(line->place.path, "/etc/", strlen("/etc/")) != 0;
        trace->blamed_line = line;
        exam_problem(exam, "shell", "A shell start-up file lowers the limit: %s runs `%s`. So %s.",
                     exam_where(exam, &line->place), line->place.text, drop);
        exam_advise(exam, NEEDS_NEW_LOGIN | (is_users ? 0 : NEEDS_ADMINISTRATOR),
                    "Remove line %u of %s, and log in again.", line->place.line, line->place.path);
    } else if (trace->of_soft_limit) {
        return;
    } else if (member->role == ROLE_SHELL) {
        exam_problem(exam, "shell", "A shell lowered the limit: %s.", drop);
        exam_advise(
            exam, NEEDS_RESTART,
            "Remove the `ulimit -l` or `limit memorylocked` from its script, or from a start-up "
            "file that it reads, and start a new shell: this one cannot raise its hard limit "
            "again.");
    } else {
        exam_problem(exam, "process", "The limit was lowered on the way: %s.", drop);
        exam_advise(
            exam, NEEDS_RESTART,
            "Remove the `ulimit -l`, `prlimit` or setrlimit() from that program or the script "
            "that starts it, and start it again.");
    }
}

/* For a process whose parent is systemd, or is gone. */
static void blame_by_cgroup(struct trace *trace, uint64_t limit, const struct member *member)
{
    struct exam *exam = trace->exam;
    const char *cgroup = systemd_cgroup(exam, member);

    if (!*cgroup || strcmp(cgroup, "/") == 0)
        cgroup = systemd_cgroup(exam, exam->chain);
    const char *unit = service_of(exam, cgroup);
    const struct member *manager = find_parent(exam, ROLE_SYSTEMD);
    bool is_systemds = has_systemd(exam);
    if (is_systemds && (strstr(cgroup, "/user@") || (!*cgroup && manager && manager->pid != 1))) {
        blame_user_manager(exam, limit,
                           unit && strncmp(unit, "user@", strlen("user@")) != 0 ? unit : NULL);
    } else if (is_systemds && unit) {
        blame_service(exam, limit, unit);
    } else if (strstr(cgroup, "/session-")) {
        blame_login(exam, limit, NULL, trace->conf);
    } else {
        blame_unknown(exam, limit, member);
    }
}

static bool is_slurm_job(const struct exam *exam)
{
    return pp_environment_get(&exam->environment, "SLURMD_NODENAME") ||
           (strstr(exam->cgroups, "slurm") && strstr(exam->cgroups, "/job_"));
}

/* member has the limit from parent, which is NULL at the top of the chain. */
static void blame_parent(struct trace *trace, uint64_t limit, struct member *member,
                         const struct member *parent)
{
    struct exam *exam = trace->exam;
    enum role role = parent ? parent->role : ROLE_NONE;
    uint64_t outer = container_limit(trace, limit);
    bool is_containers = outer <= limit || role == ROLE_CONTAINER_RUNTIME;
    bool is_slurms = role == ROLE_SLURM || ((!parent || parent->pid == 1) && is_slurm_job(exam));

    member->is_origin = true;
    /* Slurm propagates just the soft limit. Elsewhere, raising that is all the fix it takes. */
    if (trace->of_soft_limit && !is_slurms)
        return;
    if (is_containers)
        blame_container(exam, limit, trace->container);
    else if (is_slurms)
        blame_slurm(exam, limit, role == ROLE_SLURM ? parent : NULL, trace->conf);
    else if (role == ROLE_PBS)
        blame_pbs(exam, limit, parent);
    else if (role == ROLE_GRID_ENGINE)
        blame_grid_engine(exam, limit);
    else if (role == ROLE_LOGIN)
        blame_login(exam, limit, parent, trace->conf);
    else
        blame_by_cgroup(trace, limit, member);
    if (!is_containers && is_too_low(exam, outer))
        blame_container(exam, outer, trace->container);
}

/* Goes on past a process that lowered the limit, if undoing that would not be enough. */
static void follow_chain(struct trace *trace)
{
    struct member *member = trace->exam->chain;

    for (;;) {
        struct member *parent = above(trace->exam, member);
        uint64_t limit = limit_of(trace, member);

        if (parent && lowered_it(trace, member, parent)) {
            blame_member(trace, member, parent);
            limit = limit_of(trace, parent);
            if (!is_too_low(trace->exam, limit))
                return;
        }
        if (parent && !sets_limits(parent) && !trace->of_soft_limit &&
            limit_of(trace, parent) < limit) {
            /* Somebody with privilege raised it here, so the parents do not matter. */
            member->is_origin = true;
            blame_unknown(trace->exam, limit, member);
            return;
        }
        if (!parent || sets_limits(parent)) {
            blame_parent(trace, limit, member, parent);
            return;
        }
        member = parent;
    }
}

static void advise_raising_soft_limit(struct exam *exam)
{
    const struct member *process = exam->chain;
    uint64_t hard = process->limit.hard;

    exam_advise(exam, 0, "Raise it in the shell or job script, before the program starts:");
    exam_command(exam, "ulimit -S -l %s",
                 hard == UINT64_MAX ? "unlimited" : exam_text(exam, "%" PRIu64, hard / 1024));
    exam_advise(exam, 0,
                "A program that uses pinpool, or runs under pinpool-run, raises it itself if the "
                "parameter mpool_base_raise_memlock is true.");
    if (exam->is_of_caller)
        return;
    exam_advise(exam, 0, "Or, as its user, for the running process:");
    exam_command(exam, "prlimit --pid %d --memlock=%s:", (int)process->pid,
                 hard == UINT64_MAX ? "unlimited" : exam_text(exam, "%" PRIu64, hard));
}

static void report_soft_limit(struct exam *exam, bool hard_would_do)
{
    const struct pp_rlimit *limit = &exam->chain[0].limit;

    if (hard_would_do)
        exam_problem(exam, "soft_limit",
                     "Only the soft limit is low: it is %s, and the hard limit is %s.",
                     PP_SIZE(limit->soft), PP_SIZE(limit->hard));
    else
        exam_note(exam, "soft_limit",
                  "Meanwhile, the soft limit of %s can go up to the hard one, %s.",
                  PP_SIZE(limit->soft), PP_SIZE(limit->hard));
    advise_raising_soft_limit(exam);
}

static void remark_on_startup_lines(const struct trace *trace)
{
    struct exam *exam = trace->exam;

    for (size_t i = 0; i < trace->startup.count; i++) {
        const struct startup_line *line = &trace->startup.lines[i];
        if (line == trace->blamed_line)
            continue;
        if (!line->is_literal)
            exam_remark(exam, &line->place, NULL, "sets the limit to a value that is computed");
        else if (is_too_low(exam, line->bytes))
            exam_remark(exam, &line->place, NULL,
                        "sets the limit to %s in each shell that reads it", PP_SIZE(line->bytes));
        else if (!trace->of_soft_limit && !trace->blamed_line)
            exam_remark(exam, &line->place, NULL,
                        "cannot work: only root may raise the hard limit");
    }
}

bool trace_low_limit(struct exam *exam, const struct limits_conf *conf)
{
    struct trace *trace = &(struct trace){.exam = exam, .conf = conf};
    const struct pp_rlimit *limit = &exam->chain[0].limit;
    const struct finding *before = exam->last_finding;

    trace->container = find_container(exam);
    trace->of_soft_limit = !is_too_low(exam, limit->hard);
    if (exam->chain[0].role == ROLE_SHELL || find_parent(exam, ROLE_SHELL) ||
        find_parent(exam, ROLE_LOGIN))
        read_startup_files(exam, &trace->startup);
    follow_chain(trace);
    if (limit->soft < limit->hard)
        report_soft_limit(exam, trace->of_soft_limit);
    exam->origin = (before ? before->next : exam->findings)->id;
    remark_on_startup_lines(trace);
    if (limits_conf_suffices(exam, trace->conf) &&
        !pp_span_lists(pp_span_of("pam,shell,process,soft_limit"), ',', exam->origin))
        exam_remark(
            exam, &conf->hard.place, NULL,
            "does not apply: only a login through PAM, such as ssh or su, reads it, and this "
            "process did not get its limit from one");
    return trace->of_soft_limit;
}
