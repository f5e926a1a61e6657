#include "placement.h"

#include "attribute/clip.h"

/* Less than this in one row of totals is not worth a place of its own. */
#define SHORTEST_GAP (MILLISECOND / 5)
/* Beside enum sample_flags: the row only keeps its place free. */
#define IS_RESERVATION 128

/* Of the rows in a placement. */
struct row_range {
    struct sample_row *next, *end;
};

struct thread_rows {
    struct row_range movable[STATE_COUNT], waits, spread;
    uint64_t left[STATE_COUNT];    /* the time in `movable` */
    uint64_t lacking[STATE_COUNT]; /* time in the totals for which there are no rows */
    uint64_t slack;                /* time for rows that are spread, or have yet to come */
};

/* What is left to do in one row of totals. */
struct filling {
    thread_id thread;
    uint64_t due[STATE_COUNT];     /* to sampled rows */
    uint64_t lacking[STATE_COUNT]; /* time for which there are none */
    uint64_t slack;                /* time that stays free */
    bool notes_gaps;
};

/* A sampled row is in the group of its state. */
enum {
    GROUP_WAITS = STATE_COUNT, /* each fills its span */
    GROUP_SPREAD,              /* each was somewhere in a long span, and stays spread over it */
    GROUP_UNPLACED,            /* each goes to the gaps that the others leave */
};

static unsigned group_of(const struct sample_row *row)
{
    if (row->flags & SAMPLE_UNPLACED)
        return GROUP_UNPLACED;
    /* Short waits that were merged have the span of their slot, and no place in it. */
    bool has_place = row->flags & SAMPLE_EXACT && row->value > row->span / 2 &&
                     row->value <= row->span &&
                     (row->span != SAMPLE_SPAN || row->value == row->span);
    if (has_place)
        return GROUP_WAITS;
    if (row->span <= SAMPLE_SPAN)
        return row->state;
    /* The recorder imputes too, as when a hypervisor has stolen time. */
    return row->samples || row->flags & (SAMPLE_MERGED | SAMPLE_OPEN) ? GROUP_SPREAD
                                                                      : GROUP_UNPLACED;
}

static int compare_rows(const void *left, const void *right)
{
    const struct sample_row *a = left, *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(group_of(a), group_of(b)) ?: COMPARE(a->start, b->start);
}

static int compare_totals(const void *left, const void *right)
{
    const struct totals_row *a = left, *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->start, b->start);
}

static void deliver_part(struct placement *placement, struct sample_row *row, struct gap place)
{
    struct placed_row part = {*row, place.start, place.span};
    part.row.value = place.span;
    placement->deliver(placement, &part);
    row->value -= place.span;
    row->samples = 0;
}

static void deliver_unmoved(struct placement *placement, const struct sample_row *row)
{
    placement->deliver(placement, &(struct placed_row){*row, row->start, row->span});
}

/* Takes the rows of one thread from the front of `all`. */
static struct thread_rows take_thread(struct row_range *all, thread_id thread, uint64_t begin)
{
    struct thread_rows rows = {0};
    for (; all->next < all->end && all->next->thread <= thread; all->next++) {
        unsigned group = group_of(all->next);
        if (group == GROUP_UNPLACED)
            continue;
        struct row_range *range = group == GROUP_WAITS    ? &rows.waits
                                  : group == GROUP_SPREAD ? &rows.spread
                                                          : &rows.movable[group];
        /* A row that was held back belongs to an earlier batch. */
        if (all->next->thread < thread || all->next->start + all->next->span <= begin)
            continue;
        *range = (struct row_range){range->next ?: all->next, all->next + 1};
        if (group < STATE_COUNT)
            rows.left[group] += all->next->value;
    }
    return rows;
}

/* Takes what the rows have in the span of `totals` out of them, and returns the sum. */
static uint64_t subtract(struct totals_row *totals, struct row_range rows)
{
    struct time_range range = {totals->start, totals->start + totals->span};
    uint64_t sum = 0;
    for (const struct sample_row *row = rows.next; row < rows.end && row->start < range.to; row++) {
        uint64_t inside = clip_sample(row, range).value;
        totals->time[row->state] = excess(totals->time[row->state], inside);
        sum += inside;
    }
    return sum;
}

/* The earliest row of the states that have time to fill, or NULL. */
static struct sample_row *next_due(const struct thread_rows *rows, const uint64_t due[STATE_COUNT])
{
    struct sample_row *best = NULL;
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (due[state] && (!best || rows->movable[state].next->start < best->start))
            best = rows->movable[state].next;
    return best;
}

/* Totals and timed waits can differ a little, so a shortfall is taken from other states. */
static struct filling plan_filling(struct totals_row totals, struct thread_rows *rows)
{
    struct filling filling = {totals.thread};
    uint64_t room = excess(totals.span, subtract(&totals, rows->waits)), *due = filling.due;
    subtract(&totals, rows->spread);
    for (enum state state = 0; state < STATE_COUNT; state++) {
        due[state] = lesser(totals.time[state], rows->left[state]);
        filling.lacking[state] = totals.time[state] - due[state];
    }
    uint64_t lack = excess(room, time_sum(due)), spare = time_sum(rows->left) - time_sum(due);
    filling.slack = lesser(lack, rows->slack);
    struct division more = {lesser(lack - filling.slack, spare), spare};
    for (enum state state = 0; state < STATE_COUNT; state++)
        due[state] += division_next(&more, rows->left[state] - due[state]);
    rows->slack -= filling.slack;
    /* Rows that stay spread lie over what is left free. */
    filling.notes_gaps = !rows->spread.end && filling.slack >= SHORTEST_GAP;
    return filling;
}

/* Leaves time free: for the states that lack rows here, or else anywhere in the batch. */
static void leave_gap(struct placement *placement, struct thread_rows *rows,
                      struct filling *filling, struct gap gap)
{
    filling->slack -= gap.span;
    for (int pass = 0; pass < 2 && filling->notes_gaps; pass++) {
        for (enum state state = 0; state < STATE_COUNT; state++) {
            uint64_t most = pass ? gap.span : lesser(gap.span, filling->lacking[state]);
            uint64_t span = lesser(most, rows->lacking[state]);
            if (span)
                gaps_add(&placement->gaps, filling->thread, state, (struct gap){gap.start, span});
            filling->lacking[state] = excess(filling->lacking[state], span);
            rows->lacking[state] -= span;
            gap = (struct gap){gap.start + span, gap.span - span};
        }
    }
}

static void fill(struct placement *placement, struct thread_rows *rows, struct totals_row totals)
{
    uint64_t now = totals.start, end = totals.start + totals.span;
    struct filling filling = plan_filling(totals, rows);
    for (struct sample_row *row;
         now < end && ((row = next_due(rows, filling.due)) || filling.slack);) {
        const struct sample_row *wait =
            rows->waits.next < rows->waits.end ? rows->waits.next : NULL;
        if (wait && wait->start <= now) {
            now = greater(now, wait->start + wait->span);
            rows->waits.next += now <= end;
            continue;
        }
        uint64_t free_time = lesser(wait ? wait->start : end, end) - now;
        uint64_t skipped =
            lesser(filling.slack, lesser(excess(row ? row->start : end, now), free_time));
        leave_gap(placement, rows, &filling, (struct gap){now, skipped});
        now += skipped;
        uint64_t length =
            row ? lesser(lesser(row->value, filling.due[row->state]), free_time - skipped) : 0;
        if (!length)
            continue;
        deliver_part(placement, row, (struct gap){now, length});
        now += length;
        filling.due[row->state] -= length;
        rows->left[row->state] -= length;
        rows->movable[row->state].next += !row->value;
    }
}

static void fill_thread(struct placement *placement, struct row_range *all,
                        const struct totals_row *totals, size_t count)
{
    struct thread_rows rows = take_thread(all, totals->thread, totals->start);
    struct totals_row sum = {
        totals->start, excess(totals[count - 1].start + totals[count - 1].span, totals->start)};
    uint64_t room = 0;
    for (size_t i = 0; i < count; i++) {
        struct totals_row copy = totals[i];
        room += excess(copy.span, subtract(&copy, rows.waits));
        for (enum state state = 0; state < STATE_COUNT; state++)
            sum.time[state] += totals[i].time[state];
    }
    rows.slack = excess(room, time_sum(rows.left));
    subtract(&sum, rows.waits);
    for (enum state state = 0; state < STATE_COUNT; state++)
        rows.lacking[state] = excess(sum.time[state], rows.left[state]);
    for (size_t i = 0; i < count; i++)
        fill(placement, &rows, totals[i]);
}

void placement_add_totals(struct placement *placement, const struct totals_row *row)
{
    if (row->span)
        ARRAY_PUSH(&placement->totals, *row);
}

void placement_add_row(struct placement *placement, const struct sample_row *row)
{
    if (row->counter != COUNTER_TIME || !row->value) {
        deliver_unmoved(placement, row);
        return;
    }
    struct sample_row kept = *row;
    /* A wait that was scaled down to its totals must leave the rest of its span to other rows. */
    if (group_of(row) == GROUP_WAITS && !(row->flags & SAMPLE_MERGED))
        kept.span = row->value;
    ARRAY_PUSH(&placement->rows, kept);
}

void placement_reserve(struct placement *placement, const struct sample_row *row)
{
    struct sample_row reservation = *row;
    reservation.flags |= IS_RESERVATION;
    if (row->counter == COUNTER_TIME && group_of(row) == GROUP_WAITS)
        placement_add_row(placement, &reservation);
}

static void deliver_rest(struct placement *placement, struct sample_row *row)
{
    bool has_place = group_of(row) == GROUP_WAITS;
    for (struct gap gap; !has_place && row->value && (gap = gaps_take(&placement->gaps, row)).span;)
        deliver_part(placement, row, gap);
    if (row->value && !(row->flags & IS_RESERVATION))
        deliver_unmoved(placement, row);
}

void placement_flush(struct placement *placement)
{
    ARRAY_SORT(&placement->totals, compare_totals);
    ARRAY_SORT(&placement->rows, compare_rows);
    ARRAY_RESERVE(&placement->rows, 1);
    struct row_range all = {placement->rows.items, placement->rows.items + placement->rows.count};
    const struct totals_row *totals = placement->totals.items;
    for (size_t first = 0, end = 0; first < placement->totals.count; first = end) {
        while (end < placement->totals.count && totals[end].thread == totals[first].thread)
            end++;
        fill_thread(placement, &all, totals + first, end - first);
    }
    ARRAY_FOR_EACH (row, &placement->rows)
        deliver_rest(placement, row);
    placement->totals.count = placement->rows.count = 0;
}

void placement_free(struct placement *placement)
{
    ARRAY_FREE(&placement->totals);
    ARRAY_FREE(&placement->rows);
    gaps_free(&placement->gaps);
}
