#include "open_rows.h"

#include "clip.h"

struct held_row {
    struct held_key {
        uint32_t state;
        stack_id stack;
        waker_id waker;
        counter_id counter;
        uint32_t
            flags; /* compaction needs to know what is exact, and a timeline what has a place */
    } key;
    struct sample_row row;
};

void open_row_complete(struct sample_row *row, const struct episode_row *episode)
{
    row->flags &= ~(uint32_t)SAMPLE_OPEN;
    row->length = episode->length;
    if (episode->waker != NO_WAKER)
        row->waker = episode->waker;
    if (row->stack == STACK_UNSEEN && episode->stack != STACK_EMPTY)
        row->stack = episode->stack;
}

void open_rows_hold(struct open_rows *rows, const struct sample_row *row)
{
    if (!rows->held.entry_size)
        rows->held = TABLE_OF(struct held_row, key);
    bool added;
    struct held_key key = {row->state, row->stack, row->waker, row->counter,
                           row->flags & (SAMPLE_EXACT | SAMPLE_UNPLACED)};
    struct held_row *held = table_insert(&rows->held, &key, &added);
    if (added) {
        held->row = *row;
        return;
    }
    span_include(&held->row.start, &held->row.span, row->start, row->span);
    held->row.value += row->value;
    held->row.samples += row->samples;
}

/* A wait has one stack throughout, however late it was seen. */
static struct episode_row unfinished_episode(const struct open_rows *rows)
{
    struct episode_row episode = {.length = rows->length_so_far};
    for (uint32_t i = 0; i < rows->held.count; i++) {
        const struct sample_row *row = &((const struct held_row *)table_at(&rows->held, i))->row;
        if (episode_kind_of(row->state) == EPISODE_WAIT && row->flags & SAMPLE_EXACT &&
            is_real_stack(row->stack))
            episode.stack = row->stack;
    }
    return episode;
}

void open_rows_release(struct open_rows *rows, const struct episode_row *episode,
                       struct consumer *consumer)
{
    struct episode_row end = episode ? *episode : unfinished_episode(rows);
    for (uint32_t i = 0; i < rows->held.count; i++) {
        struct held_row *held = table_at(&rows->held, i);
        open_row_complete(&held->row, &end);
        consumer->sample(consumer, &held->row);
    }
    table_clear(&rows->held);
    rows->length_so_far = 0;
}

void open_rows_renumber(struct open_rows *rows, const struct renumbering *renumbering)
{
    CLEANUP(table_free) struct table old = rows->held;
    rows->held = (struct table){0};
    for (uint32_t i = 0; i < old.count; i++) {
        struct held_row *held = table_at(&old, i);
        renumber_row(renumbering, &held->row);
        open_rows_hold(rows, &held->row);
    }
}

void open_rows_free(struct open_rows *rows)
{
    table_free(&rows->held);
}
