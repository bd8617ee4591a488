/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/diagnose.h"

#include "contrib/tools/doctor/ceilings.h"
#include "contrib/tools/doctor/devices.h"
#include "contrib/tools/doctor/origin.h"
#include "contrib/tools/doctor/processes.h"

#include <errno.h>
#include <stdlib.h>

static void read_process(struct exam *exam)
{
    struct pp_process process = exam->chain[0].process;
    const char *who = exam_who(exam, exam->chain);
    struct pp_file cgroups;
    int error = pp_process_status(process, &exam->status);

    exam->has_status = !error;
    if (error)
        exam_gap(exam, "the user, capabilities and pinned memory of %s: %s", who,
                 pp_root_error(error));
    exam->ignores_memlock = pp_process_ignores_memlock(process);
    error = pp_environment_open(process, &exam->environment);
    if (error && error != -ENOENT)
        exam_gap(exam, "the environment of %s: %s", who, pp_root_error(error));
    if (pp_process_read(process, "cgroup", &cgroups) == 0) {
        exam->cgroups = exam_text(exam, "%s", cgroups.text);
        free(cgroups.text);
    }
}

bool diagnose(struct exam *exam, pid_t pid)
{
    if (!read_chain(exam, pid))
        return false;
    read_process(exam);
    read_devices(exam);
    weigh_memory(exam);
    examine_memlock(exam);
    examine_ceilings(exam);
    examine_neighbours(exam);
    if (exam->is_of_caller)
        run_trials(exam);
    return true;
}

enum outcome outcome_of(const struct exam *exam)
{
    if (exam_has_problem(exam))
        return HAS_PROBLEM;
    return exam->chain[0].has_limit || exam->ignores_memlock ? HEALTHY : UNEXAMINED;
}
