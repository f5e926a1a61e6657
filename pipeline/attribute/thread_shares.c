#include "thread_shares.h"

#include "clip.h"

#define FEW_ROWS 16

typedef bool row_test(const struct sample_row *row);

static bool is_exact(const struct sample_row *row)
{
    return row->counter == COUNTER_TIME && (row->flags & SAMPLE_EXACT);
}

static bool is_weight(const struct sample_row *row)
{
    return row->counter == COUNTER_TIME && !(row->flags & SAMPLE_EXACT);
}

static bool is_weight_with_stack(const struct sample_row *row)
{
    return is_weight(row) && row->stack != STACK_UNSEEN && row->stack != STACK_LOST;
}

static uint64_t sum_of(const sample_list *rows, row_test *wanted)
{
    uint64_t sum = 0;
    ARRAY_FOR_EACH (row, rows)
        if (wanted(row))
            sum += row->value;
    return sum;
}

/* Puts `amount` on the stacks of rows from another time. Fails if there are none. */
static bool impute(const sample_list *rows, row_test *wanted, struct timed_amount amount,
                   struct consumer *consumer)
{
    struct division division = {amount.time, sum_of(rows, wanted)};
    if (!division.weight || !amount.time)
        return !amount.time;
    ARRAY_FOR_EACH (row, rows) {
        if (!wanted(row))
            continue;
        struct sample_row imputed = *row;
        imputed.start = amount.start;
        imputed.span = amount.span;
        imputed.samples = 0;
        imputed.flags |= SAMPLE_UNPLACED;
        imputed.value = division_next(&division, row->value);
        if (imputed.value)
            consumer->sample(consumer, &imputed);
    }
    return true;
}

/* Hands over the rows in the range, and returns the time that they could not take. */
static uint64_t share_inside(struct thread_share *share, struct time_range range,
                             struct consumer *consumer)
{
    struct division exact = {0}, weighted = {0};
    ARRAY_FOR_EACH (row, &share->rows)
        if (row->counter == COUNTER_TIME)
            (is_exact(row) ? &exact : &weighted)->weight += clip_sample(row, range).value;
    weighted.amount = excess(share->inside.time, exact.weight);
    exact.amount = share->inside.time - weighted.amount;
    share->weighed += weighted.weight;
    share->shared += weighted.amount;

    ARRAY_FOR_EACH (row, &share->rows) {
        struct sample_row part = clip_sample(row, range);
        if (row->counter == COUNTER_TIME)
            part.value = division_next(is_exact(row) ? &exact : &weighted, part.value);
        share->samples += is_weight(row) ? part.samples : 0;
        if (part.value || part.samples)
            consumer->sample(consumer, &part);
    }
    return weighted.weight ? 0 : weighted.amount;
}

static void share_outside(struct thread_share *share, uint64_t time, struct consumer *consumer)
{
    struct timed_amount rest = {share->inside.start, share->inside.span, time};
    if (impute(&share->rows, is_weight_with_stack, rest, consumer))
        return;

    /* Clipping totals pro rata can bring in time whose exact rows lie just outside the range. */
    uint64_t unexplained = excess(share->whole_time, sum_of(&share->rows, is_exact));
    rest.time = excess(time, scale(unexplained, share->inside.time, share->whole_time));
    if (impute(&share->rows, is_exact, rest, consumer))
        time -= rest.time;

    if (time)
        span_include(&share->pending.start, &share->pending.span, rest.start, rest.span);
    share->pending.time += time;
}

static void remember_weights(struct thread_share *share)
{
    share->last_weights.count = 0;
    ARRAY_FOR_EACH (row, &share->rows) {
        if (!is_weight_with_stack(row))
            continue;
        struct sample_row weight = *row;
        weight.flags = 0; /* time from another batch is no part of this one's open episode */
        ARRAY_PUSH(&share->last_weights, weight);
    }
}

void thread_share_settle(struct thread_share *share, struct time_range range, bool donates,
                         struct consumer *consumer)
{
    uint64_t rest = share_inside(share, range, consumer);
    if (rest)
        share_outside(share, rest, consumer);
    if (donates && sum_of(&share->rows, is_weight_with_stack)) {
        remember_weights(share);
        impute(&share->last_weights, is_weight, share->pending, consumer);
        share->pending = (struct timed_amount){0};
    }
    /* Most threads of a long recording are gone after a few rows. */
    if (share->rows.capacity <= FEW_ROWS)
        ARRAY_FREE(&share->rows);
    share->rows.count = 0;
    share->whole_time = 0;
    share->inside = (struct timed_amount){0};
}

void thread_share_close(struct thread_share *share, thread_id thread, enum state state,
                        struct consumer *consumer)
{
    struct timed_amount pending = share->pending;
    if (!impute(&share->last_weights, is_weight, pending, consumer))
        consumer->sample(consumer, &(struct sample_row){pending.start, pending.span, thread, state,
                                                        STACK_UNSEEN, .flags = SAMPLE_UNPLACED,
                                                        .value = pending.time});
    share->pending = (struct timed_amount){0};
}

void thread_share_free(struct thread_share *share)
{
    ARRAY_FREE(&share->rows);
    ARRAY_FREE(&share->last_weights);
}
