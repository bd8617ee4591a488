/* SPDX-License-Identifier: BSD-3-Clause */
/* What the stand-in's files share. */
#ifndef PP_TEST_GPU_STAND_IN_INSIDE_H
#define PP_TEST_GPU_STAND_IN_INSIDE_H

#include "test/gpu/program.h"
#include "test/gpu/stand_in/stand_in.h"

#define EXPORTED __attribute__((visibility("default")))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define PROTOTYPE(name, suffix, parameters) EXPORTED pp_cu_result name##suffix parameters;

#pragma GCC diagnostic ignored "-Wunused-parameter"

ALL_CUDA_CALLS(PROTOTYPE)
EXPORTED extern struct stand_in stand_in;

/* Opens a call: takes the one lock until the function returns, and returns if it must not go on. */
#define ENTER(needs) \
    __attribute__((cleanup(leave))) const pp_cu_result refusal = enter(needs); \
    if (refusal) \
    return refusal

enum needs { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT };

pp_cu_result enter(enum needs needs);
void leave(const pp_cu_result *refusal);
int current_gpu(void);
pp_cu_context context_of(int gpu);

/* Whole granules of address space, with their pages unless fd is -1. */
struct block {
    pp_cu_address base;
    size_t size; /* 0 in a free slot */
    int fd;
    int gpu;
    bool is_for_small_ones;
    unsigned long long id;
};

struct allocation {
    pp_cu_address base;
    size_t size; /* 0 in a free slot */
    struct block *block;
    unsigned long long id;
    enum sort sort;
    bool syncs_memops;
};

bool space_open(void);
/* Each gives NULL, or -1, if there is no room. */
int space_new_pages(size_t size);
struct block *space_reserve(size_t size);
struct allocation *space_allocate(enum sort sort, size_t size, int gpu);
/* Takes the descriptor. */
struct allocation *space_map(pp_cu_address base, size_t size, int fd, int gpu);
void space_free(struct allocation *allocation);

struct allocation *space_allocation_at(pp_cu_address address);
/* The one with pages. */
struct block *space_block_at(pp_cu_address address);
char *space_backing(pp_cu_address address, size_t length);
size_t space_used(int gpu);

#endif
