/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiled as C and as C++: const buffers are taken, also through a pointer to the call. */
#include <pinpool.h>

typedef int (*call_type)(pinpool_t *, const void *, size_t, unsigned, pinpool_reg_t **);

struct calls {
    call_type pinpool_register;
    call_type pinpool_find;
};

int main(void)
{
    static char buffer[64];
    const char *constant = buffer;
    const struct calls calls = {pinpool_register, &pinpool_find};
    const char *const params[] = {"pin=mlock", "mpi_leave_pinned=true", NULL};
    pinpool_reg_t *regs[4];
    pinpool_t *pool;

    return pinpool_open(NULL, params, &pool) ||
           pinpool_register(pool, constant++, 8, PINPOOL_PERSIST, &regs[0]) ||
           pinpool_find(pool, constant++, 1, 0, &regs[1]) || constant != buffer + 2 ||
           calls.pinpool_register(pool, buffer, 8, 0, &regs[2]) ||
           calls.pinpool_find(pool, buffer, 8, 0, &regs[3]) || pinpool_close_force(pool);
}
