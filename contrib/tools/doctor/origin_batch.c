/* SPDX-License-Identifier: BSD-3-Clause */
/* A limit that a batch system gave its job. */
#include "contrib/tools/doctor/config.h"
#include "contrib/tools/doctor/origin.h"
#include "contrib/tools/doctor/processes.h"
#include "contrib/tools/doctor/units.h"

#include <string.h>

struct slurm_conf {
    struct place exceptions; /* PropagateResourceLimitsExcept */
    struct place list;       /* PropagateResourceLimits */
    bool keeps_memlock_back;
};

static void read_slurm_line(const struct config_line *line, void *context)
{
    struct pp_span text = without_comment(line->text), value = text, key;
    struct slurm_conf *conf = context;

    (void)pp_span_cut(&value, '=', &key);
    key = pp_span_trim(key);
    bool is_named = mentions(value, "MEMLOCK") || mentions(value, "ALL");
    if (pp_span_is_word(key, "PropagateResourceLimitsExcept")) {
        conf->exceptions = config_keep(line, text);
        conf->keeps_memlock_back = is_named;
    } else if (pp_span_is_word(key, "PropagateResourceLimits")) {
        conf->list = config_keep(line, text);
        conf->keeps_memlock_back = !is_named;
    }
}

static void blame_propagation(struct exam *exam, uint64_t limit, const struct member *daemon)
{
    const unsigned needs = NEEDS_ADMINISTRATOR | NEEDS_RESTART;
    struct slurm_conf conf = {0};

    if (!config_read(exam, "/etc/slurm/slurm.conf", read_slurm_line, &conf))
        (void)config_read(exam, "/etc/slurm-llnl/slurm.conf", read_slurm_line, &conf);
    const struct place *place = conf.exceptions.path ? &conf.exceptions : &conf.list;
    exam_problem(
        exam, "slurm_propagation",
        "Slurm copied the limit of %s from the shell that submitted the job, although %s has %s.",
        PP_SIZE(limit), exam_who(exam, daemon), PP_SIZE(daemon->limit.hard));
    if (conf.keeps_memlock_back)
        exam_advise(exam, needs,
                    "%s is right, but the job is older, or asked for --propagate. Reconfigure, and "
                    "submit it again:",
                    exam_where(exam, place));
    else if (place->path)
        exam_advise(exam, needs,
                    "Make %s say `PropagateResourceLimitsExcept=MEMLOCK`, besides any other "
                    "exceptions. Reconfigure, and submit the job again:",
                    exam_where(exam, place));
    else
        exam_advise(exam, needs,
                    "Write `PropagateResourceLimitsExcept=MEMLOCK` in slurm.conf. Reconfigure, and "
                    "submit the job again:");
    exam_command(exam, "sudo scontrol reconfigure");
    exam_advise(exam, 0,
                "Until then, any user can give sbatch and srun the option --propagate=NONE.");
}

static bool look_for_slurmd(struct exam *exam, pid_t pid, void *context)
{
    struct member *found = context, member;

    read_member(exam, &exam->quiet, pid, &member);
    if (strcmp(member.name, "slurmd") != 0)
        return true;
    read_member(exam, &exam->root, pid, found);
    return false;
}

static const char *unit_of(struct exam *exam, const struct member *daemon, const char *usual)
{
    const char *unit = daemon ? service_of(exam, systemd_cgroup(exam, daemon)) : NULL;

    return unit ? unit : usual;
}

/* slurmstepd leaves its parent and may lower its own limit, so slurmd is looked for by name. */
void blame_slurm(struct exam *exam, uint64_t limit, const struct member *step)
{
    struct member slurmd = {0};

    each_process(exam, look_for_slurmd, &slurmd);
    const struct member *daemon = slurmd.has_limit ? &slurmd : step;
    if (daemon && daemon->has_limit && !is_too_low(exam, daemon->limit.hard)) {
        blame_propagation(exam, limit, daemon);
        return;
    }
    if (!slurmd.has_limit)
        exam_gap(exam, "slurmd's own limit: the process is not to be seen");
    exam_problem(
        exam, "slurm_daemon",
        "The limit of %s comes from Slurm's daemon, slurmd: no job can have more than it has.",
        PP_SIZE(limit));
    advise_on_service(exam, unit_of(exam, slurmd.name ? &slurmd : NULL, "slurmd.service"));
    exam_advise(exam, 0,
                "Do so on every node, with PropagateResourceLimitsExcept=MEMLOCK in slurm.conf, "
                "and submit the job again.");
}

void blame_pbs(struct exam *exam, uint64_t limit, const struct member *mom)
{
    const char *unit = unit_of(exam, mom, NULL);

    exam_problem(exam, "pbs", "The limit of %s comes from the daemon of PBS or Torque, %s.",
                 PP_SIZE(limit), exam_who(exam, mom));
    if (unit)
        advise_on_service(exam, unit);
    exam_advise(exam, NEEDS_ADMINISTRATOR | NEEDS_RESTART,
                "%s `ulimit -l unlimited` in the init script of pbs_mom%s, and restart it on every "
                "node. Then submit the job again.",
                unit ? "If a script starts it, also put" : "Put",
                unit ? "" : " (or LimitMEMLOCK=infinity in its unit)");
}

void blame_grid_engine(struct exam *exam, uint64_t limit)
{
    exam_problem(exam, "grid_engine",
                 "The limit of %s comes from Grid Engine, whose sge_shepherd started the job.",
                 PP_SIZE(limit));
    exam_advise(exam, NEEDS_ADMINISTRATOR | NEEDS_RESTART,
                "Put `execd_params H_MEMORYLOCKED=infinity` in the cluster's configuration, and "
                "submit the job again:");
    exam_command(exam, "qconf -mconf");
}
