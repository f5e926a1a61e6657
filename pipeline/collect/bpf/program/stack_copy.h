/* Writes the current task's used stack to the ring. See struct bpf_stack. */
#pragma once

#include "membership.h"
#include "runtime_walk.h"
#include "stack_top.h"

/* The most frames in a call chain. It is set before loading, so the verifier sees a constant. */
const volatile uint32_t chain_limit = 1;

/* Once full, the ring takes nothing until it is emptied, so that the gap is one of all stacks. */
static __always_inline bool has_room(uint64_t size)
{
    if (settings.ring.full_since)
        return false;
    uint64_t with_headers = size + size / 64 + 4 * BPF_PAGE;
    if (bpf_ringbuf_query(&stacks, BPF_RB_AVAIL_DATA) + with_headers <= BPF_STACK_RING_SIZE)
        return true;
    settings.ring.full_since = bpf_ktime_get_ns();
    return false;
}

static __always_inline uint64_t wake_up_flag(void)
{
    if (bpf_ringbuf_query(&stacks, BPF_RB_AVAIL_DATA) < settings.ring.wake_at)
        return BPF_RB_NO_WAKEUP;
    settings.ring.wake_at = UINT64_MAX;
    return BPF_RB_FORCE_WAKEUP;
}

static __always_inline uint16_t write_chain(void *context, uint64_t *chain, uint32_t limit,
                                            uint64_t flags)
{
    long size = bpf_get_stack(context, chain, limit * sizeof(*chain), flags);
    return size > 0 ? (uint16_t)((uint64_t)size / sizeof(*chain)) : 0;
}

/* `thread` is the current task's, or NULL if it is not recorded. False if nothing was written. */
static __always_inline bool write_stack(void *context, struct thread_state *thread,
                                        const struct used_stack *used, const void *payload,
                                        const uint64_t payload_size)
{
    struct task_struct *task = current_task();
    uint32_t pid = thread ? thread->pid : process_number_of(task);
    uint32_t tid = thread ? thread->tid : number_of(task);
    uint32_t limit = chain_limit;
    uint64_t size = sizeof(struct bpf_stack) + 2 * sizeof(uint64_t) * limit;
    struct bpf_stack *stack;
    if (!has_room(size + size_of_used(used)) || !RESERVE(stack, size))
        return false;
    stack->no_owner = 0;
    stack->time = bpf_ktime_get_ns();
    stack->cpu = bpf_get_smp_processor_id();
    stack->pid = pid;
    stack->tid = tid;
    stack->flags = used->flags;
    __builtin_memcpy(&stack->payload, payload, payload_size);
    uint64_t *chains = (uint64_t *)(stack + 1);
    stack->kernel_count = write_chain(context, chains, limit, 0);
    stack->user_count = used->flags & STACK_HAS_USER_CHAIN
                            ? write_chain(context, chains + limit, limit, BPF_F_USER_STACK)
                            : 0;
    if (used->flags & STACK_HAS_REGISTERS)
        bpf_probe_read_kernel(stack->registers,
                              (is_x86() ? PT_X86_WORDS : PT_ARM64_WORDS) * sizeof(uint64_t),
                              saved_registers(task));
    stack->top = used->extents[0].to;
    uint64_t owner = bpf_stack_name(stack);
    uint64_t pieces = copy_extent(owner, used->extents[0].from, used->extents[0].to);
    pieces += copy_extent(owner, used->extents[1].from, used->extents[1].to);
    if (thread && used->flags & STACK_HAS_REGISTERS)
        pieces += walk_runtime(thread, stack, used->extents[1].to ?: used->extents[0].to);
    stack->piece_count = (uint32_t)pieces;
    if (pieces >= PIECE_FAILED) {
        bpf_ringbuf_discard(stack, wake_up_flag());
        return false;
    }
    bpf_ringbuf_submit(stack, wake_up_flag());
    return true;
}

/*
 * For a wait or a waker. Without `thread` it sends only kernel frames: the user stack of a process
 * that is not recorded is none of our business. Returns the cost in usual stacks, or 0 if the ring
 * had no room.
 */
static __always_inline uint32_t send_stack(void *context, struct thread_state *thread,
                                           const void *payload, const uint64_t payload_size)
{
    struct used_stack used = {0};
    if (thread)
        find_used_stack(thread, settings.stack_limit, &used);
    return write_stack(context, thread, &used, payload, payload_size)
               ? 1 + (uint32_t)((size_of_used(&used) + (thread ? thread->stack.walk_cost : 0)) /
                                (BPF_USUAL_STACK + BPF_PAGE))
               : 0;
}
