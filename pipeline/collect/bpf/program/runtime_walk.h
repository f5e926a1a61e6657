/* Runs the walker of the current process's runtime, and writes its frames as pieces of the stack.
 */
#pragma once

#include "stack_pieces.h"
#include "symbol/runtime/walkers.h"
#include "user_registers.h"

#define FRAMES_PER_PIECE 32
#define STEPS_PER_RUN 64
#define MOST_RUNS 128
#define SENT_BITS 15
/* A step takes about as long as a copy of this many bytes. */
#define STEP_COST 256

/* By pid. The recorder fills it, and a fork inherits its parent's until the recorder knows of it.
 */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, WALK_MOST_PROCESSES);
    __type(key, uint32_t);
    __type(value, struct walk_settings);
} walk_settings SEC(".maps");

struct running_walk {
    struct walk walk;
    uint64_t sender; /* the kind of record, and the process: not an earlier one with its pid */
    uint64_t pieces, frame_count, step_count;
    struct bpf_stack_piece head;
    struct walked_frame frames[FRAMES_PER_PIECE];
};

/* By the kind of record, because their programs can interrupt each other. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, BPF_RECORD_FILE);
    __type(key, uint32_t);
    __type(value, struct running_walk);
} walks SEC(".maps");

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): this is a map */
uint32_t sent_identities[1 << SENT_BITS] SEC(".data.sent");

static __always_inline bool walk_read(struct walk *walk, uint64_t address, uint32_t size)
{
    return address >= BPF_PAGE && !bpf_probe_read_user(walk->scratch, size, (void *)address);
}

static __always_inline uint64_t walk_word(struct walk *walk, uint64_t address)
{
    (void)walk;
    uint64_t word = 0;
    if (address >= BPF_PAGE)
        bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline bool walk_is_new(struct walk *walk, uint64_t identity)
{
    uint64_t hash = mix_identity(identity, ((struct running_walk *)walk)->sender);
    uint32_t *sent = &sent_identities[below(hash >> (64 - SENT_BITS), 1 << SENT_BITS)];
    if (*sent == (uint32_t)hash)
        return false;
    *sent = (uint32_t)hash;
    return true;
}

/* The stack is of use without this, so a failure does not spoil it. */
static __always_inline void walk_copy(struct walk *walk, uint64_t address, uint64_t size)
{
    struct running_walk *running = (void *)walk;
    running->pieces +=
        copy_page(running->head.owner, address | PIECE_OF_RUNTIME, size) % PIECE_FAILED;
}

/* These three return whether the walk goes on. */
__noinline int send_walked(uint32_t kind)
{
    struct running_walk *running = bpf_map_lookup_elem(&walks, &kind);
    if (!running || !running->head.size)
        return true;
    struct bpf_stack_piece *piece;
    if (!RESERVE(piece, sizeof(running->head) + sizeof(running->frames)))
        return false;
    bpf_probe_read_kernel(piece, sizeof(running->head) + sizeof(running->frames), &running->head);
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    running->pieces++;
    running->head.size = 0;
    return true;
}

__noinline int take_walk_step(uint32_t kind)
{
    struct running_walk *running = bpf_map_lookup_elem(&walks, &kind);
    if (!running)
        return false;
    running->step_count++;
    enum walk_step step = walk_step(&running->walk);
    if (step < WALK_HAS_FRAME)
        return step == WALK_GOES_ON;
    running->frames[below(running->frame_count % FRAMES_PER_PIECE, FRAMES_PER_PIECE)] =
        running->walk.frame;
    running->head.size += sizeof(running->walk.frame);
    if (++running->frame_count % FRAMES_PER_PIECE == 0 && !send_walked(kind)) {
        running->head.size = 0;
        return false;
    }
    return step == WALK_HAS_FRAME && running->frame_count < WALK_MOST_FRAMES;
}

__noinline int take_walk_run(uint32_t kind)
{
    for (int step = 0; step < STEPS_PER_RUN; step++)
        if (!take_walk_step(kind))
            return false;
    return true;
}

__noinline int finish_walk(uint32_t kind)
{
    for (int run = 0; run < MOST_RUNS && take_walk_run(kind); run++)
        ;
    return send_walked(kind);
}

/* Returns how many pieces it wrote. `stack` has its registers, and `top` is where its copy ends. */
static __always_inline uint64_t walk_runtime(struct thread_state *thread,
                                             const struct bpf_stack *stack, uint64_t top)
{
    uint32_t pid = thread->pid, kind = stack->payload.record.kind;
    const struct walk_settings *found =
        settings.has_walkers ? bpf_map_lookup_elem(&walk_settings, &pid) : 0;
    struct running_walk *running = found ? bpf_map_lookup_elem(&walks, &kind) : 0;
    thread->stack.walk_cost = 0;
    if (!running)
        return 0;
    struct task_struct *task = current_task();
    struct walk *walk = &running->walk;
    __builtin_memset(&walk->state, 0, sizeof(walk->state));
    walk->settings = *found;
    walk->memo = thread->stack.memo;
    walk->time = stack->time;
    walk->thread_pointer = thread_pointer_of(task);
    walk->stack_pointer = stack->registers[is_x86() ? PT_X86_SP : PT_ARM64_SP];
    walk->frame_pointer = stack->registers[is_x86() ? PT_X86_BP : PT_ARM64_FP];
    walk->stack_top = top;
    walk->frame.object = 0;
    /* A clock sample can come between a wait's end and its stack, and is then read after that. */
    running->sender = mix_identity(BPF_CORE_READ(task, group_leader, start_time), kind);
    running->pieces = running->frame_count = running->step_count = 0;
    running->head = (struct bpf_stack_piece){bpf_stack_name(stack), PIECE_OF_FRAMES};
    finish_walk(kind);
    thread->stack.memo = walk->memo;
    thread->stack.walk_cost = (uint32_t)running->step_count * STEP_COST;
    return running->pieces;
}

static __always_inline void walker_inherit(uint32_t parent_pid, uint32_t child_pid)
{
    if (!settings.has_walkers || parent_pid == child_pid)
        return;
    const struct walk_settings *inherited = bpf_map_lookup_elem(&walk_settings, &parent_pid);
    if (inherited)
        bpf_map_update_elem(&walk_settings, &child_pid, inherited, BPF_ANY);
}

static __always_inline void walker_forget(struct thread_state *thread)
{
    uint32_t pid = thread->pid;
    if (settings.has_walkers)
        bpf_map_delete_elem(&walk_settings, &pid);
    thread->stack.memo.thread = 0;
}
