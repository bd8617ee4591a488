/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A network card for the stand-in's GPUs. Given an address, it pins the pages behind it in an
 * io_uring, as a peer-memory module would. Given a dma-buf, it maps it, and so holds a reference as
 * a card's driver would. Either way it goes on reading those pages, whatever becomes of the
 * address.
 */
#ifndef PP_TEST_INTEGRATION_CUDA_CARD_H
#define PP_TEST_INTEGRATION_CUDA_CARD_H

#include "test/gpu/stand_in/stand_in.h"

#include <pinpool.h>

struct card_handle {
    unsigned serial; /* from 1, in order of registration */
    uintptr_t start;
    size_t length;
    char *pages;
    int slot;    /* -1 for a dma-buf */
    size_t bar1; /* what it takes up there; 0 for the host's memory */
};

extern struct card {
    struct pinpool_device device;

    /* The test sets these. */
    const struct stand_in *gpus; /* NULL while the stand-in is not loaded */
    size_t bar1_size;            /* beyond it a registration gets -EFAULT; 0 for no limit */
    int import_error;            /* returned for every dma-buf */

    _Atomic unsigned registered;
    _Atomic unsigned imported;
    _Atomic unsigned refused;
    _Atomic unsigned live;
    _Atomic size_t bar1_used;
} card;

/* Returns 0 or a negative errno. The device takes addresses only, until card_take_dmabufs(). */
int card_open(void);
void card_take_dmabufs(void);
void card_close(void);

/* The byte that the card would send for an address, or a negative errno. */
int card_read(const pinpool_reg_t *reg, uintptr_t address);
/* How many of the dma-bufs that it was offered still exist, according to the kernel. It is always 0
   without udmabuf. */
int card_dmabufs_alive(void);

#endif
