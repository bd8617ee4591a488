/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/internal.h"

#include "opal/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void pp_settings_begin_source(struct pp_settings *settings)
{
    settings->sources++;
    if (!settings->source_start)
        settings->source_start = &settings->first;
    while (*settings->source_start)
        settings->source_start = &(*settings->source_start)->next;
}

static const char *store(char **storage, struct pp_span text)
{
    char *copy = memcpy(*storage, text.start, text.length);

    copy[text.length] = '\0';
    *storage += text.length + 1;
    return copy;
}

int pp_settings_add(struct pp_settings *settings, struct pp_span name, struct pp_span value,
                    const char *source)
{
    struct pp_span origin = pp_span_of(source);
    struct pp_setting *setting =
        malloc(sizeof *setting + name.length + value.length + origin.length + 3);

    if (!setting)
        return pp_fail(-ENOMEM, "out of memory while reading parameters");
    name = pp_span_trim(name);
    setting->shared = pp_span_take_prefix(&name, PP_OPEN_MPI_PREFIX);
    if (!setting->shared)
        pp_span_take_prefix(&name, PP_OWN_PREFIX);

    char *storage = setting->storage;
    setting->name = store(&storage, name);
    setting->value = store(&storage, pp_span_trim(value));
    setting->source = store(&storage, origin);
    setting->source_number = settings->sources;
    setting->next = *settings->source_start;
    *settings->source_start = setting;
    return 0;
}

const struct pp_setting *pp_settings_find(const struct pp_settings *settings, const char *name)
{
    const struct pp_setting *setting = settings->first;

    while (setting && !pp_span_is_word(pp_span_of(setting->name), name))
        setting = setting->next;
    return setting;
}

void pp_settings_remove(struct pp_settings *settings, const char *name)
{
    for (struct pp_setting **link = &settings->first; *link;) {
        struct pp_setting *setting = *link;
        if (pp_span_is_word(pp_span_of(setting->name), name)) {
            *link = setting->next;
            free(setting);
        } else {
            link = &setting->next;
        }
    }
    settings->source_start = NULL;
}

void pp_settings_free(struct pp_settings *settings)
{
    while (settings->first) {
        struct pp_setting *setting = settings->first;
        settings->first = setting->next;
        free(setting);
    }
    settings->source_start = NULL;
}
