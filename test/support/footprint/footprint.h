/* SPDX-License-Identifier: BSD-3-Clause */
/* What this process holds, by the kernel's account. Measuring allocates nothing. */
#ifndef PP_TEST_SUPPORT_FOOTPRINT_FOOTPRINT_H
#define PP_TEST_SUPPORT_FOOTPRINT_FOOTPRINT_H

#include <stdbool.h>
#include <stdint.h>

struct footprint {
    uint64_t resident_bytes; /* anonymous and shared memory, without the program's files */
    uint64_t virtual_bytes;
    uint64_t pinned_bytes; /* VmPin: verbs and io_uring */
    uint64_t locked_bytes; /* VmLck: mlock */
    uint64_t mappings;
    uint64_t descriptors;
    uint64_t threads;
    uint64_t shared_files;
    uint64_t shared_file_bytes;
};

/* The shared files are this user's in /dev/shm whose names contain that text; NULL counts none.
   Other tests may run as the same user, so choose something like a device name of your own. */
struct footprint footprint_take(const char *shared_file_name);

/* True if nothing has grown since before, but for resident and virtual size by up to slack bytes.
   The kernel lists a thread for a moment after it was joined, so growth gets some time to go away.
   Prints, as TAP comments, what has grown. */
bool footprint_is_flat(const struct footprint *before, const char *shared_file_name,
                       uint64_t slack);

/* One TAP comment with every figure. */
void footprint_print(const char *label, const struct footprint *footprint);

#endif
