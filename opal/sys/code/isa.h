/* SPDX-License-Identifier: BSD-3-Clause */
/* What elf.c needs to know of the processor's instruction set. */
#ifndef PP_OPAL_SYS_CODE_ISA_H
#define PP_OPAL_SYS_CODE_ISA_H

#include "opal/sys/code/sites.h"

#include <stddef.h>

/* No system call instruction is longer. */
#define PP_ISA_CALL_SIZE 4

/* The ELF header's e_machine; EM_NONE if this build has no decoder. */
extern const unsigned pp_isa_machine;

/* The offset of the first bytes that look like a system call instruction, or size. They may turn
   out to be data, or part of another instruction. bytes starts at an aligned address. */
size_t pp_isa_find_candidate(const uint8_t *bytes, size_t size);

struct pp_code {
    const uint8_t *bytes;
    size_t size;
    uint64_t offset;
    uint64_t address;
    /* False for what lies between the functions that the unwind table lists. That may be more
       functions, or data. */
    bool is_function;
};

/* Visits the code's system calls in order. Returns 0, -ECANCELED if visit gave false, or -ENOMEM.
 */
int pp_isa_visit_sites(const struct pp_code *code, pp_site_visitor visit, void *context);

#endif
