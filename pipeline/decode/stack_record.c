#include "stack_record.h"

#define CACHE_LINE 64
#define MOST_PREFETCHED 4096

enum ring_kind stack_record_ring_kind(const struct stack_record *record)
{
    switch (record->stack.payload.record.kind) {
    case BPF_RECORD_WAIT:
    case BPF_RECORD_WAKE:
        return RING_WAIT_STACKS;
    case BPF_RECORD_EVENT:
        return RING_EVENTS;
    default:
        return RING_SAMPLES;
    }
}

static void parse_x86(const uint64_t *words, struct registers *registers)
{
    /* Where each register is in pt_regs, by its DWARF number. */
    static const uint8_t wide[] = {10, 12, 11, 5, 13, 14, 4, PT_X86_SP, 9, 8, 7, 6, 3, 2, 1, 0};
    static const uint8_t narrow[] = {10, 11, 12, 5, PT_X86_SP, 4, 13, 14};
    bool is_narrow = (uint16_t)words[PT_X86_CS] == PT_X86_CS_32_BIT;
    size_t count = is_narrow ? sizeof(narrow) : sizeof(wide);
    registers->architecture = is_narrow ? ARCH_X86 : ARCH_X86_64;
    registers->known = (UINT32_C(1) << count) - 1;
    registers->pc = words[PT_X86_IP];
    for (size_t number = 0; number < count; number++)
        registers->value[number] =
            is_narrow ? (uint32_t)words[narrow[number]] : words[wide[number]];
}

static void parse_arm64(const uint64_t *words, struct registers *registers)
{
    bool is_narrow = words[PT_ARM64_STATE] & PT_ARM64_STATE_32_BIT;
    registers->architecture = is_narrow ? ARCH_ARM : ARCH_ARM64;
    registers->known = is_narrow ? (UINT32_C(1) << 15) - 1 : UINT32_MAX;
    registers->pc = words[PT_ARM64_PC];
    memcpy(registers->value, words, sizeof(registers->value));
}

/* Where the event has a call chain of its own, BPF gets that, with perf's PERF_CONTEXT marker. */
static struct call_chain without_marker(const uint64_t *addresses, size_t count)
{
    bool is_marked = count && addresses[0] >= (uint64_t)PERF_CONTEXT_MAX;
    return (struct call_chain){addresses + is_marked, count - is_marked};
}

/* The next record is usually of a like size. Unwinding would wait for its lines one by one. */
static void prefetch_next(const struct stack_record *record)
{
    for (size_t at = 0; at < record->size && at < MOST_PREFETCHED; at += CACHE_LINE)
        __builtin_prefetch((const char *)record + record->size + at);
}

void stack_record_parse(const struct stack_record *record, enum architecture architecture,
                        struct raw_stack *raw)
{
    prefetch_next(record);
    const struct bpf_stack *stack = &record->stack;
    const uint64_t *kernel = (const uint64_t *)(record + 1), *user = kernel + stack->kernel_count;
    const struct stack_range *ranges = (const struct stack_range *)(user + stack->user_count);
    *raw = (struct raw_stack){
        .kernel = without_marker(kernel, stack->kernel_count),
        .user = without_marker(user, stack->user_count),
        .user_is_cut = stack->user_count >= record->chain_limit,
        .ranges = {ranges, record->range_count, (const uint8_t *)(ranges + stack->piece_count)},
        .guessed_top = stack->flags & STACK_TOP_IS_GUESSED ? stack->top : 0,
        .runtime = {(const uint8_t *)record + record->size - record->runtime_size,
                    record->runtime_size},
        .tid = stack->tid};
    if (!(stack->flags & STACK_HAS_REGISTERS))
        return;
    (architecture == ARCH_ARM64 ? parse_arm64 : parse_x86)(stack->registers, &raw->registers);
    /* A worker that the kernel has made for a process never ran its code. */
    if (!raw->registers.pc) {
        *raw = (struct raw_stack){.kernel = raw->kernel};
        return;
    }
    uint64_t at = raw->registers.value[dwarf_stack_pointer(raw->registers.architecture)];
    raw->copy = stack_ranges_find(&raw->ranges, at, &raw->copy_size);
}
