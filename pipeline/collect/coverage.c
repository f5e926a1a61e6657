#include "coverage.h"

#include <unistd.h>

struct throttle_start {
    uint32_t cpu;
    counter_id counter;
    uint64_t time;
};

struct counter_times coverage_sum(const struct counter_reading *readings, size_t count)
{
    struct counter_times sum = {0};
    for (size_t i = 0; i < count;) {
        /* A thread's event for one CPU is enabled wherever the thread runs, but runs only there. */
        uint64_t enabled = 0;
        uint32_t tid = readings[i].tid;
        do {
            enabled = readings[i].enabled > enabled ? readings[i].enabled : enabled;
            sum.counted += readings[i].running;
        } while (++i < count && tid && readings[i].tid == tid);
        sum.wanted += enabled;
    }
    return sum;
}

void coverage_add(struct coverage *coverage, const struct event *event, uint64_t tick)
{
    if (event->kind == EVENT_SAMPLE)
        coverage->counters[event->sample.counter].samples++;
    if (event->kind != EVENT_THROTTLE)
        return;
    struct counter_coverage *counter = &coverage->counters[event->throttle.counter];
    /* A throttle ends at the next tick, unless a record says that it ended sooner. */
    ARRAY_FOR_EACH (start, &coverage->throttles) {
        if (start->cpu != event->cpu || start->counter != event->throttle.counter)
            continue;
        uint64_t length = event->time - start->time < tick ? event->time - start->time : tick;
        counter->throttled += length;
        counter->throttled_in_batch += length;
        *start = coverage->throttles.items[--coverage->throttles.count];
        break;
    }
    if (event->throttle.begins)
        ARRAY_PUSH(&coverage->throttles, {event->cpu, event->throttle.counter, event->time});
}

double coverage_advance(struct counter_coverage *counter, struct counter_times total)
{
    uint64_t wanted = excess(total.wanted, counter->total.wanted);
    uint64_t counted =
        excess(excess(total.counted, counter->total.counted), counter->throttled_in_batch);
    counter->total = total;
    counter->throttled_in_batch = 0;
    /* The readings are not of one instant, so a small difference means nothing. */
    return counted && wanted > counted + counted / 100 ? (double)wanted / (double)counted : 1;
}

static struct counter_times read_times(const struct attachment *attachment, uint32_t planned)
{
    ARRAY(struct counter_reading) readings = {0};
    ARRAY_FOR_EACH (event, &attachment->events) {
        uint64_t values[3];
        if (event->planned == planned &&
            read(event->descriptor, values, sizeof(values)) == sizeof(values))
            ARRAY_PUSH(&readings, {values[0], values[1], values[2], event->tid});
    }
    struct counter_times times = coverage_sum(readings.items, readings.count);
    ARRAY_FREE(&readings);
    return times;
}

void coverage_apply(struct coverage *coverage, const struct attachment *attachment,
                    struct ledger *ledger)
{
    for (uint32_t i = 0; i < attachment->plan->events.count; i++) {
        counter_id counter = attachment->plan->events.items[i].source.counter;
        if (counter != COUNTER_TIME)
            ledger_scale_counter(
                ledger, counter,
                coverage_advance(&coverage->counters[counter], read_times(attachment, i)));
    }
}

static void warn_of_counter(const struct counter_coverage *counter,
                            const struct planned_event *event, uint64_t running,
                            struct recording *recording)
{
    const struct perf_event_attr *attr = &event->source.attr;
    struct counter_times total = counter->total;
    /* No processor takes 100 ns a cycle or an instruction, so by now there had to be samples. */
    bool must_count = attr->type == PERF_TYPE_HARDWARE &&
                      attr->config <= PERF_COUNT_HW_INSTRUCTIONS &&
                      running / 100 > attr->sample_period;
    if (must_count && !counter->samples)
        recording_warn(recording, event->name,
                       "CPI is unavailable: the %s counter opened but gave no samples; stop other "
                       "profilers, or check the VM's virtual PMU",
                       event->name);
    else if (counter->throttled > running / 100)
        recording_warn(recording, event->name,
                       "the kernel throttled %s for %.0f ms, and its samples are scaled to make "
                       "up for it; sample less often with %s",
                       event->name, to_milliseconds(counter->throttled),
                       event->source.counter == COUNTER_TIME ? "-F" : "-c");
    else if (total.counted < total.wanted - total.wanted / 20)
        recording_warn(recording, event->name,
                       "%s shared its hardware counter and ran %.0f%% of the time, so its counts "
                       "are scaled; stop other profilers for exact ones",
                       event->name, 100 * (double)total.counted / (double)total.wanted);
}

void coverage_warn(const struct coverage *coverage, const struct plan *plan, uint64_t running,
                   struct recording *recording)
{
    ARRAY_FOR_EACH (event, &plan->events)
        if (event->source.role == ROLE_SAMPLER)
            warn_of_counter(&coverage->counters[event->source.counter], event, running, recording);
}

void coverage_free(struct coverage *coverage)
{
    ARRAY_FREE(&coverage->throttles);
}
