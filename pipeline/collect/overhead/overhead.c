#include "overhead.h"

#include <math.h>

#include "base/child.h"

/* To unwind a stack and write it, until the recorder's own time has been measured. */
#define PRESUMED_SAMPLE_WORK (10 * MICROSECOND)
#define SHORTEST_LOAD_WINDOW (20 * MILLISECOND)
#define LEAST_CHANGE_NOTED 0.1

void overhead_prepare(struct overhead *overhead, struct plan *plan,
                      const struct recorder_options *options, size_t busy_cpus)
{
    *overhead = (struct overhead){
        plan, .budget = {(double)options->frequency, .limit = options->overhead_percent / 100}};
    const struct perf_event_attr *with_stack = NULL;
    ARRAY_FOR_EACH (event, &plan->events) {
        overhead->budget.samplers += event->full_period && event->demand != RUNS_AS_STAND_IN;
        if (plan->sched_bpf ? event->source.role == ROLE_USER_EVENT : event == plan_clock(plan))
            with_stack = &event->source.attr;
    }
    struct unit_costs costs = unit_costs_measure(plan->user_only, with_stack);
    budget_begin(&overhead->budget, (double)busy_cpus,
                 (double)(costs.interrupt + costs.stack + PRESUMED_SAMPLE_WORK));
    overhead->unit_costs = costs;
    overhead->slowdown = budget_slowdown(&overhead->budget);
    plan_set_slowdown(plan, overhead->slowdown);
    ARRAY_FOR_EACH (event, &plan->events)
        if (event->source.role == ROLE_WAIT_STACK)
            event->source.attr.sample_freq =
                (uint64_t)ceil((double)event->source.attr.sample_freq / overhead->budget.for_cost);
}

static uint64_t cost_so_far(const struct overhead *overhead)
{
    const struct unit_costs *each = &overhead->unit_costs;
    struct kernel_work work = samplers_kernel_work(overhead->samplers);
    return clock_read(CLOCK_PROCESS_CPUTIME_ID) + overhead->workers + work.hook_time +
           work.interrupts * each->interrupt + work.clock_switches * each->clock_switch +
           work.records * each->record + work.stacks * each->stack;
}

static void follow_budget(struct overhead *overhead)
{
    double slowdown = budget_slowdown(&overhead->budget);
    if (slowdown != overhead->slowdown)
        samplers_slow_down(overhead->samplers, slowdown);
    overhead->slowdown = slowdown;
    /* Wait stacks have a total for the machine of their own. */
    if (overhead->plan->sched_bpf)
        sched_bpf_set_wait_stack_period(overhead->plan->sched_bpf,
                                        (uint64_t)(WAIT_STACK_PERIOD * overhead->budget.for_cost));
}

void overhead_start(struct overhead *overhead, struct samplers *samplers, uint64_t origin)
{
    overhead->samplers = samplers;
    overhead->origin = origin;
    overhead->load_since = origin;
    overhead->cost_before = cost_so_far(overhead);
    follow_budget(overhead);
}

void overhead_add_sample(struct overhead *overhead, const struct event *sample)
{
    if (sample->sample.counter != COUNTER_TIME || sample->time < overhead->origin)
        return;
    overhead->sampled_in_batch += sample->sample.value;
    overhead->sampled += sample->sample.value;
    uint64_t length = excess(sample->time, overhead->load_since);
    /* A window of few periods would take one late sample for a burst. */
    if (length < SHORTEST_LOAD_WINDOW || length < 8 * sample->sample.value)
        return;
    double busy_cpus = (double)overhead->sampled / (double)length;
    overhead->sampled = 0;
    overhead->load_since = sample->time;
    if (busy_cpus <= budget_busy_cpus_allowed(&overhead->budget))
        return;
    budget_note_load(&overhead->budget, busy_cpus);
    follow_budget(overhead);
}

static void note_cost(struct overhead *overhead, struct budget_window whole, bool is_last,
                      struct recording *recording)
{
    double percent = 100 * (double)whole.cost / (double)(cost_basis(whole) ?: 1);
    double rate = overhead->budget.frequency / overhead->slowdown;
    /* Each change of a fact has them all written again. */
    if (is_last ||
        fabs(percent - overhead->noted_percent) > LEAST_CHANGE_NOTED * overhead->noted_percent) {
        recording_set_fact(recording, FACT_OVERHEAD, "%.2f", percent);
        overhead->noted_percent = percent;
    }
    recording_set_fact(recording, FACT_CLOCK_RATE, "%.0f", fmax(rate, 1));
    double limit = 100 * overhead->budget.limit;
    if (is_last && limit && percent > limit)
        recording_warn(
            recording, WARNING_OVERHEAD,
            "the recording cost %.2f%%, more than --overhead %g: no rate lowers the cost "
            "of loading symbols or of following each switch and request; record for longer%s",
            percent, limit,
            overhead->plan->times_requests ? ", with --no-requests, or with --sched off"
            : recording_back_end(recording) != BACK_END_OFF ? ", or with --sched off"
                                                            : "");
}

void overhead_close_batch(struct overhead *overhead, uint64_t until, uint64_t running_before,
                          bool is_last, struct recording *recording)
{
    struct budget_window before = overhead->so_far;
    uint64_t length = until - overhead->origin;
    /* Compacting and pushing come in lumps, which are no reason to sample less for a moment. */
    uint64_t owed = child_workers_cpu_time() - overhead->workers;
    overhead->workers +=
        is_last ? owed : scale(owed, lesser(length - before.length, MINUTE), MINUTE);
    uint64_t cost = excess(cost_so_far(overhead), overhead->cost_before);
    struct budget_window batch = {length - before.length, overhead->sampled_in_batch,
                                  excess(cost, before.cost)};
    note_cost(overhead, (struct budget_window){length, running_before + batch.running, cost},
              is_last, recording);
    if (is_last || !batch.length)
        return;
    /* Samples can be lost. The ledger's totals cannot, but they are a batch behind. */
    double busy_before =
        (double)(running_before - before.running) / (double)(overhead->last_batch_length ?: 1);
    budget_note_load(&overhead->budget,
                     fmax((double)batch.running / (double)batch.length, busy_before));
    budget_note_cost(&overhead->budget, batch);
    follow_budget(overhead);
    overhead->so_far = (struct budget_window){length, running_before, cost};
    overhead->last_batch_length = batch.length;
    overhead->sampled_in_batch = 0;
}
