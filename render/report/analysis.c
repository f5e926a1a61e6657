#include "analysis.h"

#include <math.h>

#include "base/ranking.h"
#include "query/completeness.h"

static bool is_explained(const struct profile *profile, const struct wait_site *site)
{
    return site->verdict.is_matched ||
           (site->path != PATH_EMPTY &&
            paths_at(&profile->paths, site->path)->kind != FRAME_MARKER);
}

static int compare_sites(const void *a, const void *b)
{
    const struct wait_site *first = a, *second = b;
    return COMPARE(second->figures.time, first->figures.time) ?: COMPARE(first->path, second->path);
}

static void split_waits(struct analysis *analysis)
{
    struct wait_site queue = {{CAUSE_RUN_QUEUE, .is_matched = true},
                              analysis->waits.by_cause[CAUSE_RUN_QUEUE],
                              .state = STATE_RUNNABLE};
    if (queue.figures.time)
        ARRAY_PUSH(&analysis->waiting_sites, queue);
    ARRAY_FOR_EACH (site, &analysis->waits.sites) {
        if (site->verdict.is_idle)
            analysis->idle += site->figures.time;
        else if (!is_explained(analysis->profile, site))
            analysis->unexplained += site->figures.time;
        else if (site->verdict.cause != CAUSE_RUN_QUEUE)
            ARRAY_PUSH(&analysis->waiting_sites, *site);
    }
    ARRAY_SORT(&analysis->waiting_sites, compare_sites);
    ARRAY_FOR_EACH (site, &analysis->waiting_sites)
        analysis->waiting += site->figures.time;
}

struct function_order {
    const struct profile *profile;
    bool by_total;
};

static int compare_functions(const void *a, const void *b, void *context)
{
    const struct function *first = a, *second = b;
    const struct function_order *order = context;
    int by_own = COMPARE(second->own.time[STATE_RUNNING], first->own.time[STATE_RUNNING]);
    int by_total = COMPARE(second->total.time[STATE_RUNNING], first->total.time[STATE_RUNNING]);
    return (order->by_total ? by_total : by_own)
               ?: strcmp(profile_text(order->profile, first->name),
                         profile_text(order->profile, second->name));
}

void sort_functions(function_ranking *functions, const struct profile *profile, bool by_total)
{
    if (functions->count)
        qsort_r(functions->items, functions->count, sizeof(*functions->items), compare_functions,
                &(struct function_order){profile, by_total});
}

static int compare_entries(const void *a, const void *b)
{
    const struct kernel_entry *first = a, *second = b;
    return COMPARE(second->time, first->time) ?: COMPARE(first->name, second->name);
}

static void find_kernel_entries(struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    CLEANUP(table_free) struct table sums = TABLE_OF(struct kernel_entry, name);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        if (stack->key.state != STATE_RUNNING ||
            paths_at(&profile->paths, stack->key.path)->kind != FRAME_KERNEL)
            continue;
        analysis->in_kernel += profile_stack_time(stack);
        path_id caller = user_part(profile, stack->key.path);
        if (caller == stack->key.path)
            continue;
        struct kernel_entry *entry =
            table_insert(&sums, &(string_id){leaf_name(profile, caller)}, NULL);
        entry->time += profile_stack_time(stack);
    }
    RANK_TABLE(&analysis->kernel_entries, &sums, compare_entries, RANK_ALL);
}

/* As if it were the only input: what can be told of one says nothing of another. */
static struct headroom *headroom_of_input(const struct analysis *analysis, uint32_t index)
{
    struct capacity_input *input = &analysis->capacity->inputs.items[index];
    struct capacity alone = {.total = input->usage, .inputs = {input, 1}};
    ARRAY_FOR_EACH (pool, &analysis->capacity->pools) {
        if (pool->input != index)
            continue;
        ARRAY_PUSH(&alone.pools, *pool);
        alone.pools.items[alone.pools.count - 1].input = 0;
    }
    ARRAY_FOR_EACH (lock, &analysis->capacity->locks) {
        if (lock->input != index)
            continue;
        ARRAY_PUSH(&alone.locks, *lock);
        alone.locks.items[alone.locks.count - 1].input = 0;
    }
    struct headroom *headroom = headroom_new(analysis->profile, &alone);
    ARRAY_FREE(&alone.pools);
    ARRAY_FREE(&alone.locks);
    return headroom;
}

static void rate_requests(struct analysis *analysis)
{
    const struct listener_sums *all = &analysis->requests->all;
    const struct headroom *headroom = analysis->headroom;
    double rate = requests_per_second(analysis, all->latencies.count);
    if (!(rate > 0) || profile_missing(analysis->profile))
        return;
    analysis->rates = (struct operation_costs){.rate = rate,
                                               .highest_rate = rate * headroom->factor,
                                               .highest_rate_low = rate * headroom->low,
                                               .highest_rate_high = rate * headroom->high};
    /* The requests would be charged with the cost of the traffic that was not counted. */
    if (analysis->operations > 0 || all->untimed_connections)
        return;
    analysis->operations = (double)all->latencies.count;
    analysis->operations_are_requests = true;
}

struct analysis analyse(const struct profile *profile, const struct output_options *options)
{
    struct analysis analysis = {
        .profile = profile,
        .capacity = capacity_new(profile),
        .operations = options->operations,
        .costs = {NAN, NAN, NAN, NAN, NAN, NAN, NAN},
        .rates = {NAN, NAN, NAN, NAN, NAN, NAN, NAN},
        .requests = profile_requests(profile),
        .functions = rank_functions(profile),
        .waits = summarize_waits(profile),
        .stretches = rank_stretches(profile, KEPT_STRETCHES),
    };
    if (analysis.capacity)
        analysis.headroom = headroom_new(profile, analysis.capacity);
    analysis.days = days_of(profile, analysis.capacity, analysis.headroom);
    for (uint32_t i = 0; analysis.capacity && i < analysis.capacity->inputs.count; i++)
        ARRAY_PUSH(&analysis.headroom_by_input, headroom_of_input(&analysis, i));
    if (analysis.capacity && analysis.requests)
        rate_requests(&analysis);
    if (analysis.capacity && analysis.operations > 0)
        analysis.costs = operation_costs(analysis.capacity, analysis.headroom, analysis.operations);
    if (analysis.requests)
        analysis.tail = explain_tail(profile, analysis.requests);
    sort_functions(&analysis.functions, profile, false);
    find_kernel_entries(&analysis);
    split_waits(&analysis);
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    headroom_free(analysis->headroom);
    ARRAY_FOR_EACH (headroom, &analysis->headroom_by_input)
        headroom_free(*headroom);
    ARRAY_FREE(&analysis->headroom_by_input);
    days_free(&analysis->days);
    capacity_free(analysis->capacity);
    ARRAY_FREE(&analysis->functions);
    ARRAY_FREE(&analysis->kernel_entries);
    waits_free(&analysis->waits);
    ARRAY_FREE(&analysis->waiting_sites);
    ARRAY_FREE(&analysis->stretches);
}

const char *why_headroom_is_unknown(const struct analysis *analysis)
{
    if (analysis->headroom)
        return analysis->headroom->why_unknown;
    if (recording_fact(&analysis->profile->notes, FACT_HOSTS))
        return "Each host has its own, which is in its row.";
    if (analysis->profile->view)
        return "It takes the threads' own time, which the report has without this selection.";
    return analysis->profile->is_untimed ? "The input is weighed in samples, not in time."
                                         : "The input does not say how long it lasted.";
}

double requests_per_second(const struct analysis *analysis, uint64_t count)
{
    if (count && has_several_inputs(analysis))
        return operation_costs(analysis->capacity, analysis->headroom, (double)count).rate;
    const struct profile *profile = profile_timed(analysis->profile);
    /* Only capacity knows whether several inputs ran together or one after another. */
    if (profile->threads.count &&
        input_of_thread(profile, (thread_id)profile->threads.count - 1) > 1)
        return NAN;
    uint64_t window = profile->request_window;
    return window ? (double)count * SECOND / (double)window : NAN;
}

uint32_t input_of_thread(const struct profile *profile, thread_id thread)
{
    return catalog_thread(profile->catalog, thread)->key.input + 1;
}

const struct limit *first_limit_of(const struct analysis *analysis, uint32_t input)
{
    const struct headroom *headroom = analysis->headroom_by_input.items[input];
    return headroom->why_unknown ? NULL : headroom->limits.items;
}
