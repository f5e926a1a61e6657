/* What the two halves of the recorder share. */
#pragma once

#include "catalog_gc.h"
#include "collect/bpf/request_watch.h"
#include "collect/bpf/stack_hints.h"
#include "collect/bpf/stats_reader.h"
#include "collect/host/host_metrics.h"
#include "collect/overhead/overhead.h"
#include "collect/perf/adaptive_period.h"
#include "collect/perf/hotplug.h"
#include "collect/perf/multiplexing.h"
#include "collect/perf/reconciler.h"
#include "collect/rings/shedding.h"
#include "collect/target/restart_watch.h"
#include "collect/target/service_watch.h"
#include "collect/target/task_sampler.h"
#include "collect/trigger/call_watch.h"
#include "model/time_shift.h"

#define DRAIN_INTERVAL (10 * MILLISECOND)
/* With task stats kept in the kernel, nothing in /proc has to be caught while it lasts. */
#define TASK_STATS_DRAIN_INTERVAL (100 * MILLISECOND)
#define NEVER UINT64_MAX

struct recorder {
    struct recorder_options options;
    struct target *target;
    struct catalog *catalog;
    struct recording *recording;
    struct features features;
    number_list cpus;      /* online at the start */
    number_list all_cpus;  /* those, then the offline ones that have rings */
    size_t listed_threads; /* of the target, before the start */
    struct plan plan;
    ring_set rings;
    struct stack_ring *stack_ring; /* the BPF program's, or NULL */
    struct event_list event_list;
    struct samplers *samplers;
    struct overhead overhead;
    struct hotplug hotplug;
    struct stream stream;
    struct proc_poller proc_poller;
    struct task_sampler task_sampler;
    struct service_watch service_watch;
    struct restart_watch restart_watch;
    struct time_shift shift; /* from the origin to the clock of a recording that is continued */
    bool is_new_boot;        /* since such a recording's earlier part */
    struct stats_reader stats_reader;
    struct stack_hints stack_hints;
    struct request_watch *request_watch; /* or NULL */
    struct multiplexing multiplexing;
    struct reconciler reconciler;
    struct symbolizer *symbolizer;
    struct ledger *ledger;
    uint64_t kernel_tick;
    uint64_t origin, end;
    uint64_t drain_interval;
    uint64_t batch_due; /* when the next batch should end */
    uint64_t batch_end; /* when the present one does, or NEVER while that is open */
    uint64_t scan_at;   /* when to look for threads whose fork was lost, or 0 */
    struct adaptive_period adaptive_period;
    struct shedding shedding;
    struct host_metrics host_metrics;
    struct catalog_gc catalog_gc;
    struct call_watch *call_watch; /* or NULL */
    bool was_interrupted;          /* the stream has events left from before `complete_until` */
    bool has_queries_left;         /* the ledger asked more of /proc than there was time for */
    bool has_strangers; /* /proc has shown threads of a service that the BPF program may not know */
    bool was_late;      /* with the latest flush */
    bool has_ended, is_done;
};
