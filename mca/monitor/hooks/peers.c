/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/hooks/peers.h"

#include "mca/monitor/hooks/intercept.h"
#include "opal/sys/mappings/objects.h"

#include <dlfcn.h>

#define UCM_LIBRARY "libucm.so.0"

/* From UCX's stable interface, ucm/api/ucm.h. Without the flag, subscribing would make it patch
   libc, perhaps over Open MPI. */
enum { UCM_EVENT_VM_UNMAPPED = 1 << 17, UCM_EVENT_FLAG_NO_INSTALL = 1 << 24 };
struct ucm_range {
    uintptr_t start;
    size_t length;
};
typedef void (*ucm_handler)(int type, const struct ucm_range *range, void *context);

static void on_ucx_release(int type, const struct ucm_range *range, void *context)
{
    (void)type, (void)context;
    pp_intercept_report(range->start, range->start + range->length);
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
    subscribed = subscribe && subscribe(UCM_EVENT_VM_UNMAPPED | UCM_EVENT_FLAG_NO_INSTALL, 0,
                                        on_ucx_release, NULL) == 0;
    return subscribed;
}

bool pp_peers_join(void)
{
    if (pp_object_is_loaded("libucm"))
        return subscribe_to_ucx();
    return pp_object_is_loaded("libopen-pal");
}
