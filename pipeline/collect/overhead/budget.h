/* How far to slow sampling down: for the machine's total rate, and for --overhead. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of the clock and the counters together. A clock that is faster than 1,000 Hz raises it in step.
 */
#define MACHINE_SAMPLES_PER_SECOND 32000

/* --overhead does not slow the clock below this, as a profile would then say nothing. */
#define LEAST_CLOCK_HZ 10

struct budget {
    double frequency; /* that was asked for */
    double samplers;  /* how many interrupt a busy CPU at about that rate */
    double limit;     /* --overhead as a fraction, or 0 */
    /* The rest starts as 0. */
    double for_load, for_cost; /* the slowdown that each needs */
    double most_for_cost;
    double idle; /* the share of one CPU that the target has lately left unused */
    double debt; /* nanoseconds spent beyond the limit */
};

struct budget_window {
    uint64_t length;
    uint64_t running; /* the target's CPU time */
    uint64_t cost;    /* ours */
};

/* The time of which the cost is a share: the target's CPU time, or one CPU's if that is more. */
static inline uint64_t cost_basis(struct budget_window window)
{
    return window.running > window.length ? window.running : window.length;
}

/* From what is known before the start. `sample_cost` is in nanoseconds. */
void budget_begin(struct budget *budget, double busy_cpus, double sample_cost);

/* How many the machine's total has room for, at the slowdown that the load has led to. */
double budget_busy_cpus_allowed(const struct budget *budget);

void budget_note_load(struct budget *budget, double busy_cpus);
void budget_note_cost(struct budget *budget, struct budget_window window);

/* At least 1. It changes in steps, because each change restarts all samplers' periods. */
double budget_slowdown(const struct budget *budget);
