/*
 * libbpf's reader stops at the first record that is being written, and frees each one as it goes.
 * Joining a stack's pieces without a second copy needs to look past both.
 */
#include "stack_ring.h"

#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "decode/stack_record.h"

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool stack_ring_open(struct stack_ring *ring, int map, volatile struct bpf_ring_control *control)
{
    size_t page = page_size();
    *ring =
        (struct stack_ring){epoll_create1(EPOLL_CLOEXEC), BPF_STACK_RING_SIZE, .control = control};
    void *own = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    ring->consumed = own == MAP_FAILED ? NULL : own;
    const char *rest = mmap(NULL, page + 2 * ring->size, PROT_READ, MAP_SHARED, map, (off_t)page);
    if (!ring->consumed || rest == MAP_FAILED)
        return false;
    ring->produced = (const uint64_t *)rest;
    ring->data = rest + page;
    stack_ring_wake_at(ring, ring->size / 4);
    /* The map itself is readable whenever it holds anything, which would end each sleep at once. */
    return !epoll_ctl(ring->descriptor, EPOLL_CTL_ADD, map,
                      &(struct epoll_event){.events = EPOLLIN | EPOLLET});
}

void stack_ring_close(struct stack_ring *ring)
{
    if (!ring->size)
        return;
    if (ring->consumed)
        munmap(ring->consumed, page_size());
    if (ring->produced)
        munmap((void *)ring->produced, page_size() + 2 * ring->size);
    descriptor_close(&ring->descriptor);
    *ring = (struct stack_ring){0};
}

struct entry {
    const void *content; /* NULL if it is being written, or was discarded */
    uint32_t size;
    bool is_busy;
    uint64_t next;
};

static struct entry entry_at(const struct stack_ring *ring, uint64_t position)
{
    const char *at = ring->data + (position & (ring->size - 1));
    uint32_t word = __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE);
    uint32_t size = word & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);
    return (struct entry){word == size ? at + BPF_RINGBUF_HDR_SZ : NULL, size,
                          word & BPF_RINGBUF_BUSY_BIT,
                          position + BPF_RINGBUF_HDR_SZ + ((size + 7) & ~UINT64_C(7))};
}

static uint64_t head_of(const struct stack_ring *ring)
{
    return __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
}

/* Its pieces follow it, among the records of other CPUs. */
static void append_stack(const struct stack_ring *ring, struct entry entry, struct buffer *into)
{
    const struct bpf_stack *stack = entry.content;
    const uint64_t *chains = (const uint64_t *)(stack + 1);
    uint32_t limit = (entry.size - (uint32_t)sizeof(*stack)) / (2 * sizeof(*chains));
    size_t frames = (size_t)stack->kernel_count + stack->user_count;
    struct stack_record *record = (struct stack_record *)buffer_reserve(
        into, sizeof(*record) + frames * sizeof(*chains) +
                  stack->piece_count *
                      (sizeof(struct stack_range) + sizeof(struct bpf_stack_piece) + BPF_PAGE));
    *record = (struct stack_record){{RECORD_STACK}, .chain_limit = limit, .stack = *stack};
    void *after = mempcpy(record + 1, chains, stack->kernel_count * sizeof(*chains));
    struct stack_range *ranges =
        mempcpy(after, chains + limit, stack->user_count * sizeof(*chains));
    char *bytes = (char *)(ranges + stack->piece_count);
    uint32_t copied = 0, left = stack->piece_count;
    for (uint64_t head = head_of(ring), end = 0; left && entry.next < head;) {
        entry = entry_at(ring, entry.next);
        const struct bpf_stack_piece *piece = entry.content;
        if (!piece || piece->owner != bpf_stack_name(stack))
            continue;
        left--;
        if (piece->address & PIECE_OF_RUNTIME) {
            memcpy(bytes + copied + record->runtime_size, piece, runtime_piece_size(piece));
            record->runtime_size += (uint32_t)runtime_piece_size(piece);
            continue;
        }
        if (piece->address != end)
            ranges[record->range_count++] = (struct stack_range){piece->address, .offset = copied};
        memcpy(bytes + copied, piece + 1, piece->size);
        ranges[record->range_count - 1].size += (uint32_t)piece->size;
        copied += (uint32_t)piece->size;
        end = piece->address + piece->size;
    }
    record->size = (uint32_t)(bytes + copied - (char *)record) + record->runtime_size;
    into->size += record->size;
}

struct stack_ring_pass stack_ring_drain(struct stack_ring *ring, struct buffer *into)
{
    struct stack_ring_pass pass = {0};
    uint64_t tail = *ring->consumed, head = head_of(ring);
    epoll_wait(ring->descriptor, &(struct epoll_event){0}, 1, 0);
    while (tail < head) {
        struct entry entry = entry_at(ring, tail);
        pass.is_held_up = entry.is_busy;
        if (entry.is_busy)
            break;
        const struct bpf_stack *stack = entry.content;
        if (stack && !stack->no_owner) {
            if (into)
                append_stack(ring, entry, into);
            ring->latest = stack->time;
            pass.has_taken = true;
        }
        tail = entry.next;
    }
    __atomic_store_n(ring->consumed, tail, __ATOMIC_RELEASE);
    pass.full_since = __atomic_exchange_n(&ring->control->full_since, 0, __ATOMIC_SEQ_CST);
    stack_ring_wake_at(ring, ring->size / 4);
    return pass;
}
