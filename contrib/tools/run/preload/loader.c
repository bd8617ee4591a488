/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A preload that defines both dlsym() and dlvsym() has nothing left to find the real ones with. So
 * this reads the symbol tables of the libraries that follow it, as RTLD_NEXT would. libc is among
 * those that were loaded at the start, and that part of the loader's list never changes.
 */
#include "contrib/tools/run/preload/loader.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

ElfW(Addr) pp_run_number_of(struct pp_run_object object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object.dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    }
    return 0;
}

/* Most architectures relocate these addresses in place, but not all. */
const void *pp_run_table_of(struct pp_run_object object, ElfW(Sxword) tag)
{
    ElfW(Addr) address = pp_run_number_of(object, tag);

    return (const void *)(address && address < object.base ? address + object.base : address);
}

/* Not strcmp(), which a sanitizer may have replaced, and be looking up just now. */
static bool same(const char *one, const char *other)
{
    for (; *one && *one == *other; one++)
        other++;
    return *one == *other;
}

static uint32_t gnu_hash(const char *name)
{
    uint32_t hash = 5381;

    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

struct gnu_hash_table {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
    ElfW(Addr) filter[]; /* followed by the buckets, and then a word for each symbol */
};

const ElfW(Sym) *
    pp_run_symbol_in(struct pp_run_object object, const char *name, const void *address)
{
    const struct gnu_hash_table *table = pp_run_table_of(object, DT_GNU_HASH);
    const ElfW(Sym) *symbols = pp_run_table_of(object, DT_SYMTAB);
    const char *names = pp_run_table_of(object, DT_STRTAB);

    if (!table || !symbols || !names || !table->bucket_count)
        return NULL;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *chain = buckets + table->bucket_count;
    for (uint32_t i = buckets[gnu_hash(name) % table->bucket_count]; i; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && same(names + symbols[i].st_name, name) &&
            (!address || object.base + symbols[i].st_value == (ElfW(Addr))address))
            return &symbols[i];
        if (chain[i - table->first_symbol] & 1) /* the last of its bucket */
            break;
    }
    return NULL;
}

/* The first definition after the preload. If that was loaded after libc, it is libc's, or before
   glibc 2.34 libdl's; and the walk ends there, since other threads may be changing the rest of the
   list. */
void *pp_run_find_next(void *_Atomic *known, const char *name)
{
    void *found = atomic_load_explicit(known, memory_order_relaxed);
    bool past_us = false, past_libc = false;

    if (found)
        return found;
    for (const struct link_map *each = _r_debug.r_map; each; each = each->l_next) {
        const struct pp_run_object object = {each->l_addr, each->l_ld};
        const ElfW(Sym) *symbol =
            each->l_ld == _DYNAMIC ? NULL : pp_run_symbol_in(object, name, NULL);

        if (symbol)
            found = (void *)(object.base + symbol->st_value);
        past_libc |= pp_run_symbol_in(object, "gnu_get_libc_version", NULL) != NULL;
        if (past_us ? symbol != NULL : past_libc && found)
            break;
        past_us |= each->l_ld == _DYNAMIC;
    }
    atomic_store_explicit(known, found, memory_order_relaxed);
    return found;
}

pp_run_exit_fn pp_run_next_exit(void)
{
    static void *_Atomic known;

    return (pp_run_exit_fn)pp_run_find_next(&known, "_exit");
}

pp_run_setenv_fn pp_run_next_setenv(void)
{
    static void *_Atomic known;

    return (pp_run_setenv_fn)pp_run_find_next(&known, "setenv");
}

pp_run_getenv_fn pp_run_next_getenv(void)
{
    static void *_Atomic known;

    return (pp_run_getenv_fn)pp_run_find_next(&known, "getenv");
}

pp_run_dlsym_fn pp_run_next_dlsym(void)
{
    static void *_Atomic known;

    return (pp_run_dlsym_fn)pp_run_find_next(&known, "dlsym");
}

pp_run_dlvsym_fn pp_run_next_dlvsym(void)
{
    static void *_Atomic known;

    return (pp_run_dlvsym_fn)pp_run_find_next(&known, "dlvsym");
}
