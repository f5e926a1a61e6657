#include "rollup_plan.h"

static const struct tier {
    uint64_t period;
    struct coarseness coarseness;
    unsigned needless_from; /* the level of compaction that is as coarse already */
} tiers[] = {
    {10 * MINUTE, {MINUTE, 0, 256, 1500}, MINUTE_LEVEL},
    {HOUR, {10 * MINUTE, 0, 256, 1200}, MINUTE_LEVEL + 1},
    {DAY, {10 * MINUTE, 1, 64, 300}, MINUTE_LEVEL + 2},
};

/* The longest that begins there and is shorter than `period`, or NULL. */
static const struct kept_rollup *find_input(const rollup_list *made, uint64_t begin, uint64_t until,
                                            uint64_t period)
{
    const struct kept_rollup *found = NULL;
    ARRAY_FOR_EACH (rollup, made)
        if (rollup->bytes && rollup->begin == begin && rollup->until <= until &&
            rollup->name.seconds * SECOND < period &&
            (!found || rollup->name.seconds > found->name.seconds))
            found = rollup;
    return found;
}

static struct rollup_plan plan_for(const struct tier *tier, const struct kept_segment *first,
                                   const struct kept_segment *last, const rollup_list *made)
{
    struct rollup_plan plan = {
        {{(uint32_t)(tier->period / SECOND), last->number}, first->begin, last->until},
        first->number,
        tier->coarseness};
    for (const struct kept_segment *next = first; next <= last; next++) {
        const struct kept_rollup *rollup = find_input(made, next->begin, last->until, tier->period);
        ARRAY_PUSH(&plan.inputs, rollup ? rollup->name : (struct rollup_name){0, next->number});
        plan.input_bytes += rollup ? rollup->bytes : next->bytes;
        while (rollup && next < last && next->number != rollup->name.last)
            next++;
    }
    return plan;
}

static struct rollup_plan choose_in_tier(const struct tier *tier, const segment_list *ended,
                                         const rollup_list *made, const struct table *names,
                                         uint64_t start_utc, uint64_t least_bytes)
{
    for (size_t first = 0, end = 0; first < ended->count; first = end) {
        const struct kept_segment *segments = ended->items;
        uint64_t period = period_of(start_utc, segments[first].begin, tier->period), bytes = 0;
        bool is_whole = true;
        for (; end < ended->count &&
               period_of(start_utc, segments[end].begin, tier->period) == period;
             end++) {
            bytes += segments[end].level < tier->needless_from ? segments[end].bytes : 0;
            is_whole &= end == first || segments[end].begin == segments[end - 1].until;
        }
        const struct kept_segment *last = &segments[end - 1];
        struct rollup_name name = {(uint32_t)(tier->period / SECOND), last->number};
        if (is_whole && bytes && bytes >= least_bytes &&
            period_of(start_utc, last->until, tier->period) > period && !table_find(names, &name))
            return plan_for(tier, &segments[first], last, made);
    }
    return (struct rollup_plan){0};
}

struct rollup_plan rollup_plan_choose(const segment_list *ended, const rollup_list *made,
                                      uint64_t start_utc, uint64_t least_bytes)
{
    CLEANUP(table_free) struct table names = SET_OF(struct rollup_name);
    ARRAY_FOR_EACH (rollup, made)
        table_insert(&names, &rollup->name, NULL);
    struct rollup_plan plan = {0};
    for (size_t i = 0; i < COUNT_OF(tiers) && !plan.inputs.count; i++)
        plan = choose_in_tier(&tiers[i], ended, made, &names, start_utc, least_bytes);
    return plan;
}

void rollup_plan_free(struct rollup_plan *plan)
{
    ARRAY_FREE(&plan->inputs);
}

static int compare_begins(const void *begin, const void *segment)
{
    return COMPARE(*(const uint64_t *)begin, ((const struct kept_segment *)segment)->begin);
}

static int compare_segment_numbers(const void *number, const void *segment)
{
    return COMPARE(*(const uint32_t *)number, ((const struct kept_segment *)segment)->number);
}

bool rollup_serves(const struct kept_rollup *rollup, const segment_list *ended)
{
    if (!ended->count)
        return false;
    const struct kept_segment *first =
        bsearch(&rollup->begin, ended->items, ended->count, sizeof(*first), compare_begins);
    const struct kept_segment *last = bsearch(&rollup->name.last, ended->items, ended->count,
                                              sizeof(*last), compare_segment_numbers);
    for (const struct tier *tier = tiers; first && last && tier < tiers + COUNT_OF(tiers); tier++)
        for (const struct kept_segment *next = first;
             tier->period == rollup->name.seconds * SECOND && next <= last; next++)
            if (next->level < tier->needless_from)
                return true;
    return false;
}
