#include "functions.h"

#include "analysis/causes/causes.h"
#include "analysis/causes/user_part.h"

struct function_tally {
    function_ranking functions;
    uint32_t *place_of_name; /* by string_id: an index plus one, or 0 */
    number_list last_stacks; /* by function: the stack that last added to its total, plus one */
};

static void add_sums(struct function_sums *sums, enum state state, const struct function_sums *more)
{
    sums->time[state] += more->time[state];
    sums->idle += more->idle;
    ratio_counts_add(&sums->counts, more->counts);
}

static uint32_t function_index(struct function_tally *tally, const struct path *path)
{
    uint32_t *place = &tally->place_of_name[path->key.name];
    if (!*place) {
        ARRAY_PUSH(&tally->functions, {path->key.name, path->kind});
        ARRAY_PUSH(&tally->last_stacks, 0);
        *place = (uint32_t)tally->functions.count;
    }
    if (tally->functions.items[*place - 1].kind == FRAME_INLINED)
        tally->functions.items[*place - 1].kind = path->kind;
    return *place - 1;
}

static struct function_sums sums_of(const struct profile *profile,
                                    const struct profile_stack *stack)
{
    struct function_sums sums = {.counts = profile_stack_counts(profile, stack)};
    enum state state = stack->key.state;
    sums.time[state] = profile_stack_time(stack);
    if (state != STATE_RUNNING && profile_verdict(profile, state, stack->key.path).is_idle)
        sums.idle = sums.time[state];
    return sums;
}

static void add_stack(struct function_tally *tally, const struct profile *profile, uint32_t index)
{
    const struct profile_stack *stack = profile_stack(profile, index);
    struct function_sums sums = sums_of(profile, stack);
    path_id call = user_part(profile, stack->key.path);
    for (path_id id = stack->key.path; id != PATH_EMPTY;) {
        const struct path *path = paths_at(&profile->paths, id);
        uint32_t function = function_index(tally, path);
        if (id == stack->key.path)
            add_sums(&tally->functions.items[function].own, stack->key.state, &sums);
        if (id == call)
            add_sums(&tally->functions.items[function].with_kernel, stack->key.state, &sums);
        if (tally->last_stacks.items[function] != index + 1)
            add_sums(&tally->functions.items[function].total, stack->key.state, &sums);
        tally->last_stacks.items[function] = index + 1;
        id = path->key.caller;
    }
}

static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    return COMPARE(b->own.time[STATE_RUNNING], a->own.time[STATE_RUNNING]) ?: COMPARE(time_sum(b->total.time), time_sum(a->total.time)) ?: COMPARE(a->name, b->name);
}

function_ranking rank_functions(const struct profile *profile)
{
    AUTO_FREE uint32_t *places = allocate(profile->catalog->strings.count, sizeof(*places));
    struct function_tally tally = {.place_of_name = places};
    ARRAY_RESERVE(&tally.functions, 1);
    ARRAY_RESERVE(&tally.last_stacks, 1);
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        add_stack(&tally, profile, i);
    ARRAY_FREE(&tally.last_stacks);
    ARRAY_SORT(&tally.functions, compare_functions);
    return tally.functions;
}
