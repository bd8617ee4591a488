/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"

#include "mca/base/warn_once.h"
#include "opal/util/compiler.h"
#include "opal/util/log.h"
#include "opal/util/parse/spelling.h"
#include "opal/util/parse/value.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define REMOVED_PARAMS \
    "monitor_strict,mpool_base_thread_index_limit,kind_shared_weigh,kind_cuda_export"

static bool takes_auto(const struct pinpool_param *param)
{
    return strcmp(param->default_value, "auto") == 0;
}

static int parse_flag(const struct pinpool_param *param, const char *text, uint64_t *number)
{
    bool flag;

    if (takes_auto(param) && strcmp(text, "-1") == 0) { /* Open MPI's way to say auto */
        *number = PINPOOL_PARAM_AUTO;
        return 0;
    }
    int error = pp_parse_bool(text, &flag);
    if (!error)
        *number = flag;
    return error;
}

static int parse_choice(const struct pinpool_param *param, const char *text, uint64_t *number)
{
    int position = param->choices ? pp_word_position(pp_span_of(text), param->choices) : -1;

    if (position < 0)
        return -EINVAL;
    *number = (uint64_t)position;
    return 0;
}

static int parse(const struct pinpool_param *param, const char *text, uint64_t *number)
{
    if (takes_auto(param) && pp_span_is_word(pp_span_of(text), "auto")) {
        *number = PINPOOL_PARAM_AUTO;
        return 0;
    }
    switch (param->type) {
    case PINPOOL_PARAM_STRING:
        *number = 0;
        return 0;
    case PINPOOL_PARAM_BOOL:
        return parse_flag(param, text, number);
    case PINPOOL_PARAM_COUNT:
        return pp_parse_count(text, number);
    case PINPOOL_PARAM_SIZE:
        return pp_parse_size(text, number);
    case PINPOOL_PARAM_PERCENT:
        return pp_parse_percent(text, number);
    case PINPOOL_PARAM_CHOICE:
        return parse_choice(param, text, number);
    }
    return -EINVAL;
}

static const char *allowed_values(const struct pinpool_param *param)
{
    static const char *const by_type[] = {
        [PINPOOL_PARAM_BOOL] = "true, false, yes, no, on, off, 1, 0",
        [PINPOOL_PARAM_COUNT] = "a whole number such as 4096 or 4k, or unlimited",
        [PINPOOL_PARAM_SIZE] = "a size such as 4096, 64k, 1.5G or 2 GiB, or unlimited",
        [PINPOOL_PARAM_PERCENT] = "a percentage from 0% to 100%, such as 12.5%",
    };

    return param->type == PINPOOL_PARAM_CHOICE ? param->choices : by_type[param->type];
}

static int parse_default(const struct pinpool_param *param, uint64_t *number)
{
    if (!param->default_value || !param->help || (unsigned)param->type > PINPOOL_PARAM_CHOICE ||
        (param->type == PINPOOL_PARAM_CHOICE && !param->choices))
        return pp_fail(-EINVAL, "the parameter %s lacks a type, a default, help or its choices",
                       param->name);
    if (parse(param, param->default_value, number) != 0)
        return pp_fail(-EINVAL, "the default of %s is not of its type", param->name);
    return 0;
}

int pp_param_check(const struct pinpool_param *param)
{
    uint64_t number;

    return parse_default(param, &number);
}

int pp_params_declare(struct pp_params *params, const struct pinpool_param *param,
                      const struct pinpool_component *owner)
{
    struct pp_param_value value = {param, owner, param->default_value, 0, "default", true};
    int error = parse_default(param, &value.number);

    if (error)
        return error;
    if (params->count == params->capacity) {
        size_t capacity = params->capacity + 64;
        struct pp_param_value *values = realloc(params->values, capacity * sizeof *values);
        if (!values)
            return pp_fail(-ENOMEM, "out of memory while reading parameters");
        params->values = values;
        params->capacity = capacity;
    }
    params->values[params->count++] = value;
    return 0;
}

void pp_params_free(struct pp_params *params)
{
    free(params->values);
}

struct pp_param_value *pp_params_find(const struct pp_params *params, const char *name)
{
    const struct pp_span wanted = pp_span_of(name);
    struct pp_span suffix = wanted;
    bool has_synonym = pp_span_take_prefix(&suffix, "mpool_grdma_");

    for (size_t i = 0; i < params->count; i++) {
        struct pp_span known = pp_span_of(params->values[i].param->name);

        if (pp_span_is_word(wanted, known.start) ||
            (has_synonym && pp_span_take_prefix(&known, "mpool_rdma_") &&
             pp_span_is_word(suffix, known.start)))
            return &params->values[i];
    }
    return NULL;
}

int pp_param_set(struct pp_param_value *value, const struct pp_setting *setting)
{
    const struct pinpool_param *param = value->param;

    if (strlen(setting->value) > PP_VALUE_MAX)
        return pp_fail(-EINVAL, "the value of %s (from %s) is longer than the limit of %d bytes",
                       param->name, setting->source, PP_VALUE_MAX);
    int error = parse(param, setting->value, &value->number);
    if (error)
        return pp_fail(-EINVAL, "%s = \"%.200s\" (from %s) is %s; allowed: %s%s", setting->name,
                       setting->value, setting->source,
                       error == -ERANGE ? "too large" : "not valid",
                       takes_auto(param) ? "auto, or " : "", allowed_values(param));
    value->text = setting->value;
    value->source = setting->source;
    value->is_default = false;
    return 0;
}

void pp_params_warn_of_unknown(const struct pp_params *params, const struct pp_setting *setting)
{
    struct pp_span typed = pp_span_of(setting->name);
    struct pp_guess guess = pp_guess_start(typed);

    /* Stored files may have these, and a guess could be bad advice. */
    if (pp_word_position(typed, REMOVED_PARAMS) >= 0) {
        if (pp_first_warning_about(setting->name))
            pp_log(PINPOOL_LOG_WARNING, "ignoring the parameter %.*s (from %s), which is gone",
                   PP_SPAN(typed), setting->source);
        return;
    }
    /* An unknown OMPI_MCA_ name is usually one of Open MPI's own, and some of those resemble ours:
       "pml" is two edits from "pin". So only a long name within two edits counts as misspelt. */
    if (setting->shared)
        guess.max_edits = typed.length >= 12 ? 2 : 0;
    for (size_t i = 0; i < params->count; i++)
        pp_guess_offer(&guess, params->values[i].param->name);
    const char *meant = guess.best;
    if ((setting->shared && !meant) || !pp_first_warning_about(setting->name))
        return;
    if (meant)
        pp_log(PINPOOL_LOG_WARNING,
               "ignoring the unknown parameter %.*s (from %s): did you mean %s?", PP_SPAN(typed),
               setting->source, meant);
    else
        pp_log(PINPOOL_LOG_WARNING,
               "ignoring the unknown parameter %.*s (from %s): pinpool-info --all lists them all",
               PP_SPAN(typed), setting->source);
}
