/* SPDX-License-Identifier: BSD-3-Clause */
#include "opal/sys/mappings/objects.h"

#include "opal/sys/mappings/mappings.h"
#include "opal/util/fork.h"
#include "opal/util/pages.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

bool pp_file_name_starts_with(const char *path, const char *prefix)
{
    return strncmp(basename(path), prefix, strlen(prefix)) == 0;
}

static int object_is_named(struct dl_phdr_info *object, size_t size, void *prefix)
{
    (void)size;
    return pp_file_name_starts_with(object->dlpi_name, prefix);
}

static bool until_named(const struct pp_mapping *mapping, void *context)
{
    const char **prefix = context;

    if (pp_file_name_starts_with(mapping->name, *prefix))
        *prefix = NULL;
    return *prefix;
}

/* dl_iterate_phdr() takes a lock that glibc does not reset in a forked child. */
bool pp_object_is_loaded(const char *prefix)
{
    char line[1024];

    if (!pp_fork_generation)
        return dl_iterate_phdr(object_is_named, (void *)prefix);
    pp_mappings_each_named(line, sizeof line, until_named, &prefix);
    return !prefix;
}

struct pp_object_code pp_object_code_at(uintptr_t address)
{
    struct pp_object_code code = {0};
    struct link_map *object;
    Dl_info info;

    if (!dladdr1((void *)address, &info, (void **)&object, RTLD_DL_LINKMAP))
        return code;
    const ElfW(Ehdr) *header = info.dli_fbase;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    for (size_t i = 0; i < header->e_phnum; i++) {
        uintptr_t start = object->l_addr + segments[i].p_vaddr;

        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X)) {
            code.start = code.start ? code.start : pp_page_floor(start);
            code.end = pp_page_ceiling(start + segments[i].p_memsz);
        }
    }
    return code;
}

static bool under_valgrind;

__attribute__((constructor)) static void look_for_valgrind(void)
{
    under_valgrind = pp_object_is_loaded("vgpreload_core");
}

bool pp_runs_under_valgrind(void)
{
    return under_valgrind;
}
