/* Something that happened to a thread, whatever reported it. An event borrows its pointers. */
#pragma once

#include "bpf_records.h"
#include "mapping.h"
#include "model/catalog.h"
#include "model/state.h"
#include "raw_stack.h"

enum event_kind {
    EVENT_SAMPLE, /* of a clock or a counter */
    EVENT_COUNT,  /* a sample of an event that -e named: it says nothing of the thread's state */
    EVENT_LAST_COUNT, /* such an event's count for a thread that has exited, on one CPU */
    EVENT_SWITCH_IN,
    EVENT_SWITCH_OUT, /* one switch may give several, each with what its source knows */
    EVENT_WAKE,       /* its pid, tid and stack are the waker's */
    EVENT_CPU_CHARGE, /* the kernel adds to a thread's CPU time, perhaps from another CPU */
    EVENT_FORK,
    EVENT_EXIT,
    EVENT_COMM,
    EVENT_MAP,
    EVENT_LOST,       /* a count of records, some time after their gap */
    EVENT_THROTTLE,   /* the kernel paused or resumed a sampler */
    EVENT_GAP,        /* a ring takes no records from now on */
    EVENT_USER_CHAIN, /* the user frames that the kernel left out of earlier samples */
    /* These come from the BPF program. */
    EVENT_TASK_STATS,
    EVENT_WAIT_ENDED,
    EVENT_STRETCH_ENDED,
    EVENT_FILE, /* the first that a program writes */
    /* These come from /proc. */
    EVENT_THREAD_SEEN,
    EVENT_TITLE,
    EVENT_CPU_TIME,
    EVENT_WAIT_SEEN,
    EVENT_TASK, /* a sample of a runtime's own task, such as a goroutine */
};

/* What a ring carries. Time travels apart from stacks, so a flood of stacks costs only stacks. */
enum ring_kind {
    RING_TIME,
    RING_SAMPLES,
    RING_WAIT_STACKS,
    RING_EVENTS, /* those that -e named */
    RING_KIND_COUNT,
};

/* The counters that were read with a sample. Each entry is `stride` words, its count first. */
struct readings {
    const uint64_t *words;
    uint32_t count;
    uint8_t stride, id_at;
};

/* Unwinding is costly, so whoever takes an event says how much of its stack it will use. */
enum stack_part {
    STACK_PART_NONE,
    STACK_PART_KERNEL,
    STACK_PART_ALL,
};

struct stack_request {
    enum stack_part part;
    uint32_t pid; /* whose address space the user frames are in; a reaped thread's event has none */
    bool wants_thread_name;
};

struct event {
    enum event_kind kind;
    uint32_t pid, tid, cpu;
    uint64_t time;
    uint32_t next_root_tid;        /* the thread that gets the CPU in the same switch, or 0 */
    bool is_target;                /* its source sees nothing but the target */
    bool is_early;                 /* an exit that is told before the thread has freed its memory */
    uint8_t generation;            /* see struct event_source */
    const struct raw_stack *stack; /* or NULL */
    stack_id stack_id;             /* `stack` once it is symbolized, or STACK_EMPTY without one */
    bool has_user_stack;           /* set with `stack_id` */
    const char *thread_name;       /* likewise, if requested: its runtime's name for it, or "" */
    uint32_t source;               /* its number in the decoder */
    uint64_t period;               /* of a sample, a tracepoint's too */
    struct readings readings;
    union {
        struct {
            counter_id counter;
            uint64_t value;
        } sample;
        struct {
            enum state state;  /* STATE_UNKNOWN if the source cannot tell */
            uint32_t root_tid; /* in the root pid namespace, or 0 */
            bool only_refines; /* its stack serves to tell io from blocked, and no more */
        } switch_out;
        struct {
            uint32_t root_tid;
            enum state state;           /* of the wait that ends, or STATE_UNKNOWN */
            const char *waker_name;     /* or NULL */
            uint64_t delay;             /* the length of that wait, if its state is known */
            enum waker_kind waker_kind; /* set with `stack_id` */
        } wake;
        struct {
            uint32_t root_tid;
            bool is_own; /* it is the event's own thread that is charged */
            uint64_t amount;
        } charge;
        struct {
            uint32_t parent_pid, parent_tid;
        } fork;
        struct {
            const char *name;
            bool is_exec;
        } comm;
        struct mapping map;
        struct {
            uint64_t records;
        } lost;
        struct {
            counter_id counter;
            bool begins;
        } throttle;
        struct {
            enum ring_kind ring_kind;
            uint64_t until;
        } gap;
        struct {
            uint32_t parent_pid;
            enum state state; /* STATE_RUNNING also if it waits for a CPU */
            const char *name;
        } thread_seen;
        const struct bpf_task_stats *task_stats;
        const struct bpf_wait *wait_ended;
        const struct bpf_stretch *stretch_ended;
        const char *title, *file;
        struct {
            uint64_t running, queued; /* the kernel's counts since the thread began */
            uint64_t children;        /* for a process: of all the descendants that it reaped */
        } cpu_time;
        struct {
            uint64_t since; /* the look began then, and ended at the event's time */
            enum state state;
        } wait_seen;
        struct {
            enum state state;
            uint64_t count, pause; /* it stands for so many tasks, since so long */
        } task;
    };
};
