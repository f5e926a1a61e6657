/*
 * What every source delivers, and the interface that receives it. Times are nanoseconds since the
 * recording's start.
 */
#pragma once

#include "bands.h"
#include "base/error.h"
#include "base/units.h"
#include "catalog.h"
#include "requests.h"
#include "state.h"

/* Samples that agree in everything else are merged within spans of this length. */
#define SAMPLE_SPAN (10 * MILLISECOND)

/* Exactly where a thread's time went. The states add up to `span`. */
struct totals_row {
    uint64_t start, span;
    thread_id thread;
    uint64_t time[STATE_COUNT];
};

/* Of merged threads, on average. Only a forged segment has more, and must not take endless rows. */
#define MOST_AT_ONCE 65536

enum sample_flags {
    /* `value` is measured time. Without this it is a weight by which the totals are shared. */
    SAMPLE_EXACT = 1,
    /*
     * Its wait or busy stretch had not ended at the flush, so `length` is the length so far. The
     * thread's next episode of that kind completes it.
     */
    SAMPLE_OPEN = 2,
    /* One wait, or one clock sample with a span of 1, at the very time that it had. */
    SAMPLE_TIMED = 4,
    /* With SAMPLE_TIMED: the time is this wait's, but the stack is that of a wait like it. */
    SAMPLE_IMPUTED = 8,
    /* It sums many waits or stretches of a coarse slice, so it is part of no episode. */
    SAMPLE_MERGED = 16,
    /* Never stored. Time that had no row of its own, and was somewhere in the span. */
    SAMPLE_UNPLACED = 32,
};

struct sample_row {
    uint64_t start, span;
    thread_id thread;
    enum state state;
    stack_id stack;
    waker_id waker;
    counter_id counter;
    uint32_t flags;
    uint64_t length; /* of the wait, or for running of the busy stretch; 0 if not known */
    uint64_t value;  /* in the counter's unit */
    uint64_t
        samples; /* how many stacks were taken; 0 for time whose stack is imputed or carried on */
};

/* Sample rows of one counter, summed. */
struct event_count {
    uint64_t samples, count;
};

static inline void event_count_add(struct event_count *sum, struct event_count more)
{
    sum->samples += more.samples;
    sum->count += more.count;
}

enum episode_kind {
    EPISODE_WAIT, /* from leaving a CPU to being on one again */
    EPISODE_BUSY, /* from a wake-up to the next voluntary sleep */
    EPISODE_KIND_COUNT,
};

/* An episode that has ended. Written for each long one, and each one that left open rows. */
struct episode_row {
    uint64_t start, length;
    thread_id thread;
    enum episode_kind kind;
    stack_id stack; /* for open rows that had STACK_UNSEEN; may be that too */
    waker_id waker;
};

/* How many episodes ended in the span, by the band of their length. */
struct histogram_row {
    uint64_t start, span;
    thread_id thread;
    enum episode_kind kind;
    uint32_t counts[BAND_COUNT];
};

/*
 * Each is a sum over time, so rows merge by adding and are cut pro rata. A figure named SPAN says
 * for how long those after it were known. The numbers are part of the workdir format.
 */
enum host_metric {
    HOST_CPUS_SPAN,
    HOST_CPUS,     /* time on the CPUs that affinity allows, summed over them */
    HOST_IDLE,     /* the part of that in which they had nothing to run */
    HOST_STOLEN,   /* the part that a hypervisor took */
    HOST_RECORDER, /* the part that latmap took */

    HOST_CGROUPS_SPAN,
    HOST_HIDDEN,  /* the part of it in which a namespace hid the upper cgroups */
    HOST_LIMITED, /* the part in which quotas covered the whole target */
    HOST_QUOTA,   /* the CPU time that they granted together */
    HOST_THROTTLED,
    HOST_PERIODS, /* of the cgroup that was throttled in the largest share of them */
    HOST_THROTTLED_PERIODS,

    /* Of the quota that left the target the least room to grow. */
    HOST_FULLEST_SPAN,
    HOST_FULLEST_QUOTA,
    HOST_FULLEST_USED,
    HOST_FULLEST_OWN, /* the part of that which the target's own cgroups used */
    HOST_COUNT,
};

/* The CPUs and quota that the target had, and how busy they were. */
struct host_metrics_row {
    uint64_t start, span;
    uint64_t figures[HOST_COUNT];
};

static inline void host_metrics_merge(struct host_metrics_row *sum,
                                      const struct host_metrics_row *more)
{
    if (!sum->span)
        sum->start = more->start;
    sum->span += more->span;
    for (enum host_metric figure = 0; figure < HOST_COUNT; figure++)
        sum->figures[figure] += more->figures[figure];
}

/*
 * Rows come in batches, each closed by `flush`. A batch holds all totals and samples from the
 * previous flush up to `until`, in any order, except that an episode comes before any open row of
 * the episode after it. A batch is about half a second long in a live recording. A sink that
 * cares for only some kinds of row starts from forwarding_sink.h.
 */
struct sink {
    void (*totals)(struct sink *sink, const struct totals_row *row);
    void (*sample)(struct sink *sink, const struct sample_row *row);
    void (*episode)(struct sink *sink, const struct episode_row *row);
    void (*histogram)(struct sink *sink, const struct histogram_row *row);
    struct error *(*flush)(struct sink *sink, uint64_t until);
    /* May be NULL. These rows follow each other in time, but need not end where a batch does. */
    void (*host_metrics)(struct sink *sink, const struct host_metrics_row *row);
    /* Only while recording, directly after a flush: catalog_collect is about to change all ids. */
    struct error *(*forget)(struct sink *sink);
    /* May be NULL. Like host metrics, these rows need not lie in their batch. */
    void (*requests)(struct sink *sink, const struct requests_row *row);
    struct read_filter *read_filter; /* see read_filter.h; NULL if it wants everything */
};

static inline void sink_add_host_metrics(struct sink *sink, const struct host_metrics_row *row)
{
    if (sink->host_metrics)
        sink->host_metrics(sink, row);
}

static inline void sink_add_requests(struct sink *sink, const struct requests_row *row)
{
    if (sink->requests)
        sink->requests(sink, row);
}
