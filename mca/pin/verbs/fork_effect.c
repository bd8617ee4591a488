/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ibv_is_fork_initialized() does not tell whether fork protection is on: from Linux 5.12 it says
 * "unneeded" either way, while libibverbs goes on hiding pages if it was asked to. So we have it
 * hide a range that cannot be mapped. That fails if it tries, and succeeds if protection is off.
 */
#include "mca/pin/verbs/fork_effect.h"

#include "opal/util/log.h"
#include "opal/util/pages.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>

/* Exported since libibverbs 1.1, but declared only in the providers' header. */
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

static enum pinpool_fork effect;

static bool kernel_copies_pinned_pages(void)
{
#if HAVE_IBV_IS_FORK_INITIALIZED
    return ibv_is_fork_initialized() == IBV_FORK_UNNEEDED;
#else
    return false;
#endif
}

static void find_out(void)
{
    void *in_the_kernels_half = (void *)pp_page_floor(UINTPTR_MAX - PP_HUGE_PAGE_SIZE);

    if (ibv_dontfork_range(in_the_kernels_half, pp_page_size) != 0)
        effect = kernel_copies_pinned_pages() ? PINPOOL_FORK_HIDES_NEEDLESSLY : PINPOOL_FORK_HIDES;
    else
        effect = kernel_copies_pinned_pages() ? PINPOOL_FORK_SAFE : PINPOOL_FORK_SPOILS;
}

enum pinpool_fork pinpool_verbs_fork_effect(void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)context;
    pthread_once(&once, find_out);
    return effect;
}

static bool hides_pages(void)
{
    return pinpool_verbs_fork_effect(NULL) == PINPOOL_FORK_HIDES ||
           effect == PINPOOL_FORK_HIDES_NEEDLESSLY;
}

int pp_verbs_hide(void *base, size_t length)
{
    if (!hides_pages() || ibv_dontfork_range(base, length) == 0)
        return 0;
    if (errno != EINVAL)
        return -ENOMEM; /* the range is not all mapped, or the process has too many mappings */
    return pp_fail(-EINVAL, "under fork protection, a range that starts or ends inside a huge page "
                            "needs RDMAV_HUGEPAGES_SAFE=1");
}

void pp_verbs_unhide(void *base, size_t length)
{
    if (hides_pages())
        ibv_dofork_range(base, length);
}
