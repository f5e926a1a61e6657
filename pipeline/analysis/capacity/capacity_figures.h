/*
 * What the target used, against what it was allowed and what others left.
 *
 * A figure that a recording cannot tell is NAN. Cores are CPU-seconds a second. The range and the
 * choice of processes and threads apply, and threads that they leave out count as others. Choices
 * of stacks, states and lengths, and --hide-idle, do not: a thread is no less busy for them.
 */
#pragma once

#include "analysis/causes/held_waits.h"
#include "crowding.h"
#include "query/profile.h"

struct usage {
    uint64_t window;
    uint64_t time[STATE_COUNT];
    double cores_mean, cores_p95, cores_peak; /* the last two of capacity.resolution */

    double cpus;          /* allowed by affinity */
    double quota;         /* in cores; INFINITY if there is none */
    double cores_allowed; /* the lower of the two */
    /* On the allowed CPUs. */
    double cores_idle, cores_others, cores_stolen;
    double quota_used; /* cores, by all that share the quota */

    double run_queue;       /* the mean number of threads that waited for a CPU */
    double run_queue_delay; /* their time, for each unit of running time */
    double throttled_ms;    /* summed over CPUs, as the kernel does */
    double periods, throttled_periods;
    double steal_ms;
};

/* A runtime whose own scheduling or locking the kernel does not see. */
struct runtime_traits {
    const char *frame; /* a pattern that a frame of its waits matches */
    const char *tasks; /* what waits in it without a thread, such as "goroutines"; or NULL */
    bool moves_tasks;  /* any of its threads runs them, so no one thread is a limit */
    bool has_global_lock;
};

/* Threads of one input whose names differ at most by an index. */
struct pool {
    string_id name; /* "worker-N" if the numbers differ */
    uint32_t input;
    size_t thread_count; /* all that were seen */
    double mean_threads; /* alive at a time */
    uint64_t observed, time[STATE_COUNT];
    double cores;

    /* A thread is occupied while it runs, or is in a wait that is known to be part of its work. */
    double busiest_share;        /* of the window, that the most occupied thread was */
    string_id busiest;           /* that thread's name */
    double busiest_queued_share; /* that it waited for a CPU */
    size_t worker_count;         /* it, and the threads that wait for work where it does */
    double workers_share;        /* like busiest_share, the mean of the workers */
    double workers_queued_share;
    bool is_transient;        /* its threads came and went, so their number is no limit */
    bool may_grow;            /* they did not, but more load may bring more of them */
    bool is_housekeeping;     /* its work does not follow the load */
    bool follows_connections; /* each thread waits for a client of its own */
    double clients_share; /* beside workers_share: waiting for clients that they have taken on */
    double held_share;    /* the part of workers_share that was within requests; or 0 */

    /* Of the threads that are no mere helpers. */
    double doubtful_share;   /* busiest_share if unsettled waits are work; 0 without any */
    string_id doubtful_site; /* 0 if those waits have no stack */
    const char *tasks;       /* as in struct runtime_traits */
    bool moves_tasks;
    double background_share; /* like busiest_share, of those that have no part in requests */
    double locked_cores;     /* used by the busiest process that has a global lock */
};

/* Where threads waited for a lock. */
struct lock_queue {
    uint32_t input;
    string_id label, site; /* as in struct verdict */
    uint64_t time;
    double mean_waiters;
    size_t thread_count;
    double queued_share; /* of the time, that in which the mean was half a waiter or more */
    double waiter_share; /* that the busiest of the threads that it holds up was occupied */
};

struct capacity_input {
    string_id host, target; /* 0 if not known */
    uint64_t window_utc;    /* 0 if not known */
    uint64_t extent;        /* the window with its gaps */
    struct usage usage;
    uint64_t waited;    /* off a CPU, as part of its work */
    uint64_t unsettled; /* in waits that may be work or idleness */
    bool has_waits;     /* the input says when threads slept, not just that they did not run */

    double run_queued_share; /* like a lock's queued_share */
    double cores_recorder;   /* latmap's part of cores_others */
    /* The quota that quota_used is of, and what the target's own cgroups used of it. */
    double fullest_quota, fullest_own;
    bool hides_upper_cgroups;

    double request_rate; /* a second; NAN without requests */
    struct crowding_figures crowding;
    struct held_time held;
    double cores_background; /* of threads that have no part in requests */
};

struct capacity {
    /*
     * Inputs of different hosts, or of one host at the same time, add up, each at its own mean
     * rate. Those that follow each other on one host are averaged.
     */
    struct usage total;
    uint64_t resolution; /* a second, or more where time was merged or rolled up */
    ARRAY(double)
    cores;         /* for a chart: the mean of each step from the window's start; NAN in gaps */
    uint64_t step; /* a second, or more in a long recording; empty without a time axis */

    ARRAY(struct capacity_input) inputs; /* in the order given */
    ARRAY(struct pool) pools;            /* by running time, falling */
    ARRAY(struct lock_queue) locks;      /* by mean waiters, falling */
    bool is_of_some_threads;             /* the selection left threads out */
    bool ignores_selection;              /* it also chose stacks, states or lengths */
};
