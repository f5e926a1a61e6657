#include "remainder.h"

struct thread_time {
    thread_id thread;
    uint64_t time[STATE_COUNT];
};

static void count_totals(struct sink *sink, const struct totals_row *row)
{
    struct remainder *remainder = CONTAINER_OF(sink, struct remainder, rows);
    struct thread_time *read = table_insert(&remainder->read, &row->thread, NULL);
    for (enum state state = 0; state < STATE_COUNT; state++)
        read->time[state] += row->time[state];
    remainder->next->totals(remainder->next, row);
}

static void subtract_totals(struct sink *sink, const struct totals_row *row)
{
    struct remainder *remainder = CONTAINER_OF(sink, struct remainder, summary);
    const struct thread_time *read = table_insert(&remainder->read, &row->thread, NULL);
    uint64_t unread[STATE_COUNT];
    for (enum state state = 0; state < STATE_COUNT; state++)
        unread[state] = excess(row->time[state], read->time[state]);
    remainder->next->guide->unread_time(remainder->next->guide, row->thread, unread);
}

static void count_sample(struct sink *sink, const struct sample_row *row)
{
    struct remainder *remainder = CONTAINER_OF(sink, struct remainder, rows);
    remainder->counted[row->counter].samples += row->samples;
    remainder->counted[row->counter].value += row->value;
    remainder->next->sample(remainder->next, row);
}

/* Pays from `credit` as far as it goes, and returns the rest. */
static uint64_t less_credit(uint64_t amount, uint64_t *credit)
{
    uint64_t rest = excess(amount, *credit);
    *credit -= amount - rest;
    return rest;
}

static void subtract_sample(struct sink *sink, const struct sample_row *row)
{
    struct remainder *remainder = CONTAINER_OF(sink, struct remainder, summary);
    struct guide *guide = remainder->next->guide;
    if (row->counter != COUNTER_TIME)
        guide->unread_events(guide, row->counter,
                             less_credit(row->samples, &remainder->counted[row->counter].samples),
                             less_credit(row->value, &remainder->counted[row->counter].value));
}

#define DEFINE_PASS(kind)                                                                          \
    static void pass_##kind(struct sink *sink, const struct kind##_row *row)                       \
    {                                                                                              \
        struct sink *next = CONTAINER_OF(sink, struct remainder, rows)->next;                      \
        if (next->kind)                                                                            \
            next->kind(next, row);                                                                 \
    }

#define DEFINE_IGNORE(kind)                                                                        \
    static void ignore_##kind(struct sink *sink, const struct kind##_row *row)                     \
    {                                                                                              \
        (void)sink;                                                                                \
        (void)row;                                                                                 \
    }

DEFINE_PASS(episode)
DEFINE_PASS(histogram)
DEFINE_PASS(surroundings)
DEFINE_IGNORE(episode)
DEFINE_IGNORE(histogram)

void remainder_begin(struct remainder *remainder, struct sink *next)
{
    *remainder =
        (struct remainder){{count_totals, count_sample, pass_episode, pass_histogram,
                            .surroundings = pass_surroundings},
                           {subtract_totals, subtract_sample, ignore_episode, ignore_histogram},
                           next,
                           TABLE_OF(struct thread_time, thread)};
}

void remainder_free(struct remainder *remainder)
{
    table_free(&remainder->read);
}
