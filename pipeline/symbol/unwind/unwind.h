/* From captured registers and stack bytes to the places in code that led there. */
#pragma once

#include "symbol/elf/expression.h"
#include "symbol/process/address_space.h"

/* Leaves room for kernel frames in a stack of MAX_STACK_DEPTH. */
#define MAX_USER_FRAMES 3584

struct backtrace {
    bool is_whole;    /* the last site is an entry point */
    uint64_t read_to; /* see struct stack_use; only if the stack's top was guessed */
    size_t spare;     /* how many more frames may be left out, which bounds the work */
    size_t count;
    struct site sites[MAX_USER_FRAMES]; /* innermost first */
};

struct generated_step {
    const struct stack_copy *copy;
    struct registers registers; /* become those of the first native caller */
    bool was_interrupted;       /* so the pc is no return address */
    uint64_t place;             /* the stack pointer is at least this */
    size_t earlier_runs;        /* of generated frames, further in */
    bool goes_on;               /* set if that caller was reached */
    bool is_plain_stub;         /* set instead if native code called it, and it has only pushed */
};

void unwind(const struct code_map *map, const struct raw_stack *raw, struct backtrace *trace);

/* Finds the place of one frame, and returns its rule. */
const struct unwind_rule *locate_frame(const struct code_map *map, uint64_t pc,
                                       bool is_return_address, struct site *site);
