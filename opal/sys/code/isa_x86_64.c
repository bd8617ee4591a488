/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * System calls in x86-64 code: `syscall`, and the 32-bit `int $0x80`.
 *
 * Their two bytes also occur inside other instructions, in most large libraries. So a quick pass
 * first decodes only the lengths, from the start of the function. If it meets a real call, a second
 * pass follows constants through the function's registers, to learn the number in eax.
 */
#include "opal/sys/code/isa.h"
#include "opal/util/compiler.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CALL_SIZE 2
#define MOV_TO_EAX_SIZE 5 /* which is also the size of the jump that a hook puts there */
#define LONGEST_LEAD 32
#define REGISTERS 16
#define CALLER_SAVED 0x0fc7 /* rax, rcx, rdx, rsi, rdi and r8 to r11 */
#define NUMBERS 1024
#define BYTES_THAT_SHOW_CODE 256
/* Beyond these limits, the numbers of a function's calls are left unknown. */
#define MOST_INSTRUCTIONS 65536
#define MOST_PASSES 32

const unsigned pp_isa_machine = EM_X86_64;

/* Searching for the bytes. */

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));

static bool is_candidate(const uint8_t *bytes)
{
    return (bytes[0] == 0x0f && bytes[1] == 0x05) || (bytes[0] == 0xcd && bytes[1] == 0x80);
}

/* Reads 17 bytes. */
static bool has_candidate_in_sixteen(const uint8_t *bytes)
{
    sixteen_bytes first;
    sixteen_bytes second;
    uint64_t halves[2];

    memcpy(&first, bytes, sizeof first);
    memcpy(&second, bytes + 1, sizeof second);
    sixteen_bytes found = (sixteen_bytes)(((first == 0x0f) & (second == 0x05)) |
                                          ((first == 0xcd) & (second == 0x80)));
    memcpy(halves, &found, sizeof halves);
    return halves[0] | halves[1];
}

size_t pp_isa_find_candidate(const uint8_t *bytes, size_t size)
{
    size_t at = 0;

    while (at + sizeof(sixteen_bytes) < size && !has_candidate_in_sixteen(bytes + at))
        at += sizeof(sixteen_bytes);
    for (; at + CALL_SIZE <= size; at++) {
        if (is_candidate(bytes + at))
            return at;
    }
    return size;
}

static size_t candidate_from(const struct pp_code *code, size_t at)
{
    return at + pp_isa_find_candidate(code->bytes + at, code->size - at);
}

/* Following constants. */

/* What a register may hold, besides a constant below NUMBERS. */
enum { UNKNOWN = PP_UNKNOWN_CALL, UNREACHED = -2 };
#define NONE (-1)

/* An instruction, as far as it matters to the constants. */
struct step {
    uint32_t at;
    uint16_t clobbers; /* a bit for each register that it writes */
    int8_t to;         /* a register that then holds `from`, or else `constant`; or NONE */
    int8_t from;
    int16_t constant;
    int64_t target; /* where it may jump, as an offset in the code; or NONE */
    bool goes_on;   /* to the next instruction */
    bool is_padding;
    bool is_movable; /* it does the same at any address */
    bool is_entered; /* other than from the instruction before it */
    int16_t before[REGISTERS];
};

struct flow {
    struct step *steps;
    size_t count;
    bool is_solved;
};

static int register_of(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return NONE;
    ZydisRegister whole =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (int)(whole - ZYDIS_REGISTER_RAX)
               : NONE;
}

static void note_assignment(struct step *step, ZydisMnemonic mnemonic,
                            const ZydisDecodedOperand *to, const ZydisDecodedOperand *from)
{
    if (register_of(to) == NONE || to->size < 32)
        return;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        from->imm.value.u < NUMBERS)
        step->constant = (int16_t)from->imm.value.u;
    else if (mnemonic == ZYDIS_MNEMONIC_MOV)
        step->from = (int8_t)register_of(from);
    else if (mnemonic == ZYDIS_MNEMONIC_XOR && register_of(from) == register_of(to))
        step->constant = 0;
    step->to = (int8_t)register_of(to);
}

static struct step step_for(size_t at, const ZydisDecodedInstruction *instruction,
                            const ZydisDecodedOperand *operands)
{
    ZydisInstructionCategory kind = instruction->meta.category;
    bool is_jump = kind == ZYDIS_CATEGORY_UNCOND_BR || kind == ZYDIS_CATEGORY_COND_BR;
    bool is_system_call = kind == ZYDIS_CATEGORY_SYSCALL || kind == ZYDIS_CATEGORY_INTERRUPT;
    struct step step = {.at = at, .to = NONE, .from = NONE, .constant = UNKNOWN, .target = NONE};

    for (size_t i = 0; i < instruction->operand_count; i++) {
        int number = register_of(&operands[i]);

        if ((operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) && number >= 0)
            step.clobbers |= 1U << number;
    }
    step.clobbers |= kind == ZYDIS_CATEGORY_CALL ? CALLER_SAVED : is_system_call; /* rax is bit 0 */
    if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV || instruction->mnemonic == ZYDIS_MNEMONIC_XOR)
        note_assignment(&step, instruction->mnemonic, &operands[0], &operands[1]);
    if (is_jump && instruction->operand_count && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        step.target = (int64_t)(at + instruction->length) + operands[0].imm.value.s;
    step.goes_on = kind != ZYDIS_CATEGORY_UNCOND_BR && kind != ZYDIS_CATEGORY_RET;
    step.is_padding = instruction->mnemonic == ZYDIS_MNEMONIC_NOP;
    step.is_movable = step.goes_on && kind != ZYDIS_CATEGORY_CALL && !is_system_call &&
                      !(instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE);
    for (size_t i = 0; i < REGISTERS; i++)
        step.before[i] = UNREACHED;
    return step;
}

/* NULL if no instruction starts there. */
static struct step *step_at(const struct flow *flow, int64_t at)
{
    size_t low = 0;

    for (size_t high = flow->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (flow->steps[middle].at < at)
            low = middle + 1;
        else
            high = middle;
    }
    return low < flow->count && flow->steps[low].at == at ? &flow->steps[low] : NULL;
}

/* Adds one way of reaching the step. Says whether that changed what is known there. */
static bool reach(struct step *step, const int16_t *values)
{
    bool changed = false;

    for (size_t i = 0; i < REGISTERS; i++) {
        int16_t old = step->before[i];

        step->before[i] = (int16_t)(old == UNREACHED || old == values[i] ? values[i] : UNKNOWN);
        changed |= step->before[i] != old;
    }
    return changed;
}

static void enter_from_anywhere(struct step *step)
{
    step->is_entered = true;
    for (size_t i = 0; i < REGISTERS; i++)
        step->before[i] = UNKNOWN;
}

static bool pass_on(const struct flow *flow, struct step *step)
{
    struct step *target = step_at(flow, step->target);
    int16_t after[REGISTERS];
    bool changed = false;

    for (size_t i = 0; i < REGISTERS; i++)
        after[i] = (int16_t)(step->clobbers >> i & 1 ? UNKNOWN : step->before[i]);
    if (step->to != NONE)
        after[step->to] = (int16_t)(step->from == NONE ? step->constant : step->before[step->from]);
    if (target) {
        target->is_entered = true;
        changed = reach(target, after);
    }
    if (step->goes_on && step + 1 < flow->steps + flow->count)
        changed |= reach(step + 1, after);
    return changed;
}

/* Code that no direct jump leads to is reached through a table, or from another function, with
   anything in its registers. That is decided only once the direct jumps have all been followed. */
static bool propagate(const struct flow *flow, bool seeds_the_unreached)
{
    for (int passes = 0; passes < MOST_PASSES; passes++) {
        bool changed = false;

        for (struct step *step = flow->steps; step < flow->steps + flow->count; step++) {
            if (step->before[0] == UNREACHED && seeds_the_unreached && !step->is_padding)
                enter_from_anywhere(step);
            if (step->before[0] != UNREACHED)
                changed |= pass_on(flow, step);
        }
        if (!changed)
            return true;
    }
    return false;
}

static int follow_constants(const struct pp_code *code, struct flow *flow)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    size_t room = PP_MIN(code->size, MOST_INSTRUCTIONS);
    size_t at = 0;

    flow->steps = malloc(room * sizeof *flow->steps);
    if (!flow->steps)
        return -ENOMEM;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (; at < code->size && flow->count < room; at += instruction.length) {
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code->bytes + at, code->size - at,
                                               &instruction, operands)))
            return 0;
        flow->steps[flow->count++] = step_for(at, &instruction, operands);
    }
    if (at == code->size) {
        enter_from_anywhere(flow->steps);
        flow->is_solved = propagate(flow, false) && propagate(flow, true);
    }
    return 0;
}

/* A hook replaces the `mov $number, %eax`, if straight code leads from that to the call. */
static int lead_of(const struct pp_code *code, const struct step *call)
{
    for (const struct step *step = call; !step->is_entered && step[-1].is_movable;) {
        step--;
        if (call->at - step->at > LONGEST_LEAD)
            break;
        if (code->bytes[step->at] == 0xb8 && step[1].at - step->at == MOV_TO_EAX_SIZE)
            return (int)(call->at - step->at);
    }
    return -1;
}

/* Telling calls from other bytes. */

/* The quick pass, which has decoded all before `at`. */
struct sweep {
    ZydisDecoder decoder;
    size_t at;
    /* After bytes that are no instruction, it may be out of step with the code up to here. */
    size_t in_doubt_until;
};

/* Random bytes mostly decode too, but one such instruction in ten is for kernels only. */
static ZyanStatus decode(const struct sweep *sweep, const struct pp_code *code, size_t at,
                         ZydisDecodedInstruction *instruction)
{
    ZyanStatus status = ZydisDecoderDecodeInstruction(&sweep->decoder, NULL, code->bytes + at,
                                                      code->size - at, instruction);

    if (ZYAN_SUCCESS(status) && !code->is_function &&
        (instruction->meta.category == ZYDIS_CATEGORY_IO ||
         instruction->meta.category == ZYDIS_CATEGORY_IOSTRINGOP))
        return ZYDIS_STATUS_DECODING_ERROR;
    return status;
}

static bool is_followed_by_code(const struct sweep *sweep, const struct pp_code *code, size_t at)
{
    ZydisDecodedInstruction next;

    for (size_t end = at + BYTES_THAT_SHOW_CODE; at < end; at += next.length) {
        ZyanStatus status = decode(sweep, code, at, &next);

        if (ZYAN_FAILED(status))
            return status == ZYDIS_STATUS_NO_MORE_DATA;
    }
    return true;
}

/* Candidates must come in order. Some libraries keep tables between their functions, so once the
   sweep has met one, a candidate is taken for data if what follows it is no code. */
static bool is_call(const struct pp_code *code, struct sweep *sweep, size_t candidate)
{
    ZydisDecodedInstruction last = {0};

    for (; sweep->at <= candidate; sweep->at += last.length) {
        if (ZYAN_FAILED(decode(sweep, code, sweep->at, &last))) {
            last = (ZydisDecodedInstruction){.length = 1};
            sweep->in_doubt_until = sweep->at + BYTES_THAT_SHOW_CODE;
        }
    }
    /* It may have prefixes, so it is known by where it ends. */
    bool is_decoded =
        sweep->at == candidate + CALL_SIZE &&
        (last.mnemonic == ZYDIS_MNEMONIC_SYSCALL || last.mnemonic == ZYDIS_MNEMONIC_INT);
    if (!sweep->in_doubt_until)
        return is_decoded;
    return code->is_function || ((is_decoded || candidate < sweep->in_doubt_until) &&
                                 is_followed_by_code(sweep, code, candidate));
}

/* `int $0x80` has the numbers of i386, which are left unknown. */
static struct pp_call_site site_at(const struct pp_code *code, const struct flow *flow, size_t at)
{
    struct pp_call_site site = {code->offset + at, code->address + at, PP_UNKNOWN_CALL, -1};
    const struct step *step = flow->is_solved ? step_at(flow, (int64_t)at) : NULL;

    if (step && code->bytes[at] == 0x0f && step->before[0] >= 0) {
        site.number = step->before[0];
        site.lead = lead_of(code, step);
    }
    return site;
}

int pp_isa_visit_sites(const struct pp_code *code, pp_site_visitor visit, void *context)
{
    struct sweep sweep = {0};
    struct flow flow = {0};
    int error = 0;

    ZydisDecoderInit(&sweep.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&sweep.decoder, ZYDIS_DECODER_MODE_MINIMAL, code->is_function);
    for (size_t at = candidate_from(code, 0); !error && at < code->size;
         at = candidate_from(code, at + 1)) {
        if (!is_call(code, &sweep, at))
            continue;
        if (!flow.steps)
            error = follow_constants(code, &flow);
        struct pp_call_site site = site_at(code, &flow, at);
        if (!error && !visit(&site, context))
            error = -ECANCELED;
    }
    free(flow.steps);
    return error;
}
