/*
 * Other tools' samples, already named and about in time order, to rows. A clock's periods are time.
 * So are the waits between scheduler events. An input with neither is weighed in samples.
 */
#pragma once

#include "latmap/import/input.h"

enum imported_kind {
    IMPORTED_SAMPLE, /* only these are counted, so a scheduler tracepoint gives one too */
    IMPORTED_SWITCH_OUT,
    IMPORTED_SWITCH_IN,
    IMPORTED_WAKE,  /* `tid` is the sleeper's */
    IMPORTED_DELAY, /* sched_stat_sleep or a sibling: a wait of `value` has just ended for `tid` */
    IMPORTED_EXIT,
};

struct imported_event {
    enum imported_kind kind;
    uint32_t pid, tid; /* 0 where not known */
    string_id comm;    /* likewise */
    uint64_t time;     /* on the input's own clock; likewise */
    stack_id stack;    /* or STACK_UNSEEN */
    counter_id event;  /* of a sample, named as the JSON contract wants it; 0 if it has no name */
    uint64_t value;    /* a sample's period, or 0 if not known; a delay's length */
    enum state state;  /* of a switch out or a delay */
};

/* `perf record --off-cpu` appends samples with times that are made up to sort last. */
static inline bool is_made_up_time(uint64_t time)
{
    return time > INT64_MAX;
}

/* For an event of MAX_COUNTERS or more. */
struct error *too_many_events(const struct input_job *job);

struct sample_ledger;

/* Borrows `job`. */
struct sample_ledger *sample_ledger_new(const struct input_job *job);
MUST_CHECK struct error *sample_ledger_add(struct sample_ledger *ledger,
                                           const struct imported_event *event);
MUST_CHECK struct error *sample_ledger_finish(struct sample_ledger *ledger);

void sample_ledger_free(struct sample_ledger *ledger);
DEFINE_CLEANUP(sample_ledger)
