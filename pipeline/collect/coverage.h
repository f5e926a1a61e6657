/*
 * How much of the time each counter really counted. It rests while it shares the hardware with
 * other events (multiplexing), and while the kernel holds its interrupts back (throttling).
 */
#pragma once

#include "attachment.h"

struct counter_times {
    uint64_t wanted, counted;
};

/* What read() gives for one open event. */
struct counter_reading {
    uint64_t count, enabled, running;
    uint32_t tid;
};

struct counter_coverage {
    struct counter_times total; /* as last read */
    uint64_t throttled, throttled_in_batch;
    uint64_t samples;
};

struct throttle_start;

/* All zeroes is a fresh one. */
struct coverage {
    struct counter_coverage counters[MAX_COUNTERS];
    ARRAY(struct throttle_start) throttles;
};

/* `readings` has each thread's together. */
struct counter_times coverage_sum(const struct counter_reading *readings, size_t count);

/* Takes note of samples and throttling. `tick` is the longest that one throttle lasts. */
void coverage_add(struct coverage *coverage, const struct event *event, uint64_t tick);

/* The factor by which the counts since the last call fall short. */
double coverage_advance(struct counter_coverage *counter, struct counter_times total);

/* Reads the attachment's counters and scales the ledger's current batch. */
void coverage_apply(struct coverage *coverage, const struct attachment *attachment,
                    struct ledger *ledger);

/* `running` is the target's CPU time so far. */
void coverage_warn(const struct coverage *coverage, const struct plan *plan, uint64_t running,
                   struct recording *recording);

void coverage_free(struct coverage *coverage);
