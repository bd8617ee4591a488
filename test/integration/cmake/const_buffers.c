/* SPDX-License-Identifier: BSD-3-Clause */
/* Compiled as C and as C++: const buffers are taken, and what 0.1.0 allowed still is. */
#include <pinpool.h>

typedef int (*released_type)(pinpool_t *, void *, size_t, unsigned, pinpool_reg_t **);

struct calls {
    released_type pinpool_register;
    released_type pinpool_find;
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
