/* SPDX-License-Identifier: BSD-3-Clause */
/* The stand-in's address space. The lowest address that fits is taken, so freed ones come back at
   once. Allocations below a granule share one, 512 bytes apart. */
#include "test/gpu/stand_in/inside.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOTS 256
#define SPACE STAND_IN_MEMORY
#define SMALL_ALIGNMENT 512
#define INACCESSIBLE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static struct block blocks[SLOTS];
static struct allocation allocations[SLOTS];
static pp_cu_address space; /* the device addresses; their backing follows them */
static unsigned long long last_id;

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

static bool overlap(pp_cu_address a, size_t a_size, pp_cu_address b, size_t b_size)
{
    return a_size && b_size && a < b + b_size && b < a + a_size;
}

bool space_open(void)
{
    void *start = mmap(NULL, 2 * SPACE + STAND_IN_GRANULE, PROT_NONE, INACCESSIBLE, -1, 0);

    space = round_up((pp_cu_address)start, STAND_IN_GRANULE);
    return start != MAP_FAILED;
}

/* fd -1 makes the range inaccessible again. */
static void put_pages(pp_cu_address address, size_t size, int fd)
{
    if (mmap((void *)address, size, fd < 0 ? PROT_NONE : PROT_READ | PROT_WRITE,
             MAP_FIXED | (fd < 0 ? INACCESSIBLE : MAP_SHARED), fd, 0) == MAP_FAILED)
        abort();
}

/* udmabuf asks for the seal. */
int space_new_pages(size_t size)
{
    int fd = memfd_create("stand-in-gpu", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd >= 0 && (ftruncate(fd, (off_t)size) != 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) != 0))
        abort();
    return fd;
}

static struct block *add_block(pp_cu_address base, size_t size, int fd, int gpu)
{
    for (struct block *block = blocks; block < blocks + SLOTS; block++) {
        if (block->size)
            continue;
        *block = (struct block){base, size, fd, gpu, false, ++last_id};
        if (fd >= 0)
            put_pages(base + SPACE, size, fd);
        return block;
    }
    abort();
}

static struct allocation *add_allocation(pp_cu_address base, size_t size, struct block *block,
                                         enum sort sort)
{
    bool keeps_its_id = sort == SORT_STREAM_ORDERED || sort == SORT_MAPPED;

    for (struct allocation *each = allocations; each < allocations + SLOTS; each++) {
        if (each->size)
            continue;
        *each =
            (struct allocation){base, size, block, keeps_its_id ? base : ++last_id, sort, false};
        return each;
    }
    abort();
}

static pp_cu_address free_granules(size_t size)
{
    pp_cu_address base = space;

    for (int i = 0; i < SLOTS; i++) {
        if (overlap(base, size, blocks[i].base, blocks[i].size)) {
            base = blocks[i].base + blocks[i].size;
            i = -1;
        }
    }
    return size <= SPACE && base + size <= space + SPACE ? base : 0;
}

static pp_cu_address free_bytes_in(const struct block *block, size_t size)
{
    pp_cu_address base = block->base;

    for (int i = 0; i < SLOTS; i++) {
        if (overlap(base, size, allocations[i].base, allocations[i].size)) {
            base = round_up(allocations[i].base + allocations[i].size, SMALL_ALIGNMENT);
            i = -1;
        }
    }
    return base + size <= block->base + block->size ? base : 0;
}

struct block *space_reserve(size_t size)
{
    pp_cu_address base = free_granules(size);

    return base ? add_block(base, size, -1, -1) : NULL;
}

struct allocation *space_allocate(enum sort sort, size_t size, int gpu)
{
    bool is_small = sort == SORT_PLAIN && size < STAND_IN_GRANULE;
    size_t rounded = round_up(size, STAND_IN_GRANULE);
    pp_cu_address base;

    for (struct block *block = blocks; is_small && block < blocks + SLOTS; block++) {
        if (block->is_for_small_ones && block->gpu == gpu && (base = free_bytes_in(block, size)))
            return add_allocation(base, size, block, sort);
    }
    base = free_granules(rounded);
    int fd = base ? space_new_pages(rounded) : -1;
    if (fd < 0)
        return NULL;
    struct block *block = add_block(base, rounded, fd, gpu);
    block->is_for_small_ones = is_small;
    if (sort == SORT_HOST)
        put_pages(base, rounded, fd);
    return add_allocation(base, size, block, sort);
}

struct allocation *space_map(pp_cu_address base, size_t size, int fd, int gpu)
{
    return add_allocation(base, size, add_block(base, size, fd, gpu), SORT_MAPPED);
}

/* The device address of plain memory is left alone, so that no monitor hears of the free. */
void space_free(struct allocation *allocation)
{
    struct block *block = allocation->block;

    if (allocation->sort == SORT_HOST)
        put_pages(block->base, block->size, -1);
    *allocation = (struct allocation){0};
    for (int i = 0; i < SLOTS; i++) {
        if (allocations[i].block == block)
            return;
    }
    put_pages(block->base + SPACE, block->size, -1);
    close(block->fd);
    *block = (struct block){0};
}

struct allocation *space_allocation_at(pp_cu_address address)
{
    for (struct allocation *each = allocations; each < allocations + SLOTS; each++) {
        if (overlap(address, 1, each->base, each->size))
            return each;
    }
    return NULL;
}

struct block *space_block_at(pp_cu_address address)
{
    for (struct block *block = blocks; block < blocks + SLOTS; block++) {
        if (block->fd >= 0 && overlap(address, 1, block->base, block->size))
            return block;
    }
    return NULL;
}

char *space_backing(pp_cu_address address, size_t length)
{
    for (pp_cu_address next = address; next < address + length;) {
        const struct block *block = space_block_at(next);
        if (!block)
            return NULL;
        next = block->base + block->size;
    }
    return (char *)(address + SPACE);
}

size_t space_used(int gpu)
{
    size_t used = 0;

    for (int i = 0; i < SLOTS; i++)
        used += blocks[i].gpu == gpu ? blocks[i].size : 0;
    return used;
}
