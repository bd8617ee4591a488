/* SPDX-License-Identifier: BSD-3-Clause */
#include "contrib/tools/run/preload/refusal.h"

#include "contrib/tools/run/preload/counting.h"
#include "contrib/tools/run/preload/domains.h"
#include "contrib/tools/run/preload/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

/* More than the library needs. It ends a race with threads that refill the cache. */
#define MOST_ATTEMPTS 32
#define LIBRARY_PREFIX "cannot make room: "

/* The kernel says EPERM under a locked-memory limit of 0. */
static bool is_about_a_limit(int error)
{
    struct rlimit limit;

    return error == ENOMEM || error == EAGAIN ||
           (error == EPERM && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur == 0);
}

static void explain(const char *call, int error, const char *cause)
{
    if (strncmp(cause, LIBRARY_PREFIX, strlen(LIBRARY_PREFIX)) == 0)
        cause += strlen(LIBRARY_PREFIX);
    pp_run_say("%s failed (%s) in process %ld, which has %" PRIu64 " KiB in %" PRIu64
               " region(s): %s",
               call, strerror(error), (long)getpid(), pp_run_registered.bytes >> 10,
               (uint64_t)pp_run_registered.regions, cause);
}

/* With nothing cached here, other processes can still be asked, and the limit named. The pool that
   asks is closed again, so that the program is left with no thread of ours. */
static int make_room_without_a_cache(struct ibv_context *context, int error, size_t bytes,
                                     unsigned attempt, char *cause, size_t size)
{
    pinpool_t *pool = pp_run_open_asking_pool(context);

    if (!pool)
        return -ENOENT;
    int result = pp_real.pinpool_make_room(pool, error, bytes, attempt);
    if (result)
        (void)snprintf(cause, size, "%s", pp_real.pinpool_last_error());
    pp_real.pinpool_close(pool);
    /* This one frees nothing, but shows the refusal in pinpool-top. */
    if (result && (pool = pp_run_counting_pool(context)))
        pp_real.pinpool_make_room(pool, error, bytes, attempt);
    return result;
}

bool pp_run_may_retry(struct pp_run_call *call, struct ibv_context *context, size_t bytes,
                      struct pp_run_tries *tries)
{
    const int error = errno;
    const unsigned attempt = tries->attempts++;
    char cause[768] = "no room could be made";

    if (!error || attempt == MOST_ATTEMPTS || (tries->found_no_room && call->explained))
        return false;
    int result = pp_run_domains_make_room(context, error, bytes, attempt, cause, sizeof cause);
    if (result == -ENOENT && is_about_a_limit(error))
        result = make_room_without_a_cache(context, error, bytes, attempt, cause, sizeof cause);
    /* Others may have freed all they had between the refusal and our asking, or opening a pool may
       have raised the soft limit. So the device is tried once more. */
    bool is_over = result && (tries->found_no_room || !is_about_a_limit(error));
    tries->found_no_room = result;
    if (is_over && is_about_a_limit(error) && !atomic_exchange(&call->explained, true))
        explain(call->name, error, cause);
    errno = error;
    return !is_over;
}
