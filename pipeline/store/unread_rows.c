#include "unread_rows.h"

struct thread_time {
    thread_id thread;
    uint64_t time[STATE_COUNT];
};

static void count_totals(struct sink *sink, const struct totals_row *row)
{
    struct unread_rows *unread = CONTAINER_OF(sink, struct unread_rows, rows.sink);
    struct thread_time *read = table_insert(&unread->read, &row->thread, NULL);
    for (enum state state = 0; state < STATE_COUNT; state++)
        read->time[state] += row->time[state];
    unread->rows.next->totals(unread->rows.next, row);
}

/* Subtracts as much of `credit` as it can, and returns the rest. */
static uint64_t less_credit(uint64_t amount, uint64_t *credit)
{
    uint64_t rest = excess(amount, *credit);
    *credit -= amount - rest;
    return rest;
}

static void subtract_totals(struct sink *sink, const struct totals_row *row)
{
    struct unread_rows *unread = CONTAINER_OF(sink, struct unread_rows, summary.sink);
    struct thread_time *read = table_insert(&unread->read, &row->thread, NULL);
    uint64_t time[STATE_COUNT];
    for (enum state state = 0; state < STATE_COUNT; state++)
        time[state] = less_credit(row->time[state], &read->time[state]);
    struct read_filter *read_filter = unread->rows.next->read_filter;
    read_filter->unread_time(read_filter, row->thread, time);
}

static void count_sample(struct sink *sink, const struct sample_row *row)
{
    struct unread_rows *unread = CONTAINER_OF(sink, struct unread_rows, rows.sink);
    unread->counted[row->counter].samples += row->samples;
    unread->counted[row->counter].value += row->value;
    unread->rows.next->sample(unread->rows.next, row);
}

static void subtract_sample(struct sink *sink, const struct sample_row *row)
{
    struct unread_rows *unread = CONTAINER_OF(sink, struct unread_rows, summary.sink);
    struct read_filter *read_filter = unread->rows.next->read_filter;
    if (row->counter != COUNTER_TIME && row->counter != COUNTER_TASKS)
        read_filter->unread_events(
            read_filter, row->counter,
            less_credit(row->samples, &unread->counted[row->counter].samples),
            less_credit(row->value, &unread->counted[row->counter].value));
}

void unread_rows_begin(struct unread_rows *unread, struct sink *next)
{
    *unread = (struct unread_rows){forwarding_sink_to(next), forwarding_sink_to(NULL),
                                   TABLE_OF(struct thread_time, thread)};
    unread->rows.sink.totals = count_totals;
    unread->rows.sink.sample = count_sample;
    unread->summary.sink.totals = subtract_totals;
    unread->summary.sink.sample = subtract_sample;
}

void unread_rows_free(struct unread_rows *unread)
{
    table_free(&unread->read);
}
