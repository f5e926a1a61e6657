/*
 * What every source delivers, and the interface that receives it. Times are nanoseconds since the
 * recording's start.
 */
#pragma once

#include "latmap/base/error.h"
#include "latmap/base/units.h"
#include "latmap/store/bands.h"
#include "latmap/store/catalog.h"
#include "latmap/store/state.h"

/* Samples that agree in everything else are merged within spans of this length. */
#define SAMPLE_SPAN (10 * MILLISECOND)

/* The ledger: exactly where a thread's time went. The states add up to `span`. */
struct totals_row {
    uint64_t start, span;
    thread_id thread;
    uint64_t time[STATE_COUNT];
};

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
    SAMPLE_LENT = 8,
    /* It sums many waits or stretches of a coarse slice, so it is part of no episode. */
    SAMPLE_MERGED = 16,
};

struct sample_row {
    uint64_t start, span;
    thread_id thread;
    enum state state;
    stack_id stack;
    waker_id waker;
    counter_id counter;
    uint32_t flags;
    uint64_t length;  /* of the wait, or for running of the busy stretch; 0 if not known */
    uint64_t value;   /* in the counter's unit */
    uint64_t samples; /* how many stacks were taken; 0 for time that borrows or continues one */
};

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
enum surrounding {
    AROUND_CPUS_SPAN,
    AROUND_CPUS,     /* time on the CPUs that affinity allows, summed over them */
    AROUND_IDLE,     /* the part of that in which they had nothing to run */
    AROUND_STOLEN,   /* the part that a hypervisor took */
    AROUND_RECORDER, /* the part that latmap took */

    AROUND_CGROUPS_SPAN,
    AROUND_HIDDEN,  /* the part of it in which a namespace hid the upper cgroups */
    AROUND_LIMITED, /* the part in which quotas covered the whole target */
    AROUND_QUOTA,   /* the CPU time that they granted together */
    AROUND_THROTTLED,
    AROUND_PERIODS, /* of the cgroup that was throttled in the largest share of them */
    AROUND_THROTTLED_PERIODS,

    /* Of the quota that left the target the least room to grow. */
    AROUND_FULLEST_SPAN,
    AROUND_FULLEST_QUOTA,
    AROUND_FULLEST_USED,
    AROUND_FULLEST_OWN, /* the part of that which the target's own cgroups used */
    AROUND_COUNT,
};

/* What the target was allowed, and what else went on there. */
struct surroundings_row {
    uint64_t start, span;
    uint64_t figures[AROUND_COUNT];
};

static inline void surroundings_merge(struct surroundings_row *sum,
                                      const struct surroundings_row *more)
{
    if (!sum->span)
        sum->start = more->start;
    sum->span += more->span;
    for (enum surrounding figure = 0; figure < AROUND_COUNT; figure++)
        sum->figures[figure] += more->figures[figure];
}

/*
 * Rows come in batches, each closed by `flush`. A batch holds all totals and samples from the
 * previous flush up to `until`, in any order, except that an episode comes before any open row of
 * the episode after it. A batch is about half a second long in a live recording. A sink that
 * cares for only some kinds of row starts from relay.h.
 */
struct sink {
    void (*totals)(struct sink *sink, const struct totals_row *row);
    void (*sample)(struct sink *sink, const struct sample_row *row);
    void (*episode)(struct sink *sink, const struct episode_row *row);
    void (*histogram)(struct sink *sink, const struct histogram_row *row);
    struct error *(*flush)(struct sink *sink, uint64_t until);
    /* May be NULL. These rows follow each other in time, but need not end where a batch does. */
    void (*surroundings)(struct sink *sink, const struct surroundings_row *row);
    /* Only while recording, directly after a flush: catalog_renew is about to change all ids. */
    struct error *(*forget)(struct sink *sink);
    struct guide *guide;  /* see guide.h; NULL if it wants everything */
    bool takes_overviews; /* in place of summaries: it need not know which time was sampled */
};

static inline void sink_add_surroundings(struct sink *sink, const struct surroundings_row *row)
{
    if (sink->surroundings)
        sink->surroundings(sink, row);
}
