/* SPDX-License-Identifier: BSD-3-Clause */
/* An munmap that passes all hooks. It is a library of its own, which one workload loads, because
   by default pinpool caches nothing in a process that has such code. */
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

void unmap_unseen(void *address, size_t length);

void unmap_unseen(void *address, size_t length)
{
#ifdef __x86_64__
    long number = SYS_munmap;
    __asm__ volatile("syscall" : "+a"(number) : "D"(address), "S"(length) : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long number __asm__("x8") = SYS_munmap;
    register void *first __asm__("x0") = address;
    register size_t second __asm__("x1") = length;
    __asm__ volatile("svc 0" : "+r"(first) : "r"(number), "r"(second) : "memory");
#else
    syscall(SYS_munmap, address, length);
#endif
}
