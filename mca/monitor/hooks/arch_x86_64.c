/* SPDX-License-Identifier: BSD-3-Clause */
/* The site is a five-byte instruction shortly before `syscall`. */
#include "mca/monitor/hooks/arch.h"

#include "mca/monitor/hooks/intercept.h"
#include "opal/sys/mappings/raw_syscall.h"
#include "opal/util/compiler.h"
#include "opal/util/pages.h"

#include <string.h>
#include <sys/mman.h>

#define SITE_SIZE 5

const uintptr_t pp_arch_reach = (uintptr_t)2000 << 20;

/* Entered with the address of the `syscall` in rcx. The kernel overwrites rcx and r11, so both are
   free to use. For a call that is not intercepted, this jumps back to the `syscall` without having
   touched the stack, as clone and vfork require. */
void pp_hook_entry(void);
__asm__(".pushsection .text\n"
        ".globl pp_hook_entry\n"
        ".hidden pp_hook_entry\n"
        ".type pp_hook_entry, @function\n"
        "pp_hook_entry:\n"
        "    .cfi_startproc\n"
        "    .cfi_def_cfa %rsp, 0\n"
        "    .cfi_register %rip, %rcx\n"
        "    endbr64\n"
        "    cmp $" PP_SYSCALL_LIMIT_TEXT ", %eax\n"
        "    jae 1f\n"
        "    mov %eax, %eax\n"
        "    lea pp_intercepted(%rip), %r11\n"
        "    cmpb $0, (%r11, %rax)\n"
        "    je 1f\n"
        "    lea -144(%rsp), %rsp\n" /* the red zone, the return address and rbp */
        "    .cfi_def_cfa_offset 144\n"
        "    add $2, %rcx\n"
        "    mov %rcx, 8(%rsp)\n"
        "    mov %rbp, (%rsp)\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa %rbp, 144\n"
        "    .cfi_offset %rip, -136\n"
        "    .cfi_offset %rbp, -144\n"
        "    sub $304, %rsp\n"
        "    and $-16, %rsp\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movaps %xmm\\n, 48+16*\\n(%rsp)\n"
        "    .endr\n"
        "    mov %rdi, (%rsp)\n"
        "    mov %rsi, 8(%rsp)\n"
        "    mov %rdx, 16(%rsp)\n"
        "    mov %r10, 24(%rsp)\n"
        "    mov %r8, 32(%rsp)\n"
        "    mov %r9, 40(%rsp)\n"
        "    mov %rax, %rdi\n"
        "    mov %rsp, %rsi\n"
        "    call pp_intercept\n"
        "    mov (%rsp), %rdi\n"
        "    mov 8(%rsp), %rsi\n"
        "    mov 16(%rsp), %rdx\n"
        "    mov 24(%rsp), %r10\n"
        "    mov 32(%rsp), %r8\n"
        "    mov 40(%rsp), %r9\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movaps 48+16*\\n(%rsp), %xmm\\n\n"
        "    .endr\n"
        "    mov 8(%rbp), %rcx\n"
        "    lea 144(%rbp), %r11\n"
        "    mov (%rbp), %rbp\n"
        "    .cfi_def_cfa %r11, 0\n"
        "    .cfi_register %rip, %rcx\n"
        "    .cfi_restore %rbp\n"
        "    mov %r11, %rsp\n"
        "    .cfi_def_cfa %rsp, 0\n"
        "1:  notrack jmp *%rcx\n"
        "    .cfi_endproc\n"
        ".size pp_hook_entry, . - pp_hook_entry\n"
        ".popsection");

struct pp_site pp_arch_find_site(uint8_t *start, const uint8_t *end, long number)
{
    /* mov 8(%rsp), %r9 or mov $number, %eax; then syscall */
    uint8_t pattern[] = {0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05};

    if (number != PP_ANY_SYSCALL) {
        pattern[0] = 0xb8;
        memcpy(&pattern[1], &(int32_t){(int32_t)number}, sizeof(int32_t));
    }
    /* Much quicker than memmem, which matters over the whole of the loader. */
    for (; (start = memchr(start, pattern[0], (size_t)(end - start))); start++) {
        if ((size_t)(end - start) >= sizeof pattern && memcmp(start, pattern, sizeof pattern) == 0)
            return (struct pp_site){start, start + SITE_SIZE};
    }
    return (struct pp_site){0};
}

bool pp_arch_is_unpatched(struct pp_site site)
{
    return site.at[0] == 0xb8 && site.call[0] == 0x0f && site.call[1] == 0x05;
}

static uint8_t *emit(uint8_t *code, const void *bytes, size_t length)
{
    memcpy(code, bytes, length);
    return code + length;
}

void pp_arch_write_stub(uint8_t *stub, struct pp_site site)
{
    stub = emit(stub, site.at, (size_t)(site.call - site.at));
    stub = emit(stub, "\x48\xb9", 2); /* movabs $..., %rcx */
    stub = emit(stub, &(uintptr_t){(uintptr_t)site.call}, sizeof(uintptr_t));
    stub = emit(stub, "\x49\xbb", 2); /* movabs $..., %r11 */
    stub = emit(stub, &(uintptr_t){(uintptr_t)pp_hook_entry}, sizeof(uintptr_t));
    emit(stub, "\x41\xff\xe3", 3); /* jmp *%r11 */
}

/* One store within a cache line: another core fetches all of it or none. */
static void store_at_once(uint8_t *site, const uint8_t *jump)
{
    size_t room = PP_CACHE_LINE - (uintptr_t)site % PP_CACHE_LINE;
    uint8_t *word = room < sizeof(uint64_t) ? site + room - sizeof(uint64_t) : site;
    uint64_t value;

    memcpy(&value, word, sizeof value);
    memcpy((uint8_t *)&value + (site - word), jump, SITE_SIZE);
    __asm__ volatile("xchg %0, (%1)" : "+r"(value) : "r"(word) : "memory");
}

/* For a site across two lines: the kernel puts a patched copy in the place of its page. */
static int swap_pages(uint8_t *site, const uint8_t *jump)
{
    uintptr_t start = pp_page_floor((uintptr_t)site);
    size_t length = pp_page_ceiling((uintptr_t)site + SITE_SIZE) - start;
    long copy = PP_RAW(mmap, 0, length, PROT_READ | PROT_WRITE | PROT_EXEC,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pp_raw_failed(copy))
        return (int)copy;
    memcpy((void *)copy, (void *)start, length);
    memcpy((uint8_t *)copy + ((uintptr_t)site - start), jump, SITE_SIZE);
    long result = PP_RAW(mremap, copy, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    if (!pp_raw_failed(result))
        return 0;
    PP_RAW(munmap, copy, length);
    return (int)result;
}

int pp_arch_redirect(uint8_t *site, const uint8_t *stub)
{
    uint8_t jump[SITE_SIZE] = {0xe9};
    int32_t distance = (int32_t)((uintptr_t)stub - (uintptr_t)site - SITE_SIZE);

    memcpy(&jump[1], &distance, sizeof distance);
    if ((uintptr_t)site % PP_CACHE_LINE + SITE_SIZE > PP_CACHE_LINE)
        return swap_pages(site, jump);
    store_at_once(site, jump);
    return 0;
}
