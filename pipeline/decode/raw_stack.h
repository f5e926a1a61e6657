/* A stack as it was captured, before unwinding and naming. It borrows all that it points to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf_records.h"

enum architecture {
    ARCH_UNKNOWN,
    ARCH_X86_64,
    ARCH_ARM64,
    ARCH_X86,
    ARCH_ARM,
};

#if defined(__x86_64__)
#define ARCH_NATIVE ARCH_X86_64
#elif defined(__aarch64__)
#define ARCH_NATIVE ARCH_ARM64
#else
#define ARCH_NATIVE ARCH_UNKNOWN
#endif

#define DWARF_REGISTER_COUNT 32

/* User registers by their DWARF number. Of a sleeping thread only pc and sp may be known. */
struct registers {
    enum architecture architecture; /* ARCH_UNKNOWN if there are none */
    uint32_t known;                 /* a bit for each entry of `value` */
    uint64_t pc;
    uint64_t value[DWARF_REGISTER_COUNT];
};

static inline unsigned dwarf_stack_pointer(enum architecture architecture)
{
    static const unsigned numbers[] = {
        [ARCH_X86_64] = 7, [ARCH_ARM64] = 31, [ARCH_X86] = 4, [ARCH_ARM] = 13};
    return numbers[architecture];
}

/* Addresses, innermost first, without perf's context markers. */
struct call_chain {
    const uint64_t *addresses;
    size_t count;
    bool has_calls; /* a caller's address is that of its call, not of what follows it */
};

/* The parts of a stack that were present, in rising order. */
struct stack_ranges {
    const struct stack_range {
        uint64_t address;
        uint32_t size, offset; /* in `bytes` */
    } * items;
    size_t count;
    const uint8_t *bytes;
};

static inline size_t stack_ranges_size(const struct stack_ranges *ranges)
{
    if (!ranges->count)
        return 0;
    const struct stack_range *last = &ranges->items[ranges->count - 1];
    return (size_t)last->offset + last->size;
}

/* The copy of `address` and how many bytes it goes on for, or NULL and 0. */
static inline const uint8_t *stack_ranges_find(const struct stack_ranges *ranges, uint64_t address,
                                               size_t *size)
{
    for (size_t low = 0, high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct stack_range *range = &ranges->items[middle];
        uint64_t into = address - range->address;
        if (into < range->size) {
            *size = range->size - into;
            return ranges->bytes + range->offset + into;
        }
        if (address < range->address)
            high = middle;
        else
            low = middle + 1;
    }
    *size = 0;
    return NULL;
}

/* A runtime's pieces with their heads, each padded to whole words. */
struct runtime_pieces {
    const uint8_t *bytes;
    size_t size;
};

static inline size_t runtime_piece_size(const struct bpf_stack_piece *piece)
{
    return sizeof(*piece) + (piece->size + 7) / 8 * 8;
}

/* Takes the first one off. NULL if there is none. */
static inline const struct bpf_stack_piece *runtime_pieces_next(struct runtime_pieces *pieces)
{
    const struct bpf_stack_piece *piece = (const void *)pieces->bytes;
    if (pieces->size < sizeof(*piece) || piece->size > pieces->size ||
        runtime_piece_size(piece) > pieces->size)
        return NULL;
    pieces->bytes += runtime_piece_size(piece);
    pieces->size -= runtime_piece_size(piece);
    return piece;
}

struct raw_stack {
    struct call_chain kernel;
    const char *kernel_text; /* instead of `kernel`: the content of /proc/PID/task/TID/stack */
    struct call_chain user;  /* the kernel's walk by frame pointer: junk if there are none */
    bool user_is_cut;        /* that walk stopped at its depth limit */
    uint64_t cookie;         /* unless 0, `user` follows in an EVENT_USER_CHAIN with this cookie */
    bool is_lone_address;    /* no call graph was asked for */
    struct registers registers;
    const uint8_t *copy; /* the user stack from the stack pointer up */
    size_t copy_size;
    /* Only from the BPF program: `copy`, the red zone, and what lies past a hole or a signal stack.
     */
    struct stack_ranges ranges;
    uint64_t guessed_top; /* where that copy ends, if the stack's top was not known; else 0 */
    struct runtime_pieces runtime;
    uint32_t tid; /* whose it is; set where `runtime` can be */
};
