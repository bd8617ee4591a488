/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Living with the libraries that most of our users' processes have.
 *
 * Open MPI, UCX and libfabric hook libc too, by replacing the entry of a function. That hides our
 * site or bypasses it. We leave their patches alone: their replacements end in libc's syscall(),
 * where we see the call after all.
 *
 * UCX's libucm and liburing are peers: they have system call instructions of their own, which we
 * hook as we do libc's. For libucm that is brk, and for liburing the making of a ring. liburing's
 * mmap, munmap and madvise need no hook, since they touch only its own rings and tables.
 */
#ifndef PP_MCA_MONITOR_HOOKS_PEERS_H
#define PP_MCA_MONITOR_HOOKS_PEERS_H

#include <stdbool.h>
#include <stdint.h>

bool pp_is_peer(const char *path);
/* Hooks a loaded peer, which then stays loaded. It calls the dynamic loader, so no lock may be
   held. False if some call of the peer's cannot be hooked. */
bool pp_peer_hook(const char *path);
/* Whether the address lies in a peer that has been hooked. */
bool pp_peer_is_hooked(uintptr_t address);

/* Finds out which of the three are loaded, and hooks libucm. It calls the dynamic loader. */
void pp_peers_look_for(void);
/* Whether one of the three is loaded, so that we hear of a brk that its patch has taken over. */
bool pp_peers_cover_brk(void);

#endif
