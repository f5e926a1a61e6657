/* One side of a comparison, and how well the time of each of its stacks is known. */
#include <math.h>

#include "analysis/causes/causes.h"
#include "comparison.h"
#include "model/forwarding_sink.h"
#include "model/read_filter.h"
#include "query/event_choice.h"
#include "query/retirement.h"

struct wait_key {
    thread_id thread;
    uint32_t state, stack_or_path;
};

struct wait_rows {
    struct wait_key key;
    struct event_count exact, sampled;
};

/* The sum over ended threads, for each of which it was worked out separately. */
struct retired_variance {
    struct row_key key;
    double variance;
};

/* A profile does not say which waits were measured and which sampled, but its rows do. */
struct watcher {
    struct consumer consumer; /* takes no rows: attribution has rescaled them by then */
    struct forwarding_sink forwarder;
    struct read_filter read_filter;
    const struct selection *selection;
    const struct recording *recording;
    struct table waits, retired;
    bool saw_untimed; /* a connection is counted once, and may go on in a later range */
};

/* A bad range fails elsewhere. */
static struct time_range range_of(const struct watcher *watcher)
{
    struct time_range range = {0};
    error_free(selection_range(watcher->selection, watcher->recording, &range));
    return range;
}

static void watch_sample(struct sink *sink, const struct sample_row *row)
{
    struct watcher *watcher = CONTAINER_OF(sink, struct watcher, forwarder.sink);
    if (row->counter == COUNTER_TIME && row->state != STATE_RUNNING) {
        struct sample_row part = clip_sample(row, range_of(watcher));
        struct wait_rows *rows = table_insert(
            &watcher->waits, &(struct wait_key){row->thread, row->state, row->stack}, NULL);
        event_count_add(row->flags & SAMPLE_EXACT ? &rows->exact : &rows->sampled,
                        (struct event_count){part.samples, part.value});
    }
    watcher->forwarder.next->sample(watcher->forwarder.next, row);
}

static void watch_requests(struct sink *sink, const struct requests_row *row)
{
    struct watcher *watcher = CONTAINER_OF(sink, struct watcher, forwarder.sink);
    watcher->saw_untimed |=
        row->untimed_connections && !selection_picks_threads(watcher->selection);
    sink_add_requests(watcher->forwarder.next, row);
}

static struct table waits_by_path(const struct table *by_stack, const struct profile *profile)
{
    struct table by_path = TABLE_OF(struct wait_rows, key);
    for (uint32_t i = 0; i < by_stack->count; i++) {
        const struct wait_rows *rows = table_at(by_stack, i);
        struct wait_key key = rows->key;
        key.stack_or_path = profile->paths.of_stack[key.stack_or_path];
        struct wait_rows *sum = table_insert(&by_path, &key, NULL);
        event_count_add(&sum->exact, rows->exact);
        event_count_add(&sum->sampled, rows->sampled);
    }
    return by_path;
}

/*
 * Measured waits have no sampling error, but how many fall into a recording is chance. They count
 * as a sample for each millisecond, or for each wait if that is more, so that one long wait shows.
 */
static double wait_variance(struct event_count selected, const struct wait_rows *rows)
{
    double time = (double)selected.count, mean = time / (double)selected.samples;
    if (!rows || !rows->sampled.count)
        return time * fmin(mean, MILLISECOND);
    double share = (double)rows->sampled.count / (double)(rows->sampled.count + rows->exact.count);
    double sampled_mean = (double)rows->sampled.count / fmax(1, (double)rows->sampled.samples);
    /* A weight is only in proportion to the time that it was given. */
    if (!rows->exact.count)
        sampled_mean = mean;
    return time * (share * sampled_mean + (1 - share) * fmin(mean, MILLISECOND));
}

static double variance_of(struct event_count time, enum state state, bool is_sampled,
                          const struct wait_rows *rows)
{
    if (!time.samples)
        return 0;
    /* The stack at a preemption is as random as that of a clock sample. */
    return state == STATE_RUNNING || state == STATE_RUNNABLE || is_sampled
               ? pow((double)time.count, 2) / (double)time.samples
               : wait_variance(time, rows);
}

static void set_variances(struct run_stack *stacks, const struct profile *profile,
                          const struct watcher *watcher)
{
    CLEANUP(table_free) struct table waits = waits_by_path(&watcher->waits, profile);
    bool is_sampled = profile->is_untimed || view_overlaps(profile->view);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        struct wait_key key = {stack->key.thread, stack->key.state, stack->key.path};
        if (!profile->threads.items[key.thread].is_group)
            stacks[i].variance = variance_of(stack->events[COUNTER_TIME], key.state, is_sampled,
                                             table_find(&waits, &key));
    }
    for (uint32_t i = 0; i < watcher->retired.count; i++) {
        const struct retired_variance *row = table_at(&watcher->retired, i);
        struct profile_stack_key key = profile_stack_key(profile, row->key.thread, row->key.state,
                                                         row->key.stack, row->key.waker);
        const struct profile_stack *stack = table_find(&profile->stacks, &key);
        if (stack)
            stacks[table_index(&profile->stacks, stack)].variance += row->variance;
    }
}

static enum part part_of(enum state state, const struct verdict *verdict)
{
    if (state == STATE_RUNNING)
        return PART_ON_CPU;
    if (state == STATE_RUNNABLE)
        return PART_RUN_QUEUE;
    return verdict->is_idle ? PART_IDLE : PART_WAITING;
}

static path_id path_to_site(const struct profile *profile, path_id path, string_id site)
{
    while (path != PATH_EMPTY && paths_at(&profile->paths, path)->key.name != site)
        path = paths_at(&profile->paths, path)->key.caller;
    return path;
}

static void set_parts_and_sites(struct run_stack *stacks, const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack_key *key = &profile_stack(profile, i)->key;
        /* A running stack has the site that it would have if it were preempted. */
        struct verdict verdict = profile_verdict(
            profile, key->state == STATE_RUNNING ? STATE_RUNNABLE : key->state, key->path);
        stacks[i].part = part_of(key->state, &verdict);
        stacks[i].site = path_to_site(profile, key->path, verdict.site);
    }
}

static void add_retired(struct watcher *watcher, const struct retirement *retirement,
                        struct row_key key, double variance)
{
    key.thread = new_thread_id(retirement, key.thread);
    key.waker = retirement->ids.wakers.items[key.waker];
    ((struct retired_variance *)table_insert(&watcher->retired, &key, NULL))->variance += variance;
}

static void retire_rows(struct watcher *watcher, const struct retirement *retirement)
{
    counter_id weight = retirement->weight;
    bool is_count = weight && !event_is_clock(catalog_counter_name(retirement->catalog, weight));
    for (uint32_t i = 0; i < retirement->rows->count; i++) {
        const struct row_sum *row = row_sums_at(retirement->rows, i);
        struct wait_key key = {row->key.thread, row->key.state, row->key.stack};
        if (is_retired(retirement, key.thread) && !retirement->threads[key.thread].is_group)
            add_retired(watcher, retirement, row->key,
                        variance_of(row->events[weight], key.state, is_count,
                                    table_find(&watcher->waits, &key)));
    }
}

static void retire(struct consumer *consumer, const struct retirement *retirement)
{
    struct watcher *watcher = CONTAINER_OF(consumer, struct watcher, consumer);
    CLEANUP(table_free) struct table retired = table_take(&watcher->retired);
    for (uint32_t i = 0; i < retired.count; i++) {
        const struct retired_variance *row = table_at(&retired, i);
        add_retired(watcher, retirement, row->key, row->variance);
    }
    if (retirement_has_weights(retirement, watcher->selection))
        retire_rows(watcher, retirement);
    CLEANUP(table_free) struct table waits = table_take(&watcher->waits);
    for (uint32_t i = 0; i < waits.count; i++) {
        struct wait_rows rows = *(struct wait_rows *)table_at(&waits, i);
        if (is_retired(retirement, rows.key.thread))
            continue;
        rows.key.thread = new_thread_id(retirement, rows.key.thread);
        *(struct wait_rows *)table_insert(&watcher->waits, &rows.key, NULL) = rows;
    }
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    (void)catalog;
    struct watcher *watcher = NEW(struct watcher);
    watcher->selection = selection;
    watcher->retired = TABLE_OF(struct retired_variance, key);
    watcher->waits = TABLE_OF(struct wait_rows, key);
    return &watcher->consumer;
}

static void begin_input(struct consumer *consumer, const struct recording *recording)
{
    CONTAINER_OF(consumer, struct watcher, consumer)->recording = recording;
}

static enum need tell_need(struct read_filter *read_filter, uint64_t begin, uint64_t until)
{
    struct watcher *watcher = CONTAINER_OF(read_filter, struct watcher, read_filter);
    struct read_filter *next = watcher->forwarder.next->read_filter;
    enum need need = next->need(next, begin, until);
    if (need == NEED_ROWS || need == NEED_SUMS)
        return NEED_ROWS;
    bool may_find_untimed =
        !watcher->saw_untimed && begin < range_of(watcher).from &&
        !strcmp(recording_fact(watcher->recording, FACT_REQUESTS) ?: "", REQUESTS_TIMED);
    return may_find_untimed ? NEED_SUMS : need;
}

static void pass_unread_time(struct read_filter *read_filter, thread_id thread,
                             const uint64_t time[STATE_COUNT])
{
    struct read_filter *next =
        CONTAINER_OF(read_filter, struct watcher, read_filter)->forwarder.next->read_filter;
    next->unread_time(next, thread, time);
}

static void pass_unread_events(struct read_filter *read_filter, counter_id counter,
                               uint64_t samples, uint64_t value)
{
    struct read_filter *next =
        CONTAINER_OF(read_filter, struct watcher, read_filter)->forwarder.next->read_filter;
    next->unread_events(next, counter, samples, value);
}

static struct sink *intercept(struct consumer *consumer, struct sink *next)
{
    struct watcher *watcher = CONTAINER_OF(consumer, struct watcher, consumer);
    watcher->forwarder = forwarding_sink_to(next);
    watcher->forwarder.sink.sample = watch_sample;
    watcher->forwarder.sink.requests = watch_requests;
    if (next->read_filter) {
        watcher->read_filter = (struct read_filter){tell_need, pass_unread_time, pass_unread_events,
                                                    next->read_filter->listener};
        watcher->forwarder.sink.read_filter = &watcher->read_filter;
    }
    return &watcher->forwarder.sink;
}

static void destroy(struct consumer *consumer)
{
    struct watcher *watcher = CONTAINER_OF(consumer, struct watcher, consumer);
    table_free(&watcher->waits);
    table_free(&watcher->retired);
    free(watcher);
}

const struct analysis_ops variance_analysis = {.create = create,
                                               .begin_input = begin_input,
                                               .intercept = intercept,
                                               .retire = retire,
                                               .destroy = destroy,
                                               .applies_to_events = true};

void run_set_profile(struct run *run, struct profile *profile)
{
    run->profile = profile;
    /* From here on only its paths are read. */
    trie_free(&profile->catalog->stacks);
    run->stacks = allocate(profile->stacks.count, sizeof(*run->stacks));
    const struct watcher *watcher = PROFILE_ANALYSIS(profile, &variance_analysis, struct watcher);
    set_variances(run->stacks, profile, watcher);
    set_parts_and_sites(run->stacks, profile);
    const struct request_sums *sums = profile_requests(profile_timed(profile));
    run->requests = sums && sums->all.latencies.count ? &sums->all : NULL;
    run->has_untimed_traffic = watcher->saw_untimed || (sums && sums->all.untimed_connections);
}

void run_drop_stacks(struct run *run)
{
    table_free(&run->profile->stacks);
    /* A profile that an event weighs only borrows the paths. */
    trie_free(&(run->profile->timed ?: run->profile)->paths.trie);
    run->profile->paths.trie = (struct trie){0};
    free(TAKE(run->stacks));
}

void run_free(struct run *run)
{
    profile_free(run->profile);
    free(run->stacks);
}
