/* SPDX-License-Identifier: BSD-3-Clause */
/* What the ways of finding a mapping share. */
#ifndef PP_OPAL_SYS_MAPPINGS_METHODS_H
#define PP_OPAL_SYS_MAPPINGS_METHODS_H

#include "opal/sys/mappings/mappings.h"

/* /proc/self shows no mappings once the main thread has ended. */
#define PP_MAPS_PATH "/proc/thread-self/maps"

/* file is NULL for anonymous memory. The mapping's bounds, device and inode must be set. */
enum pp_backing pp_mapping_classify(const struct pp_mapping *mapping, bool shared,
                                    const char *file);

/* Until this has been called, no mapping counts as the program's data. */
void pp_identify_program(void);
bool pp_lies_in_program_data(const struct pp_mapping *mapping);
bool pp_file_is_only_memory(const char *file);

/* That of pp_mappings_open(); -1 if there is none, or the program has closed it. */
int pp_kept_maps_fd(void);
/* fd is of PP_MAPS_PATH. False also if the kernel lacks PROCMAP_QUERY. */
bool pp_query_find(int fd, uintptr_t page, struct pp_mapping *mapping);

/* vm.overcommit_memory=2. */
bool pp_overcommit_is_strict(void);

bool pp_probe_works(void);
/* False if probing cannot tell. */
bool pp_probe_find(uintptr_t page, struct pp_mapping *mapping);

#endif
