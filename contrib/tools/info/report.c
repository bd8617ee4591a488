/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting values into the report, and taking them out again to print them. */
#include "contrib/tools/info/info.h"

#include <inttypes.h>
#include <stdio.h>

void info_set(json_t *object, const char *key, json_t *value)
{
    pp_need(json_object_set_new(object, key, value) == 0 ? object : NULL);
}

void info_append(json_t *array, json_t *value)
{
    pp_need(json_array_append_new(array, value) == 0 ? array : NULL);
}

const char *info_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

uint64_t info_amount(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_integer(value) ? (uint64_t)json_integer_value(value) : UINT64_MAX;
}

bool info_flag(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

struct pp_size_text info_format(uint64_t amount, bool in_bytes)
{
    struct pp_size_text formatted = pp_format_size(amount);

    if (!in_bytes && amount != UINT64_MAX)
        (void)snprintf(formatted.text, sizeof formatted.text, "%" PRIu64, amount);
    return formatted;
}
