/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/openmpi.h"

#include "contrib/tools/doctor/record.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

/* ompi_info searches for components as a job does. */
#define QUESTION "timeout -k 1 20 ompi_info --parsable --param mpool all --level 4"
#define NO_SUCH_COMMAND 127
/* A recording keeps the answer here, as one of the words that ask_ompi_info() returns. */
#define RECORDED_ANSWER RECORD_EXTRAS "/openmpi_plugin"

/* "usable", "declined" or "missing"; or "" if there is no answer. */
static const char *ask_ompi_info(struct exam *exam)
{
    FILE *answer = popen(QUESTION " </dev/null 2>/dev/null", "re");
    bool is_loaded = false, has_parameters = false;
    char line[256];

    /* In another Open MPI than its own, the plug-in registers no parameters. */
    while (answer && fgets(line, sizeof line, answer)) {
        is_loaded |= pp_span_starts_with(pp_span_of(line), "mca:mpool:rdma:");
        has_parameters |= pp_span_starts_with(pp_span_of(line), "mca:mpool:rdma:param:");
    }
    int status = answer ? pclose(answer) : -1;
    if (status == 0)
        return has_parameters ? "usable" : is_loaded ? "declined" : "missing";
    if (!WIFEXITED(status) || WEXITSTATUS(status) != NO_SUCH_COMMAND)
        exam_gap(exam, "whether Open MPI finds pinpool's plug-in: `%s` failed", QUESTION);
    return "";
}

void examine_openmpi(struct exam *exam)
{
    const char *answer = "";
    struct pp_file file;

    if (exam->is_of_caller)
        answer = ask_ompi_info(exam);
    else if (!pp_root_is_live(&exam->root) &&
             pp_root_read(&exam->quiet, &file, RECORDED_ANSWER) == 0)
        answer = exam_adopt(exam, file.text);
    if (*answer)
        record_file(exam->recorder, RECORDED_ANSWER, pp_span_of(answer), NULL);

    bool is_missing = strcmp(answer, "missing") == 0;
    if (!is_missing && strcmp(answer, "declined") != 0)
        return;
    exam_note(exam, "openmpi_plugin", "The Open MPI on this PATH %s.",
              is_missing ? "does not find pinpool's plug-in, so `--mca mpool rdma` ends its jobs"
                         : "is not the one that pinpool's plug-in was built for, so `--mca mpool "
                           "rdma` has no effect");
    exam_advise(exam, 0, "Put its jobs under pinpool-run, which needs no plug-in:");
    exam_command(exam, "mpirun pinpool-run ./app");
    exam_advise(
        exam, 0,
        "Or install the plug-in for this Open MPI, as openmpi.md in pinpool's manual says.");
}
