/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a pool's monitors. Every selected one that works joins the stack, so the fallbacks
   follow from which of them fail. */
#include "mca/monitor/base/stack.h"

#include "mca/monitor/base/registry.h"
#include "mca/monitor/base/report.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool contains(const struct pp_component_list *list, const struct pinpool_component *item)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i] == item)
            return true;
    }
    return false;
}

/* Returns why not, or NULL. */
static const char *join(const struct pp_mca *mca, const struct pinpool_component *component,
                        uint32_t *bit)
{
    struct pp_component_list selected;

    pp_mca_select(mca, "monitor", &selected);
    if (!contains(&selected, component))
        return component->priority < 0 ? "it is used only if the parameter monitor names it"
                                       : "the parameter monitor leaves it out";
    int error = pp_monitor_acquire((const struct pinpool_monitor_component *)component,
                                   pp_mca_host(mca), bit);
    return error ? pinpool_last_error() : NULL;
}

int pp_monitor_start(const struct pp_mca *mca, bool wanted, pp_release_fn on_release,
                     struct pp_monitor_stack **stack)
{
    struct pp_component_list known;
    struct pp_monitor_stack *made = calloc(1, sizeof *made);

    if (!made || pp_report_set_receiver(on_release) != 0) {
        free(made);
        return pp_fail(-ENOMEM, "out of memory while starting the monitors");
    }
    made->strict = pp_mca_number(mca, "monitor_strict");
    made->fork_generation = pp_fork_generation;
    pp_mca_components(mca, "monitor", &known);
    for (size_t i = 0; i < known.count; i++) {
        struct pp_stack_row *row = &made->rows[made->count++];
        const char *reason = wanted ? join(mca, known.items[i], &row->bit) : "caching is off";

        row->name = known.items[i]->name;
        made->members |= row->bit;
        if (reason && !(row->reason = strdup(reason))) {
            pp_monitor_stop(made);
            return pp_fail(-ENOMEM, "out of memory while starting the monitors");
        }
    }
    if (made->strict && made->members && !pp_monitors_late(made->members))
        pp_log(PINPOOL_LOG_WARNING, "monitor_strict has no effect: userfaultfd is not active");
    *stack = made;
    return 0;
}

void pp_monitor_stop(struct pp_monitor_stack *stack)
{
    if (stack->fork_generation == pp_fork_generation)
        pp_monitors_release(stack->members);
    for (size_t i = 0; i < stack->count; i++)
        free(stack->rows[i].reason);
    free(stack);
}

bool pp_monitor_is_active(const struct pp_monitor_stack *stack)
{
    return pp_monitors_sighted(stack->members);
}

bool pp_monitor_describe(const struct pp_monitor_stack *stack, size_t index, const char **name,
                         const char **reason)
{
    if (index >= stack->count)
        return false;
    const struct pp_stack_row *row = &stack->rows[index];
    pp_monitor_wait_for_gate();
    *name = row->name;
    *reason = row->bit ? pp_monitor_why_blind(row->bit) : row->reason;
    return true;
}

bool pp_monitor_must_ask(const struct pp_monitor_stack *stack)
{
    uint32_t sighted = pp_monitors_sighted(stack->members);
    uint32_t late = pp_monitors_late(sighted);

    return late && (stack->strict || late == sighted);
}

bool pp_monitor_is_quiet(const struct pp_monitor_stack *stack)
{
    return pp_monitors_are_quiet(pp_monitors_sighted(stack->members));
}
