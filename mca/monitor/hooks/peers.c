/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/hooks/peers.h"

#include "mca/monitor/hooks/intercept.h"
#include "opal/sys/mappings/objects.h"
#include "opal/sys/mappings/raw_syscall.h"

#include <dlfcn.h>

#define UCM_LIBRARY "libucm.so.0"

/* From UCX's stable interface, ucm/api/ucm.h. Without the flag, subscribing would make it patch
   libc, perhaps over Open MPI. Its event for all unmapping will not do: in UCX 1.13, MREMAP_FIXED
   works only while no handler of that event happens to use the register with the new address. */
enum { UCM_EVENT_SBRK = 1 << 5, UCM_EVENT_BRK = 1 << 7, UCM_EVENT_FLAG_NO_INSTALL = 1 << 24 };
enum { BEFORE_THE_CALL = -1 };
struct ucm_break_event {
    void *result;
    uintptr_t argument; /* sbrk's increment, or brk's address */
};
typedef void (*ucm_handler)(int type, const struct ucm_break_event *event, void *context);

static void on_ucx_break(int type, const struct ucm_break_event *event, void *context)
{
    uintptr_t old_end = PP_RAW(brk, 0);

    (void)context;
    if (event->argument)
        pp_intercept_report(event->argument + (type == UCM_EVENT_SBRK ? old_end : 0), old_end);
}

/* Like our patches, the subscription is for good, so the handle stays open. */
static bool subscribe_to_ucx(void)
{
    static bool subscribed;

    if (subscribed)
        return true;
    void *ucm = dlopen(UCM_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    int8_t (*subscribe)(int events, int priority, ucm_handler handler, void *context) =
        ucm ? dlsym(ucm, "ucm_set_event_handler") : NULL;
    subscribed = subscribe && subscribe(UCM_EVENT_SBRK | UCM_EVENT_BRK | UCM_EVENT_FLAG_NO_INSTALL,
                                        BEFORE_THE_CALL, on_ucx_break, NULL) == 0;
    return subscribed;
}

bool pp_peers_join(void)
{
    if (pp_object_is_loaded("libucm"))
        return subscribe_to_ucx();
    return pp_object_is_loaded("libopen-pal");
}
