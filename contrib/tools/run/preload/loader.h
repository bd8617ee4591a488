/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the dynamic loader's tables, and the calls of libc that the preload's own hide. */
#ifndef PP_CONTRIB_TOOLS_RUN_PRELOAD_LOADER_H
#define PP_CONTRIB_TOOLS_RUN_PRELOAD_LOADER_H

#include <link.h>

/* A loaded program or library. */
struct pp_run_object {
    ElfW(Addr) base;
    const ElfW(Dyn) * dynamic;
};

/* An entry of its dynamic section, as a number or as an address; 0 if there is none. */
ElfW(Addr) pp_run_number_of(struct pp_run_object object, ElfW(Sxword) tag);
const void *pp_run_table_of(struct pp_run_object object, ElfW(Sxword) tag);
/* Its definition of that name with that address, or with any for NULL. NULL if there is none. */
const ElfW(Sym) *
    pp_run_symbol_in(struct pp_run_object object, const char *name, const void *address);

typedef void *(*pp_run_dlsym_fn)(void *handle, const char *name);
typedef void *(*pp_run_dlvsym_fn)(void *handle, const char *name, const char *version);
typedef char *(*pp_run_getenv_fn)(const char *name);
typedef int (*pp_run_setenv_fn)(const char *name, const char *value, int overwrite);
typedef void (*pp_run_exit_fn)(int status);

/* These call nothing, so they work before any constructor has run, and inside malloc(). The first
   remembers its answer in *known, and gives NULL if no library defines the name. */
void *pp_run_find_next(void *_Atomic *known, const char *name);
pp_run_dlsym_fn pp_run_next_dlsym(void);
pp_run_dlvsym_fn pp_run_next_dlvsym(void);
pp_run_getenv_fn pp_run_next_getenv(void);
pp_run_setenv_fn pp_run_next_setenv(void);
pp_run_exit_fn pp_run_next_exit(void); /* _exit() */

#endif
