#include "gaps.h"

#define MOST_GAPS (1 << 18)

struct gap_list {
    struct gap_key {
        thread_id thread;
        enum state state;
    } key;
    ARRAY(struct gap) gaps; /* those that are filled stay, with no span, until all are */
    size_t first;           /* that may not be filled */
};

static struct gap_list *list_of(struct gaps *gaps, struct gap_key key)
{
    if (!gaps->lists.entry_size)
        gaps->lists = TABLE_OF(struct gap_list, key);
    return table_insert(&gaps->lists, &key, NULL);
}

void gaps_add(struct gaps *gaps, thread_id thread, enum state state, struct gap gap)
{
    /* With only some of its gaps, a row would fill those and then be spread over them too. */
    if (gaps->count == MOST_GAPS) {
        gaps_free(gaps);
        gaps->has_overflowed = true;
    }
    if (gaps->has_overflowed)
        return;
    struct gap_list *list = list_of(gaps, (struct gap_key){thread, state});
    ARRAY_PUSH(&list->gaps, gap);
    gaps->count++;
}

static struct gap *first_from(const struct gap_list *list, uint64_t start)
{
    size_t low = list->first;
    for (size_t high = list->gaps.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list->gaps.items[middle].start < start)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < list->gaps.count && !list->gaps.items[low].span)
        low++;
    return low < list->gaps.count ? &list->gaps.items[low] : NULL;
}

struct gap gaps_take(struct gaps *gaps, const struct sample_row *row)
{
    struct gap_key key = {row->thread, row->state};
    struct gap_list *list = gaps->count ? table_find(&gaps->lists, &key) : NULL;
    struct gap *gap = list ? first_from(list, row->start) : NULL;
    if (!gap || gap->start - row->start >= row->span)
        return (struct gap){0};
    struct gap taken = {gap->start, lesser(gap->span, row->value)};
    gap->start += taken.span;
    gap->span -= taken.span;
    while (list->first < list->gaps.count && !list->gaps.items[list->first].span)
        list->first++;
    if (list->first == list->gaps.count) {
        gaps->count -= list->gaps.count;
        ARRAY_FREE(&list->gaps);
        table_remove(&gaps->lists, &key);
    }
    return taken;
}

void gaps_renumber(struct gaps *gaps, const struct renumbering *ids)
{
    CLEANUP(gaps_free) struct gaps old = *gaps;
    *gaps = (struct gaps){.has_overflowed = old.has_overflowed};
    for (uint32_t i = 0; i < old.lists.count; i++) {
        const struct gap_list *list = table_at(&old.lists, i);
        ARRAY_FOR_EACH (gap, &list->gaps)
            if (gap->span && !ids->is_retired.items[list->key.thread])
                gaps_add(gaps, ids->threads.items[list->key.thread], list->key.state, *gap);
    }
}

void gaps_free(struct gaps *gaps)
{
    for (uint32_t i = 0; i < gaps->lists.count; i++)
        ARRAY_FREE(&((struct gap_list *)table_at(&gaps->lists, i))->gaps);
    table_free(&gaps->lists);
    *gaps = (struct gaps){0};
}
