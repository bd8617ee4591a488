/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the system call instructions in an ELF file, and which call each of them makes. */
#ifndef PP_OPAL_SYS_CODE_SITES_H
#define PP_OPAL_SYS_CODE_SITES_H

#include <stdbool.h>
#include <stdint.h>

#define PP_UNKNOWN_CALL (-1)

struct pp_call_site {
    uint64_t offset;  /* of the instruction, in the file */
    uint64_t address; /* of the instruction, if the file were loaded at 0 */
    int number;       /* SYS_..., or PP_UNKNOWN_CALL if the code does not show it */
    /* A hook can take the place of the instruction that is this many bytes earlier. Every path to
       the call passes through that one, and what lies between can run at any address. -1 if there
       is no such instruction. */
    int lead;
};

/* Returns false to end the search. */
typedef bool (*pp_site_visitor)(const struct pp_call_site *site, void *context);

/* In doubt, bytes count as a call of unknown number. Returns 0; -ENOEXEC for a file that is damaged
   or is no program for this processor; -ENOSYS if this build has no decoder; or another negative
   errno. */
int pp_find_call_sites(int fd, pp_site_visitor visit, void *context);

#endif
