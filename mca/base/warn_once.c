/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/base/warn_once.h"

#include "opal/util/compiler.h"

#include <stdatomic.h>
#include <stdint.h>

/* Hashes, filled from the front. Having no lock, it needs no care at a fork. */
static _Atomic uint64_t subjects[256];

static uint64_t nonzero_hash(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3U;
    return hash | 1;
}

bool pp_first_warning_about(const char *subject)
{
    uint64_t hash = nonzero_hash(subject);

    for (size_t i = 0; i < PP_COUNT_OF(subjects); i++) {
        uint64_t found = atomic_load(&subjects[i]);
        if (!found && atomic_compare_exchange_strong(&subjects[i], &found, hash))
            return true;
        if (found == hash)
            return false;
    }
    return false;
}
