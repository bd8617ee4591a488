/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/doctor/exam.h"

#include "contrib/tools/common/output.h"
#include "contrib/tools/doctor/record.h"

#include <stdlib.h>
#include <string.h>

struct block {
    struct block *next;
    void *memory;
};

struct exam *exam_open(const struct pp_root *root, struct recorder *recorder)
{
    struct exam *exam = pp_need(calloc(1, sizeof *exam));

    exam->quiet = *root;
    exam->root = (struct pp_root){root->fd, record_system_file, recorder, root->resolve};
    exam->recorder = recorder;
    exam->cgroups = "";
    exam->ram = exam->usable_memory = UINT64_MAX;
    return exam;
}

void exam_close(struct exam *exam)
{
    for (struct block *block = exam->blocks, *next; block; block = next) {
        next = block->next;
        free(block->memory);
        free(block);
    }
    pp_environment_close(&exam->environment);
    free(exam);
}

void *exam_adopt(struct exam *exam, void *memory)
{
    struct block *block = pp_need(malloc(sizeof *block));

    *block = (struct block){exam->blocks, memory};
    exam->blocks = block;
    return memory;
}

void *exam_allocate(struct exam *exam, size_t size)
{
    return exam_adopt(exam, pp_need(calloc(1, size)));
}

/* Within a variadic function: sets text to its formatted arguments. */
#define FORMAT_INTO(text, exam, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        (text) = exam_adopt(exam, pp_vformat(format, arguments)); \
        va_end(arguments); \
    } while (0)

const char *exam_text(struct exam *exam, const char *format, ...)
{
    const char *text;

    FORMAT_INTO(text, exam, format);
    return text;
}

const char *exam_quote(struct exam *exam, const char *text)
{
    static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                   "@+:,./_-";
    static const char quote_within[] = "'\\''";

    if (*text && !text[strspn(text, harmless)])
        return text;
    char *quoted = exam_allocate(exam, strlen(text) * strlen(quote_within) + sizeof "''");
    char *end = quoted;
    *end++ = '\'';
    for (; *text; text++) {
        if (*text == '\'')
            end = stpcpy(end, quote_within);
        else
            *end++ = *text;
    }
    *end = '\'';
    return quoted;
}

const char *exam_who(struct exam *exam, const struct member *member)
{
    if (exam->is_of_caller && member == exam->chain)
        return "this command";
    return exam_text(exam, "%s (pid %d)", member->name, (int)member->pid);
}

const char *exam_where(struct exam *exam, const struct place *place)
{
    return exam_text(exam, "%s:%u", place->path, place->line);
}

bool exam_exists(struct exam *exam, const char *path)
{
    struct stat status;

    if (pp_root_stat(&exam->quiet, path, &status) != 0)
        return false;
    if (S_ISDIR(status.st_mode))
        record_folder(exam->recorder, path);
    else
        record_presence(exam->recorder, path);
    return true;
}

static struct finding *add_finding(struct exam *exam, const char *id, bool is_problem)
{
    struct finding *finding = exam_allocate(exam, sizeof *finding);

    finding->id = id;
    finding->is_problem = is_problem;
    *(exam->last_finding ? &exam->last_finding->next : &exam->findings) = finding;
    exam->last_finding = finding;
    return finding;
}

void exam_problem(struct exam *exam, const char *id, const char *format, ...)
{
    struct finding *finding = add_finding(exam, id, !exam->is_precaution);

    finding->has_fix = true;
    FORMAT_INTO(finding->text, exam, format);
}

void exam_note(struct exam *exam, const char *id, const char *format, ...)
{
    struct finding *finding = add_finding(exam, id, false);

    FORMAT_INTO(finding->text, exam, format);
}

static struct step *add_step(struct exam *exam, bool is_command)
{
    struct finding *finding = exam->last_finding;

    PP_ASSERT(finding->step_count < MAX_STEPS);
    finding->fix[finding->step_count].is_command = is_command;
    return &finding->fix[finding->step_count++];
}

void exam_advise(struct exam *exam, unsigned needs, const char *format, ...)
{
    struct step *step = add_step(exam, false);

    exam->last_finding->needs |= needs;
    FORMAT_INTO(step->text, exam, format);
}

void exam_command(struct exam *exam, const char *format, ...)
{
    struct step *step = add_step(exam, true);

    FORMAT_INTO(step->text, exam, format);
}

void exam_remark(struct exam *exam, const struct place *place, const char *correction,
                 const char *format, ...)
{
    if (exam->remark_count == MAX_REMARKS)
        return;
    struct remark *remark = &exam->remarks[exam->remark_count++];
    remark->place = *place;
    remark->correction = correction ? exam_text(exam, "%s", correction) : NULL;
    FORMAT_INTO(remark->effect, exam, format);
    if (exam->remark_count == MAX_REMARKS)
        exam_gap(exam, "configuration lines after the first %d that need a remark", MAX_REMARKS);
}

void exam_gap(struct exam *exam, const char *format, ...)
{
    const char *text;

    if (exam->gap_count == MAX_GAPS)
        return;
    FORMAT_INTO(text, exam, format);
    for (size_t i = 0; i < exam->gap_count; i++)
        if (strcmp(exam->gaps[i], text) == 0)
            return;
    exam->gaps[exam->gap_count] = exam->gap_count == MAX_GAPS - 1 ? "and more" : text;
    exam->gap_count++;
}

bool exam_has_problem(const struct exam *exam)
{
    for (const struct finding *finding = exam->findings; finding; finding = finding->next)
        if (finding->is_problem)
            return true;
    return false;
}
