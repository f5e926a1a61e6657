/* Writes user memory to the ring of stacks, a page at a time. */
#pragma once

#include "state.h"

/* The verifier checks a global function once, so two short loops load much faster than a long. */
#define PAGES_PER_RUN 64
#define RUN ((uint64_t)PAGES_PER_RUN * BPF_PAGE)
#define MAX_RUNS (BPF_MAX_STACK / RUN + 2)
/* More than any count of pieces, so that a failure shows in their sum. */
#define PIECE_FAILED (UINT64_C(1) << 32)

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, BPF_STACK_RING_SIZE);
} stacks SEC(".maps");

/*
 * Whether `room` now points to some. An NMI cannot wait for the ring's lock, and fails if another
 * CPU has it. A function's result would need a second test, which older verifiers cannot follow.
 */
#define RESERVE_ONCE(room, size) ((room) = bpf_ringbuf_reserve(&stacks, size, 0))
#define RESERVE(room, size)                                                                        \
    (RESERVE_ONCE(room, size) || RESERVE_ONCE(room, size) || RESERVE_ONCE(room, size))

static __always_inline uint64_t write_piece(uint64_t owner, uint64_t address, uint64_t size,
                                            const uint64_t room)
{
    struct bpf_stack_piece *piece;
    if (!RESERVE(piece, sizeof(*piece) + room))
        return PIECE_FAILED;
    *piece = (struct bpf_stack_piece){owner, address, size};
    if (bpf_probe_read_user(piece + 1, below(size, room + 1),
                            (void *)(address & ~PIECE_OF_RUNTIME))) {
        bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
        return 0;
    }
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return 1;
}

/* These three return how many pieces they wrote. A page that is not present takes no room. */
__noinline uint64_t copy_page(uint64_t owner, uint64_t address, uint64_t size)
{
    char first;
    if (bpf_probe_read_user(&first, 1, (void *)(address & ~PIECE_OF_RUNTIME)))
        return 0;
    /* The size of a reservation must be a constant. */
    return size <= BPF_PAGE / 4   ? write_piece(owner, address, size, BPF_PAGE / 4)
           : size <= BPF_PAGE / 2 ? write_piece(owner, address, size, BPF_PAGE / 2)
                                  : write_piece(owner, address, size, BPF_PAGE);
}

static __always_inline uint64_t next_boundary(uint64_t address, uint64_t step, uint64_t end)
{
    uint64_t next = (address | (step - 1)) + 1;
    return next < end ? next : end;
}

__noinline uint64_t copy_run(uint64_t owner, uint64_t from, uint64_t to)
{
    uint64_t pieces = 0;
    for (int page = 0; page < PAGES_PER_RUN && from < to; page++) {
        uint64_t next = next_boundary(from, BPF_PAGE, to);
        pieces += copy_page(owner, from, next - from);
        from = next;
    }
    return pieces;
}

__noinline uint64_t copy_extent(uint64_t owner, uint64_t from, uint64_t to)
{
    uint64_t pieces = 0;
    for (uint64_t run = 0; run < MAX_RUNS && from < to; run++) {
        uint64_t next = next_boundary(from, RUN, to);
        pieces += copy_run(owner, from, next);
        from = next;
    }
    return pieces;
}
