/* What goes into the ledger and comes out of it, besides events and rows. */
#pragma once

#include "base/units.h"
#include "decode/event.h"
#include "model/rows.h"

/* A crash may cost a second. The other half is for a batch's records to arrive and be named. */
#define BATCHES_PER_SECOND 2
#define BATCH_LENGTH (SECOND / BATCHES_PER_SECOND)

enum ledger_backend_kind {
    LEDGER_SWITCHES, /* works out each thread's state from any switches and wake-ups */
    LEDGER_BPF, /* takes the totals that the BPF program keeps; a reading precedes each flush */
};

/* Rows that are alike merge if they start in the same slot of SAMPLE_SPAN. */
enum row_slots {
    SLOTS_IN_BATCH,    /* a row from outside the batch goes to its nearest slot */
    SLOTS_FROM_ORIGIN, /* a row may lie before its batch, as a wait that is written whole does */
    SLOTS_NONE,        /* they merge over the whole batch, whatever their lengths */
};

/* What another tool's file has to tell time by. Its reader changes these as it learns more. */
struct replay_sources {
    bool is_timed;        /* otherwise samples are only counted */
    counter_id weight;    /* whose samples give the widths where no clock does */
    bool has_clock;       /* so a thread without samples has hardly run */
    bool has_scheduler;   /* a switch or a delay was met; until then threads have no state */
    bool has_switches;    /* otherwise only the kernel's delays time the waits */
    bool has_round_trips; /* some thread is seen both to leave a CPU and to come back */
    bool times_running;   /* the switches do, as there is no clock */
    bool times_unsampled; /* the switches do, as the clock misses the kernel or user space */
    bool hides_exits;     /* so a thread may have ended at its last sample */
};

struct ledger_options {
    enum ledger_backend_kind backend;
    uint64_t origin;               /* earlier events set states, but their time is not counted */
    uint64_t birth_offset;         /* where the origin is in a recording that is continued */
    const struct table *survivors; /* from its earlier part, or NULL; borrowed */
    bool has_switches;             /* without them, all that is not running is unknown */
    bool has_wakes;         /* without them, the kernel's run-queue count splits off runnable */
    bool has_last_switches; /* those after an early exit too */
    bool samples_user_only;
    bool keeps_exact_times; /* a row for each clock sample and wait, within a budget */
    bool follows_children;
    bool lists_ended_processes; /* for ledger_take_ended_process */
    bool in_root_namespace;     /* tids in tracepoint payloads are those of the events */
    uint32_t launched_pid;      /* a process that we started, so that all its CPU time counts */
    uint64_t kernel_tick;       /* how far a running thread's CPU time can lag */
    enum row_slots slots;
    const struct replay_sources *sources; /* borrowed; NULL in a live recording */
};

/* Over the whole recording so far. */
struct ledger_figures {
    uint64_t time[STATE_COUNT];
    uint64_t unconfirmed; /* running time that the kernel's counter never vouched for */
    uint64_t lost;        /* time in gaps */
    uint64_t samples;
    uint64_t unseen_exits;           /* threads whose records ended before their last switch */
    uint64_t around_missed_switches; /* time whose state the BPF program does not know */
    uint64_t unreported_threads;     /* that were forked, but never had task stats */
    uint64_t missed_switch_ins;      /* in a replay: waits that no event ended */
    uint32_t live_threads;
    bool has_requests; /* there was a sign of one, though its row may be yet to come */
};

/* What the ledger needs to have polled from /proc for a thread. */
enum proc_query {
    PROC_QUERY_CPU_TIME = 1,          /* answered by EVENT_CPU_TIME */
    PROC_QUERY_WAIT = 2,              /* by EVENT_WAIT_SEEN */
    PROC_QUERY_THREAD = 4,            /* by EVENT_THREAD_SEEN or EVENT_EXIT */
    PROC_QUERY_TITLE = 8,             /* by EVENT_TITLE */
    PROC_QUERY_MAPS = 16,             /* by EVENT_MAP */
    PROC_QUERY_PROCESS_CPU_TIME = 32, /* by EVENT_CPU_TIME with the tid 0 */
};
