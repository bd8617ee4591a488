/* SPDX-License-Identifier: BSD-3-Clause */
/* For a build without a decoder. elf.c sees that from the machine, and calls neither function. */
#include "opal/sys/code/isa.h"

#include <elf.h>
#include <errno.h>

const unsigned pp_isa_machine = EM_NONE;

size_t pp_isa_find_candidate(const uint8_t *bytes, size_t size)
{
    (void)bytes, (void)size;
    return 0;
}

int pp_isa_visit_sites(const struct pp_code *code, pp_site_visitor visit, void *context)
{
    (void)code, (void)visit, (void)context;
    return -ENOSYS;
}
