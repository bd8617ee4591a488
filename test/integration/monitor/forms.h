/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which memory can change under a registration. Each is a row of
 * docs/memory-changes.md. */
#ifndef PP_TEST_INTEGRATION_MONITOR_FORMS_H
#define PP_TEST_INTEGRATION_MONITOR_FORMS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer than RHEL 8's headers, and the same on every processor. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_process_madvise
#define SYS_process_madvise 440
#endif

#define PAGE ((size_t)getpagesize())
#define LENGTH (4 * PAGE) /* of a buffer */
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

enum route { VIA_LIBC, VIA_SYSCALL, VIA_INLINE, ROUTES };
extern const char *const route_names[ROUTES];
extern enum route route;

/* Of a library that is built in this folder. It lasts until the next call. */
const char *module_path(const char *name);
/* The inline route is a library, which is loaded only between these two. */
void open_route(void);
void close_route(void);
/* Makes a system call by the current route. Failure is -1. */
long routed_call(long number, long a, long b, long c, long d, long e, long f);
#define ROUTED(name, ...) ROUTED_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define ROUTED_PADDED(number, a, b, c, d, e, f, ...) \
    routed_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Fills a hole by the current route, with a hint: MAP_FIXED would be a release in itself. */
bool map_again(char *start, size_t length);

enum {
    FORM_ROUTED = 1,  /* tried by every route */
    FORM_VOUCHED = 2, /* registered with PINPOOL_TRUST_MAPPING */
    FORM_OPTIONAL = 4 /* some kernels lack the call, or cannot pin such memory */
};

struct form {
    const char *name; /* NULL ends a table */
    /* Returns the buffer, or NULL. It may use place, around which nothing is mapped. */
    char *(*prepare)(char *place);
    /* Leaves writable memory at the buffer's address; false if that did not come about. */
    bool (*change)(char *buffer);
    unsigned traits;
};

extern const struct form mapping_forms[];
extern const struct form libc_forms[];
extern const struct form file_forms[];

/* A new address each time, aligned to a huge page, far from where the kernel puts mappings. */
char *fresh_place(void);
/* A buffer in the middle of a private mapping of three times its length. */
char *prepare_private(char *place);

#endif
