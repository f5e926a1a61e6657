/* Measures what the recording costs, notes that in it, and keeps the rates within the budget. */
#pragma once

#include "budget.h"
#include "collect/samplers/samplers.h"
#include "unit_costs.h"

struct overhead {
    struct plan *plan;
    struct samplers *samplers;
    struct unit_costs unit_costs;
    struct budget budget;
    double slowdown;              /* in force */
    uint64_t origin, cost_before; /* the start, and what had been spent by then */
    struct budget_window so_far;  /* at the last batch's end */
    uint64_t load_since, sampled; /* the running time that samples have shown since then */
    uint64_t sampled_in_batch, last_batch_length;
    uint64_t workers; /* the part of our children's CPU time that has been counted */
    double noted_percent;
};

/* Comes before the events are opened, and sets their first periods. Borrows `plan`. */
void overhead_prepare(struct overhead *overhead, struct plan *plan,
                      const struct recorder_options *options, size_t busy_cpus);

void overhead_start(struct overhead *overhead, struct samplers *samplers, uint64_t origin);

/* Takes the target's samples, so as to slow down without waiting for the batch's end. */
void overhead_add_sample(struct overhead *overhead, const struct event *sample);

/* Comes before the batch is written. `running_before` is the target's CPU time in earlier ones. */
void overhead_close_batch(struct overhead *overhead, uint64_t until, uint64_t running_before,
                          bool is_last, struct recording *recording);
