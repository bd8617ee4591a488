/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Real dma-bufs from /dev/udmabuf, and a stand-in for the one step that Soft-RoCE lacks: the
 * import.
 *
 * A udmabuf consists of a memfd's pages. This ibv_reg_dmabuf_mr() registers those pages at the iova
 * that was asked for, so real RDMA moves the buffer's bytes, and a wrong key moves the wrong ones.
 * It also maps the dma-buf until ibv_dereg_mr(), to hold a reference as the kernel's import would.
 */
#ifndef PP_TEST_INTEGRATION_DMABUF_BUFFERS_H
#define PP_TEST_INTEGRATION_DMABUF_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct buffer {
    int descriptor; /* the test's to close */
    int memfd;
    ino_t inode;
    char *bytes;
    size_t size;
};

extern struct importer {
    bool stands_in; /* or else the real call is made */
    unsigned imports;
    int last_access;
} importer;

/* Filled with words that no other buffer has. */
struct buffer *buffer_create(size_t size);
/* Another dma-buf of the same pages. */
struct buffer *buffer_export_again(const struct buffer *buffer);
/* Whether anything still has a reference to the dma-buf. */
bool buffer_is_alive(const struct buffer *buffer);

#endif
