/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/diagnose.h"

#include "contrib/tools/common/procfs.h"
#include "contrib/tools/doctor/ceilings.h"
#include "contrib/tools/doctor/counters.h"
#include "contrib/tools/doctor/devices.h"
#include "contrib/tools/doctor/openmpi.h"
#include "contrib/tools/doctor/origin.h"
#include "contrib/tools/doctor/processes.h"
#include "mca/mpool/base/live_format.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

/* A main thread that has ended shows no memory. */
static struct pp_process living_thread(struct exam *exam)
{
    struct pp_process process = exam->chain[0].process;

    if (process.pid && pp_root_is_live(&exam->root) &&
        !strstr(process_file(exam, process, "status"), "\nVmPin:"))
        process.pid = pp_other_thread(process.pid, PP_LIVE_LINK);
    return process;
}

static void read_process(struct exam *exam, struct pp_process process)
{
    const char *who = exam_who(exam, exam->chain);
    struct pp_span value;
    uint64_t set;
    int error = pp_process_status(process, &exam->status);

    exam->has_status = !error;
    if (error)
        exam_gap(exam, "the user, capabilities and pinned memory of %s: %s", who,
                 pp_root_error(error));
    exam->ignores_memlock = pp_process_ignores_memlock(process);
    error = pp_environment_open(process, &exam->environment);
    if (error && error != -ENOENT)
        exam_gap(exam, "the environment of %s: %s", who, pp_root_error(error));
    exam->cgroups = process_file(exam, process, "cgroup");
    exam->may_have_ipc_lock =
        pp_span_field(pp_span_of(process_file(exam, process, "status")), "CapBnd:", &value) &&
        pp_span_number(value, 16, &set) && set >> CAP_IPC_LOCK & 1;
}

bool diagnose(struct exam *exam, pid_t pid)
{
    if (!read_chain(exam, pid))
        return false;
    read_member(exam, &exam->root, 1, &exam->init);
    struct pp_process thread = living_thread(exam);
    read_process(exam, thread);
    char *hostname = pp_hostname(&exam->quiet);
    exam->hostname = hostname ? exam_text(exam, "%s", hostname) : NULL;
    free(hostname);
    read_devices(exam);
    weigh_memory(exam);
    examine_counters(exam, thread.pid ? thread.pid : exam->chain[0].pid);
    examine_memlock(exam);
    examine_ceilings(exam);
    examine_module_options(exam);
    examine_neighbours(exam);
    if (exam->is_of_caller)
        run_trials(exam);
    examine_openmpi(exam);
    return true;
}

bool need_fits(const struct exam *exam)
{
    return !exam->verdict.key || !need_exceeds(exam, exam->verdict.bytes);
}

bool need_fits_on_all_adapters(const struct exam *exam)
{
    uint64_t room = pp_excess(exam->chain[0].limit.soft, exam->status.pinned_bytes);

    return need_fits(exam) && (exam->ignores_memlock || exam->chain[0].limit.soft == UINT64_MAX ||
                               exam->need <= room / exam->adapters);
}

enum outcome outcome_of(const struct exam *exam)
{
    if (exam_has_problem(exam))
        return HAS_PROBLEM;
    return limit_is_known(exam) ? HEALTHY : UNEXAMINED;
}
