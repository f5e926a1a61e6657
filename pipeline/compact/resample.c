#include "resample.h"

#include "attribute/clip.h"
#include "base/draw.h"

#define MOST_ROUNDS 32

/* The weight at which the heavy items and the draws from the light ones are `most` together. */
static uint64_t find_threshold(const weighted_items *items, size_t most)
{
    uint64_t threshold = UINT64_MAX;
    for (unsigned round = 0; round < MOST_ROUNDS; round++) {
        unsigned __int128 light = 0;
        size_t heavy = 0;
        ARRAY_FOR_EACH (item, items) {
            heavy += item->value >= threshold;
            light += item->value < threshold ? item->value : 0;
        }
        unsigned __int128 next = light / greater(excess(most, heavy), 1) + 1;
        if (next >= threshold)
            break;
        threshold = (uint64_t)next;
    }
    return threshold;
}

static int compare_items(const void *left, const void *right)
{
    const struct weighted_item *a = left, *b = right;
    return COMPARE(a->group, b->group) ?: COMPARE(a->order, b->order) ?: COMPARE(a->index, b->index);
}

/* Systematic sampling: the points lie evenly along the items' weights, from a random start. */
static void resample_group(struct weighted_item *first, const struct weighted_item *end,
                           uint64_t threshold, uint64_t seed)
{
    uint64_t sum = 0, count = 0;
    for (const struct weighted_item *item = first; item < end; item++) {
        sum += item->value < threshold ? item->value : 0;
        count += item->value && item->value < threshold;
    }
    if (count < 2 || !sum)
        return;
    uint64_t draws = greater(sum / threshold + (sum % threshold > threshold / 2), 1);
    uint64_t start = draw_below(sum, seed ^ first->group), reached = 0, drawn = 0;
    struct division shares = {sum, draws};
    for (struct weighted_item *item = first; item < end; item++) {
        if (item->value >= threshold)
            continue;
        reached += item->value;
        uint64_t due = (uint64_t)(((unsigned __int128)reached * draws + start) / sum);
        item->value = division_next(&shares, due - drawn);
        item->is_drawn = due > drawn;
        drawn = due;
    }
}

uint64_t resample(weighted_items *items, size_t most, uint64_t seed)
{
    if (items->count <= most)
        return 0;
    uint64_t threshold = find_threshold(items, most);
    ARRAY_SORT(items, compare_items);
    for (size_t first = 0, end = 0; first < items->count; first = end) {
        while (end < items->count && items->items[end].group == items->items[first].group)
            end++;
        resample_group(items->items + first, items->items + end, threshold, seed);
    }
    return threshold;
}

/* A stack is newer than its caller, so neither pass needs recursion. */
void stack_order_update(number_list *order, const struct catalog *catalog)
{
    uint32_t count = catalog->stacks.count;
    if (order->count == count)
        return;
    ARRAY_EXTEND(order, count);
    AUTO_FREE uint32_t *sizes = allocate(count, sizeof(*sizes));
    for (stack_id id = count - 1; id > STACK_EMPTY; id--)
        sizes[catalog_stack(catalog, id)->caller] += ++sizes[id];
    /* Once a stack has its place, its size gives way to the next free place among its callees. */
    sizes[STACK_EMPTY] = 1;
    for (stack_id id = STACK_EMPTY + 1; id < count; id++) {
        uint32_t *next = &sizes[catalog_stack(catalog, id)->caller];
        order->items[id] = *next;
        *next += sizes[id];
        sizes[id] = order->items[id] + 1;
    }
}
