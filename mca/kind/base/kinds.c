/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/kind/base/kinds.h"

#include "opal/util/log.h"
#include "opal/util/pages.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void close_kind(const struct pp_kind *kind)
{
    if (kind->calls.close)
        kind->calls.close(kind->calls.context);
}

static int check_calls(const struct pinpool_kind *calls)
{
    if (!calls->classify)
        return pp_fail(-EINVAL, "it has no classify callback");
    if (calls->sweep_interval && !calls->is_valid)
        return pp_fail(-EINVAL, "a kind with a sweep_interval needs is_valid");
    return 0;
}

static int open_kind(const struct pp_mca *mca, const struct pinpool_component *component,
                     struct pp_kind *kind)
{
    unsigned failures = pp_failure_count();

    *kind = (struct pp_kind){component, {.struct_size = sizeof kind->calls}};
    int error =
        ((const struct pinpool_kind_component *)component)->open(pp_mca_host(mca), &kind->calls);
    if (error)
        return failures == pp_failure_count() ? pp_fail(error, "%s", strerror(-error)) : error;
    error = check_calls(&kind->calls);
    if (error)
        close_kind(kind);
    return error;
}

int pp_kind_try(const struct pp_mca *mca, const struct pinpool_component *component)
{
    struct pp_kind kind;
    int error = open_kind(mca, component, &kind);

    if (!error)
        close_kind(&kind);
    return error;
}

int pp_kinds_open(const struct pp_mca *mca, struct pp_kinds *kinds)
{
    struct pp_component_list selected;

    pp_mca_select(mca, "kind", &selected);
    *kinds = (struct pp_kinds){calloc(selected.count + 1, sizeof *kinds->items), 0};
    if (!kinds->items)
        return pp_fail(-ENOMEM, "out of memory while opening a pool");
    for (size_t i = 0; i < selected.count; i++) {
        int error = open_kind(mca, selected.items[i], &kinds->items[kinds->count]);

        if (error == -ENOMEM)
            return error;
        if (error)
            pp_log(PINPOOL_LOG_WARNING, "the kind %s is not used: %s", selected.items[i]->name,
                   pinpool_last_error());
        kinds->count += !error;
    }
    return 0;
}

void pp_kinds_close(struct pp_kinds *kinds)
{
    for (size_t i = 0; i < kinds->count; i++)
        close_kind(&kinds->items[i]);
    free(kinds->items);
}

const struct pp_kind *pp_kinds_find(const struct pp_kinds *kinds, const char *name)
{
    for (size_t i = 0; i < kinds->count; i++) {
        if (strcmp(kinds->items[i].component->name, name) == 0)
            return &kinds->items[i];
    }
    return NULL;
}

/* A request that shrank would leave part of the caller's buffer unregistered. */
static int check_answer(const struct pp_claim *claim, const struct pinpool_memory *asked)
{
    const struct pinpool_memory *answer = &claim->memory;
    uint64_t end;

    if (answer->start > asked->start ||
        __builtin_add_overflow(answer->start, answer->length, &end) ||
        end < asked->start + asked->length || !pp_page_ceiling(end))
        return pp_fail(-EINVAL, "the kind %s gave a range that does not cover the request",
                       claim->kind->component->name);
    if (answer->granule & (answer->granule - 1))
        return pp_fail(-EINVAL, "the kind %s gave a granule that is no power of two",
                       claim->kind->component->name);
    return 1;
}

int pp_kinds_classify(const struct pp_kinds *kinds, struct pp_claim *claim)
{
    const struct pinpool_memory asked = claim->memory;

    for (size_t i = 0; i < kinds->count; i++) {
        const struct pp_kind *kind = &kinds->items[i];
        unsigned failures = pp_failure_count();

        *claim = (struct pp_claim){kind, asked, 0};
        int answer = kind->calls.classify(kind->calls.context, &claim->memory);
        if (answer < 0 && failures == pp_failure_count())
            return pp_fail(answer, "the kind %s says: %s", kind->component->name,
                           strerror(-answer));
        if (answer)
            return answer < 0 ? answer : check_answer(claim, &asked);
    }
    return 0;
}
