#include "segment_summary.h"

struct summed_totals {
    thread_id thread;
    struct totals_row row;
};

struct sample_key {
    thread_id thread;
    uint32_t state;
    stack_id stack;
    waker_id waker;
    counter_id counter;
    uint32_t flags;
};

struct summed_sample {
    struct sample_key key;
    uint64_t value, samples;
};

/* The pieces of a wait whose stack and waker may still follow. */
struct open_wait {
    struct {
        thread_id thread;
        uint32_t state;
    } key;
    struct summed_sample sum;
    uint64_t length;
};

/* The end of a wait that earlier segments left open. */
struct late_episode {
    thread_id thread;
    struct episode_row row;
};

void segment_summary_init(struct segment_summary *summary)
{
    summary->totals = TABLE_OF(struct summed_totals, thread);
    summary->samples = TABLE_OF(struct summed_sample, key);
    summary->open_waits = TABLE_OF(struct open_wait, key);
    summary->late_episodes = TABLE_OF(struct late_episode, thread);
}

void segment_summary_add_totals(struct segment_summary *summary, const struct totals_row *row)
{
    bool added;
    struct summed_totals *sum = table_insert(&summary->totals, &row->thread, &added);
    if (added || row->start < sum->row.start)
        sum->row.start = row->start;
    sum->row.thread = row->thread;
    sum->row.span += row->span;
    for (enum state state = 0; state < STATE_COUNT; state++)
        sum->row.time[state] += row->time[state];
}

static void add_sum(struct segment_summary *summary, const struct summed_sample *more)
{
    if (summary->is_for_digest)
        return;
    struct summed_sample *sum = table_insert(&summary->samples, &more->key, NULL);
    sum->value += more->value;
    sum->samples += more->samples;
}

void segment_summary_add_sample(struct segment_summary *summary, const struct sample_row *row)
{
    summary->events[row->counter].value += row->value;
    summary->events[row->counter].samples += row->samples;
    struct summed_sample more = {
        {row->thread, row->state, row->stack, row->waker, row->counter, row->flags & SAMPLE_EXACT},
        row->value,
        row->samples};
    if (!(row->flags & SAMPLE_OPEN) || row->state == STATE_RUNNING) {
        add_sum(summary, &more);
        return;
    }
    struct open_wait *wait = table_insert(&summary->open_waits, &more.key, NULL);
    bool same_wait = wait->sum.key.stack == row->stack || wait->sum.key.stack == STACK_UNSEEN;
    if (same_wait) {
        more.value += wait->sum.value;
        more.samples += wait->sum.samples;
    } else if (wait->sum.value) {
        add_sum(summary, &wait->sum);
    }
    wait->sum = more;
    wait->length = row->length;
}

void segment_summary_add_episode(struct segment_summary *summary, uint64_t begin,
                                 const struct episode_row *row)
{
    if (row->kind != EPISODE_WAIT)
        return;
    if (row->start < begin)
        ((struct late_episode *)table_insert(&summary->late_episodes, &row->thread, NULL))->row =
            *row;
    for (struct sample_key key = {.thread = row->thread}; key.state < STATE_COUNT; key.state++) {
        struct open_wait *wait = table_find(&summary->open_waits, &key);
        if (!wait)
            continue;
        if (wait->sum.key.stack == STACK_UNSEEN)
            wait->sum.key.stack = row->stack;
        wait->sum.key.waker = row->waker;
        add_sum(summary, &wait->sum);
        table_remove(&summary->open_waits, &key);
    }
}

static struct sample_row row_of(const struct summed_sample *sum, uint64_t begin, uint64_t until)
{
    return (struct sample_row){.start = begin,
                               .span = until - begin,
                               .thread = sum->key.thread,
                               .state = sum->key.state,
                               .stack = sum->key.stack,
                               .waker = sum->key.waker,
                               .counter = sum->key.counter,
                               .flags = sum->key.flags,
                               .value = sum->value,
                               .samples = sum->samples};
}

/* Threads that were merged can have more time than the segment is long, and a row cannot. */
static void encode_totals_within(struct encoder *encoder, struct totals_row rest, uint64_t until)
{
    uint64_t room = greater(excess(until, rest.start) ?: rest.span, rest.span / MOST_AT_ONCE);
    do {
        struct totals_row row = {rest.start, 0, rest.thread};
        for (enum state state = 0; state < STATE_COUNT; state++) {
            row.span += row.time[state] = lesser(rest.time[state], room - row.span);
            rest.time[state] -= row.time[state];
        }
        encode_totals(encoder, &row);
        rest.span -= row.span;
    } while (rest.span);
}

void segment_summary_encode(struct segment_summary *summary, uint64_t begin, uint64_t until,
                            struct encoder *encoder)
{
    for (uint32_t i = 0; i < summary->late_episodes.count; i++)
        encode_episode(encoder,
                       &((struct late_episode *)table_at(&summary->late_episodes, i))->row);
    for (uint32_t i = 0; i < summary->totals.count; i++) {
        const struct summed_totals *sum = table_at(&summary->totals, i);
        if (summary->is_for_digest)
            encode_totals_within(encoder, sum->row, until);
        else
            encode_totals(encoder, &sum->row);
    }
    for (uint32_t i = 0; i < summary->samples.count; i++) {
        struct sample_row row = row_of(table_at(&summary->samples, i), begin, until);
        encode_sample(encoder, &row);
    }
    for (uint32_t i = 0; i < summary->open_waits.count; i++) {
        const struct open_wait *wait = table_at(&summary->open_waits, i);
        struct sample_row row = row_of(&wait->sum, begin, until);
        row.flags |= SAMPLE_OPEN;
        row.length = wait->length;
        encode_sample(encoder, &row);
    }
    if (summary->host_metrics.span)
        encode_host_metrics(encoder, &summary->host_metrics);
    for (uint32_t i = 0; i < summary->requests.rows.count; i++)
        encode_requests(encoder, request_summary_row(&summary->requests, i));
}

void segment_summary_free(struct segment_summary *summary)
{
    table_free(&summary->totals);
    table_free(&summary->samples);
    table_free(&summary->open_waits);
    table_free(&summary->late_episodes);
    request_summary_free(&summary->requests);
    summary->host_metrics = (struct host_metrics_row){0};
    memset(summary->events, 0, sizeof(summary->events));
}
