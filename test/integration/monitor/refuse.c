/* SPDX-License-Identifier: BSD-3-Clause */
/* refuse WHAT[,WHAT] COMMAND...: runs the command under a seccomp filter, as a container would.
   WHAT is io_uring or patching (memory that is both writable and executable). */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const unsigned refusal = SCMP_ACT_ERRNO(EPERM);
    const unsigned both = PROT_WRITE | PROT_EXEC;
    int error = 0;

    if (argc < 3)
        return 2;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (strstr(argv[1], "io_uring"))
        error |= seccomp_rule_add(filter, refusal, SCMP_SYS(io_uring_setup), 0);
    if (strstr(argv[1], "patching"))
        error |= seccomp_rule_add(filter, refusal, SCMP_SYS(mprotect), 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, both, both));
    if (error || seccomp_load(filter) != 0) {
        fprintf(stderr, "cannot install a seccomp filter\n");
        return 2;
    }
    execvp(argv[2], &argv[2]);
    perror(argv[2]);
    return 2;
}
