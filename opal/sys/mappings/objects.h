/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Questions to the dynamic loader, which must never be asked under a lock of ours. What cannot
 * change is asked by constructors. A monitor that needs more asks in its prepare callback.
 */
#ifndef PP_OPAL_SYS_MAPPINGS_OBJECTS_H
#define PP_OPAL_SYS_MAPPINGS_OBJECTS_H

#include <stdbool.h>
#include <stdint.h>

/* The pages of a loaded object's executable segments. */
struct pp_object_code {
    uintptr_t start;
    uintptr_t end;
};

static inline bool pp_object_code_has(const struct pp_object_code *code, uintptr_t address)
{
    return code->start <= address && address < code->end;
}

bool pp_file_name_starts_with(const char *path, const char *prefix);

/* These two call the loader. */
/* Whether a shared object is loaded whose file name starts so. */
bool pp_object_is_loaded(const char *prefix);
/* Of the object that holds the address, in any segment. Empty if there is none. */
struct pp_object_code pp_object_code_at(uintptr_t address);

/* This does not. */
bool pp_runs_under_valgrind(void);

#endif
