/* SPDX-License-Identifier: BSD-3-Clause */
/* The report for programs. Its keys are listed in pinpool-doctor(1), and may only be added to. */
#include "contrib/tools/common/output.h"
#include "contrib/tools/doctor/diagnose.h"

#define PACK(...) ((json_t *)pp_need(json_pack(__VA_ARGS__)))

static void append(json_t *array, json_t *item)
{
    (void)pp_need(json_array_append_new(array, item) == 0 ? array : NULL);
}

static json_t *amount_if(bool known, uint64_t amount)
{
    return known ? pp_json_amount(amount) : json_null();
}

static json_t *chain_json(const struct exam *exam)
{
    json_t *array = PACK("[]");

    for (const struct member *member = exam->chain; member < exam->chain + exam->chain_length;
         member++)
        append(array,
               PACK("{si so so so sb}", "pid", (int)member->pid, "name", pp_json_text(member->name),
                    "soft", amount_if(member->has_limit, member->limit.soft), "hard",
                    amount_if(member->has_limit, member->limit.hard), "is_origin",
                    member->is_origin));
    return array;
}

static json_t *finding_json(const struct finding *finding)
{
    json_t *fix = PACK("[]");

    for (size_t i = 0; i < finding->step_count; i++)
        append(fix, PACK("{so}", finding->fix[i].is_command ? "command" : "text",
                         pp_json_text(finding->fix[i].text)));
    return PACK("{ss sb so so s{sb sb sb sb}}", "id", finding->id, "is_problem",
                finding->is_problem, "text", pp_json_text(finding->text), "fix", fix, "needs",
                "administrator", finding->needs & NEEDS_ADMINISTRATOR, "restart",
                finding->needs & NEEDS_RESTART, "new_login", finding->needs & NEEDS_NEW_LOGIN,
                "reboot", finding->needs & NEEDS_REBOOT);
}

static json_t *remark_json(const struct remark *remark)
{
    return PACK("{so si so so so}", "file", pp_json_text(remark->place.path), "line",
                (int)remark->place.line, "text", pp_json_text(remark->place.text), "effect",
                pp_json_text(remark->effect), "correction", pp_json_text(remark->correction));
}

static json_t *device_json(const struct device *device)
{
    return PACK("{so so so so}", "name", pp_json_text(device->name), "max_mr",
                pp_json_fact(&device->max_mr), "max_mr_size", pp_json_fact(&device->max_mr_size),
                "mr_count", pp_json_fact(&device->mr_count));
}

static json_t *trial_json(const struct trial *trial)
{
    return PACK("{so so so so}", "device", pp_json_text(trial->device), "granted_bytes",
                pp_json_amount(trial->granted), "refused_bytes",
                amount_if(trial->refused, trial->refused), "error", pp_json_text(trial->error));
}

static json_t *verdict_json(const struct exam *exam)
{
    static const char *const statuses[] = {"ok", "problem", "unknown"};
    const struct verdict *verdict = &exam->verdict;
    bool known = outcome_of(exam) != UNEXAMINED;

    return PACK("{ss so so so so so}", "status", statuses[outcome_of(exam)], "can_register_bytes",
                amount_if(known, verdict->key ? verdict->bytes : UINT64_MAX), "pinned_bytes",
                amount_if(exam->has_status, exam->status.pinned_bytes), "locked_bytes",
                amount_if(exam->has_status, exam->status.locked_bytes), "binding",
                pp_json_text(known ? verdict->key : NULL), "origin", pp_json_text(exam->origin));
}

json_t *report_as_json(const struct exam *exam)
{
    json_t *findings = PACK("[]"), *lines = PACK("[]"), *devices = PACK("[]");
    json_t *trials = PACK("[]"), *gaps = PACK("[]");

    for (const struct finding *finding = exam->findings; finding; finding = finding->next)
        append(findings, finding_json(finding));
    for (size_t i = 0; i < exam->remark_count; i++)
        append(lines, remark_json(&exam->remarks[i]));
    for (size_t i = 0; i < exam->device_count; i++)
        append(devices, device_json(&exam->devices[i]));
    for (size_t i = 0; i < exam->trial_count; i++)
        append(trials, trial_json(&exam->trials[i]));
    for (size_t i = 0; i < exam->gap_count; i++)
        append(gaps, pp_json_text(exam->gaps[i]));
    return PACK("{si so so so so so so so}", "format", 1, "verdict", verdict_json(exam), "chain",
                chain_json(exam), "findings", findings, "lines", lines, "devices", devices,
                "trials", trials, "not_examined", gaps);
}
