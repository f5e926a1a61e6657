/* The ledger's own state, shared by the files of this layer. */
#pragma once

#include "backend.h"
#include "batch.h"
#include "timeline.h"
#include "wait_sites.h"

/* From leaving a CPU to being on one again. */
struct wait {
    uint64_t start;
    uint64_t woken;       /* when it became runnable, or 0 */
    uint64_t written_to;  /* open rows cover it up to here, or 0 */
    uint64_t switch_time; /* the time of its switch's main record, or 0 */
    uint64_t uncounted;   /* how long it is known to have lasted before the origin */
    uint64_t waker_delay; /* how much of it the thread below spent waiting for a CPU */
    uint32_t waker_tid;   /* the thread that was running where it was woken */
    enum state switch_state;
    enum state state; /* before the wake-up */
    stack_id stack;   /* STACK_UNSEEN until one is taken */
    waker_id waker;
    bool is_sampled; /* a stack was taken that no row has counted yet */
    bool is_imputed; /* its stack is another wait's */
    bool is_birth;   /* a new thread's wait for its first CPU, which is like no other */
    bool is_gap;     /* not a wait at all, but time without records */
    bool saw_exit;   /* of a child process, which may be what it waited for */
    bool is_checked; /* for a truncated stack */
};

/* A thread's waits of one state and about one length. One without a stack gets another's. */
struct stratum {
    enum state state;
    unsigned octave;
    stack_id stack; /* the latest, or STACK_UNSEEN */
    waker_id waker; /* the latest */
    bool is_mixed;  /* its waits have had different stacks */
    uint64_t sampled_at;
    uint64_t pending_wait, pending_queue, pending_count;
};

struct pending_sample {
    uint64_t time, value;
    stack_id stack;
    counter_id counter;
};

/* From a wake-up to the next voluntary sleep. Its samples wait here for its length. */
struct stretch {
    uint64_t start; /* 0 if there is none */
    bool left_open_rows;
    ARRAY(struct pending_sample) samples;
};

/* Switch times beside the kernel's own counts. */
struct cpu_check {
    bool has_baseline;
    bool follows_charges; /* no charge has been missed since kernel_running was right */
    uint64_t kernel_running;
    uint64_t last_count;  /* the latest reading of it */
    int64_t last_ceiling; /* on the correction, by the first reading that had that count */
    int64_t running_baseline, queued_baseline;
    uint64_t measured_running, measured_queued, switches;
    int64_t correction, corrected;              /* due in all, and moved so far */
    uint64_t queue_correction, queue_corrected; /* likewise */
    uint64_t confirmed_running, confirmed_switches;
    uint64_t asked_at, asked_running, asked_switches;
};

/* The part of a thread's task stats that is already in its timeline. */
struct applied_task_stats {
    uint64_t adopted;
    uint64_t time[STATE_COUNT], switches;
    uint32_t counts[EPISODE_KIND_COUNT][BAND_COUNT];
};

/* Time since `counted_to` whose place is known: before the end of a batch, or after it. */
struct placed_time {
    uint64_t before[STATE_COUNT], after[STATE_COUNT];
};

/* A process's own count of CPU time beside that of its threads: see switches/exits.h. */
struct exit_cpu_check {
    bool has_baseline;
    uint64_t compared_at;
    int64_t baseline;
    int64_t counted;      /* the running time of ended threads, without what was added */
    int64_t count, added; /* exits since the baseline, and the time that was added for them */
    int64_t cost;         /* of one exit */
    int64_t backlog;
};

/* A process's count of its reaped children's CPU time beside ours: see switches/child_exits.h. */
struct children_cpu_check {
    bool has_baseline;
    uint64_t compared_at, next_reading;
    int64_t counted, counted_at_baseline;
    int64_t shortfall;         /* of `counted`, by the latest reading */
    uint64_t unchecked_weight; /* of the exits since then */
};

/* The same, summed over all processes. */
struct child_exits {
    int64_t shortfall;
    uint64_t shared;
    uint64_t weight, checked_weight;
    struct children_cpu_check command; /* the recorder's own, as the parent of a launched command */
    uint64_t command_cpu_time;         /* 0 until it has been reaped */
};

struct process_entry {
    uint32_t pid, parent_pid;
    bool is_launched;
    uint64_t fork_time; /* the most that its parent can have spent on the fork */
    process_id id;
    uint32_t live_threads;
    unsigned proc_queries;
    unsigned title_checks;
    struct exit_cpu_check exits;
    struct children_cpu_check children;
    struct waker gil_holder; /* as of the latest sample that held it */
    uint64_t gil_held_at;
};

/* A wait that sched_stat_sleep or a sibling reported, held back in case it is reported again. */
struct delay {
    uint64_t end, length;
    stack_id stack;
    enum state state;
    bool is_pending;
};

/* A thread that is being recorded. */
struct ledger_task {
    uint32_t pid, tid, root_tid, cpu;
    thread_id thread;                     /* under its present name */
    number_list names;                    /* all since its last exec, once there are several */
    uint64_t birth;                       /* that their keys share */
    uint32_t first_alias;                 /* that of the first of them */
    uint32_t renames;                     /* in this batch */
    uint8_t generation, count_generation; /* the latter of EVENT_COUNT alone */
    bool is_on_cpu;
    bool wait_is_followed; /* with BPF: it gets open rows, and will end in a record */
    bool was_missed;       /* by every reading of task stats in the last batch */
    bool is_unsure;        /* its state is from /proc, which the next switch may contradict */
    unsigned proc_queries;
    uint64_t first_seen;
    uint64_t early_exit;  /* when it was said to exit, if it is followed to its last switch; or 0 */
    uint64_t ended;       /* when it exited, or 0 */
    uint64_t counted_to;  /* the timeline holds its time up to here */
    uint64_t unseen_exit; /* running time after its last record */
    uint64_t longest_exit; /* how much more of that there can be, if its process ended with it */
    uint64_t on_cpu_since;
    bool woken_on_cpu;      /* a wake-up can overtake the switch that it undoes */
    uint8_t name_tries;     /* see names_wants_runtimes */
    bool has_runtimes_name; /* which the kernel's, from /proc, must not replace */
    uint64_t next_name_try;
    waker_id next_waker; /* a wake-up is reported before the wait that it ends */
    uint64_t polled_at;
    uint64_t last_seen;        /* in a replay: when it last showed that it was on a CPU */
    struct delay delay;        /* in a replay */
    struct placed_time placed; /* with BPF */
    struct wait wait;
    struct stretch stretch;
    ARRAY(struct stratum) strata;
    struct wait_sites sites;
    uint64_t pending;             /* wait time in the strata that has no stack yet */
    uint32_t timed_imputed_waits; /* in this batch: waits with a row of their own, but no stack */
    stack_id last_wait_stack;
    number_list running_stacks; /* of each clock sample in this batch */
    int64_t unsampled;          /* running time that no clock sample stands for */
    struct cpu_check cpu_check;
    struct applied_task_stats *applied; /* or NULL */
    struct timeline timeline;
    uint32_t *histograms; /* EPISODE_KIND_COUNT times BAND_COUNT, once needed */
};

struct cpu_gaps {
    uint64_t from[RING_KIND_COUNT], until[RING_KIND_COUNT];
};

struct ledger {
    struct ledger_options options;
    struct catalog *catalog;
    const struct ledger_backend *backend;
    struct batch batch;
    ARRAY(struct ledger_task *) tasks;
    struct table by_tid, by_root_tid, processes;
    number_list ended_pids;
    size_t next_to_ask;
    uint64_t tasks_added;        /* ever */
    ARRAY(struct cpu_gaps) gaps; /* by CPU */
    uint64_t gap_until;          /* the end of the latest gap in time records */
    uint64_t charges_since;      /* earlier ones may be missing */
    uint64_t checked_switches;   /* of all threads, with their correction below */
    int64_t checked_correction;
    double interrupt_share; /* see ledger_set_interrupt_share */
    struct child_exits child_exits;
    struct replay_limits *limits; /* NULL in a live recording */
    struct ledger_figures figures;
    struct request_log *request_log;
};

/* A shorter gap in the stacks of waits is just thinner sampling. */
static inline bool is_in_long_stack_gap(const struct ledger *ledger, uint32_t cpu, uint64_t time)
{
    const struct cpu_gaps *gaps = cpu < ledger->gaps.count ? &ledger->gaps.items[cpu] : NULL;
    return gaps && time < gaps->until[RING_WAIT_STACKS] &&
           gaps->until[RING_WAIT_STACKS] - gaps->from[RING_WAIT_STACKS] >= TICK;
}

static inline bool is_truncated_stack(const struct catalog *catalog, stack_id stack)
{
    while (stack >= STACK_FIRST_FREE)
        stack = catalog_stack(catalog, stack)->caller;
    return stack == STACK_TRUNCATED;
}

static inline uint32_t *histogram_of(struct ledger_task *task, enum episode_kind kind)
{
    if (!task->histograms)
        task->histograms = allocate((size_t)EPISODE_KIND_COUNT * BAND_COUNT, sizeof(uint32_t));
    return task->histograms + (size_t)kind * BAND_COUNT;
}
