/* SPDX-License-Identifier: BSD-3-Clause */
/* list_sites FILE...: prints "FILE ADDRESS NUMBER LEAD" for each system call instruction, with the
   address in hexadecimal, or "FILE error: WHY". */
#include "opal/sys/code/sites.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool print_site(const struct pp_call_site *site, void *file)
{
    printf("%s %" PRIx64 " %d %d\n", (const char *)file, site->address, site->number, site->lead);
    return true;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int fd = open(argv[i], O_RDONLY);
        int error = fd < 0 ? -errno : pp_find_call_sites(fd, print_site, argv[i]);

        if (error)
            printf("%s error: %s\n", argv[i], strerror(-error));
        if (fd >= 0)
            close(fd);
    }
    return 0;
}
