#include "latmap/query/marks.h"

static void pass_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    struct consumer *next = CONTAINER_OF(consumer, struct marks, consumer)->next;
    next->totals(next, whole, inside);
}

static void keep_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct marks *marks = CONTAINER_OF(consumer, struct marks, consumer);
    marks->next->sample(marks->next, row);
    if (row->counter != COUNTER_TIME && row->value &&
        selection_keeps_time(marks->selection, row->state, row->length))
        ARRAY_PUSH(&marks->rows, *row);
}

static void pass_batch_end(struct consumer *consumer)
{
    struct consumer *next = CONTAINER_OF(consumer, struct marks, consumer)->next;
    if (next->batch_ended)
        next->batch_ended(next);
}

struct marks *marks_new(const struct selection *selection, struct consumer *next)
{
    struct marks *marks = NEW(struct marks);
    *marks = (struct marks){.consumer = {pass_totals, keep_sample, pass_batch_end},
                            .next = next,
                            .selection = selection};
    return marks;
}

static int compare_rows(const void *left, const void *right)
{
    const struct sample_row *a = left, *b = right;
    return COMPARE(a->thread, b->thread)
               ?: COMPARE(a->start, b->start) ?: COMPARE(a->stack, b->stack);
}

void marks_sort(struct marks *marks)
{
    ARRAY_SORT(&marks->rows, compare_rows);
}

void marks_free(struct marks *marks)
{
    if (!marks)
        return;
    ARRAY_FREE(&marks->rows);
    free(marks);
}
