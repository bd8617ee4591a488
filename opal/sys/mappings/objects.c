/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/mappings/objects.h"

#include <link.h>
#include <string.h>

static int has_prefix(struct dl_phdr_info *object, size_t size, void *prefix)
{
    const char *slash = strrchr(object->dlpi_name, '/');

    (void)size;
    return strncmp(slash ? slash + 1 : object->dlpi_name, prefix, strlen(prefix)) == 0;
}

bool pp_object_is_loaded(const char *prefix)
{
    return dl_iterate_phdr(has_prefix, (void *)prefix);
}
