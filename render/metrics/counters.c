#include "counters.h"

#include <stdio.h>

#include "analysis/causes/causes.h"
#include "attribute/attribution.h"
#include "model/catalog_copy.h"

/* A counter cannot be corrected later, so time without a stack waits this long for one. */
#define STACK_PATIENCE (2 * SECOND)

struct wait_place {
    struct wait_place_key {
        uint32_t state;
        stack_id stack;
    } key;
    enum cause cause;
    uint64_t unjudged_time;
};

struct live_thread {
    thread_id id;
    uint64_t last_seen;
};

struct listener_log {
    struct latency_histogram latencies, withdrawn;
    bool has_changed;
};

struct metric_counters {
    struct sink sink;
    struct consumer consumer;
    const struct catalog *catalog;
    const struct recording *recording;
    const struct selection *selection;
    struct metric_counts *counts;
    struct attribution *attribution; /* of waits alone */
    struct table places, threads;
    uint32_t judged; /* so many of the places have their cause */
    uint64_t next_sweep;
    struct listener_log listeners[MOST_LISTENERS + 1];
};

static struct metric_counters *counters_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct metric_counters, sink);
}

static struct sink *attribution_of(struct sink *sink)
{
    return attribution_sink(counters_of(sink)->attribution);
}

static void skip_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    (void)consumer, (void)whole, (void)inside;
}

static void add_wait(struct consumer *consumer, const struct sample_row *row)
{
    struct metric_counters *counters = CONTAINER_OF(consumer, struct metric_counters, consumer);
    struct wait_place *place =
        table_insert(&counters->places, &(struct wait_place_key){row->state, row->stack}, NULL);
    if (table_index(&counters->places, place) < counters->judged)
        counters->counts->waits[place->cause] += row->value;
    else
        place->unjudged_time += row->value;
}

/* A cause depends on the state and the stack alone, so the rules see each place once. */
static void judge_new_places(struct metric_counters *counters)
{
    struct table *places = &counters->places;
    if (counters->judged == places->count)
        return;
    CLEANUP(profile_cleanup) struct profile *profile = profile_for_verdicts(counters->selection);
    CLEANUP(catalog_copy_forget) struct catalog_copy copy = {counters->catalog, profile->catalog};
    for (uint32_t i = counters->judged; i < places->count; i++)
        copy_stack(&copy, ((struct wait_place *)table_at(places, i))->key.stack);
    paths_build(&profile->paths, profile->catalog, counters->selection);
    for (; counters->judged < places->count; counters->judged++) {
        struct wait_place *place = table_at(places, counters->judged);
        path_id path = profile->paths.of_stack[copy_stack(&copy, place->key.stack)];
        place->cause = profile_verdict(profile, place->key.state, path).cause;
        counters->counts->waits[place->cause] += place->unjudged_time;
    }
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    struct metric_counters *counters = counters_of(sink);
    for (enum state state = 0; state < STATE_COUNT; state++)
        counters->counts->time[state] += row->time[state];
    counters->counts->waits[CAUSE_RUN_QUEUE] += row->time[STATE_RUNNABLE];
    struct live_thread *thread = table_insert(&counters->threads, &row->thread, NULL);
    thread->last_seen = greater(thread->last_seen, row->start + row->span);
    struct totals_row waits = *row;
    waits.time[STATE_RUNNING] = waits.time[STATE_RUNNABLE] = 0;
    attribution_of(sink)->totals(attribution_of(sink), &waits);
}

static void take_episode(struct sink *sink, const struct episode_row *row)
{
    if (row->kind == EPISODE_WAIT)
        attribution_of(sink)->episode(attribution_of(sink), row);
}

/* Attribution would hold a wait until it ends, but only a missing stack is worth that. */
static void take_sample(struct sink *sink, const struct sample_row *row)
{
    if (row->counter != COUNTER_TIME)
        return;
    if (row->stack == STACK_LOST)
        counters_of(sink)->counts->lost += row->value;
    if (!state_awaits_waker(row->state))
        return;
    struct sample_row ours = *row;
    if ((row->flags & SAMPLE_OPEN) &&
        (row->stack != STACK_UNSEEN || row->length >= STACK_PATIENCE)) {
        ours.flags &= ~(uint32_t)SAMPLE_OPEN;
        take_episode(sink, &(struct episode_row){
                               .thread = row->thread, .kind = EPISODE_WAIT, .stack = row->stack});
    }
    attribution_of(sink)->sample(attribution_of(sink), &ours);
}

static size_t listener_index(struct metric_counts *counts, const char *address)
{
    size_t index = 0, room = sizeof(counts->listeners[0].address);
    while (index < counts->listener_count && strcmp(counts->listeners[index].address, address) != 0)
        index++;
    if (index < counts->listener_count)
        return index;
    /* No two may have one label, or the whole scrape is refused. */
    size_t named = counts->listener_count;
    for (size_t i = 0; i < counts->listener_count; i++)
        named -= !strcmp(counts->listeners[i].address, OTHER_LISTENERS);
    if (strcmp(address, OTHER_LISTENERS) != 0 &&
        (named == MOST_LISTENERS || strlen(address) >= room))
        return listener_index(counts, OTHER_LISTENERS);
    snprintf(counts->listeners[counts->listener_count++].address, room, "%s", address);
    return index;
}

static void take_requests(struct sink *sink, const struct requests_row *row)
{
    struct metric_counters *counters = counters_of(sink);
    size_t index =
        listener_index(counters->counts, catalog_string(counters->catalog, row->listener));
    struct listener_log *log = &counters->listeners[index];
    latency_histogram_merge(&log->latencies, &row->latencies);
    latency_histogram_merge(&log->withdrawn, &row->withdrawn);
    log->has_changed = true;
    counters->counts->listeners[index].untimed_connections += row->untimed_connections;
}

/*
 * A report takes back requests that turn out to be streams, and all where most do. A counter cannot
 * fall, so it stands still until the report's figure has caught up.
 */
static void count_requests(struct listener_counts *counts, const struct listener_log *log)
{
    if (2 * log->withdrawn.count > log->latencies.count)
        return;
    struct latency_histogram kept = {0};
    latency_histogram_merge(&kept, &log->latencies);
    latency_histogram_subtract(&kept, &log->withdrawn);
    uint64_t buckets[BUCKET_COUNT] = {0};
    for (unsigned band = 0; band < kept.counts.count; band++)
        buckets[bucket_of_band(band)] += kept.counts.items[band];
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++)
        counts->buckets[bucket] = greater(counts->buckets[bucket], buckets[bucket]);
    counts->time = greater(counts->time, kept.sum);
    ARRAY_FREE(&kept.counts);
}

static bool has_overdue_time(const struct attribution *attribution, thread_id id, uint64_t until)
{
    for (enum state state = 0; state < STATE_COUNT; state++) {
        const struct thread_share *share = attribution_share(attribution, id, state);
        if (share && share->pending.time && share->pending.start + STACK_PATIENCE < until)
            return true;
    }
    return false;
}

/* Settles the threads that have ended, and those whose time has found no stack. */
static void sweep_threads(struct metric_counters *counters, uint64_t until)
{
    struct attribution *attribution = counters->attribution;
    number_list settled = {0};
    for (uint32_t i = 0; i < counters->threads.count; i++) {
        const struct live_thread *thread = table_at(&counters->threads, i);
        if (has_overdue_time(attribution, thread->id, until))
            attribution_drain_thread(attribution, thread->id);
        if (thread->last_seen + STACK_PATIENCE / 2 < until ||
            has_overdue_time(attribution, thread->id, until))
            ARRAY_PUSH(&settled, thread->id);
    }
    attribution_end_threads(attribution, counters->catalog, &settled);
    ARRAY_FOR_EACH (id, &settled)
        table_remove(&counters->threads, id);
    ARRAY_FREE(&settled);
    counters->next_sweep = until + STACK_PATIENCE / 2;
}

static struct error *flush(struct sink *sink, uint64_t until)
{
    struct metric_counters *counters = counters_of(sink);
    TRY(attribution_of(sink)->flush(attribution_of(sink), until));
    if (until >= counters->next_sweep)
        sweep_threads(counters, until);
    judge_new_places(counters);
    for (size_t i = 0; i < counters->counts->listener_count; i++) {
        if (counters->listeners[i].has_changed)
            count_requests(&counters->counts->listeners[i], &counters->listeners[i]);
        counters->listeners[i].has_changed = false;
    }
    counters->counts->recorded = excess(until, counters->recording->begin);
    return NULL;
}

static void start_afresh(struct metric_counters *counters)
{
    attribution_free(counters->attribution);
    counters->attribution =
        attribution_new((struct attribution_options){0}, counters->recording, &counters->consumer);
    table_free(&counters->places);
    table_free(&counters->threads);
    counters->judged = 0;
}

static struct error *forget(struct sink *sink)
{
    struct metric_counters *counters = counters_of(sink);
    TRY(attribution_finish(counters->attribution, counters->catalog));
    judge_new_places(counters);
    start_afresh(counters);
    return NULL;
}

struct metric_counters *metric_counters_new(const struct catalog *catalog,
                                            const struct recording *recording,
                                            const struct selection *selection,
                                            struct metric_counts *counts)
{
    struct metric_counters *counters = NEW(struct metric_counters);
    *counters = (struct metric_counters){
        .sink = {take_totals, take_sample, take_episode, .flush = flush, .forget = forget,
                 .requests = take_requests},
        .consumer = {skip_totals, add_wait},
        .catalog = catalog,
        .recording = recording,
        .selection = selection,
        .counts = counts,
        .places = TABLE_OF(struct wait_place, key),
        .threads = TABLE_OF(struct live_thread, id),
    };
    start_afresh(counters);
    return counters;
}

struct sink *metric_counters_sink(struct metric_counters *counters)
{
    return &counters->sink;
}

void metric_counters_free(struct metric_counters *counters)
{
    if (!counters)
        return;
    attribution_free(counters->attribution);
    table_free(&counters->places);
    table_free(&counters->threads);
    for (size_t i = 0; i < COUNT_OF(counters->listeners); i++) {
        ARRAY_FREE(&counters->listeners[i].latencies.counts);
        ARRAY_FREE(&counters->listeners[i].withdrawn.counts);
    }
    free(counters);
}
