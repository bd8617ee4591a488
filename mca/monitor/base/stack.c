/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing a pool's monitors. Every selected one that works joins the stack, so the fallbacks
   follow from which of them fail. */
#include "mca/monitor/base/stack.h"

#include "mca/base/warn_once.h"
#include "mca/monitor/base/delivery.h"
#include "mca/monitor/base/registry.h"
#include "mca/monitor/base/running.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"
#include "opal/util/log.h"
#include "opal/util/parse/words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int no_memory(void)
{
    return pp_fail(-ENOMEM, "out of memory while starting the monitors");
}

static bool is_selected(const struct pp_mca *mca, const struct pinpool_component *component)
{
    struct pp_component_list selected;

    pp_mca_select(mca, "monitor", &selected);
    for (size_t i = 0; i < selected.count; i++) {
        if (selected.items[i] == component)
            return true;
    }
    return false;
}

/* Whether the parameter monitor lists the name, and without a question mark after it. */
static bool is_insisted_on(const struct pp_mca *mca, const char *name)
{
    struct pp_span list = pp_span_of(pp_mca_param(mca, "monitor")->text);
    struct pp_span item;

    while (pp_span_take_item(&list, ", \t", &item)) {
        if (pp_span_is_word(item, name))
            return true;
    }
    return false;
}

/* nvidia-uvm refuses a GPU's page fault in a mapping that has a userfaultfd. That module is loaded
   on demand when CUDA starts, which may be after us, so the main driver counts too. */
static bool has_nvidia_driver(void)
{
    return access("/sys/module/nvidia_uvm", F_OK) == 0 || access("/sys/module/nvidia", F_OK) == 0 ||
           access("/dev/nvidia-uvm", F_OK) == 0;
}

static int acquire(const struct pp_mca *mca, const struct pinpool_component *component,
                   uint32_t *bit)
{
    if (strcmp(component->name, "userfaultfd") == 0 && !is_insisted_on(mca, component->name) &&
        has_nvidia_driver())
        return pp_fail(-ENOTSUP, "under the driver nvidia-uvm, a GPU could not reach the memory "
                                 "that it watches; name it in the parameter monitor to use it "
                                 "all the same");
    return pp_monitor_acquire((const struct pinpool_monitor_component *)component, pp_mca_host(mca),
                              bit);
}

/* Returns why the monitor cannot be used, or NULL. */
static const char *acquire_if_selected(const struct pp_mca *mca,
                                       const struct pinpool_component *component, uint32_t *bit)
{
    if (is_selected(mca, component))
        return acquire(mca, component, bit) ? pinpool_last_error() : NULL;
    return component->priority < 0 ? "it is used only if the parameter monitor names it"
                                   : "the parameter monitor leaves it out";
}

/* Two threads may do this at once, since no lock may be held here. The first result stands. */
static int fill_row(const struct pp_mca *mca, struct pp_stack_row *row)
{
    uint32_t bit = 0;
    uint32_t no_bit = 0;
    char *no_reason = NULL;
    const char *reason = acquire_if_selected(mca, row->component, &bit);

    if (!reason) {
        if (!atomic_compare_exchange_strong(&row->bit, &no_bit, bit))
            pp_monitors_release(bit);
        return 0;
    }
    char *copy = strdup(reason);
    if (!copy)
        return no_memory();
    if (!atomic_compare_exchange_strong(&row->reason, &no_reason, copy))
        free(copy);
    return 0;
}

int pp_monitor_start_late(const struct pp_mca *mca, struct pp_monitor_stack *stack)
{
    uint32_t members = 0;
    int error = 0;

    for (struct pp_stack_row *row = stack->rows; row < stack->rows + stack->count; row++) {
        if (!error && !row->bit && !row->reason)
            error = fill_row(mca, row);
        members |= row->bit;
    }
    stack->members |= members;
    return error;
}

/* Not if the user asked for no monitor. If the user insisted on caching, the pool has more to say.
 */
static void say_that_none_works(const struct pp_mca *mca)
{
    const struct pp_param_value *leave_pinned = pp_mca_param(mca, "mpi_leave_pinned");
    struct pp_component_list selected;

    pp_mca_select(mca, "monitor", &selected);
    if (selected.count && leave_pinned && leave_pinned->number != true &&
        pp_first_warning_about("no monitor works"))
        pp_log(PINPOOL_LOG_WARNING,
               "no monitor works here, so registrations are not cached; pinpool-info says why");
}

int pp_monitor_start(const struct pp_mca *mca, bool wanted, const struct pp_receiver *receiver,
                     struct pp_monitor_stack **stack)
{
    struct pp_component_list known;
    struct pp_monitor_stack *made = calloc(1, sizeof *made);

    if (!made || pp_delivery_set_receiver(receiver) != 0) {
        free(made);
        return no_memory();
    }
    made->strict = pp_mca_number(mca, "monitor_strict");
    made->fork_generation = pp_fork_generation;
    pp_mca_components(mca, "monitor", &known);
    for (made->count = 0; made->count < known.count; made->count++)
        made->rows[made->count].component = known.items[made->count];
    int error = wanted ? pp_monitor_start_late(mca, made) : 0;
    if (error) {
        pp_monitor_stop(made);
        return error;
    }
    if (wanted && !made->members)
        say_that_none_works(mca);
    if (made->strict && made->members && !pp_monitors_async(made->members))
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

static const char *failure_of(uint32_t bit)
{
    pp_monitor_wait_for_gate();
    return pp_monitors_take(&bit)->failure;
}

int pp_monitor_try(const struct pp_mca *mca, const struct pinpool_component *component)
{
    uint32_t bit = 0;
    int error = acquire(mca, component, &bit);

    if (error || !bit)
        return error;
    const char *failure = failure_of(bit);
    pp_monitors_release(bit);
    return failure ? pp_fail(-ENOTSUP, "%s", failure) : 0;
}

bool pp_monitor_describe(const struct pp_monitor_stack *stack, size_t index, const char **name,
                         const char **reason)
{
    if (index >= stack->count)
        return false;
    const struct pp_stack_row *row = &stack->rows[index];
    uint32_t bit = row->bit;
    *name = row->component->name;
    if (bit)
        *reason = failure_of(bit);
    else
        *reason = row->reason ? row->reason : "caching is off";
    return true;
}

bool pp_monitor_is_active(const struct pp_monitor_stack *stack)
{
    return pp_monitors_working(stack->members);
}

bool pp_monitor_must_ask(const struct pp_monitor_stack *stack)
{
    uint32_t working = pp_monitors_working(stack->members);
    uint32_t async = pp_monitors_async(working);

    return async && (stack->strict || async == working);
}

bool pp_monitor_is_quiet(const struct pp_monitor_stack *stack)
{
    return pp_monitors_are_quiet(pp_monitors_working(stack->members));
}

/* The kernel says "quiet" as soon as an event has been read, so the gate is looked at second. */
bool pp_monitor_has_caught_up(const struct pp_monitor_stack *stack)
{
    return (!pp_monitor_must_ask(stack) || pp_monitor_is_quiet(stack)) &&
           pp_monitors_gate_is_passable();
}
