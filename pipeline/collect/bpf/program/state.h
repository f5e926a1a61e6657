/* The program's maps, and what it keeps for each thread and CPU. */
#pragma once

#include "decode/bpf_records.h"
#include "decode/thread_times.h"
#include "symbol/runtime/walk.h"
#include "task_access.h"
#include "wait_budget.h"

/* Each has its own chance of a stack, so that a rare kind of wait is not drowned by a common one.
 */
enum wait_class {
    CLASS_RUNNABLE,
    CLASS_SLEEPING,
    CLASS_OTHER,
    CLASS_COUNT,
};

#define CREDIT_COUNT 4

/* What stack_top.h and samples.h keep for a thread. */
struct known_stack {
    uint64_t start;                  /* its first stack pointer, or 0 */
    uint64_t thread_pointer, bottom; /* of the stack that the C library made for it */
    uint32_t credits[CREDIT_COUNT];  /* towards a deep copy, for the clock and for the counters */
    struct walk_memo memo;
    uint32_t walk_cost; /* of its runtime's latest walk, as so many bytes of a copy */
};

/* A thread's latest read or send on a connection that the target has accepted. */
struct last_call {
    uint64_t connection, time; /* 0 before the first */
    struct thread_times times;
    bool is_read;
    bool awaits_work; /* it has sent, and not come back from a sleep since */
};

/*
 * Only the CPU that switches the thread changes its times. A waker and the iterator run elsewhere,
 * and write only the fields marked as theirs.
 */
struct thread_state {
    uint64_t since; /* 0 while this is being set up */
    uint64_t previous_switch;
    uint64_t woken;       /* the waker's */
    uint64_t wait_weight; /* the waker's */
    uint64_t followed;    /* the `since` of a wait that must end in a record; written by all */
    uint64_t stretch_start, switches;
    uint32_t state;
    bool stretch_was_sampled;
    bool seeks_file;        /* see first_file.h */
    uint8_t interval_shift; /* of the CPU on which it last ran */
    bool has_waker;         /* the waker's */
    bool is_timed;          /* the waker's: this short wait stands for itself */
    int32_t until_stack[CLASS_COUNT];
    uint64_t time[STATE_COUNT];
    uint64_t adopted;
    uint32_t pid, tid;
    uint32_t brief_stacks; /* taken for its briefest waits, until there are enough */
    struct known_stack stack;
    struct last_call call;
    uint32_t waits[BAND_COUNT], stretches[BAND_COUNT];
};

struct cpu_state {
    uint32_t has_pending; /* `pending` is to be sent once the thread is current */
    int switched_in;      /* the kernel's number of the thread that on_switch has put here, or 0 */
    struct cpu_budget budget;
    uint64_t timed_until; /* like its spent_until, for short waits that stand for themselves */
    struct bpf_wait pending;
};

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): this is a map */
struct bpf_settings settings;

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): this is a map */
struct machine_budget machine_budget SEC(".data");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread_state);
} thread_states SEC(".maps");

/* In its place without has_task_helpers(), by the task's address. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, uint64_t);
    __type(value, struct thread_state);
} thread_table SEC(".maps");

/*
 * Either lookup is a call into the kernel, but that in an array is inlined. So a thread's state is
 * in the slot that its task's address hashes to, unless another thread had that first.
 */
#define SLOT_BITS 10

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << SLOT_BITS);
    __type(key, uint32_t);
    __type(value, struct thread_state);
} thread_slots SEC(".maps");

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): this is a map */
uint64_t slot_owners[1 << SLOT_BITS] SEC(".data.slots");

/* The same again, to decide races: old kernels refuse a program that has a compare-and-swap. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1 << SLOT_BITS);
    __type(key, uint32_t);
    __type(value, uint64_t);
} slot_claims SEC(".maps");

/* What a slot or an entry of the table begins as. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct thread_state);
} blank_thread SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 65536);
    __type(key, uint32_t);
    __type(value, uint32_t);
} listed SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct cpu_state);
} cpu_states SEC(".maps");

/* Task stats are too large for the stack. These users can interrupt each other. */
enum scratch_user {
    SCRATCH_SWITCH,
    SCRATCH_FORK,
    SCRATCH_RENAME,
    SCRATCH_EXIT,
    SCRATCH_ITERATOR,
    SCRATCH_COUNT,
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, SCRATCH_COUNT);
    __type(key, uint32_t);
    __type(value, struct bpf_task_stats);
} scratch SEC(".maps");

/* For records without a stack. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} plain SEC(".maps");

static __always_inline uint32_t slot_of(const struct task_struct *task)
{
    /* The verifier allows no arithmetic on a pointer, but takes half of one for a number. */
    uint32_t low;
    asm("%0 = %1" : "=w"(low) : "w"((uint32_t)(uint64_t)task));
    return low * 2654435761U >> (32 - SLOT_BITS);
}

static __always_inline bool has_slot(const struct task_struct *task)
{
    return slot_owners[slot_of(task)] == (uint64_t)task;
}

/* Most tasks have no storage of any program's, and one load tells so. */
static __always_inline bool lacks_storage(const struct task_struct *task)
{
    return has_task_helpers() && bpf_core_field_exists(task->bpf_storage) && !task->bpf_storage;
}

static __always_inline bool is_stranger(const struct task_struct *task)
{
    return lacks_storage(task) && !has_slot(task);
}

static __always_inline struct thread_state *find_thread_state(struct task_struct *task)
{
    uint32_t slot = slot_of(task);
    uint64_t address = (uint64_t)task;
    if (has_slot(task))
        return bpf_map_lookup_elem(&thread_slots, &slot);
    if (lacks_storage(task))
        return 0;
    return has_task_helpers() ? bpf_task_storage_get(&thread_states, task, 0, 0)
                              : bpf_map_lookup_elem(&thread_table, &address);
}

static __always_inline struct thread_state *create_thread_state(struct task_struct *task)
{
    uint32_t only = 0, slot = slot_of(task);
    uint64_t address = (uint64_t)task;
    const struct thread_state *blank = bpf_map_lookup_elem(&blank_thread, &only);
    if (!blank)
        return 0;
    if (!bpf_map_update_elem(&slot_claims, &slot, &address, BPF_NOEXIST)) {
        bpf_map_update_elem(&thread_slots, &slot, blank, BPF_ANY);
        slot_owners[slot_of(task)] = address;
    }
    /* The iterator and a fork may both adopt a task. */
    const uint64_t *claim = bpf_map_lookup_elem(&slot_claims, &slot);
    if (claim && *claim == address)
        return bpf_map_lookup_elem(&thread_slots, &slot);
    if (has_task_helpers())
        return bpf_task_storage_get(&thread_states, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    bpf_map_update_elem(&thread_table, &address, blank, BPF_NOEXIST);
    return bpf_map_lookup_elem(&thread_table, &address);
}

/* A task's storage goes with it, but these would pass to the next task at its address. */
static __always_inline void release_address(struct task_struct *task)
{
    uint32_t slot = slot_of(task);
    uint64_t address = (uint64_t)task;
    if (has_slot(task)) {
        slot_owners[slot_of(task)] = 0;
        bpf_map_delete_elem(&slot_claims, &slot);
    } else if (!has_task_helpers()) {
        bpf_map_delete_elem(&thread_table, &address);
    }
}

static __always_inline void delete_thread_state(struct task_struct *task)
{
    release_address(task);
    if (has_task_helpers())
        bpf_task_storage_delete(&thread_states, task);
}

static __always_inline struct thread_state *thread_of(struct task_struct *task)
{
    struct thread_state *thread = find_thread_state(task);
    return thread && thread->since ? thread : 0;
}

/* Whether the kernel may, for a sample of its own. See exit_hazard.h. */
static __always_inline bool may_copy_stack(void)
{
    const struct task_struct *task = current_task();
    return !settings.guards_exits || !(READ_FIELD(task, flags) & PF_EXITING) ||
           READ_FIELD(task, mm);
}

static __always_inline struct cpu_state *this_cpu(void)
{
    uint32_t only = 0;
    return bpf_map_lookup_elem(&cpu_states, &only);
}

static __always_inline enum state state_of(struct task_struct *task, unsigned kernel_state)
{
    if (!kernel_state || kernel_state & TASK_WAKING)
        return STATE_RUNNABLE;
    if (kernel_state & (TASK_INTERRUPTIBLE | TASK_NOLOAD | TASK_PARKED))
        return STATE_SLEEPING;
    if (kernel_state & TASK_STOPPED_OR_TRACED)
        return STATE_STOPPED;
    return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? STATE_IO : STATE_BLOCKED;
}

/* When the present wait turned into one for a CPU, or 0. A wake-up can overtake its switch. */
static __always_inline uint64_t woken_at(const struct thread_state *thread)
{
    if (thread->state == STATE_RUNNABLE)
        return thread->since;
    return thread->woken >= thread->since ? thread->woken : 0;
}

/* The verifier needs to see each bound. */
static __always_inline uint64_t below(uint64_t index, uint64_t count)
{
    asm volatile("" : "+r"(index));
    return index < count ? index : 0;
}
