/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/hooks/peers.h"

#include "mca/monitor/hooks/intercept.h"
#include "mca/monitor/hooks/patch.h"
#include "opal/sys/code/sites.h"
#include "opal/sys/mappings/objects.h"
#include "opal/util/compiler.h"
#include "opal/util/fork.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* The lock orders the hooking. The list only grows, so it is read without the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pp_object_code hooked[16];
static _Atomic size_t hooked_count;

static atomic_bool covers_brk;

bool pp_is_peer(const char *path)
{
    return pp_file_name_starts_with(path, "liburing") || pp_file_name_starts_with(path, "libucm");
}

bool pp_peer_is_hooked(uintptr_t address)
{
    for (size_t i = 0; i < hooked_count; i++) {
        if (pp_object_code_has(&hooked[i], address))
            return true;
    }
    return false;
}

struct plan {
    struct pp_object_code code;
    uintptr_t base;
    bool is_liburing;
    bool is_complete;
    struct pp_sites sites;
};

static bool add_to_plan(const struct pp_call_site *call, void *context)
{
    struct plan *plan = context;
    uintptr_t address = plan->base + call->address;
    bool on_own_memory =
        plan->is_liburing &&
        (call->number == SYS_mmap || call->number == SYS_munmap || call->number == SYS_madvise);

    if (pp_intercept_must_see(call->number) && !on_own_memory)
        plan->is_complete =
            call->lead >= 0 && pp_object_code_has(&plan->code, address) &&
            pp_sites_add(&plan->sites, (uint8_t *)address - call->lead, (uint8_t *)address);
    return plan->is_complete;
}

static bool hook(const char *path, struct plan *plan)
{
    if (pp_peer_is_hooked(plan->code.start))
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    int error = pp_find_call_sites(fd, add_to_plan, plan);
    close(fd);
    if (error || !plan->is_complete || hooked_count == PP_COUNT_OF(hooked) ||
        pp_sites_patch(&plan->sites) != 0)
        return false;
    hooked[hooked_count] = plan->code;
    hooked_count++;
    return true;
}

/* dlopen() waits for a thread that is still loading the file. Like our patches, the handle is for
   good. */
bool pp_peer_hook(const char *path)
{
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *object;

    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &object) != 0)
        return false;
    struct plan plan = {.code = pp_object_code_at((uintptr_t)object->l_ld),
                        .base = object->l_addr,
                        .is_liburing = pp_file_name_starts_with(path, "liburing"),
                        .is_complete = true};
    pthread_mutex_lock(&lock);
    bool is_hooked = hook(strchr(path, '/') ? path : object->l_name, &plan);
    pthread_mutex_unlock(&lock);
    return is_hooked;
}

void pp_peers_look_for(void)
{
    static atomic_bool ucx_is_hooked;
    bool has_ucx = pp_object_is_loaded("libucm.so");

    if (has_ucx && !ucx_is_hooked)
        ucx_is_hooked = pp_peer_hook("libucm.so.0");
    covers_brk = has_ucx ? ucx_is_hooked
                         : pp_object_is_loaded("libopen-pal") || pp_object_is_loaded("libfabric");
}

bool pp_peers_cover_brk(void)
{
    return covers_brk;
}

static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void set_up(void)
{
    pp_fork_on_child(reset_in_child);
}
