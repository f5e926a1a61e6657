#include "schedule.h"

#include "schedule_rows.h"

static void keep_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    struct schedule *schedule = CONTAINER_OF(consumer, struct schedule, consumer);
    struct thread_rows *rows = rows_of(schedule, whole->thread);
    if (time_sum(inside->time))
        ARRAY_PUSH(&rows->totals, *inside);
}

/*
 * The flag alone is not enough: a merged row keeps it, as does one that attribution has given more
 * time.
 */
static bool is_timed(const struct sample_row *row)
{
    if (!(row->flags & SAMPLE_TIMED))
        return false;
    return row->state == STATE_RUNNING ? row->span == 1 && row->samples == 1
                                       : row->span <= row->length;
}

static void keep_timed(struct thread_rows *rows, struct piece piece, uint64_t span)
{
    rows->has_timed_rows = true;
    if (piece.state == STATE_RUNNING) {
        ARRAY_PUSH(&rows->moments, piece);
        ARRAY_PUSH(&rows->shared[STATE_RUNNING], piece);
        return;
    }
    /* A short wait for a CPU is a weight, and may have been given more than its own time. */
    struct piece surplus = piece;
    surplus.time = excess(piece.time, span);
    piece.time -= surplus.time;
    if (piece.time)
        ARRAY_PUSH(&rows->exact, piece);
    if (surplus.time)
        ARRAY_PUSH(&rows->shared[piece.state], surplus);
}

static void keep_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct schedule *schedule = CONTAINER_OF(consumer, struct schedule, consumer);
    if (row->counter != COUNTER_TIME || !row->value)
        return;
    /* A measured time that fills little of its span could have been anywhere in it. */
    bool is_exact = (row->flags & SAMPLE_EXACT) && row->value > row->span / 2;
    struct thread_rows *rows = rows_of(schedule, row->thread);
    struct piece piece = {row->start,
                          row->value,
                          row->stack == STACK_EMPTY ? STACK_UNSEEN : row->stack,
                          row->state == STATE_RUNNING ? NO_WAKER : row->waker,
                          (uint8_t)row->state,
                          !selection_keeps_time(schedule->selection, row->state, row->length)};
    if (is_timed(row)) {
        piece.is_imputed = row->flags & SAMPLE_IMPUTED;
        keep_timed(rows, piece, row->span);
        return;
    }
    piece_list *list = is_exact ? &rows->exact : &rows->shared[row->state];
    ARRAY_PUSH(list, piece);
    if (row->span <= SAMPLE_SPAN && (row->samples || row->stack == STACK_LOST) &&
        rows->has_timed_rows)
        ARRAY_PUSH(&rows->merged_spans, {row->start, row->span, .state = piece.state});
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    (void)catalog;
    struct schedule *schedule = NEW(struct schedule);
    *schedule = (struct schedule){.selection = selection};
    if (!view_overlaps(selection->view))
        schedule->consumer = (struct consumer){keep_totals, keep_sample};
    return &schedule->consumer;
}

static void destroy(struct consumer *consumer)
{
    struct schedule *schedule = CONTAINER_OF(consumer, struct schedule, consumer);
    ARRAY_FOR_EACH (rows, &schedule->threads) {
        ARRAY_FREE(&rows->totals);
        ARRAY_FREE(&rows->exact);
        ARRAY_FREE(&rows->moments);
        ARRAY_FREE(&rows->merged_spans);
        for (enum state state = 0; state < STATE_COUNT; state++)
            ARRAY_FREE(&rows->shared[state]);
    }
    ARRAY_FREE(&schedule->threads);
    free(schedule);
}

const struct analysis_ops schedule_analysis = {
    .create = create, .destroy = destroy, .needs_detail = true};
