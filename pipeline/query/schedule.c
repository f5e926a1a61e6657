#include "latmap/query/schedule.h"

struct piece {
    uint64_t start, time;
    stack_id stack;
    waker_id waker;
    uint8_t state;
    bool is_hidden; /* by its state or length; it still takes up its room */
};

typedef ARRAY(struct piece) piece_list;

struct thread_rows {
    ARRAY(struct totals_row) totals;
    piece_list exact, shared[STATE_COUNT];
};

struct schedule {
    struct consumer consumer;
    struct consumer *next;
    const struct selection *selection;
    ARRAY(struct thread_rows) threads;
};

struct walk {
    const struct profile *profile;
    struct slice_visitor *visitor;
    thread_id thread;
    const struct thread_rows *rows;
    uint64_t now;
    size_t next_exact;
    struct {
        size_t next;
        uint64_t used; /* of the next piece's time */
        uint64_t due;  /* what the current span of totals still lacks */
    } shared[STATE_COUNT];
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t greatest(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static struct thread_rows *rows_of(struct schedule *schedule, thread_id thread)
{
    ARRAY_EXTEND(&schedule->threads, (size_t)thread + 1);
    return &schedule->threads.items[thread];
}

static void keep_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    struct schedule *schedule = CONTAINER_OF(consumer, struct schedule, consumer);
    schedule->next->totals(schedule->next, whole, inside);
    struct thread_rows *rows = rows_of(schedule, whole->thread);
    if (time_sum(inside->time))
        ARRAY_PUSH(&rows->totals, *inside);
}

static void keep_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct schedule *schedule = CONTAINER_OF(consumer, struct schedule, consumer);
    schedule->next->sample(schedule->next, row);
    if (row->counter != COUNTER_TIME || !row->value)
        return;
    /* A measured time that fills little of its span could have been anywhere in it. */
    bool is_exact = (row->flags & SAMPLE_EXACT) && row->value > row->span / 2;
    struct thread_rows *rows = rows_of(schedule, row->thread);
    piece_list *list = is_exact ? &rows->exact : &rows->shared[row->state];
    ARRAY_PUSH(list, {row->start, row->value, row->stack == STACK_EMPTY ? STACK_UNSEEN : row->stack,
                      row->state == STATE_RUNNING ? NO_WAKER : row->waker, (uint8_t)row->state,
                      !selection_keeps_time(schedule->selection, row->state, row->length)});
}

static void pass_batch_end(struct consumer *consumer)
{
    struct consumer *next = CONTAINER_OF(consumer, struct schedule, consumer)->next;
    if (next->batch_ended)
        next->batch_ended(next);
}

struct schedule *schedule_new(const struct selection *selection, struct consumer *next)
{
    struct schedule *schedule = NEW(struct schedule);
    *schedule = (struct schedule){{keep_totals, keep_sample, pass_batch_end}, next, selection};
    return schedule;
}

struct consumer *schedule_consumer(struct schedule *schedule)
{
    return &schedule->consumer;
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->stack, b->stack);
}

static int compare_totals(const void *left, const void *right)
{
    const struct totals_row *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* Of exact pieces that claim the same moment, the first keeps its place. */
static void put_in_order(struct thread_rows *rows)
{
    ARRAY_SORT(&rows->totals, compare_totals);
    ARRAY_SORT(&rows->exact, compare_pieces);
    size_t kept = 0;
    uint64_t end = 0;
    ARRAY_FOR_EACH (piece, &rows->exact) {
        if (piece->start < end) {
            ARRAY_PUSH(&rows->shared[piece->state], *piece);
            continue;
        }
        end = piece->start + piece->time;
        rows->exact.items[kept++] = *piece;
    }
    rows->exact.count = kept;
    for (enum state state = 0; state < STATE_COUNT; state++)
        ARRAY_SORT(&rows->shared[state], compare_pieces);
}

static void place(struct walk *walk, const struct piece *piece, struct slice slice)
{
    slice.stack =
        profile_stack_key(walk->profile, walk->thread, piece->state, piece->stack, piece->waker);
    if (!piece->is_hidden && table_find(&walk->profile->stacks, &slice.stack))
        walk->visitor->visit(walk->visitor, &slice);
    walk->now = greatest(walk->now, slice.start + slice.length);
}

static const struct piece *piece_at(const piece_list *pieces, size_t index)
{
    return index < pieces->count ? &pieces->items[index] : NULL;
}

/* The earliest piece of a state that is due, or failing that of any state. NULL if none is left. */
static const struct piece *next_shared(const struct walk *walk)
{
    const struct piece *best = NULL;
    bool best_is_due = false;
    for (enum state state = 0; state < STATE_COUNT; state++) {
        const struct piece *piece = piece_at(&walk->rows->shared[state], walk->shared[state].next);
        bool is_due = walk->shared[state].due > 0;
        if (piece && (!best || (is_due == best_is_due ? piece->start < best->start : is_due))) {
            best = piece;
            best_is_due = is_due;
        }
    }
    return best;
}

static void fill_with_shared(struct walk *walk, uint64_t until)
{
    for (const struct piece *piece; walk->now < until && (piece = next_shared(walk));) {
        __auto_type queue = &walk->shared[piece->state];
        uint64_t length = least(piece->time - queue->used, until - walk->now);
        if (queue->due)
            length = least(length, queue->due);
        place(walk, piece, (struct slice){walk->now, length});
        queue->due = excess(queue->due, length);
        queue->used += length;
        if (queue->used == piece->time) {
            queue->used = 0;
            queue->next++;
        }
    }
}

static void fill(struct walk *walk, uint64_t until)
{
    const struct piece *piece;
    while ((piece = piece_at(&walk->rows->exact, walk->next_exact)) && piece->start < until) {
        fill_with_shared(walk, piece->start);
        place(walk, piece, (struct slice){piece->start, piece->time, .is_exact = true});
        walk->next_exact++;
    }
    fill_with_shared(walk, until);
}

/* What the totals hold beyond the exact pieces in their range, of which one may be placed. */
static void set_dues(struct walk *walk, const struct totals_row *totals, struct time_range range)
{
    for (enum state state = 0; state < STATE_COUNT; state++)
        walk->shared[state].due = totals->time[state];
    const struct piece *piece;
    for (size_t i = excess(walk->next_exact, 1);
         (piece = piece_at(&walk->rows->exact, i)) && piece->start < range.to; i++) {
        uint64_t inside =
            excess(least(piece->start + piece->time, range.to), greatest(piece->start, range.from));
        walk->shared[piece->state].due = excess(walk->shared[piece->state].due, inside);
    }
}

void schedule_walk(const struct profile *profile, thread_id thread, struct slice_visitor *visitor)
{
    struct thread_rows *rows = rows_of(profile->schedule, thread);
    put_in_order(rows);
    struct walk walk = {profile, visitor, thread, rows};
    struct time_range range = {0};
    ARRAY_FOR_EACH (totals, &rows->totals) {
        range.from = greatest(range.to, totals->start);
        range.to = range.from + time_sum(totals->time);
        walk.now = greatest(walk.now, range.from);
        set_dues(&walk, totals, range);
        fill(&walk, range.to);
    }
    fill(&walk, UINT64_MAX);
}

void schedule_free(struct schedule *schedule)
{
    if (!schedule)
        return;
    ARRAY_FOR_EACH (rows, &schedule->threads) {
        ARRAY_FREE(&rows->totals);
        ARRAY_FREE(&rows->exact);
        for (enum state state = 0; state < STATE_COUNT; state++)
            ARRAY_FREE(&rows->shared[state]);
    }
    ARRAY_FREE(&schedule->threads);
    free(schedule);
}
