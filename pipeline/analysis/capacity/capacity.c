#include "capacity.h"

#include <math.h>

#include "occupancy.h"
#include "usage_total.h"

static double rate(uint64_t amount, uint64_t span)
{
    return span ? (double)amount / (double)span : NAN;
}

static void add_cpus(struct capacity_input *input, const uint64_t *figures)
{
    struct usage *usage = &input->usage;
    uint64_t span = figures[HOST_CPUS_SPAN];
    /* To hundredths, because cutting a row rounds its figures. */
    usage->cpus = round(100 * rate(figures[HOST_CPUS], span)) / 100;
    usage->cores_stolen = rate(figures[HOST_STOLEN], span);
    usage->steal_ms = span ? to_milliseconds(figures[HOST_STOLEN]) : NAN;
    usage->cores_idle = usage->cores_others = input->cores_recorder = NAN;
    if (!span)
        return;
    /* The kernel gives idle time in ticks, so it can exceed what the target left. */
    double left = fmax(0, usage->cpus - usage->cores_stolen - usage->cores_mean);
    usage->cores_idle = fmin(left, rate(figures[HOST_IDLE], span));
    usage->cores_others = left - usage->cores_idle;
    input->cores_recorder = fmin(usage->cores_others, rate(figures[HOST_RECORDER], span));
}

static void add_quota(struct capacity_input *input, const uint64_t *figures)
{
    struct usage *usage = &input->usage;
    uint64_t span = figures[HOST_CGROUPS_SPAN], fullest = figures[HOST_FULLEST_SPAN];
    /* A cgroup that was found late says little about the whole. */
    fullest = fullest >= span / 2 ? fullest : 0;
    usage->quota = span ? INFINITY : NAN;
    if (span && figures[HOST_LIMITED] >= span - span / 2)
        usage->quota = round(1e4 * rate(figures[HOST_QUOTA], figures[HOST_LIMITED])) / 1e4;
    usage->cores_allowed = usage->quota < usage->cpus ? usage->quota : usage->cpus;
    usage->throttled_ms = span ? to_milliseconds(figures[HOST_THROTTLED]) : NAN;
    usage->periods = span ? (double)figures[HOST_PERIODS] : NAN;
    usage->throttled_periods = span ? (double)figures[HOST_THROTTLED_PERIODS] : NAN;
    usage->quota_used = rate(figures[HOST_FULLEST_USED], fullest);
    input->fullest_quota = rate(figures[HOST_FULLEST_QUOTA], fullest);
    input->fullest_own = rate(figures[HOST_FULLEST_OWN], fullest);
    input->hides_upper_cgroups = figures[HOST_HIDDEN];
}

static void describe_input(struct capacity_input *input, const struct logged_input *logged,
                           const load_series *series)
{
    struct usage *usage = &input->usage;
    const uint64_t *time = usage->time;
    input->host = logged->host;
    input->target = logged->target;
    input->window_utc = logged->utc;
    input->extent = logged->extent;
    input->has_waits =
        logged->follows_switches ||
        time_sum(time) > time[STATE_RUNNING] + time[STATE_RUNNABLE] + time[STATE_UNKNOWN];
    /* With --sched off, the kernel's totals still give the run queue. */
    bool has_run_queue = input->has_waits || time[STATE_RUNNABLE];
    usage->window = logged->span;
    usage->cores_mean = rate(time[STATE_RUNNING], usage->window);
    usage_set_spread(usage, series);
    usage->run_queue = has_run_queue ? rate(time[STATE_RUNNABLE], usage->window) : NAN;
    usage->run_queue_delay = has_run_queue ? rate(time[STATE_RUNNABLE], time[STATE_RUNNING]) : NAN;
    size_t queued = 0, known = 0;
    ARRAY_FOR_EACH (step, series) {
        queued += step->runnable >= QUEUE_LENGTH;
        known += !isnan(step->runnable);
    }
    input->run_queued_share = rate(queued, known);
    add_cpus(input, logged->host_metrics.figures);
    add_quota(input, logged->host_metrics.figures);
}

/* Requests are of the whole service, so they say nothing of a part of its threads. */
static void describe_requests(struct capacity_input *input, const struct profile *profile,
                              uint32_t index)
{
    const struct load_log *log = profile_load_log(profile);
    static const struct crowding_log none;
    input->crowding =
        crowding_estimate(log->leaves_threads_out ? &none : &log->inputs.items[index].crowding);
    input->request_rate = NAN;
    if (!(input->crowding.count > 0) || !input->usage.window)
        return;
    uint64_t window = log->inputs.count == 1 ? profile->request_window : input->usage.window;
    input->request_rate = input->crowding.count * SECOND / (double)window;
    input->held = held_time_of(profile, index);
}

static int compare_locks(const void *left, const void *right)
{
    const struct lock_queue *a = left, *b = right;
    return COMPARE(fmax(b->mean_waiters, 0), fmax(a->mean_waiters, 0))
               ?: COMPARE(b->time, a->time) ?: COMPARE(a->site, b->site);
}

struct capacity *capacity_new(const struct profile *profile)
{
    const struct load_log *log = profile_load_log(profile);
    if (!log || profile->is_untimed || recording_fact(&profile->notes, FACT_HOSTS) ||
        recording_fact(&profile->notes, FACT_PARTIAL_RUNNING))
        return NULL;
    struct capacity *capacity = NEW(struct capacity);
    capacity->is_of_some_threads = log->leaves_threads_out;
    capacity->ignores_selection = log->ignores_selection;
    capacity->resolution = load_log_step(log);
    ARRAY_EXTEND(&capacity->inputs, log->inputs.count);
    for (thread_id id = 0; id < log->threads.count; id++) {
        const struct logged_thread *thread = &log->threads.items[id];
        for (enum state state = 0; log->is_chosen[id] && state < STATE_COUNT; state++)
            capacity->inputs.items[thread->input].usage.time[state] += thread->time[state];
    }

    AUTO_FREE load_series *series = allocate(log->inputs.count + 1, sizeof(*series));
    for (uint32_t i = 0; i < log->inputs.count; i++) {
        series[i] = load_log_series(log, i, capacity->resolution);
        describe_input(&capacity->inputs.items[i], &log->inputs.items[i], &series[i]);
        describe_requests(&capacity->inputs.items[i], profile, i);
    }
    usage_total(capacity, series);
    for (uint32_t i = 0; i < log->inputs.count; i++)
        ARRAY_FREE(&series[i]);

    AUTO_FREE struct occupancy *threads = occupancy_find(profile, capacity);
    pools_gather(profile, threads, capacity);
    ARRAY_SORT(&capacity->locks, compare_locks);
    return capacity;
}

void capacity_free(struct capacity *capacity)
{
    if (!capacity)
        return;
    ARRAY_FREE(&capacity->cores);
    ARRAY_FREE(&capacity->inputs);
    ARRAY_FREE(&capacity->pools);
    ARRAY_FREE(&capacity->locks);
    free(capacity);
}
