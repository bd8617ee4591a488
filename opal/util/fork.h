/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a forked child does with the library's state. No lock is taken before a fork, so the child
 * may find any structure half changed: handlers overwrite state and never walk it.
 */
#ifndef PP_OPAL_UTIL_FORK_H
#define PP_OPAL_UTIL_FORK_H

#include <stdbool.h>

/* Changes in the child only. An object that recorded another value is the parent's. */
extern unsigned pp_fork_generation __attribute__((visibility("hidden")));

/* Has reset called in every child from now on. Repeating the call is harmless. */
void pp_fork_on_child(void (*reset)(void));

/* Has fd closed in every child, and returns it. It takes what open() and its kin return: for -1 it
   gives -errno. If it fails itself, it closes fd. */
int pp_fork_own_fd(int fd);
/* Closes a descriptor from pp_fork_own_fd(); a negative one is ignored. */
void pp_fork_close_fd(int fd);
/* The same pair for a descriptor that another library closes. False if there are too many. */
bool pp_fork_borrow_fd(int fd);
void pp_fork_disown_fd(int fd);

#endif
