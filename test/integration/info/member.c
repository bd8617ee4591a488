/* SPDX-License-Identifier: BSD-3-Clause */
/* member DEVICE KIB: holds that much on a device that pins nothing, says so, and waits for the end
   of its input. */
#include <pinpool.h>
#include <stdio.h>
#include <stdlib.h>

#define PAGE_ALIGNMENT 65536

static int pin(void *context, void *base, size_t length, unsigned flags, void *handle)
{
    (void)context, (void)base, (void)length, (void)flags, (void)handle;
    return 0;
}

static int unpin(void *context, void *base, size_t length, void *handle)
{
    return pin(context, base, length, 0, handle);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const struct pinpool_device device = {.struct_size = sizeof device,
                                          .name = argv[1],
                                          .register_mem = pin,
                                          .deregister_mem = unpin};
    size_t size = strtoul(argv[2], NULL, 10) << 10;
    void *memory = aligned_alloc(PAGE_ALIGNMENT, size);
    pinpool_t *pool = NULL;
    pinpool_reg_t *reg;

    int failed =
        pinpool_open(&device, NULL, &pool) || pinpool_register(pool, memory, size, 0, &reg);
    printf("%s\n", failed ? pinpool_last_error() : "ready");
    (void)fflush(stdout);
    while (getchar() != EOF)
        ;
    failed |= pinpool_close_force(pool) != 0;
    free(memory);
    return failed;
}
