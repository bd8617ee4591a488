/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/support/unprivileged.h"

#include <errno.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Ids that Debian leaves unassigned and that a container of 65536 ids still has; tap.sh agrees. */
#define FIRST_TEST_UID 61000
#define TEST_UID_COUNT 4000

int become_unprivileged(uint64_t memlock_bytes)
{
    struct rlimit limit = {memlock_bytes, memlock_bytes};
    uid_t id = FIRST_TEST_UID + (uid_t)getpid() % TEST_UID_COUNT;

    if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return -errno;
    if (geteuid() != 0)
        return 0;
    if (setgroups(0, NULL) != 0 || setresgid(id, id, id) != 0 || setresuid(id, id, id) != 0)
        return -errno;
    /* A change of user hands /proc/self to root, which no ordinary process has to live with. */
    return prctl(PR_SET_DUMPABLE, 1) == 0 ? 0 : -errno;
}
