/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two things are rewritten, in this order. First the function's entry in its library's symbol
 * table, from which the loader makes all later bindings: those of dlopen(), of dlsym() and of lazy
 * calls. Then each place where the loader has already put the real address. No code is changed.
 */
#include "contrib/tools/run/preload/rebind.h"

#include "contrib/tools/run/preload/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct pass {
    const struct pp_run_binding *bindings;
    size_t count;
    bool (*rewrite)(struct pass *pass, struct pp_run_object object);
    size_t definitions; /* those that were rewritten */
    char *maps;         /* /proc/self/maps, from when the pass began */
};

/* -1 if the address was not mapped. The maps are asked, and not the object's headers, since UCX and
   others leave such pages writable. */
static int protection_of(const char *maps, ElfW(Addr) address)
{
    for (char *rest; *maps; maps = rest + strcspn(rest, "\n") + 1) {
        ElfW(Addr) start = strtoul(maps, &rest, 16), end = strtoul(rest + 1, &rest, 16);

        if (start <= address && address < end)
            return (rest[1] == 'r' ? PROT_READ : 0) | (rest[2] == 'w' ? PROT_WRITE : 0) |
                   (rest[3] == 'x' ? PROT_EXEC : 0);
    }
    errno = EFAULT;
    return -1;
}

/* Other threads may be reading the word, or running code in its page. */
static bool store(const struct pass *pass, const ElfW(Addr) * word, ElfW(Addr) value)
{
    size_t size = (size_t)getpagesize();
    void *page = (void *)((ElfW(Addr))word & ~(size - 1));
    int protection = protection_of(pass->maps, (ElfW(Addr))word);
    bool is_writable = protection & PROT_WRITE;

    if (protection < 0 || (!is_writable && mprotect(page, size, protection | PROT_WRITE) != 0))
        return false;
    __atomic_store_n((ElfW(Addr) *)word, value, __ATOMIC_RELEASE);
    return is_writable || mprotect(page, size, protection) == 0;
}

static bool rewrite_definitions(struct pass *pass, struct pp_run_object object)
{
    for (size_t i = 0; i < pass->count; i++) {
        const struct pp_run_binding *binding = &pass->bindings[i];
        const ElfW(Sym) *symbol =
            binding->real ? pp_run_symbol_in(object, binding->name, binding->real) : NULL;

        if (symbol && !store(pass, &symbol->st_value, (ElfW(Addr))binding->ours - object.base))
            return false;
        pass->definitions += symbol != NULL;
    }
    return true;
}

static bool rewrite_table(const struct pass *pass, struct pp_run_object object, ElfW(Sxword) table,
                          ElfW(Sxword) size)
{
    const ElfW(Rela) *relocations = pp_run_table_of(object, table);
    size_t count = relocations ? pp_run_number_of(object, size) / sizeof *relocations : 0;

    for (const ElfW(Rela) *each = relocations; count--; each++) {
        const ElfW(Addr) *place = (const ElfW(Addr) *)(object.base + each->r_offset);

        if (!ELF64_R_SYM((Elf64_Xword)each->r_info) || each->r_offset % sizeof *place)
            continue;
        for (size_t i = 0; i < pass->count; i++) {
            const struct pp_run_binding *binding = &pass->bindings[i];
            if (binding->real && *place == (ElfW(Addr))binding->real &&
                !store(pass, place, (ElfW(Addr))binding->ours))
                return false;
        }
    }
    return true;
}

static bool rewrite_references(struct pass *pass, struct pp_run_object object)
{
    return rewrite_table(pass, object, DT_JMPREL, DT_PLTRELSZ) &&
           rewrite_table(pass, object, DT_RELA, DT_RELASZ);
}

static bool read_maps(char **maps)
{
    FILE *file = fopen("/proc/self/maps", "re");
    size_t size = 0;
    bool done = file && getdelim(maps, &size, '\0', file) > 0;

    if (file)
        (void)fclose(file);
    return done;
}

/* The loader's list cannot change during this, so the maps are read in here. Returns an errno. */
static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
    struct pass *pass = context;
    (void)size;

    if (!pass->maps && !read_maps(&pass->maps))
        return errno;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const struct pp_run_object object = {
            info->dlpi_addr, (const ElfW(Dyn) *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr)};

        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC && object.dynamic != _DYNAMIC &&
            !pass->rewrite(pass, object))
            return errno;
    }
    return 0;
}

static int run_pass(struct pass *pass)
{
    int error = dl_iterate_phdr(visit, pass);

    free(pass->maps);
    return error;
}

bool pp_run_rebind(const struct pp_run_binding *bindings, size_t count)
{
    struct pass first = {.bindings = bindings, .count = count, .rewrite = rewrite_definitions};
    struct pass second = {.bindings = bindings, .count = count, .rewrite = rewrite_references};
    size_t real = 0;

    for (size_t i = 0; i < count; i++)
        real += bindings[i].real != NULL;
    /* The relocations of 32-bit machines have another form. */
    int error = sizeof(void *) == sizeof(Elf64_Addr) ? run_pass(&first) : ENOTSUP;
    /* This waits for any dlopen() that is under way, which may have bound the real addresses and be
       about to protect their page. Later ones bind ours. */
    dladdr(_DYNAMIC, &(Dl_info){0});
    if (!error)
        error = first.definitions == real ? run_pass(&second) : ENOEXEC;
    if (error)
        errno = error;
    return !error;
}
