#include "true_periods.h"

struct latest_count {
    struct counter_key {
        uint32_t source, cpu;
        uint32_t tid; /* 0 if the counter is the CPU's */
    } key;
    uint8_t generation;
    uint64_t count;
};

uint64_t true_period(struct true_periods *periods, const struct plan *plan,
                     const struct event *event, bool follows_gap)
{
    if (!event->readings.count)
        return event->sample.value;
    if (!periods->latest.key_size)
        periods->latest = TABLE_OF(struct latest_count, key);
    bool is_of_thread = plan->events.items[event->source].scope == SCOPE_THREAD;
    struct counter_key key = {event->source, event->cpu, is_of_thread ? event->tid : 0};
    struct latest_count *latest = table_insert(&periods->latest, &key, NULL);
    if (event->generation < latest->generation)
        return event->sample.value;
    uint64_t count = event->readings.words[0];
    bool is_new = event->generation > latest->generation || count < latest->count;
    uint64_t step = is_new ? count : count - latest->count;
    *latest = (struct latest_count){key, event->generation, count};
    return follows_gap && step > event->sample.value ? event->sample.value : step;
}

void true_periods_forget(struct true_periods *periods, const struct plan *plan,
                         const number_list *cpus, uint32_t tid)
{
    for (uint32_t source = 0; periods->latest.count && source < plan->events.count; source++) {
        const struct perf_event_attr *attr = &plan->events.items[source].source.attr;
        if (!attr->inherit || !(attr->sample_type & PERF_SAMPLE_READ))
            continue;
        ARRAY_FOR_EACH (cpu, cpus)
            table_remove(&periods->latest, &(struct counter_key){source, *cpu, tid});
    }
}

void true_periods_free(struct true_periods *periods)
{
    table_free(&periods->latest);
}
