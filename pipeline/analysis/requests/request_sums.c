#include "request_sums.h"

#include "base/ranking.h"

static struct request_sums *sums_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct request_sums, consumer);
}

/* Latencies are kept for each listener and not for each thread, so a listener stays whole. */
static bool has_selected_reader(const struct request_sums *sums, const struct requests_row *row)
{
    if (!selection_picks_threads(sums->selection))
        return true;
    ARRAY_FOR_EACH (reader, &row->readers)
        if (selection_keeps_thread(sums->selection, sums->catalog, reader->thread))
            return true;
    return false;
}

static struct request_activity activity_of(struct catalog *catalog, const struct request_part *part)
{
    struct request_activity activity = {part->phase, part->state, part->stack ?: STACK_UNSEEN};
    if (state_awaits_waker(part->state)) {
        activity.waker_name = waker_name(catalog, part->waker);
        activity.waker_stack = catalog_waker(catalog, part->waker)->stack;
    }
    return activity;
}

static int compare_slow(const void *a, const void *b)
{
    const struct slow_request *one = a, *other = b;
    return COMPARE(other->latency, one->latency) ?: COMPARE(one->start, other->start);
}

static void keep_if_slow(struct request_sums *sums, string_id listener,
                         const struct request *request)
{
    if (sums->slowest.count == SLOWEST_REQUESTS) {
        struct slow_request *last = &sums->slowest.items[SLOWEST_REQUESTS - 1];
        if (request->latency <= last->latency)
            return;
        ARRAY_FREE(&last->parts);
        sums->slowest.count--;
    }
    struct task_key reader = catalog_thread(sums->catalog, request->thread)->key;
    struct slow_request slow = {request->start, request->latency, 0,
                                reader.number,  reader.input,     listener};
    ARRAY_FOR_EACH (part, &request->parts) {
        slow.queued += part->phase == PHASE_QUEUED ? part->length : 0;
        ARRAY_PUSH(&slow.parts, {{0, activity_of(sums->catalog, part)}, (double)part->length});
    }
    ARRAY_PUSH(&sums->slowest, slow);
    ARRAY_SORT(&sums->slowest, compare_slow);
}

static void add_request(struct request_sums *sums, const struct request *request)
{
    uint32_t stratum = latency_band_of(request->latency) / BANDS_PER_STRATUM;
    sums->counts[stratum] += (double)request->count;
    ARRAY_FOR_EACH (part, &request->parts) {
        struct activity_time_key key = {stratum, activity_of(sums->catalog, part)};
        struct activity_time *sum = table_insert(&sums->activities, &key, NULL);
        sum->time += (double)scale(part->length, request->time, request->latency);
    }
}

static void add_counts(struct listener_sums *sums, const struct requests_row *row)
{
    latency_histogram_merge(&sums->latencies, &row->latencies);
    latency_histogram_merge(&sums->withdrawn, &row->withdrawn);
    sums->measured += row->measured;
    sums->untimed_connections += row->untimed_connections;
}

static void add_row(struct request_sums *sums, const struct requests_row *row)
{
    add_counts(table_insert(&sums->by_address, &row->listener, NULL), row);
    ARRAY_FOR_EACH (request, &row->requests)
        add_request(sums, request);
}

static void add_whole_row(struct request_sums *sums, const struct requests_row *row)
{
    add_row(sums, row);
    ARRAY_FOR_EACH (request, &row->requests)
        keep_if_slow(sums, row->listener, request);
}

/* A histogram cannot be cut, so it is made anew from the explained requests in the range. */
static void add_cut_row(struct request_sums *sums, const struct requests_row *row,
                        struct time_range range)
{
    struct requests_row inside = {.listener = row->listener,
                                  .untimed_connections = row->untimed_connections,
                                  .withdrawn = row->withdrawn};
    double owed = 0.5;
    ARRAY_FOR_EACH (request, &row->requests) {
        struct request part = *request;
        uint64_t mean = request->time / request->count;
        owed += (double)request->count * request_share(request, row, range);
        part.count = (uint64_t)owed;
        part.time = mean * part.count;
        owed -= (double)part.count;
        if (!part.count)
            continue;
        latency_histogram_add(&inside.latencies, mean, part.count);
        ARRAY_PUSH(&inside.requests, part);
        /* It may stand for requests in the range, and yet lie outside itself. */
        uint64_t end = request->start + request->latency;
        if (range.from <= end && end < range.to)
            keep_if_slow(sums, row->listener, request);
    }
    inside.measured = scale(row->measured, inside.latencies.count, row->latencies.count);
    add_row(sums, &inside);
    ARRAY_FREE(&inside.requests);
    ARRAY_FREE(&inside.latencies.counts);
}

static void take_requests(struct consumer *consumer, const struct requests_row *row)
{
    struct request_sums *sums = sums_of(consumer);
    struct time_range range = {0};
    error_free(selection_range(sums->selection, sums->recording, &range));
    double share = has_selected_reader(sums, row) ? requests_row_share(row, range) : 0;
    if (share == 1)
        add_whole_row(sums, row);
    else if (share > 0)
        add_cut_row(sums, row, range);
}

static void begin_input(struct consumer *consumer, const struct recording *recording)
{
    sums_of(consumer)->recording = recording;
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    struct request_sums *sums = NEW(struct request_sums);
    *sums = (struct request_sums){{.requests = take_requests},
                                  .by_address = TABLE_OF(struct listener_sums, address),
                                  .activities = TABLE_OF(struct activity_time, key),
                                  .selection = selection,
                                  .catalog = catalog};
    return &sums->consumer;
}

static void retire(struct consumer *consumer, const struct retirement *retirement)
{
    (void)consumer, (void)retirement;
}

static int compare_listeners(const void *a, const void *b)
{
    const struct listener_sums *one = a, *other = b;
    return COMPARE(other->latencies.count, one->latencies.count)
               ?: COMPARE(one->address, other->address);
}

/* Where most replies went on, those that have not yet done so cannot be believed either. */
static void apply_withdrawals(struct listener_sums *listener)
{
    uint64_t count = listener->latencies.count;
    bool are_streams = 2 * listener->withdrawn.count > count;
    latency_histogram_subtract(&listener->latencies,
                               are_streams ? &listener->latencies : &listener->withdrawn);
    listener->measured = excess(listener->measured, count - listener->latencies.count);
}

static void drop_withdrawn_slowest(struct request_sums *sums)
{
    size_t kept = 0;
    ARRAY_FOR_EACH (request, &sums->slowest) {
        const struct listener_sums *listener = table_find(&sums->by_address, &request->listener);
        if (listener && latency_band_of(request->latency) >= listener->latencies.counts.count &&
            listener->withdrawn.count)
            ARRAY_FREE(&request->parts);
        else
            sums->slowest.items[kept++] = *request;
    }
    sums->slowest.count = kept;
}

static void finish(struct consumer *consumer, struct profile *profile)
{
    (void)profile;
    struct request_sums *sums = sums_of(consumer);
    for (uint32_t i = 0; i < sums->by_address.count; i++) {
        struct listener_sums *listener = table_at(&sums->by_address, i);
        apply_withdrawals(listener);
        add_counts(&sums->all,
                   &(struct requests_row){.latencies = listener->latencies,
                                          .measured = listener->measured,
                                          .untimed_connections = listener->untimed_connections});
    }
    drop_withdrawn_slowest(sums);
    RANK_TABLE(&sums->listeners, &sums->by_address, compare_listeners, RANK_ALL);
}

static void destroy(struct consumer *consumer)
{
    struct request_sums *sums = sums_of(consumer);
    for (uint32_t i = 0; i < sums->by_address.count; i++) {
        struct listener_sums *listener = table_at(&sums->by_address, i);
        ARRAY_FREE(&listener->latencies.counts);
        ARRAY_FREE(&listener->withdrawn.counts);
    }
    ARRAY_FREE(&sums->all.latencies.counts);
    ARRAY_FREE(&sums->all.withdrawn.counts);
    table_free(&sums->by_address);
    ARRAY_FREE(&sums->listeners);
    ARRAY_FOR_EACH (request, &sums->slowest)
        ARRAY_FREE(&request->parts);
    ARRAY_FREE(&sums->slowest);
    table_free(&sums->activities);
    free(sums);
}

const struct analysis_ops request_sums_analysis = {.create = create,
                                                   .begin_input = begin_input,
                                                   .retire = retire,
                                                   .finish = finish,
                                                   .destroy = destroy};

const struct request_sums *profile_requests(const struct profile *profile)
{
    const struct request_sums *sums =
        PROFILE_ANALYSIS(profile, &request_sums_analysis, struct request_sums);
    return sums && (sums->all.latencies.count || sums->all.untimed_connections) ? sums : NULL;
}
