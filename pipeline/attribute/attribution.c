#include "attribution.h"

#include "clip.h"
#include "model/read_filter.h"
#include "open_rows.h"
#include "thread_shares.h"

/* Time in the range takes no stack from a batch that is further outside it. */
#define DONOR_REACH (5 * SECOND)

struct attributed_thread {
    struct thread_share *shares[STATE_COUNT]; /* NULL for a state that it has not been in */
    size_t first_open[STATE_COUNT]; /* the batch's rows before this one belong to ended episodes */
    struct open_rows open[EPISODE_KIND_COUNT];
    bool is_open[EPISODE_KIND_COUNT];    /* an episode has had rows, and has not ended */
    bool is_awaited[EPISODE_KIND_COUNT]; /* and it was open in the range */
    bool in_batch;
    struct spare_weights *merged; /* by state, if it stands for ended threads; else NULL */
};

typedef ARRAY(struct attributed_thread *) thread_list;

struct attribution {
    struct sink sink;
    struct read_filter read_filter;
    struct consumer holder; /* between the shares and `consumer` */
    struct attribution_options options;
    const struct recording *recording;
    struct consumer *consumer;
    thread_list threads; /* by thread_id; NULL for one without rows */
    thread_list batch_threads;
    ARRAY(struct totals_row) batch_totals;
    ARRAY(struct event_count) events; /* by counter_id, whatever the range */
    uint64_t batch_begin;
    size_t awaited[EPISODE_KIND_COUNT];
};

static struct error *resolve_range(const struct attribution *attribution, struct time_range *range)
{
    return time_range_resolve(*attribution->options.from, *attribution->options.to,
                              attribution->recording, range);
}

static struct attributed_thread *thread_of(struct attribution *attribution, thread_id id)
{
    ARRAY_EXTEND(&attribution->threads, (size_t)id + 1);
    if (!attribution->threads.items[id])
        attribution->threads.items[id] = NEW(struct attributed_thread);
    return attribution->threads.items[id];
}

static struct attributed_thread *join_batch(struct attribution *attribution, thread_id id)
{
    struct attributed_thread *thread = thread_of(attribution, id);
    if (!thread->in_batch)
        ARRAY_PUSH(&attribution->batch_threads, thread);
    thread->in_batch = true;
    return thread;
}

static struct thread_share *share_of(struct attributed_thread *thread, enum state state)
{
    if (!thread->shares[state])
        thread->shares[state] = NEW(struct thread_share);
    return thread->shares[state];
}

static void hold_or_pass(struct consumer *holder, const struct sample_row *row)
{
    struct attribution *attribution = CONTAINER_OF(holder, struct attribution, holder);
    /* Holding blurs when a row was, so a busy stretch is held only while its end can matter. */
    bool settled = row->state == STATE_RUNNING && row->stack != STACK_UNSEEN &&
                   row->length >= *attribution->options.min_busy;
    if (!(row->flags & SAMPLE_OPEN) || settled) {
        attribution->consumer->sample(attribution->consumer, row);
        return;
    }
    open_rows_hold(&attribution->threads.items[row->thread]->open[episode_kind_of(row->state)],
                   row);
    if (attribution->consumer->held)
        attribution->consumer->held(attribution->consumer, row);
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    ARRAY_PUSH(&CONTAINER_OF(sink, struct attribution, sink)->batch_totals, *row);
}

static void count_event(struct read_filter *read_filter, counter_id counter, uint64_t samples,
                        uint64_t value)
{
    struct attribution *attribution = CONTAINER_OF(read_filter, struct attribution, read_filter);
    ARRAY_EXTEND(&attribution->events, (size_t)counter + 1);
    event_count_add(&attribution->events.items[counter], (struct event_count){samples, value});
}

/* They are estimates as they stand, with no totals to share. */
static void pass_tasks(struct attribution *attribution, const struct sample_row *row)
{
    struct time_range range = {0};
    /* The flush reports this error. */
    error_free(resolve_range(attribution, &range));
    struct sample_row part = clip_sample(row, range);
    part.counter = COUNTER_TIME;
    part.value = lesser(part.value, INT64_MAX / MICROSECOND) * MICROSECOND;
    if (part.value && attribution->consumer->tasks)
        attribution->consumer->tasks(attribution->consumer, &part);
}

static void take_sample(struct sink *sink, const struct sample_row *row)
{
    struct attribution *attribution = CONTAINER_OF(sink, struct attribution, sink);
    if (row->counter == COUNTER_TASKS) {
        pass_tasks(attribution, row);
        return;
    }
    if (row->counter != COUNTER_TIME)
        count_event(&attribution->read_filter, row->counter, row->samples, row->value);
    struct attributed_thread *thread = join_batch(attribution, row->thread);
    ARRAY_PUSH(&share_of(thread, row->state)->rows, *row);
    if (!(row->flags & SAMPLE_OPEN))
        return;
    enum episode_kind kind = episode_kind_of(row->state);
    thread->is_open[kind] = true;
    thread->open[kind].length_so_far = greater(thread->open[kind].length_so_far, row->length);
}

static void take_episode(struct sink *sink, const struct episode_row *episode)
{
    struct attribution *attribution = CONTAINER_OF(sink, struct attribution, sink);
    struct attributed_thread *thread = join_batch(attribution, episode->thread);
    if (attribution->consumer->episode)
        attribution->consumer->episode(attribution->consumer, episode);
    open_rows_release(&thread->open[episode->kind], episode, attribution->consumer);
    attribution->awaited[episode->kind] -= thread->is_awaited[episode->kind];
    thread->is_open[episode->kind] = thread->is_awaited[episode->kind] = false;
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (episode_kind_of(state) != episode->kind || !thread->shares[state])
            continue;
        sample_list *rows = &thread->shares[state]->rows;
        for (size_t *next = &thread->first_open[state]; *next < rows->count; ++*next)
            if (rows->items[*next].flags & SAMPLE_OPEN)
                open_row_complete(&rows->items[*next], episode);
    }
}

static void take_histogram(struct sink *sink, const struct histogram_row *row)
{
    struct attribution *attribution = CONTAINER_OF(sink, struct attribution, sink);
    if (!attribution->consumer->histogram || !row->span)
        return;
    struct time_range range = {0};
    /* The flush reports this error. */
    error_free(resolve_range(attribution, &range));
    uint64_t inside = clip_totals(&(struct totals_row){row->start, row->span}, range).span;
    attribution->consumer->histogram(attribution->consumer, row,
                                     (double)inside / (double)row->span);
}

static void pass_host_metrics(struct sink *sink, const struct host_metrics_row *row)
{
    struct consumer *consumer = CONTAINER_OF(sink, struct attribution, sink)->consumer;
    if (consumer->host_metrics)
        consumer->host_metrics(consumer, row);
}

static void pass_requests(struct sink *sink, const struct requests_row *row)
{
    struct consumer *consumer = CONTAINER_OF(sink, struct attribution, sink)->consumer;
    if (consumer->requests)
        consumer->requests(consumer, row);
}

static uint64_t exact_time_in(const sample_list *rows, const struct totals_row *span)
{
    uint64_t sum = 0;
    ARRAY_FOR_EACH (row, rows)
        if (row->counter == COUNTER_TIME && (row->flags & SAMPLE_EXACT))
            sum +=
                clip_sample(row, (struct time_range){span->start, span->start + span->span}).value;
    return sum;
}

/* Where a range cuts through totals, measured waits go in first, and the rest pro rata. */
static void place_exact_waits(struct attributed_thread *thread, const struct totals_row *whole,
                              struct totals_row *inside)
{
    uint64_t placed[STATE_COUNT], rest[STATE_COUNT];
    for (enum state state = 0; state < STATE_COUNT; state++) {
        const sample_list *rows = &share_of(thread, state)->rows;
        uint64_t exact = exact_time_in(rows, whole);
        rest[state] = excess(whole->time[state], exact);
        placed[state] = scale(exact_time_in(rows, inside), whole->time[state] - rest[state], exact);
    }
    struct division division = {excess(time_sum(inside->time), time_sum(placed)), time_sum(rest)};
    if (time_sum(placed) > time_sum(inside->time) || division.amount > division.weight)
        return;
    for (enum state state = 0; state < STATE_COUNT; state++)
        inside->time[state] = placed[state] + division_next(&division, rest[state]);
}

static void credit(struct attribution *attribution, const struct totals_row *row,
                   struct time_range range)
{
    struct attributed_thread *thread = join_batch(attribution, row->thread);
    struct totals_row inside = clip_totals(row, range);
    if (inside.span && inside.span < row->span)
        place_exact_waits(thread, row, &inside);
    attribution->consumer->totals(attribution->consumer, row, &inside);
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (!row->time[state])
            continue;
        struct thread_share *share = share_of(thread, state);
        share->whole_time += row->time[state];
        share->inside.time += inside.time[state];
        if (inside.time[state])
            span_include(&share->inside.start, &share->inside.span, inside.start, inside.span);
    }
}

static bool is_near(struct time_range range, uint64_t begin, uint64_t until)
{
    return excess(range.from, until) < DONOR_REACH && excess(begin, range.to) < DONOR_REACH;
}

static void note_open_episodes(struct attribution *attribution, struct attributed_thread *thread,
                               struct time_range range, uint64_t until)
{
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++) {
        if (until < range.from) {
            /* It may end in a batch that is not read. If it goes on, it will have more rows. */
            thread->is_open[kind] = false;
            thread->open[kind].length_so_far = 0;
        } else if (attribution->batch_begin < range.to && thread->is_open[kind]) {
            attribution->awaited[kind] += !thread->is_awaited[kind];
            thread->is_awaited[kind] = true;
        }
    }
}

static struct error *settle_batch(struct sink *sink, uint64_t until)
{
    struct attribution *attribution = CONTAINER_OF(sink, struct attribution, sink);
    struct time_range range;
    TRY(resolve_range(attribution, &range));
    ARRAY_FOR_EACH (row, &attribution->batch_totals)
        credit(attribution, row, range);
    bool donates = is_near(range, attribution->batch_begin, until);
    ARRAY_FOR_EACH (member, &attribution->batch_threads) {
        struct attributed_thread *thread = *member;
        for (enum state state = 0; state < STATE_COUNT; state++) {
            if (thread->shares[state])
                thread_share_settle(thread->shares[state], range, donates, &attribution->holder);
            thread->first_open[state] = 0;
        }
        note_open_episodes(attribution, thread, range, until);
        thread->in_batch = false;
    }
    attribution->batch_begin = until;
    attribution->batch_totals.count = attribution->batch_threads.count = 0;
    if (attribution->consumer->batch_ended)
        attribution->consumer->batch_ended(attribution->consumer);
    return NULL;
}

static enum need tell_need(struct read_filter *read_filter, uint64_t begin, uint64_t until)
{
    struct attribution *attribution = CONTAINER_OF(read_filter, struct attribution, read_filter);
    struct time_range range;
    /* The flush reports this error. */
    CLEANUP(error_cleanup)
    struct error *error = resolve_range(attribution, &range);
    if (error)
        return NEED_ROWS;
    bool needs_detail = attribution->options.needs_detail;
    if (is_near(range, begin, until))
        return needs_detail || begin < range.from || until > range.to ? NEED_ROWS : NEED_SUMS;
    /* Only rows tell when a busy stretch ends. */
    if (needs_detail && attribution->awaited[EPISODE_BUSY])
        return NEED_ROWS;
    return attribution->awaited[EPISODE_WAIT] ? NEED_WAIT_ENDS : NEED_TOTALS;
}

static void credit_unread(struct read_filter *read_filter, thread_id thread,
                          const uint64_t time[STATE_COUNT])
{
    struct consumer *consumer =
        CONTAINER_OF(read_filter, struct attribution, read_filter)->consumer;
    struct totals_row whole = {.span = time_sum(time), .thread = thread};
    memcpy(whole.time, time, sizeof(whole.time));
    consumer->totals(consumer, &whole, &(struct totals_row){.thread = thread});
}

struct attribution *attribution_new(struct attribution_options options,
                                    const struct recording *recording, struct consumer *consumer)
{
    static const struct moment unset;
    static const uint64_t no_length;
    options.from = options.from ?: &unset;
    options.to = options.to ?: &unset;
    options.min_busy = options.min_busy ?: &no_length;
    struct attribution *attribution = NEW(struct attribution);
    *attribution = (struct attribution){
        .sink = {take_totals, take_sample, take_episode, take_histogram, settle_batch,
                 pass_host_metrics, .requests = pass_requests},
        .read_filter = {tell_need, credit_unread, count_event},
        .holder = {.sample = hold_or_pass},
        .options = options,
        .recording = recording,
        .consumer = consumer,
    };
    if (options.from->kind != MOMENT_UNSET || options.to->kind != MOMENT_UNSET)
        attribution->sink.read_filter = &attribution->read_filter;
    return attribution;
}

struct sink *attribution_sink(struct attribution *attribution)
{
    return &attribution->sink;
}

struct event_count attribution_recorded(const struct attribution *attribution, counter_id event)
{
    return event < attribution->events.count ? attribution->events.items[event]
                                             : (struct event_count){0};
}

static struct attributed_thread *find_thread(const struct attribution *attribution, thread_id id)
{
    return id < attribution->threads.count ? attribution->threads.items[id] : NULL;
}

const struct thread_share *attribution_share(const struct attribution *attribution,
                                             thread_id thread, enum state state)
{
    const struct attributed_thread *found = find_thread(attribution, thread);
    return found ? found->shares[state] : NULL;
}

static void drain(struct attribution *attribution, thread_id id, struct consumer *unfinished)
{
    struct attributed_thread *thread = find_thread(attribution, id);
    if (!thread)
        return;
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (thread->shares[state] && thread->shares[state]->last_weights.count)
            thread_share_close(thread->shares[state], id, state, attribution->consumer);
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        open_rows_release(&thread->open[kind], NULL, unfinished);
}

void attribution_interrupt(struct attribution *attribution, struct consumer *unfinished)
{
    for (thread_id id = 0; id < attribution->threads.count; id++)
        drain(attribution, id, unfinished);
}

void attribution_drain_thread(struct attribution *attribution, thread_id id)
{
    drain(attribution, id, attribution->consumer);
}

static void share_among_brief_threads(struct attribution *attribution, enum state state,
                                      const struct catalog *catalog, const number_list *threads)
{
    ARRAY(struct brief_candidate) candidates = {0};
    ARRAY_FOR_EACH (id, threads) {
        struct attributed_thread *thread = find_thread(attribution, *id);
        if (thread && thread->shares[state])
            ARRAY_PUSH(&candidates, {*id, thread->shares[state],
                                     thread->merged ? &thread->merged[state] : NULL});
    }
    brief_threads_share(catalog, candidates.items, candidates.count, attribution->consumer);
    ARRAY_FREE(&candidates);
}

static void free_thread(struct attributed_thread *thread)
{
    if (!thread)
        return;
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (thread->shares[state])
            thread_share_free(thread->shares[state]);
        free(thread->shares[state]);
        if (thread->merged)
            ARRAY_FREE(&thread->merged[state].rows);
    }
    free(thread->merged);
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        open_rows_free(&thread->open[kind]);
    free(thread);
}

/* Hands over all that is held for the thread, and frees it. */
static void end_thread(struct attribution *attribution, thread_id id,
                       struct attributed_thread *thread)
{
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (thread->shares[state])
            thread_share_close(thread->shares[state], id, state, attribution->consumer);
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++) {
        open_rows_release(&thread->open[kind], NULL, attribution->consumer);
        attribution->awaited[kind] -= thread->is_awaited[kind];
    }
    free_thread(thread);
}

void attribution_end_threads(struct attribution *attribution, const struct catalog *catalog,
                             const number_list *threads)
{
    for (enum state state = 0; state < STATE_COUNT; state++)
        share_among_brief_threads(attribution, state, catalog, threads);
    ARRAY_FOR_EACH (id, threads)
        if (find_thread(attribution, *id))
            end_thread(attribution, *id, TAKE(attribution->threads.items[*id]));
}

void attribution_listen(struct attribution *attribution, struct segment_listener *listener)
{
    attribution->read_filter.listener = listener;
    attribution->sink.read_filter = &attribution->read_filter;
}

bool attribution_is_between_batches(const struct attribution *attribution)
{
    return !attribution->batch_threads.count && !attribution->batch_totals.count;
}

static struct attributed_thread *group_of(struct attribution *attribution, thread_id id)
{
    struct attributed_thread *group = thread_of(attribution, id);
    if (!group->merged)
        group->merged = allocate(STATE_COUNT, sizeof(*group->merged));
    return group;
}

/* Any thread of a name can use its spare weights, so one group holds them all. */
static void merge_thread(struct attributed_thread *ended, struct attributed_thread *group,
                         struct attributed_thread *namesakes)
{
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (!ended->shares[state])
            continue;
        struct spare_weights *spare = &namesakes->merged[state];
        share_of(namesakes, state); /* so that it takes part at the end */
        brief_threads_merge(ended->shares[state], share_of(group, state), spare);
        if (!ended->merged)
            continue;
        spare->variance += ended->merged[state].variance;
        ARRAY_FOR_EACH (row, &ended->merged[state].rows)
            ARRAY_PUSH(&spare->rows, *row);
    }
}

static void renumber_rows(struct attributed_thread *thread, const struct renumbering *renumbering)
{
    for (enum state state = 0; state < STATE_COUNT; state++) {
        if (thread->shares[state])
            ARRAY_FOR_EACH (row, &thread->shares[state]->last_weights)
                renumber_row(renumbering, row);
        if (thread->merged)
            ARRAY_FOR_EACH (row, &thread->merged[state].rows)
                row->waker = renumbering->wakers.items[row->waker];
    }
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        open_rows_renumber(&thread->open[kind], renumbering);
}

void attribution_renumber(struct attribution *attribution, const struct renumbering *renumbering,
                          length_classifier *classify, const void *context)
{
    thread_list old = attribution->threads;
    attribution->threads = (thread_list){0};
    for (thread_id id = 0; id < old.count; id++) {
        if (!old.items[id])
            continue;
        thread_id new_id = renumbering->threads.items[id];
        if (renumbering->is_retired.items[id]) {
            merge_thread(old.items[id], group_of(attribution, new_id),
                         group_of(attribution, renumbering->namesakes.items[id]));
            end_thread(attribution, id, old.items[id]);
        } else {
            ARRAY_EXTEND(&attribution->threads, (size_t)new_id + 1);
            attribution->threads.items[new_id] = old.items[id];
        }
    }
    ARRAY_FREE(&old);
    ARRAY_FOR_EACH (thread, &attribution->threads) {
        if (!*thread)
            continue;
        renumber_rows(*thread, renumbering);
        for (enum state state = 0; (*thread)->merged && state < STATE_COUNT; state++)
            spare_weights_compact(&(*thread)->merged[state], classify, context);
    }
}

struct error *attribution_finish(struct attribution *attribution, const struct catalog *catalog)
{
    TRY(settle_batch(&attribution->sink, UINT64_MAX));
    number_list all = {0};
    for (thread_id id = 0; id < attribution->threads.count; id++)
        ARRAY_PUSH(&all, id);
    attribution_end_threads(attribution, catalog, &all);
    ARRAY_FREE(&all);
    return NULL;
}

void attribution_free(struct attribution *attribution)
{
    if (!attribution)
        return;
    ARRAY_FOR_EACH (thread, &attribution->threads)
        free_thread(*thread);
    ARRAY_FREE(&attribution->threads);
    ARRAY_FREE(&attribution->batch_threads);
    ARRAY_FREE(&attribution->batch_totals);
    ARRAY_FREE(&attribution->events);
    free(attribution);
}
