/* SPDX-License-Identifier: BSD-3-Clause */
#include "test/support/unprivileged.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Ids that Debian leaves unassigned and that a container of 65536 ids still has; tap.sh agrees. */
#define FIRST_TEST_UID 61000
#define TEST_UID_COUNT 4000

/* Drops every capability. But where the build lies in a private home, as on Debian 13, the right to
   read stays, or the scan could not read this program, and nothing would be cached. */
static int drop_capabilities(const char *program)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {{0}};

    if (access(program, R_OK) != 0)
        kept->permitted = kept->effective = CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    return (int)syscall(SYS_capset, &header, kept);
}

int become_unprivileged(uint64_t memlock_bytes)
{
    struct rlimit limit = {memlock_bytes, memlock_bytes};
    uid_t id = FIRST_TEST_UID + (uid_t)getpid() % TEST_UID_COUNT;
    char program[PATH_MAX];

    if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return -errno;
    if (geteuid() != 0)
        return 0;
    if (!realpath("/proc/self/exe", program) || prctl(PR_SET_KEEPCAPS, 1) != 0 ||
        setgroups(0, NULL) != 0 || setresgid(id, id, id) != 0 || setresuid(id, id, id) != 0 ||
        drop_capabilities(program) != 0)
        return -errno;
    /* A change of user hands /proc/self to root, which no ordinary process has to live with. */
    return prctl(PR_SET_DUMPABLE, 1) == 0 ? 0 : -errno;
}
