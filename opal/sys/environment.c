/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/environment.h"

#include "opal/util/parse/span.h"

#include <stdlib.h>

int pp_environment_open(struct pp_process process, struct pp_environment *environment)
{
    *environment = (struct pp_environment){.is_callers = pp_process_is_caller(process)};
    return environment->is_callers ? 0 : pp_process_read(process, "environ", &environment->block);
}

void pp_environment_close(struct pp_environment *environment)
{
    free(environment->block.text);
}

static const char *find(const struct pp_file *block, const char *name)
{
    struct pp_span rest = {block->text, block->length};

    for (struct pp_span entry; pp_span_cut(&rest, '\0', &entry);)
        if (pp_span_skip(&entry, name) && pp_span_skip(&entry, "="))
            return entry.start;
    return NULL;
}

const char *pp_environment_get(const struct pp_environment *environment, const char *name)
{
    const char *value =
        environment->is_callers ? secure_getenv(name) : find(&environment->block, name);

    return value && *value ? value : NULL;
}
