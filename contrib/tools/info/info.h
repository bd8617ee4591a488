/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * pinpool-info. Each section is first gathered as JSON, and the text is printed from that, so the
 * two forms cannot disagree. A gatherer that returns NULL has explained why through pp_fail.
 */
#ifndef PP_CONTRIB_TOOLS_INFO_INFO_H
#define PP_CONTRIB_TOOLS_INFO_INFO_H

#include "contrib/tools/common/output.h"
#include "mca/base/mca.h"
#include "opal/util/text.h"

/* The device for which mpool components are tried, so that no job's ledger gains a member. */
#define INFO_TRIAL_DEVICE "pinpool-info"

/* Either may be "all". */
struct info_filter {
    const char *framework;
    const char *component;
};

/* components.c */
json_t *info_gather_components(const struct pp_mca *mca);
void info_print_components(const json_t *components);
/* Opens the device that pinpool_open() would, and returns its component's name; or NULL. */
const char *info_open_device(const struct pp_mca *mca, struct pinpool_device *device);
void info_close_device(const struct pinpool_device *device);

/* params.c */
json_t *info_gather_params(const struct pp_mca *mca, const struct info_filter *filters,
                           size_t count);
void info_print_params(const json_t *params);

/* budget.c */
json_t *info_gather_budget(const struct pp_mca *mca);
void info_print_budget(const json_t *budget);

/* node.c */
json_t *info_gather_node(const struct pp_mca *mca);
void info_print_node(const json_t *node);

/* report.c. Adding takes the value over. */
void info_set(json_t *object, const char *key, json_t *value);
void info_append(json_t *array, json_t *value);
/* NULL for null. */
const char *info_text(const json_t *object, const char *key);
/* UINT64_MAX for "unlimited". */
uint64_t info_amount(const json_t *object, const char *key);
bool info_flag(const json_t *object, const char *key);
/* A size or a plain number. */
struct pp_size_text info_format(uint64_t amount, bool in_bytes);

#endif
