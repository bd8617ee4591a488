/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/launcher.h"

#include "opal/sys/environment.h"
#include "opal/util/compiler.h"
#include "opal/util/parse/span.h"

#include <stdlib.h>

struct inquiry {
    const struct pp_root *root;
    struct pp_environment environment;
};

struct launcher {
    const char *name;
    const char *rank_variable;
    const char *size_variable;
    /* Gives the local size from that variable's value, or 0. */
    uint64_t (*local_size)(const struct inquiry *inquiry, const char *value);
    const char *method; /* ends the origin */
};

static uint64_t number_or(const char *text, uint64_t otherwise)
{
    uint64_t number;

    return text && pp_span_number(pp_span_trim(pp_span_of(text)), 10, &number) ? number : otherwise;
}

static uint64_t variable_or(const struct inquiry *inquiry, const char *name, uint64_t otherwise)
{
    return name ? number_or(pp_environment_get(&inquiry->environment, name), otherwise) : otherwise;
}

static uint64_t as_given(__attribute__((unused)) const struct inquiry *inquiry, const char *value)
{
    return number_or(value, 0);
}

static uint64_t flux_average(const struct inquiry *inquiry, const char *value)
{
    uint64_t tasks = number_or(value, 0);
    uint64_t nodes = variable_or(inquiry, "FLUX_JOB_NNODES", 0);

    return nodes ? tasks / nodes + (tasks % nodes != 0) : 0;
}

/* "N" or "N(xREPEATS)". */
static bool parse_slurm_entry(struct pp_span entry, uint64_t *tasks, uint64_t *repeats)
{
    struct pp_span count, times;

    *repeats = 1;
    if (!pp_span_cut(&entry, '(', &count) || !pp_span_number(count, 10, tasks))
        return false;
    return !entry.length || (pp_span_skip(&entry, "x") && pp_span_cut(&entry, ')', &times) &&
                             !entry.length && pp_span_number(times, 10, repeats));
}

static uint64_t slurm_entry(const struct inquiry *inquiry, const char *value)
{
    uint64_t node = variable_or(inquiry, "SLURM_NODEID", UINT64_MAX);
    struct pp_span list = pp_span_of(value), entry;
    uint64_t tasks, repeats;

    while (pp_span_cut(&list, ',', &entry) && parse_slurm_entry(entry, &tasks, &repeats)) {
        /* Where all nodes are alike, it does not matter which this is. */
        bool only_entry = entry.start == value && !list.length;
        if (node < repeats || (node == UINT64_MAX && only_entry))
            return tasks;
        if (node != UINT64_MAX)
            node -= repeats;
    }
    return 0;
}

static struct pp_span short_host_name(struct pp_span name)
{
    struct pp_span host;

    name = pp_span_trim(name);
    (void)pp_span_cut(&name, '.', &host);
    return host;
}

static uint64_t pbs_slots(const struct inquiry *inquiry, const char *path)
{
    struct pp_file host_name = {0}, nodes = {0};
    uint64_t slots = 0;

    if (pp_root_read(inquiry->root, &host_name, "/proc/sys/kernel/hostname") == 0 &&
        pp_root_read(inquiry->root, &nodes, "%s", path) == 0) {
        struct pp_span host = short_host_name(pp_span_of(host_name.text));
        struct pp_span rest = pp_span_of(nodes.text);
        for (struct pp_span line; pp_span_cut(&rest, '\n', &line);)
            slots += pp_span_equal(short_host_name(line), host);
    }
    free(host_name.text);
    free(nodes.text);
    return slots;
}

/* Innermost first: a process also inherits the variables of the launchers around its own. */
static const struct launcher launchers[] = {
    {"torchrun", "LOCAL_RANK", "LOCAL_WORLD_SIZE", as_given, ""},
    {"Open MPI", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", as_given, ""},
    {"MVAPICH", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", as_given, ""},
    {"Hydra", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", as_given, ""},
    {"PALS", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", as_given, ""},
    {"Cray PMI", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE", as_given, ""},
    {"Flux", "FLUX_TASK_LOCAL_ID", "FLUX_JOB_SIZE", flux_average,
     " over FLUX_JOB_NNODES, an estimate"},
    {"Slurm", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE", slurm_entry, " at SLURM_NODEID"},
    {"PBS", NULL, "PBS_NODEFILE", pbs_slots, ", this host's slots, an estimate"},
    {"PBS", NULL, "PBS_NUM_PPN", as_given, ", an estimate"},
};

static void ask(const struct launcher *launcher, const struct inquiry *inquiry,
                struct pp_launch *launch)
{
    const char *value = pp_environment_get(&inquiry->environment, launcher->size_variable);

    if (!value)
        return;
    uint64_t size = launcher->local_size(inquiry, value);
    if (size == 0 || size > PP_LOCAL_SIZE_MAX) {
        pp_fact_unknown(&launch->local_size, "%s's %s=%.100s gives no count for this node",
                        launcher->name, launcher->size_variable, value);
        return;
    }
    pp_fact_set(&launch->local_size, size, "%s: %s%s", launcher->name, launcher->size_variable,
                launcher->method);
    launch->local_rank = variable_or(inquiry, launcher->rank_variable, PP_RANK_UNKNOWN);
}

void pp_launcher_detect(struct pp_process process, struct pp_launch *launch)
{
    struct inquiry inquiry = {.root = process.root};
    int error = pp_environment_open(process, &inquiry.environment);

    launch->local_rank = PP_RANK_UNKNOWN;
    if (error)
        pp_fact_unknown(&launch->local_size, "environment: %s", pp_root_error(error));
    else
        pp_fact_unknown(&launch->local_size, "no launcher's variables are set");
    for (size_t i = 0; i < PP_COUNT_OF(launchers) && !launch->local_size.known; i++)
        ask(&launchers[i], &inquiry, launch);
    pp_environment_close(&inquiry.environment);
}
