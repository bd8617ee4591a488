/* SPDX-License-Identifier: BSD-3-Clause */
/* System calls in aarch64 code. Every instruction is one aligned word, so no decoder is needed. The
   call is `svc`, and its number is in x8. */
#include "opal/sys/code/isa.h"

#include <elf.h>
#include <errno.h>
#include <string.h>

#define WORD 4
#define X8 8
#define FARTHEST_MOV 32 /* instructions before the svc */

const unsigned pp_isa_machine = EM_AARCH64;

static uint32_t word_at(const uint8_t *bytes, size_t index)
{
    uint32_t word;

    memcpy(&word, bytes + index * WORD, sizeof word);
    return word;
}

/* Linux ignores its operand. */
static bool is_svc(uint32_t word)
{
    return (word & 0xffe0001f) == 0xd4000001;
}

size_t pp_isa_find_candidate(const uint8_t *bytes, size_t size)
{
    for (size_t index = 0; index < size / WORD; index++) {
        if (is_svc(word_at(bytes, index)))
            return index * WORD;
    }
    return size;
}

static int64_t signed_field(uint32_t word, unsigned lowest_bit, unsigned bits)
{
    return (int32_t)(word << (32 - lowest_bit - bits)) >> (32 - bits);
}

/* How many instructions ahead a direct branch leads; 0 for anything else. */
static int64_t branch_distance(uint32_t word)
{
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return signed_field(word, 0, 26);
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        return signed_field(word, 5, 19);
    return (word & 0x7e000000) == 0x36000000 ? signed_field(word, 5, 14) : 0; /* tbz */
}

/* Whether the next instruction is reached only by a branch, or after a call. */
static bool leaves(uint32_t word)
{
    return (word & 0x7c000000) == 0x14000000 || (word & 0xfe000000) == 0xd6000000;
}

/* It errs towards yes. A load or store may write any of the four registers that it can name. */
static bool may_write_x8(uint32_t word)
{
    bool is_load_or_store = (word & 0x0a000000) == 0x08000000;
    bool is_pair_or_exclusive = is_load_or_store && !(word & 0x10000000);

    return (word & 31) == X8 || (is_load_or_store && (word >> 5 & 31) == X8) ||
           (is_pair_or_exclusive && ((word >> 10 & 31) == X8 || (word >> 16 & 31) == X8));
}

static bool is_mov_to_x8(uint32_t word)
{
    return (word & 0x7fe0001f) == (0x52800000 | X8);
}

/* Whether a branch from elsewhere leads to an instruction after the mov, up to the call. */
static bool is_entered(const struct pp_code *code, size_t mov, size_t call)
{
    for (size_t index = 0; index < code->size / WORD; index++) {
        int64_t target = (int64_t)index + branch_distance(word_at(code->bytes, index));

        if ((index < mov || index > call) && target > (int64_t)mov && target <= (int64_t)call)
            return true;
    }
    return false;
}

static int number_of(const struct pp_code *code, size_t call)
{
    for (size_t index = call; index-- && call - index <= FARTHEST_MOV;) {
        uint32_t word = word_at(code->bytes, index);

        if (is_mov_to_x8(word) && !is_entered(code, index, call))
            return (int)(word >> 5 & 0xffff);
        if (leaves(word) || may_write_x8(word))
            break;
    }
    return PP_UNKNOWN_CALL;
}

/* A hook replaces the svc itself, so every lead is 0. */
int pp_isa_visit_sites(const struct pp_code *code, pp_site_visitor visit, void *context)
{
    for (size_t index = 0; index < code->size / WORD; index++) {
        if (!is_svc(word_at(code->bytes, index)))
            continue;
        const struct pp_call_site site = {code->offset + index * WORD, code->address + index * WORD,
                                          number_of(code, index), 0};
        if (!visit(&site, context))
            return -ECANCELED;
    }
    return 0;
}
