/* SPDX-License-Identifier: BSD-3-Clause */
/* The site is the `svc` itself. The architecture allows it to become a `b` while it is being run.
 */
#include "mca/monitor/hooks/arch.h"

#include "mca/monitor/hooks/intercept.h"

#include <stdbool.h>
#include <string.h>

#define SVC UINT32_C(0xd4000001)
#define MOV_TO_X8(number) (UINT32_C(0xd2800008) | (uint32_t)(number) << 5)
#define FARTHEST_MOV 12 /* instructions before the svc */

const uintptr_t pp_arch_reach = (uintptr_t)120 << 20;

/* For a call that is not intercepted, this returns to the stub's own `svc`. Otherwise it makes the
   call and returns 12 bytes further on, past that `svc`. The stub has saved x16 and x30. */
void pp_hook_entry(void);
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".globl pp_hook_entry\n"
        ".hidden pp_hook_entry\n"
        ".type pp_hook_entry, %function\n"
        "pp_hook_entry:\n"
        "    hint #34\n" /* bti c */
        "    lsr w16, w8, #" PP_SYSCALL_LIMIT_BITS_TEXT "\n"
        "    cbnz w16, 1f\n"
        "    adrp x16, pp_intercepted\n"
        "    add x16, x16, :lo12:pp_intercepted\n"
        "    ldrb w16, [x16, w8, uxtw]\n"
        "    cbz w16, 1f\n"
        "    sub sp, sp, #672\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18\n"
        "    str x\\n, [sp, #8*\\n]\n"
        "    .endr\n"
        "    mrs x16, nzcv\n"
        "    str x16, [sp, #128]\n"
        "    str x30, [sp, #152]\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,"
        "28,29,30,31\n"
        "    str q\\n, [sp, #160+16*\\n]\n"
        "    .endr\n"
        "    mov w0, w8\n"
        "    mov x1, sp\n"
        "    bl pp_intercept\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,"
        "28,29,30,31\n"
        "    ldr q\\n, [sp, #160+16*\\n]\n"
        "    .endr\n"
        "    ldr x16, [sp, #128]\n"
        "    msr nzcv, x16\n"
        "    ldr x30, [sp, #152]\n"
        "    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18\n"
        "    ldr x\\n, [sp, #8*\\n]\n"
        "    .endr\n"
        "    add sp, sp, #672\n"
        "    add x30, x30, #12\n"
        "1:  ret\n"
        ".size pp_hook_entry, . - pp_hook_entry\n"
        ".popsection");

struct pp_site pp_arch_find_site(uint8_t *start, const uint8_t *end, long number)
{
    const uint32_t *mov = NULL;

    for (uint32_t *code = (uint32_t *)start; (const uint8_t *)(code + 1) <= end; code++) {
        if (*code == SVC && (number == PP_ANY_SYSCALL || (mov && code - mov <= FARTHEST_MOV)))
            return (struct pp_site){(uint8_t *)code, (uint8_t *)code};
        if (*code == MOV_TO_X8(number))
            mov = code;
        else if ((*code & ~MOV_TO_X8(0xffff)) == 0 && (*code & MOV_TO_X8(0)) == MOV_TO_X8(0))
            mov = NULL; /* another call's number */
    }
    return (struct pp_site){0};
}

bool pp_arch_is_unpatched(struct pp_site site)
{
    return *(const uint32_t *)site.at == SVC;
}

static uint32_t branch(const uint8_t *from, const uint8_t *to)
{
    return UINT32_C(0x14000000) | (uint32_t)(((uintptr_t)to - (uintptr_t)from) >> 2 & 0x3ffffff);
}

void pp_arch_write_stub(uint8_t *stub, struct pp_site site)
{
    const uint32_t restore = 0xa8c17bf0; /* ldp x16, x30, [sp], #16 */
    const uint32_t code[] = {
        0xa9bf7bf0, /* stp x16, x30, [sp, #-16]! */
        0x580000f0, /* ldr x16, the address after this code */
        0xd63f0200, /* blr x16 */
        restore,    SVC, branch(stub + 20, site.at + 4), restore, branch(stub + 28, site.at + 4),
    };

    memcpy(stub, code, sizeof code);
    memcpy(stub + sizeof code, &(uintptr_t){(uintptr_t)pp_hook_entry}, sizeof(uintptr_t));
    __builtin___clear_cache((char *)stub, (char *)stub + PP_STUB_SIZE);
}

int pp_arch_redirect(uint8_t *site, const uint8_t *stub)
{
    __atomic_store_n((uint32_t *)site, branch(site, stub), __ATOMIC_RELEASE);
    __builtin___clear_cache((char *)site, (char *)site + sizeof(uint32_t));
    return 0;
}
