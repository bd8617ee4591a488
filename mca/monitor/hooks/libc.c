/* SPDX-License-Identifier: BSD-3-Clause */
#include "mca/monitor/hooks/libc.h"

#include "mca/monitor/hooks/arch.h"
#include "mca/monitor/hooks/intercept.h"
#include "mca/monitor/hooks/patch.h"
#include "opal/sys/mappings/objects.h"
#include "opal/util/compiler.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#define LONGEST_FUNCTION 256

static struct function {
    const char *name;
    long number;
    uint8_t *entry;           /* NULL if this libc lacks it */
    _Atomic uint64_t head[2]; /* its first bytes as we left them; other libraries patch these */
    uint64_t hooked_head;     /* head[0] just after we hooked it, or 0 */
    atomic_bool writable;
} functions[] = {
    {.name = "syscall", .number = PP_ANY_SYSCALL},
    {.name = "mmap", .number = SYS_mmap},
    {.name = "munmap", .number = SYS_munmap},
    {.name = "mremap", .number = SYS_mremap},
    {.name = "madvise", .number = SYS_madvise},
    {.name = "posix_madvise", .number = SYS_madvise},
    {.name = "process_madvise", .number = SYS_process_madvise},
    {.name = "brk", .number = SYS_brk},
    {.name = "shmat", .number = SYS_shmat},
    {.name = "shmdt", .number = SYS_shmdt},
    {.name = "remap_file_pages", .number = SYS_remap_file_pages},
    {.name = "mprotect", .number = SYS_mprotect},
    {.name = "pkey_mprotect", .number = SYS_pkey_mprotect},
    {.name = "mlock", .number = SYS_mlock},
    {.name = "mlock2", .number = SYS_mlock},
    {.name = "mlock2", .number = SYS_mlock2},
    {.name = "munlock", .number = SYS_munlock},
    {.name = "munlockall", .number = SYS_munlockall},
};
static struct function *const functions_end = functions + PP_COUNT_OF(functions);

/* Before glibc 2.34 the thread library is a file of its own. It maps through libc, but has one call
   of unknown number, for setuid() and its kin. */
static struct pp_object_code libc_code;
static struct pp_object_code threads_code;
static struct pp_object_code loader_code;

/* At load time, since later a lock would be held. The names are looked up through libc's own
   handle, past any library that interposes them. */
__attribute__((constructor)) static void locate(void)
{
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);

    if (!libc)
        return;
    for (struct function *each = functions; each < functions_end; each++)
        each->entry = dlsym(libc, each->name);
    dlclose(libc);
    libc_code = pp_object_code_at((uintptr_t)functions[0].entry);
    loader_code = pp_object_code_at(_r_debug.r_brk);
#if !__GLIBC_PREREQ(2, 34)
    void *threads = dlopen(LIBPTHREAD_SO, RTLD_LAZY | RTLD_NOLOAD);
    if (threads) {
        threads_code = pp_object_code_at((uintptr_t)dlsym(threads, "pthread_create"));
        dlclose(threads);
    }
#endif
}

bool pp_libc_is_located(void)
{
    return libc_code.start && loader_code.start;
}

bool pp_libc_has(uintptr_t address)
{
    return pp_object_code_has(&libc_code, address) || pp_object_code_has(&threads_code, address) ||
           pp_object_code_has(&loader_code, address);
}

/* The loader has private copies of these calls, with no symbols, so all its code is searched. */
static int hook_loader(void)
{
    static const long numbers[] = {SYS_mmap, SYS_munmap, SYS_mprotect};
    static bool is_hooked;
    struct pp_sites sites = {0};

    for (size_t i = 0; !is_hooked && i < PP_COUNT_OF(numbers); i++)
        pp_sites_find(&sites, (uint8_t *)loader_code.start, loader_code.end - loader_code.start,
                      numbers[i]);
    int error = pp_sites_patch(&sites);
    is_hooked = !error;
    return error;
}

static uint64_t head_word(const struct function *function, size_t index)
{
    uint64_t word = 0;

    if (function->entry)
        memcpy(&word, function->entry + index * sizeof word, sizeof word);
    return word;
}

int pp_libc_hook(void)
{
    struct pp_sites sites = {0};
    bool has_site[PP_COUNT_OF(functions)] = {0};

    for (const struct function *each = functions; each < functions_end; each++) {
        size_t count_before = sites.count;
        /* Once patched, syscall() must not be mistaken for the function after it. */
        size_t length = each->number == PP_ANY_SYSCALL ? 48 : LONGEST_FUNCTION;

        if (each->entry)
            pp_sites_find(&sites, each->entry, length, each->number);
        has_site[each - functions] = sites.count > count_before;
    }
    int error = pp_sites_patch(&sites);
    for (struct function *each = functions; each < functions_end; each++) {
        for (size_t i = 0; i < PP_COUNT_OF(each->head); i++)
            each->head[i] = head_word(each, i);
        if (has_site[each - functions] && !error)
            each->hooked_head = each->head[0];
    }
    return error ? error : hook_loader();
}

bool pp_libc_has_changed(void)
{
    for (const struct function *each = functions; each < functions_end; each++) {
        if (each->head[0] != head_word(each, 0) || each->head[1] != head_word(each, 1))
            return true;
    }
    return false;
}

bool pp_libc_brk_is_ours(void)
{
    const struct function *brk = functions;

    while (brk->number != SYS_brk)
        brk++;
    return brk->hooked_head && brk->hooked_head == head_word(brk, 0);
}

bool pp_libc_note_rights(uintptr_t start, uintptr_t end, bool writable)
{
    bool concerns_us = false;

    for (struct function *each = functions; each < functions_end; each++) {
        if (each->entry && start <= (uintptr_t)each->entry && (uintptr_t)each->entry < end) {
            each->writable = writable;
            concerns_us = true;
        }
    }
    return concerns_us;
}

bool pp_libc_is_writable(void)
{
    for (const struct function *each = functions; each < functions_end; each++) {
        if (each->writable)
            return true;
    }
    return false;
}
