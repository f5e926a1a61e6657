#include "line_times.h"

#include "analysis/causes/causes.h"

struct stack_time {
    struct stack_time_key {
        stack_id stack;
        uint32_t state;
    } key;
    uint64_t time;
};

struct line_times {
    struct consumer consumer;
    const struct selection *selection;
    const struct catalog *catalog;
    size_t frames_seen;
    bool has_lines; /* without any, there is nothing to sum */
    struct table stacks;
    ARRAY(uint64_t) of_frame;
};

static struct line_times *times_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct line_times, consumer);
}

static void take_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct line_times *times = times_of(consumer);
    while (!times->has_lines && times->frames_seen < times->catalog->frames.count)
        times->has_lines = catalog_frame(times->catalog, (frame_id)times->frames_seen++)->line;
    if (!times->has_lines || row->counter != COUNTER_TIME ||
        !selection_keeps_time(times->selection, row->state, row->length) ||
        !selection_keeps_thread(times->selection, times->catalog, row->thread))
        return;
    struct stack_time *sum =
        table_insert(&times->stacks, &(struct stack_time_key){row->stack, row->state}, NULL);
    sum->time += row->value;
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    struct line_times *times = NEW(struct line_times);
    *times = (struct line_times){
        {.sample = take_sample}, selection, catalog, .stacks = TABLE_OF(struct stack_time, key)};
    return &times->consumer;
}

static void retire(struct consumer *consumer, const struct retirement *retirement)
{
    (void)consumer, (void)retirement;
}

static void finish(struct consumer *consumer, struct profile *profile)
{
    struct line_times *times = times_of(consumer);
    if (!times->has_lines)
        return;
    const struct catalog *catalog = profile->catalog;
    ARRAY_EXTEND(&times->of_frame, catalog->frames.count);
    /* A line that recurses counts once. */
    AUTO_FREE uint32_t *last_sums = allocate(catalog->frames.count, sizeof(*last_sums));
    for (uint32_t i = 0; i < times->stacks.count; i++) {
        const struct stack_time *sum = table_at(&times->stacks, i);
        enum state state = sum->key.state;
        if (!paths_selected(&profile->paths, sum->key.stack, state, times->selection) ||
            (state != STATE_RUNNING &&
             profile_verdict(profile, state, profile->paths.of_stack[sum->key.stack]).is_idle))
            continue;
        for (stack_id id = sum->key.stack; id != STACK_EMPTY;) {
            const struct stack_node *node = catalog_stack(catalog, id);
            times->of_frame.items[node->frame] += last_sums[node->frame] == i + 1 ? 0 : sum->time;
            last_sums[node->frame] = i + 1;
            id = node->caller;
        }
    }
}

static void destroy(struct consumer *consumer)
{
    table_free(&times_of(consumer)->stacks);
    ARRAY_FREE(&times_of(consumer)->of_frame);
    free(times_of(consumer));
}

const struct analysis_ops line_times_analysis = {
    .create = create, .retire = retire, .finish = finish, .destroy = destroy};

uint64_t time_at_line(const struct profile *profile, frame_id frame)
{
    const struct line_times *times =
        PROFILE_ANALYSIS(profile, &line_times_analysis, struct line_times);
    return times && frame < times->of_frame.count ? times->of_frame.items[frame] : 0;
}
