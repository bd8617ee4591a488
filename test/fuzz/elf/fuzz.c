/* SPDX-License-Identifier: BSD-3-Clause */
/* The scan for system calls. The corpus is what `cc -shared -nostdlib -Wl,-N -s` makes of a few
   functions that call munmap, getpid and a number that is passed in. */
#include "test/fuzz/fuzz.h"
#include "opal/sys/code/sites.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static bool check_site(const struct pp_call_site *site, void *file_size)
{
    FUZZ_REQUIRE(site->offset < *(size_t *)file_size);
    FUZZ_REQUIRE(site->lead == -1 || (uint64_t)site->lead <= site->offset);
    FUZZ_REQUIRE(site->number >= PP_UNKNOWN_CALL);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);

    FUZZ_REQUIRE(write(fd, data, size) == (ssize_t)size);
    int error = pp_find_call_sites(fd, check_site, &size);
    FUZZ_REQUIRE(error == 0 || error == -ENOEXEC || error == -ENOSYS);
    close(fd);
    return 0;
}
