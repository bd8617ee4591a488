/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling from a mapping's flags and file name what backs it. */
#include "opal/sys/mappings/methods.h"
#include "opal/util/compiler.h"
#include "opal/util/pages.h"

#include <link.h>
#include <string.h>

/* The main program's writable segments. Found at load time. */
static uintptr_t data_start;
static uintptr_t data_end;
static uintptr_t first_page;
/* Its file. The inode is stored last. */
static _Atomic uint64_t program_device;
static _Atomic uint64_t program_inode;

static int note_program_data(struct dl_phdr_info *program, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        uintptr_t start = program->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD && !first_page)
            first_page = pp_page_floor(start);
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        if (!data_start)
            data_start = pp_page_floor(start);
        data_end = pp_page_ceiling(start + segment->p_memsz);
    }
    return 1;
}

__attribute__((constructor)) static void find_program_data(void)
{
    dl_iterate_phdr(note_program_data, NULL);
}

void pp_identify_program(void)
{
    struct pp_mapping first;

    if (!program_inode && pp_mapping_read(first_page, &first)) {
        program_device = first.device;
        program_inode = first.inode;
    }
}

bool pp_lies_in_program_data(const struct pp_mapping *mapping)
{
    return mapping->start >= data_start && mapping->end <= data_end;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Anonymous shared memory goes by the name of /dev/zero, unless the program has named it. */
bool pp_file_is_only_memory(const char *file)
{
    static const char *const prefixes[] = {"/dev/shm/", "/dev/zero", "/dev/hugepages",
                                           "/memfd:",   "/SYSV",     "[anon_shmem:"};

    for (size_t i = 0; i < PP_COUNT_OF(prefixes); i++) {
        if (starts_with(file, prefixes[i]))
            return true;
    }
    return false;
}

static bool is_device(const char *file)
{
    if (starts_with(file, "/dev/"))
        return !pp_file_is_only_memory(file);
    return starts_with(file, "anon_inode:") || starts_with(file, "socket:") ||
           starts_with(file, "/dmabuf:");
}

enum pp_backing pp_mapping_classify(const struct pp_mapping *mapping, bool shared, const char *file)
{
    if (file && is_device(file))
        return PP_BACKING_DEVICE;
    if (shared)
        return file && starts_with(file, "/SYSV") ? PP_BACKING_SYSV : PP_BACKING_OTHER;
    if (!file || strcmp(file, "/dev/zero") == 0 || strcmp(file, "/anon_hugepage (deleted)") == 0)
        return PP_BACKING_PRIVATE;
    /* The program may have mapped another file over a static array. */
    if (pp_lies_in_program_data(mapping) && mapping->inode && mapping->inode == program_inode &&
        mapping->device == program_device)
        return PP_BACKING_PROGRAM;
    return PP_BACKING_OTHER;
}
