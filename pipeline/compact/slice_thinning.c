#include "slice_thinning.h"

#include "base/ranking.h"
#include "resample.h"

#define WAITS COUNTER_ID_COUNT /* the other kinds of row go by their counter */

struct longest_wait {
    stack_id stack;
    uint32_t index;
    uint64_t length;
};

static int compare_lengths(const void *left, const void *right)
{
    const struct longest_wait *a = left, *b = right;
    return COMPARE(b->length, a->length) ?: COMPARE(a->stack, b->stack);
}

/* A rare stall weighs little, and is what people look for. */
static void spare_longest_waits(const struct slice *slice, size_t most, bool *is_spared)
{
    CLEANUP(table_free) struct table stacks = TABLE_OF(struct longest_wait, stack);
    for (uint32_t i = 0; i < slice->samples.count; i++) {
        const struct sample_sum *sum = table_at(&slice->samples, i);
        struct longest_wait *known =
            is_wait_time(sum) ? table_insert(&stacks, &sum->key.stack, NULL) : NULL;
        if (known && sum->longest >= known->length)
            *known = (struct longest_wait){sum->key.stack, i, sum->longest};
    }
    ARRAY(struct longest_wait) ranking = {0};
    RANK_TABLE(&ranking, &stacks, compare_lengths, most);
    ARRAY_FOR_EACH (wait, &ranking)
        is_spared[wait->index] = true;
    ARRAY_FREE(&ranking);
}

static bool must_stay(const struct slice *slice, const struct sample_sum *sum)
{
    return !is_real_stack(sum->key.stack) || (sum->key.flags & SAMPLE_OPEN) || !sum->value ||
           (sum->key.episode && slice->episodes.items[sum->key.episode - 1].is_kept);
}

static void apply(struct sample_sum *sum, const struct weighted_item *item, uint64_t threshold)
{
    sum->waits *= (double)item->value / (double)sum->value;
    sum->longest_value = scale(sum->longest_value, item->value, sum->value);
    sum->value = item->value;
    /* Error bars go by the samples, so no row may claim more than its weight now has. */
    uint64_t draws = item->value ? greater((item->value + threshold / 2) / threshold, 1) : 0;
    sum->samples = item->is_drawn ? draws : lesser(sum->samples, draws);
    if (item->is_drawn)
        sum->key.flags &= (uint8_t)~SAMPLE_EXACT;
}

void slice_thin(struct slice *slice, size_t most, const number_list *new_ids,
                const number_list *order)
{
    AUTO_FREE bool *is_spared = allocate(slice->samples.count + 1, sizeof(*is_spared));
    spare_longest_waits(slice, most / 8, is_spared);
    weighted_items kinds[WAITS + 1] = {0};
    for (uint32_t i = 0; i < slice->samples.count; i++) {
        const struct sample_sum *sum = table_at(&slice->samples, i);
        if (is_spared[i] || must_stay(slice, sum))
            continue;
        ARRAY_PUSH(&kinds[is_wait_time(sum) ? WAITS : sum->key.counter],
                   {(uint64_t)new_id_of(new_ids, sum->key.thread) * STATE_COUNT + sum->key.state,
                    (uint64_t)order->items[sum->key.stack] << 8 | sum->key.band, sum->value, i});
    }
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        uint64_t threshold = resample(&kinds[kind], most, slice->begin + (kind << 32));
        for (size_t i = 0; threshold && i < kinds[kind].count; i++)
            apply(table_at(&slice->samples, kinds[kind].items[i].index), &kinds[kind].items[i],
                  threshold);
        ARRAY_FREE(&kinds[kind]);
    }
}
