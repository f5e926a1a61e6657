#include "merge_plan.h"

#define LARGEST_SEGMENT (16 * MIB)
#define LARGEST_REWRITTEN (8 * MIB) /* beyond this, storing names once is not worth the work */
#define LARGEST_MERGE (64 * MIB)
#define KEPT_FINE (64 * MIB) /* at most, at the cost of minutes */
#define MOST_INPUTS 32
#define MOST_INPUT_BYTES (32 * MIB)

#define MANY_ENDED 256
#define MOST_ROWS 1500

const struct coarseness compaction_levels[LAST_LEVEL + 1] = {
    [1] = {5 * SECOND},
    [2] = {MINUTE, 0, MANY_ENDED, MOST_ROWS},
    [3] = {10 * MINUTE, 0, MANY_ENDED, MOST_ROWS},
    [4] = {4 * HOUR, 2, MANY_ENDED, 4 * MOST_ROWS},
    [5] = {UINT64_MAX, 2, 1, 4 * MOST_ROWS},
};

struct budget budget_of(uint64_t max_size)
{
    uint64_t merge = lesser(max_size / 4, LARGEST_MERGE) / DISK_BLOCK * DISK_BLOCK;
    uint64_t segment = max_size / 12 < LARGEST_SEGMENT ? max_size / 12 : LARGEST_SEGMENT;
    /* The directory takes a block too. */
    return (struct budget){merge, excess(max_size, merge + DISK_BLOCK), segment};
}

uint64_t size_on_disk(uint64_t bytes)
{
    return (bytes + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

bool merge_is_due(struct budget budget, uint64_t used)
{
    return excess(budget.kept, used) <= budget.kept / 3;
}

static bool can_coarsen(const struct kept_segment *segment)
{
    return segment->level < LAST_LEVEL && !segment->is_stuck;
}

static unsigned largest_of(const uint64_t *bytes, unsigned first, unsigned end)
{
    unsigned largest = first;
    for (unsigned level = first; level < end; level++)
        if (bytes[level] > bytes[largest])
            largest = level;
    return largest;
}

/*
 * Finer time gives way to minutes, down to a small share. Minutes give way only when the workdir is
 * all but full, and then the coarser levels get about equal room. LAST_LEVEL if none is due.
 */
static unsigned level_to_coarsen(const segment_list *ended, struct budget budget, uint64_t room)
{
    uint64_t bytes[LAST_LEVEL] = {0};
    ARRAY_FOR_EACH (segment, ended)
        if (can_coarsen(segment))
            bytes[segment->level] += size_on_disk(segment->bytes);
    unsigned fine = largest_of(bytes, 0, MINUTE_LEVEL),
             coarse = largest_of(bytes, MINUTE_LEVEL, LAST_LEVEL);
    if (bytes[0] + bytes[1] > lesser(budget.kept / 8, KEPT_FINE) || !bytes[coarse])
        return fine;
    return room <= 3 * budget.segment ? coarse : LAST_LEVEL;
}

/* A merge stays within an hour or a day while rollups of those can still serve. */
static bool may_join(const struct kept_segment *a, const struct kept_segment *b, unsigned level,
                     uint64_t start_utc)
{
    uint64_t length = level <= MINUTE_LEVEL ? HOUR : level == MINUTE_LEVEL + 1 ? DAY : UINT64_MAX;
    return period_of(start_utc, a->begin, length) == period_of(start_utc, b->begin, length);
}

struct merge_plan merge_plan_choose(const segment_list *ended, struct budget budget, uint64_t used,
                                    uint64_t start_utc)
{
    if (!merge_is_due(budget, used))
        return (struct merge_plan){0};
    uint64_t room = excess(budget.kept, used);
    /* With a drop so near, there is no time to go through the levels one by one. */
    bool is_urgent = room < lesser(budget.kept / 8, LARGEST_SEGMENT);
    unsigned from = level_to_coarsen(ended, budget, room);
    struct merge_plan plan = {.level = is_urgent ? LAST_LEVEL : from + 1};
    uint64_t bytes = 0;
    for (size_t i = 0; i < ended->count; i++) {
        const struct kept_segment *segment = &ended->items[i];
        if (can_coarsen(segment) && (is_urgent || segment->level == from) &&
            (!plan.count || may_join(&ended->items[plan.first], segment, plan.level, start_utc))) {
            plan.first = plan.count++ ? plan.first : i;
            bytes += segment->bytes;
        } else if (plan.count) {
            break;
        }
        if (plan.count == MOST_INPUTS || bytes >= MOST_INPUT_BYTES ||
            (!is_urgent && bytes >= budget.merge))
            break;
    }
    const struct kept_segment *before = plan.first ? &ended->items[plan.first - 1] : NULL;
    if (before && before->level == plan.level && !before->is_full && !before->is_stuck &&
        before->bytes < LARGEST_REWRITTEN && may_join(before, before + 1, plan.level, start_utc)) {
        plan.first--;
        plan.count++;
    }
    return plan;
}
