#include "multiplexing.h"

/* The mean gap between samples follows about this many of the latest. */
#define GAPS_REMEMBERED 8
/* Below this, the delay between two readings could pass for multiplexing. */
#define LEAST_TIME_TO_JUDGE (20 * MILLISECOND)

/* One counter on one CPU. */
struct sampler_rate {
    uint64_t counting_since; /* its last sample, or the end of its last throttle */
    double mean_gap;
    uint64_t throttled_since; /* 0 if it is not */
    uint32_t throttled_tid;
};

static struct sampler_rate *rate_of(struct multiplexing *multiplexing, uint32_t cpu,
                                    counter_id counter)
{
    ARRAY_EXTEND(&multiplexing->rates, ((size_t)cpu + 1) * MAX_COUNTERS);
    return &multiplexing->rates.items[(size_t)cpu * MAX_COUNTERS + counter];
}

static void on_sample(struct multiplexing *multiplexing, const struct event *event, bool is_own,
                      uint64_t tick)
{
    multiplexing->counters[event->sample.counter].samples += is_own;
    multiplexing->counters[event->sample.counter].samples_in_batch += is_own;
    struct sampler_rate *rate = rate_of(multiplexing, event->cpu, event->sample.counter);
    uint64_t gap = excess(event->time, rate->counting_since);
    rate->counting_since = event->time;
    /* A longer gap is a pause: what gets throttled samples at least once a tick. */
    if (gap <= tick)
        rate->mean_gap += ((double)gap - rate->mean_gap) / (rate->mean_gap ? GAPS_REMEMBERED : 1);
}

/* The loss goes by the sampler's rate, not by a share of the time, which idle CPUs would dilute. */
static void end_throttle(struct counter_multiplexing *counter, struct sampler_rate *rate,
                         uint64_t time, uint64_t tick)
{
    if (!rate->throttled_since)
        return;
    uint64_t length = excess(time, rate->throttled_since);
    length = length < tick ? length : tick;
    counter->throttled += length;
    if (rate->mean_gap)
        counter->withheld_in_batch += (double)length / rate->mean_gap;
    rate->throttled_since = 0;
    rate->counting_since = time;
}

static void on_throttle(struct multiplexing *multiplexing, const struct event *event, bool is_own,
                        uint64_t tick)
{
    struct sampler_rate *rate = rate_of(multiplexing, event->cpu, event->throttle.counter);
    end_throttle(&multiplexing->counters[event->throttle.counter], rate, event->time, tick);
    if (event->throttle.begins && is_own) {
        rate->throttled_since = event->time;
        rate->throttled_tid = event->tid;
    }
}

/* The kernel reports the end of a thread's throttle only when it runs again. */
static void on_leaving_cpu(struct multiplexing *multiplexing, const struct event *event,
                           uint64_t tick)
{
    for (counter_id counter = 0; counter < MAX_COUNTERS; counter++) {
        struct sampler_rate *rate = rate_of(multiplexing, event->cpu, counter);
        if (rate->throttled_tid == event->tid)
            end_throttle(&multiplexing->counters[counter], rate, event->time, tick);
    }
}

void multiplexing_add(struct multiplexing *multiplexing, const struct event *event, bool is_own,
                      uint64_t tick)
{
    if (event->kind == EVENT_SAMPLE || event->kind == EVENT_COUNT) {
        on_sample(multiplexing, event, is_own, tick);
    } else if (event->kind == EVENT_THROTTLE) {
        multiplexing->has_seen_throttle = true;
        on_throttle(multiplexing, event, is_own, tick);
    } else if (multiplexing->has_seen_throttle &&
               (event->kind == EVENT_SWITCH_OUT || event->kind == EVENT_EXIT)) {
        on_leaving_cpu(multiplexing, event, tick);
    }
}

static uint64_t sum_time_running(const struct event_list *event_list, uint32_t planned,
                                 const struct planned_event *on_cpus_of)
{
    uint64_t sum = event_list->plan->events.items[planned].time_on_threads;
    ARRAY_FOR_EACH (event, &event_list->events)
        if (event->planned == planned && planned_event_runs_on(on_cpus_of, event->cpu))
            sum += open_event_read(event).running;
    return sum;
}

/*
 * time_enabled cannot say what was wanted. A thread's event for one CPU is enabled wherever the
 * thread runs, so a sum is too large; but a child that exits may leave that time unreported, so the
 * largest is too small. The time_reference follows the same target and needs no hardware.
 */
struct counter_times multiplexing_read(const struct event_list *event_list, uint32_t planned)
{
    const struct planned_event *event = &event_list->plan->events.items[planned];
    uint64_t wanted = sum_time_running(event_list, event->time_reference, event);
    return (struct counter_times){wanted, sum_time_running(event_list, planned, event)};
}

double multiplexing_advance(struct counter_multiplexing *counter, struct counter_times total)
{
    uint64_t wanted = excess(total.wanted, counter->total.wanted);
    uint64_t counted = excess(total.counted, counter->total.counted);
    /* The readings are not of one instant, so a small difference means nothing. */
    double factor =
        counted && wanted > counted + counted / 100 ? (double)wanted / (double)counted : 1;
    if (counter->samples_in_batch)
        factor *= 1 + counter->withheld_in_batch / (double)counter->samples_in_batch;
    counter->total = total;
    counter->samples_in_batch = 0;
    counter->withheld_in_batch = 0;
    return factor;
}

/* Throttling stops a hardware counter or a clock. Any other event is counted throughout. */
static bool is_left_to_reconciler(const struct event_source *source)
{
    return source->role == ROLE_USER_EVENT && !event_is_hardware(&source->attr) &&
           !event_is_clock(&source->attr);
}

void multiplexing_apply(struct multiplexing *multiplexing, const struct event_list *event_list,
                        struct ledger *ledger)
{
    for (uint32_t i = 0; i < event_list->plan->events.count; i++) {
        const struct event_source *source = &event_list->plan->events.items[i].source;
        bool is_hardware = event_is_hardware(&source->attr);
        if (source->counter == COUNTER_TIME || source->role == ROLE_SIDEBAND ||
            is_left_to_reconciler(source) ||
            event_list->plan->events.items[i].demand == RUNS_AS_STAND_IN)
            continue;
        struct counter_times total =
            is_hardware ? multiplexing_read(event_list, i) : (struct counter_times){0};
        ledger_scale_counter(ledger, source->counter,
                             multiplexing_advance(&multiplexing->counters[source->counter], total));
    }
}

static void warn_of_counter(const struct counter_multiplexing *counter,
                            const struct planned_event *event, uint64_t running,
                            struct recording *recording)
{
    const struct perf_event_attr *attr = &event->source.attr;
    struct counter_times total = counter->total;
    /* No processor takes 100 ns a cycle or an instruction, so by now there had to be samples. */
    bool must_count = attr->type == PERF_TYPE_HARDWARE && !attr->exclude_user &&
                      !attr->exclude_host && !(event->spec && event->spec->cpus.count) &&
                      attr->config <= PERF_COUNT_HW_INSTRUCTIONS &&
                      running / 100 > attr->sample_period;
    if (must_count && !counter->samples)
        recording_warn(recording, event->name,
                       NO_CPI "the %s counter opened but gave no samples; stop other "
                              "profilers, or check the VM's virtual PMU",
                       event->name);
    else if (counter->throttled > running / 100)
        recording_warn(recording, event->name,
                       "the kernel throttled %s for %.0f ms, and its samples are scaled to make "
                       "up for it; sample less often with %s",
                       event->name, to_milliseconds(counter->throttled),
                       event->source.counter == COUNTER_TIME || attr->freq ? "-F" : "-c");
    else if (total.wanted > LEAST_TIME_TO_JUDGE && total.counted < total.wanted - total.wanted / 20)
        recording_warn(recording, event->name,
                       "%s shared its hardware counter and ran %.0f%% of the time, so its counts "
                       "are scaled; stop other profilers for exact ones",
                       event->name, 100 * (double)total.counted / (double)total.wanted);
}

void multiplexing_warn(const struct multiplexing *multiplexing, const struct plan *plan,
                       uint64_t running, struct recording *recording)
{
    ARRAY_FOR_EACH (event, &plan->events)
        if ((event->source.role == ROLE_SAMPLER && event->demand != RUNS_AS_STAND_IN) ||
            (event->source.role == ROLE_USER_EVENT && !is_left_to_reconciler(&event->source)))
            warn_of_counter(&multiplexing->counters[event->source.counter], event, running,
                            recording);
}

void multiplexing_free(struct multiplexing *multiplexing)
{
    ARRAY_FREE(&multiplexing->rates);
}
