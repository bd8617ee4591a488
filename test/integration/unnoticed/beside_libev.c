/* SPDX-License-Identifier: BSD-3-Clause */
/* beside_libev PARAMETER */
#include <ev.h>
#include <pinpool.h>

int main(int argc, char **argv)
{
    pinpool_t *pool;

    return argc != 2 || !ev_default_loop(0) ||
           pinpool_open(NULL, (const char *[]){"mpool=grdma", argv[1], NULL}, &pool) != 0 ||
           pinpool_close(pool) != 0;
}
