#include "usage_total.h"

#include <math.h>

#define MAX_CHART_STEPS 600

/* Inputs of one host that follow each other. Lanes ran side by side. */
struct lane {
    string_id host;
    number_list inputs;
    struct usage usage;
    load_series series;
};

typedef ARRAY(struct lane) lane_list;

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

void usage_set_spread(struct usage *usage, const load_series *series)
{
    usage->cores_p95 = usage->cores_peak = NAN;
    AUTO_FREE double *sorted = allocate(series->count + 1, sizeof(*sorted));
    size_t count = 0;
    ARRAY_FOR_EACH (step, series)
        if (!isnan(step->running))
            sorted[count++] = step->running;
    if (!count)
        return;
    qsort(sorted, count, sizeof(*sorted), compare_doubles);
    usage->cores_p95 = sorted[(count * 95 + 99) / 100 - 1];
    usage->cores_peak = sorted[count - 1];
}

bool inputs_share_host(const struct capacity_input *a, const struct capacity_input *b)
{
    return a->host && a->host == b->host;
}

bool inputs_overlap(const struct capacity_input *a, const struct capacity_input *b)
{
    return a->window_utc && b->window_utc && a->window_utc < b->window_utc + b->extent &&
           b->window_utc < a->window_utc + a->extent;
}

static bool fits(const struct capacity *capacity, const struct lane *lane,
                 const struct capacity_input *input)
{
    if (!input->host || input->host != lane->host || !input->window_utc)
        return false;
    ARRAY_FOR_EACH (index, &lane->inputs) {
        const struct capacity_input *other = &capacity->inputs.items[*index];
        if (!other->window_utc || inputs_overlap(input, other))
            return false;
    }
    return true;
}

/* Time and counts add up whatever the inputs' relation; rates count by `weight`. */
static void add_usage(struct usage *sum, const struct usage *more, double weight)
{
    for (enum state state = 0; state < STATE_COUNT; state++)
        sum->time[state] += more->time[state];
    sum->throttled_ms += more->throttled_ms;
    sum->periods += more->periods;
    sum->throttled_periods += more->throttled_periods;
    sum->steal_ms += more->steal_ms;

    sum->cores_mean += weight * more->cores_mean;
    sum->cpus += weight * more->cpus;
    sum->quota += weight * more->quota;
    sum->cores_allowed += weight * more->cores_allowed;
    sum->cores_idle += weight * more->cores_idle;
    sum->cores_others += weight * more->cores_others;
    sum->cores_stolen += weight * more->cores_stolen;
    sum->quota_used += weight * more->quota_used;
    sum->run_queue += weight * more->run_queue;
}

static void average_lane(const struct capacity *capacity, const load_series *series,
                         struct lane *lane)
{
    ARRAY_FOR_EACH (index, &lane->inputs)
        lane->usage.window += capacity->inputs.items[*index].usage.window;
    ARRAY_FOR_EACH (index, &lane->inputs) {
        const struct usage *usage = &capacity->inputs.items[*index].usage;
        add_usage(&lane->usage, usage, (double)usage->window / (double)lane->usage.window);
        ARRAY_FOR_EACH (second, &series[*index])
            ARRAY_PUSH(&lane->series, *second);
    }
}

static lane_list find_lanes(const struct capacity *capacity, const load_series *series)
{
    lane_list lanes = {0};
    for (uint32_t index = 0; index < capacity->inputs.count; index++) {
        const struct capacity_input *input = &capacity->inputs.items[index];
        if (!input->usage.window && !time_sum(input->usage.time))
            continue; /* it lies outside the range */
        size_t at = 0;
        while (at < lanes.count && !fits(capacity, &lanes.items[at], input))
            at++;
        if (at == lanes.count)
            ARRAY_PUSH(&lanes, {input->host});
        ARRAY_PUSH(&lanes.items[at].inputs, index);
    }
    ARRAY_FOR_EACH (lane, &lanes)
        average_lane(capacity, series, lane);
    return lanes;
}

/* Lanes of one host share its CPUs, which must not count twice. */
static struct usage usage_of_host(const lane_list *lanes, const struct lane *first)
{
    struct usage sum = {0};
    const struct usage *widest = &first->usage;
    for (const struct lane *lane = first; lane < lanes->items + lanes->count; lane++) {
        if (lane != first && (!first->host || lane->host != first->host))
            continue;
        add_usage(&sum, &lane->usage, 1);
        widest = lane->usage.cpus > widest->cpus ? &lane->usage : widest;
    }
    if (sum.cpus > widest->cpus) {
        sum.cpus = widest->cpus;
        sum.cores_allowed = fmin(sum.cores_allowed, sum.cpus);
        sum.cores_idle = widest->cores_idle;
        sum.cores_stolen = widest->cores_stolen;
        sum.steal_ms = widest->steal_ms;
        sum.cores_others = fmax(0, sum.cpus - sum.cores_idle - sum.cores_stolen - sum.cores_mean);
    }
    return sum;
}

static bool is_first_of_host(const lane_list *lanes, const struct lane *lane)
{
    for (const struct lane *earlier = lanes->items; lane->host && earlier < lane; earlier++)
        if (earlier->host == lane->host)
            return false;
    return true;
}

/* A lane that ends early goes on at its mean, as it does in the total's mean. */
static load_series sum_series(const lane_list *lanes)
{
    load_series sum = {0};
    ARRAY_FOR_EACH (lane, lanes)
        if (!lane->series.count)
            return sum;
    ARRAY_FOR_EACH (lane, lanes)
        ARRAY_EXTEND(&sum, lane->series.count);
    ARRAY_FOR_EACH (lane, lanes)
        for (size_t at = 0; at < sum.count; at++)
            sum.items[at].running +=
                at < lane->series.count ? lane->series.items[at].running : lane->usage.cores_mean;
    return sum;
}

static void draw_chart(struct capacity *capacity, const load_series *series)
{
    size_t step = series->count ? (series->count + MAX_CHART_STEPS - 1) / MAX_CHART_STEPS : 1;
    capacity->step = step * capacity->resolution;
    for (size_t first = 0; first < series->count; first += step) {
        size_t count = series->count - first < step ? series->count - first : step;
        double sum = 0, known = 0;
        for (size_t at = first; at < first + count; at++) {
            sum += fmax(0, series->items[at].running);
            known += !isnan(series->items[at].running);
        }
        ARRAY_PUSH(&capacity->cores, known > 0 ? sum / known : NAN);
    }
}

void usage_total(struct capacity *capacity, const load_series *series)
{
    lane_list lanes = find_lanes(capacity, series);
    struct usage *total = &capacity->total;
    if (!lanes.count && capacity->inputs.count)
        *total = capacity->inputs.items[0].usage;
    ARRAY_FOR_EACH (lane, &lanes) {
        total->window = lane->usage.window > total->window ? lane->usage.window : total->window;
        if (!is_first_of_host(&lanes, lane))
            continue;
        struct usage host = usage_of_host(&lanes, lane);
        add_usage(total, &host, 1);
    }
    total->run_queue_delay = total->cores_mean > 0 ? total->run_queue / total->cores_mean : NAN;

    load_series sum = sum_series(&lanes);
    usage_set_spread(total, &sum);
    draw_chart(capacity, &sum);
    ARRAY_FREE(&sum);
    ARRAY_FOR_EACH (lane, &lanes) {
        ARRAY_FREE(&lane->inputs);
        ARRAY_FREE(&lane->series);
    }
    ARRAY_FREE(&lanes);
}
