/* What the BPF program and the recorder say to each other. Compiled for both. */
#pragma once

#include <stdint.h>

#include "model/bands.h"
#include "model/state.h"
#include "pt_regs.h"

#define BPF_COMM_SIZE 16
#define BPF_AGE_OCTAVES 16

/* Stacks, in bytes. The page is the smallest that any machine has. */
#define BPF_PAGE UINT64_C(4096)
#define BPF_RED_ZONE 128
#define BPF_USUAL_STACK (8 * BPF_PAGE)
#define BPF_MAX_STACK (2048 * BPF_PAGE)
#define BPF_STACK_RING_SIZE (2 * BPF_MAX_STACK)
#define BPF_MAX_STACK_HINTS 16384

enum bpf_record_kind {
    BPF_RECORD_TASK_STATS = 1,
    BPF_RECORD_WAIT,
    BPF_RECORD_WAKE,
    BPF_RECORD_STRETCH,
    BPF_RECORD_CLOCK,
    BPF_RECORD_COUNTER,
    BPF_RECORD_EVENT, /* one that -e named */
    BPF_RECORD_FILE,
};

/* Numbers are those of the recorder's pid namespace. */
struct bpf_record {
    uint32_t kind;
    uint32_t pid, tid;
    uint32_t flags;
};

enum bpf_record_flags {
    TASK_STATS_ARE_FINAL = 1,
    TASK_STATS_HAVE_HISTOGRAMS = 2,
    TASK_STATS_WAIT_IS_FOLLOWED =
        4,             /* the present wait will end in a record, whatever the budget */
    WAIT_IS_WHOLE = 1, /* it stands for itself, not for others too */
    WAIT_HAS_WAKER = 2,
};

/* A thread's totals since it was adopted. */
struct bpf_task_stats {
    struct bpf_record record;
    uint64_t adopted;
    uint64_t time[STATE_COUNT];
    uint64_t cpu_time, switches;
    uint64_t since;                                    /* its latest switch */
    uint64_t woken;                                    /* in the present wait, or 0 */
    uint64_t stretch_start;                            /* or 0 */
    uint32_t state;                                    /* since that switch */
    uint32_t time_slices;                              /* as in /proc/PID/schedstat */
    uint32_t waits[BAND_COUNT], stretches[BAND_COUNT]; /* only if the flags say so */
};

#define BPF_TASK_STATS_WITHOUT_HISTOGRAMS __builtin_offsetof(struct bpf_task_stats, waits)

/* A wait that has just ended. It comes with the sleeper's stack, if there was room. */
struct bpf_wait {
    struct bpf_record record;
    uint64_t start, woken, end;
    uint64_t wait_weight, queue_weight;
    uint32_t state, unused;
};

/* It comes with the waker's stack. `record` names the sleeper. */
struct bpf_wake {
    struct bpf_record record;
    char waker_name[BPF_COMM_SIZE];
};

/* A busy stretch that has just ended, and was long or held a sample. */
struct bpf_stretch {
    struct bpf_record record;
    uint64_t start, end;
};

/* See first_file.h. */
struct bpf_file {
    struct bpf_record record;
    char name[64];
};

/* Of a clock, a counter or an event. */
struct bpf_sample {
    struct bpf_record record;
    uint64_t weight;    /* the period, times the samples that this one stands for */
    uint64_t id, count; /* the perf event's, except for the clock */
};

enum bpf_stack_flags {
    STACK_HAS_USER_CHAIN = 1,
    STACK_HAS_REGISTERS = 2,
    STACK_TOP_IS_GUESSED = 4,
};

/*
 * In the ring of stacks, this is reserved before its pieces and committed after them. It is
 * followed by room for two call chains of equal length: the kernel's and the user's.
 */
struct bpf_stack {
    uint64_t no_owner; /* 0, which tells it from a piece */
    uint64_t time;
    uint32_t cpu, pid, tid;
    uint32_t flags, piece_count;
    uint16_t kernel_count, user_count;
    uint64_t top;
    union {
        struct bpf_record record;
        struct bpf_wait wait;
        struct bpf_wake wake;
        struct bpf_sample sample;
    } payload;
    uint64_t registers[PT_ARM64_WORDS];
};

/* No two stacks in the ring have the same. */
static inline uint64_t bpf_stack_name(const struct bpf_stack *stack)
{
    return stack->time << 16 | (stack->cpu + 1);
}

/* Up to a page of a stack, which follows it. A stack's pieces come in rising order. */
struct bpf_stack_piece {
    uint64_t owner; /* bpf_stack_name */
    uint64_t address, size;
};

/* In a piece's address: it is a runtime's, and follows the stack's. See symbol/runtime/walk.h. */
#define PIECE_OF_RUNTIME (UINT64_C(1) << 63)
/* As its whole address: it is no copy of memory, but holds walked frames. */
#define PIECE_OF_FRAMES PIECE_OF_RUNTIME

/* The key of a hint: the top of the stack that holds this page, or for page 0 a size to copy. */
struct bpf_stack_place {
    uint64_t page, pid;
};

/* Both sides write these. */
struct bpf_ring_control {
    uint64_t wake_at;    /* the program wakes the recorder once, when the ring holds this much */
    uint64_t full_since; /* until the recorder clears it, the program writes nothing */
};

enum bpf_membership {
    MEMBERS_LISTED, /* the processes in the map `listed` */
    MEMBERS_CGROUP,
    MEMBERS_ALL,
};

/* A file, and its place, which outlasts it when a deploy puts another there. */
struct bpf_program_file {
    uint64_t device, inode, folder_inode;
    uint64_t name[8]; /* its first bytes, and then zeroes */
};

/* Written by the recorder, except where noted. */
struct bpf_settings {
    uint64_t as_of; /* the moment for which the iterator gives the task stats */
    uint64_t cgroup_id;
    struct bpf_ring_control ring;
    uint64_t stack_limit;       /* the most that is copied of a stack; 0 for frame pointers alone */
    uint64_t events_paid_at;    /* the program's: see affords_event */
    uint64_t wait_stack_period; /* nanoseconds that a CPU must save up for a stack, at least */
    struct bpf_program_file program; /* of --program; written by the iterator */
    uint32_t program_descriptor;     /* the recorder's, from which the iterator takes that; or 0 */
    uint32_t membership, cgroup_hierarchy;
    uint32_t guards_exits;
    uint32_t follows_children;
    uint32_t launched_pid;
    uint32_t adopts, closes_batch; /* what the iterator does besides */
    uint32_t namespace_level;      /* the recorder's; written by the iterator */
    uint32_t missed;               /* threads that found no memory; written by the program */
    uint32_t keeps_exact_times;
    uint32_t names_files;
    uint32_t has_walkers;          /* a process of the target has had settings for one */
    uint32_t threads_have_changed; /* set by the program when one joins or leaves the target */
    uint32_t alarm_is_armed;       /* cleared by the program when a thread of the target wakes */
    /* How many waits of each age are followed though under the interval; the iterator counts down.
     */
    uint32_t spare_follows[BPF_AGE_OCTAVES];
};
