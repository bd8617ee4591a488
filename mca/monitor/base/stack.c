/* SPDX-License-Identifier: BSD-3-Clause */
/* A pool's monitors. It has either all that the parameter monitor selects, or none. */
#include "mca/monitor/base/internal.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/parse/span.h"

#include <errno.h>
#include <stdlib.h>

static void select_monitors(const struct pp_mca *mca, struct pp_component_list *selected)
{
    struct pp_component_list named;

    pp_mca_select(mca, "monitor", &named);
    selected->count = 0;
    for (size_t i = 0; i < named.count; i++) {
        const char *serves = ((const struct pinpool_monitor_component *)named.items[i])->serves;

        if (!serves || pp_component_list_find(&named, pp_span_of(serves)))
            selected->items[selected->count++] = named.items[i];
    }
}

static int acquire(const struct pp_mca *mca, const struct pinpool_component *component,
                   uint32_t *set)
{
    uint32_t bit = 0;
    int error = pp_monitor_acquire((const struct pinpool_monitor_component *)component,
                                   pp_mca_host(mca), &bit);

    *set |= bit;
    return error;
}

static int acquire_all(const struct pp_mca *mca, const struct pp_monitor_stack *stack,
                       uint32_t *members)
{
    int error = pp_mca_check_selection(mca, "monitor");

    if (!error && !stack->selected.count)
        error = pp_fail(-ENOENT, "the parameter monitor selects nothing that reports releases");
    for (size_t i = 0; !error && i < stack->selected.count; i++)
        error = acquire(mca, stack->selected.items[i], members);
    return error;
}

/* Two threads may do this at once, since no lock may be held here. The first success stands. */
int pp_monitor_start_late(const struct pp_mca *mca, struct pp_monitor_stack *stack)
{
    uint32_t members = 0;
    uint32_t none = 0;
    int error = acquire_all(mca, stack, &members);

    if (error)
        stack->failure = pp_monitor_keep_reason(pinpool_last_error());
    if (error || !atomic_compare_exchange_strong(&stack->members, &none, members))
        pp_monitors_release(members);
    if (error == -ENOMEM)
        return error;
    pp_monitor_wait_for_gate();
    const char *failure = pp_monitor_why_not(stack);
    if (failure && !stack->is_waived)
        pp_monitor_warn(failure);
    return 0;
}

int pp_monitor_start(const struct pp_mca *mca, bool wanted, const struct pp_receiver *receiver,
                     struct pp_monitor_stack **stack)
{
    struct pp_monitor_stack *made = calloc(1, sizeof *made);

    if (!made || pp_reports_set_receiver(receiver) != 0) {
        free(made);
        return pp_fail(-ENOMEM, "out of memory while starting the monitors");
    }
    made->failure = "caching is off";
    made->is_waived = pp_span_is_word(pp_span_of(pp_mca_param(mca, "monitor")->text), "none");
    made->fork_generation = pp_fork_generation;
    pp_mca_components(mca, "monitor", &made->known);
    select_monitors(mca, &made->selected);
    int error = wanted ? pp_monitor_start_late(mca, made) : 0;
    if (error)
        pp_monitor_stop(made);
    else
        *stack = made;
    return error;
}

void pp_monitor_stop(struct pp_monitor_stack *stack)
{
    if (stack->fork_generation == pp_fork_generation)
        pp_monitors_release(stack->members);
    free(stack);
}

int pp_monitor_try(const struct pp_mca *mca, const struct pinpool_component *component)
{
    uint32_t set = 0;
    int error = acquire(mca, component, &set);

    if (error)
        return error;
    pp_monitor_wait_for_gate();
    const char *failure = pp_monitors_failure(set);
    pp_monitors_release(set);
    return failure ? pp_fail(-ENOTSUP, "%s", failure) : 0;
}

const char *pp_monitor_why_not(const struct pp_monitor_stack *stack)
{
    uint32_t members = stack->members;

    return members ? pp_monitors_failure(members) : stack->failure;
}

bool pp_monitor_is_waived(const struct pp_monitor_stack *stack)
{
    return stack->is_waived;
}

bool pp_monitor_relies_on(const struct pp_monitor_stack *stack, uint32_t monitors)
{
    return stack->members & monitors;
}

bool pp_monitor_describe(const struct pp_monitor_stack *stack, size_t index, const char **name,
                         const char **reason)
{
    if (index >= stack->known.count)
        return false;
    const struct pinpool_component *component = stack->known.items[index];
    pp_monitor_wait_for_gate();
    *name = component->name;
    if (pp_component_list_find(&stack->selected, pp_span_of(component->name)) ||
        (!stack->selected.count && !stack->is_waived))
        *reason = pp_monitor_why_not(stack);
    else if (component->priority < 0)
        *reason = "it is used only if the parameter monitor names it";
    else
        *reason = "the parameter monitor leaves it out";
    return true;
}
