/* SPDX-License-Identifier: BSD-3-Clause */
/* open_pool NAME=VALUE...: registers 64 KiB, and prints what was used or why it failed. */
#include <pinpool.h>
#include <stdio.h>
#include <sys/auxv.h>

static int register_once(pinpool_t *pool)
{
    static char buffer[64 << 10];
    struct pinpool_info info = {.struct_size = sizeof info};
    pinpool_reg_t *reg;

    if (pinpool_get_info(pool, &info) != 0 ||
        pinpool_register(pool, buffer, sizeof buffer, PINPOOL_LOCAL_WRITE, &reg) != 0)
        return -1;
    printf("registered with pin %s\n", info.pin);
    return pinpool_deregister(reg);
}

int main(int argc, char **argv)
{
    pinpool_t *pool;

    (void)argc;
    if (getauxval(AT_SECURE))
        printf("privileged\n");
    int error = pinpool_open(NULL, (const char *const *)argv + 1, &pool);
    if (!error) {
        error = register_once(pool);
        error |= pinpool_close(pool);
    }
    if (error)
        printf("failed: %s\n", pinpool_last_error());
    return error != 0;
}
