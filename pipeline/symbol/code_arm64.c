#include <string.h>

#include "latmap/symbol/machine_code.h"

#define WORD 4
#define SVC 0xd4000001u
#define MOV_X8(number) (0xd2800008u | (number) << 5)

enum {
    SYSCALL_SIGRETURN = 139,
    SYSCALL_CLONE = 220,
    SYSCALL_CLONE3 = 435
};

/* The instruction at an offset, or 0 outside the code. */
static uint32_t word_at(struct code code, size_t at)
{
    uint32_t word = 0;
    if (at < code.size && code.size - at >= WORD)
        memcpy(&word, code.bytes + at, WORD);
    return word;
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static uint64_t branch_target(struct code code, size_t at)
{
    return code.address + at + sign_extend(word_at(code, at), 26) * WORD;
}

/* Of an add or a sub. */
static uint64_t immediate(uint32_t word)
{
    return (uint64_t)(word >> 10 & 0xfff) << (word & 1u << 22 ? 12 : 0);
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET] */
static uint64_t stub_slot(struct code stub)
{
    uint32_t page = word_at(stub, 0), load = word_at(stub, WORD);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint64_t pages = sign_extend((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);
    return ((stub.address >> 12) + pages) << 12 | (load >> 10 & 0xfff) << 3;
}

static unsigned last_call(struct code code, uint64_t *target)
{
    uint32_t word = word_at(code, code.size - WORD);
    if ((word & 0xfc000000) == 0x94000000) { /* bl */
        *target = branch_target(code, code.size - WORD);
        return CALL_DIRECT;
    }
    return (word & 0xfefff000) == 0xd63f0000 ? CALL_INDIRECT : 0; /* blr, blraa */
}

static bool jumps_to(struct code function, uint64_t target)
{
    for (size_t at = 0; at < function.size; at += WORD)
        if ((word_at(function, at) & 0xfc000000) == 0x14000000 &&
            branch_target(function, at) == target)
            return true;
    return false;
}

static bool moves_stack_freely(uint32_t word)
{
    unsigned source = word >> 5 & 31;
    return (word & 0xffe0001f) == 0xcb20001f || /* sub sp, xN, xM */
           (word & 0xff80001f) == 0x9200001f || /* and sp, xN, MASK */
           ((word & 0xbf80001f) == 0x9100001f && source != 31 && source != 29); /* mov sp, xN */
}

static bool frame_size(struct code function, uint64_t address, uint64_t saved_size, uint64_t *size)
{
    (void)saved_size; /* registers are stored into space that is already reserved */
    bool has_frame = false, in_prologue = false;
    for (size_t at = 0; at < function.size; at += WORD) {
        uint32_t word = word_at(function, at);
        if (moves_stack_freely(word))
            return false;
        if (function.address + at >= address)
            continue;
        if ((word & 0xff8003ff) == 0x910003fd) { /* add x29, sp, N */
            *size = immediate(word);
            has_frame = in_prologue = true;
        } else if ((word & 0xff8003ff) == 0xd10003ff) { /* sub sp, sp, N */
            if (has_frame && !in_prologue)
                return false;
            *size += has_frame ? immediate(word) : 0;
        } else if ((word & 0x1c000000) == 0x14000000 && word >> 24 != 0xd5) { /* any branch */
            in_prologue = false;
        }
    }
    return has_frame;
}

static size_t word_offset(struct code code, uint64_t address)
{
    return (address & ~(uint64_t)(WORD - 1)) - code.address;
}

static bool is_after_clone(struct code around, uint64_t address)
{
    size_t at = word_offset(around, address);
    uint32_t number = word_at(around, at - 2 * (size_t)WORD);
    return word_at(around, at - WORD) == SVC &&
           (number == MOV_X8(SYSCALL_CLONE) || number == MOV_X8(SYSCALL_CLONE3));
}

/* From the word before it, where a return address less one falls, to the word after it. */
static bool is_sigreturn(struct code around, uint64_t address)
{
    for (size_t back = 0; back < 4; back++) {
        size_t at = word_offset(around, address) + WORD - back * WORD;
        if (word_at(around, at) == MOV_X8(SYSCALL_SIGRETURN) && word_at(around, at + WORD) == SVC)
            return true;
    }
    return false;
}

const struct instruction_set arm64_instructions = {
    .stack_pointer = 31,
    .frame_pointer = 29,
    .return_address = 30,
    .result = 0,
    .has_link_register = true,
    .address_mask = (UINT64_C(1) << 48) - 1,
    .stub_slot = stub_slot,
    .last_call = last_call,
    .jumps_to = jumps_to,
    .frame_size = frame_size,
    .is_after_clone = is_after_clone,
    .is_sigreturn = is_sigreturn,
};
