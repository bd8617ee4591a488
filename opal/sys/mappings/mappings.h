/* SPDX-License-Identifier: BSD-3-Clause */
/* What is mapped where in this process. Only pp_mappings_open() allocates or takes a lock. */
#ifndef PP_OPAL_SYS_MAPPINGS_MAPPINGS_H
#define PP_OPAL_SYS_MAPPINGS_MAPPINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pp_backing {
    PP_BACKING_PRIVATE, /* private and anonymous: only this process can take its pages away */
    PP_BACKING_PROGRAM, /* the main program's initialised data, whose file cannot be truncated */
    PP_BACKING_SYSV,
    PP_BACKING_OTHER, /* shared, or a file */
    PP_BACKING_DEVICE /* a driver's, to judge by its name */
};

/* One of the kernel's areas, as in a line of /proc/self/maps. */
struct pp_mapping {
    uintptr_t start;
    uintptr_t end;
    enum pp_backing backing;
    bool writable; /* may be wrongly false for the last three backings */

    /* PP_MAPPINGS_PROBE cannot tell these. */
    bool executable;
    bool shared;
    bool is_only_memory; /* its name shows that no disk is behind it */
    uint64_t device;
    uint64_t inode;
    uint64_t offset;
    const char *name; /* only during a visit; empty for most anonymous memory */
};

enum pp_mappings_method {
    PP_MAPPINGS_QUERY, /* PROCMAP_QUERY, from Linux 6.11 */
    PP_MAPPINGS_PROBE, /* a search with system calls that are made to fail */
    PP_MAPPINGS_READ   /* reading the maps file, in time linear in the number of mappings */
};

/* Chooses the fastest method that works here, and keeps the maps file open for all of these calls.
   Fails if /proc cannot be read. */
int pp_mappings_open(enum pp_mappings_method *method);
void pp_mappings_close(void);

/* False if nothing is mapped there. It may fault in the page, which must be the caller's. */
bool pp_mapping_at(enum pp_mappings_method method, uintptr_t page, struct pp_mapping *mapping);
/* The same, but slower, and with every field. */
bool pp_mapping_read(uintptr_t page, struct pp_mapping *mapping);
/* With every field too, and as quickly as the kernel allows. It needs no pp_mappings_open(). */
bool pp_mapping_describe(uintptr_t page, struct pp_mapping *mapping);

/* Whether all of the range is mapped shared, from one file that is no device's, in the file's
   order. If so, it gives the first of its mappings. Before Linux 6.11 this reads the maps file. */
bool pp_range_is_one_shared_file(uintptr_t start, uintptr_t end, struct pp_mapping *first);

/* Whether one private mapping with no file holds the range. False before Linux 6.11. */
bool pp_range_is_anonymous(uintptr_t start, uintptr_t end);
/* Whether pp_mapping_at() has ever given a System V segment. */
bool pp_mappings_have_shown_a_segment(void);
/* Whether one mapping holds all of the segment that is attached there. False before Linux 6.11. */
bool pp_segment_is_in_one_piece(uintptr_t start, struct pp_mapping *mapping);

/* Visits mappings in order of address while visit returns true. Returns 0 or a negative errno. */
int pp_mappings_each(bool (*visit)(const struct pp_mapping *mapping, void *context), void *context);
/* The same, with names as long as the caller's buffer for a line allows. */
int pp_mappings_each_named(char *line, size_t size,
                           bool (*visit)(const struct pp_mapping *mapping, void *context),
                           void *context);
/* vm.max_map_count, as it was at the first call. */
uint64_t pp_mappings_limit(void);

#endif
