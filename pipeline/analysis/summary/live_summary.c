#include "live_summary.h"

#include "analysis/causes/causes.h"
#include "analysis/requests/request_sums.h"
#include "jit_advice.h"
#include "model/alias.h"
#include "model/catalog_copy.h"
#include "query/query.h"
#include "ranking.h"

#define THREADS_KEPT_APART 1000
#define STACKS_CARRIED 200 /* on the CPU, and as many off it */
#define CARRIED_INPUT 1    /* keeps the threads that carry them apart from real ones */

struct namesake {
    string_id name;
    thread_id thread;
};

struct stand_in {
    thread_id thread_plus_one;
    string_id name; /* the source's, when it was last copied */
    bool is_own;
};

struct live_summary {
    struct sink sink; /* a branch of a tee, without histograms and host metrics */
    const struct recording *recording;
    struct selection everything;
    struct query *query;
    struct sink *input;
    struct catalog_copy copy;
    ARRAY(struct stand_in) stand_ins; /* by the source's thread_id */
    struct table first_of_name;
    uint64_t period_start; /* the time of the source's last catalog_collect */
    size_t threads_met, threads_met_in_period;
    struct requests_row requests; /* only the counts, of all listeners together */

    /* Of the stacks that were dropped at a catalog_collect. */
    uint64_t dropped_time[STATE_COUNT], dropped_truncated[STATE_COUNT], dropped_unattributed;
    struct event_count dropped_events[MAX_COUNTERS];
};

static struct live_summary *live_summary_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct live_summary, sink);
}

static struct stand_in meet(struct live_summary *live_summary, thread_id id)
{
    const struct thread *thread = catalog_thread(live_summary->copy.from, id);
    live_summary->threads_met += thread->key.number && !alias_of(thread->key.birth) &&
                                 thread->key.birth >= live_summary->period_start;
    bool is_first = true;
    struct namesake *namesake = NULL;
    if (++live_summary->threads_met_in_period > THREADS_KEPT_APART)
        namesake = table_insert(&live_summary->first_of_name, &thread->name, &is_first);
    thread_id stand_in = is_first ? copy_thread(&live_summary->copy, id) : namesake->thread;
    if (namesake)
        namesake->thread = stand_in;
    return (struct stand_in){stand_in + 1, thread->name, is_first};
}

static thread_id stand_in_for(struct live_summary *live_summary, thread_id id)
{
    ARRAY_EXTEND(&live_summary->stand_ins, (size_t)id + 1);
    struct stand_in *known = &live_summary->stand_ins.items[id];
    string_id name = catalog_thread(live_summary->copy.from, id)->name;
    if (!known->thread_plus_one)
        *known = meet(live_summary, id);
    else if (known->is_own && known->name != name)
        copy_thread(&live_summary->copy, id);
    known->name = name;
    return known->thread_plus_one - 1;
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    struct live_summary *live_summary = live_summary_of(sink);
    struct totals_row ours = *row;
    ours.thread = stand_in_for(live_summary, row->thread);
    live_summary->input->totals(live_summary->input, &ours);
}

static void take_sample(struct sink *sink, const struct sample_row *row)
{
    struct live_summary *live_summary = live_summary_of(sink);
    if (row->counter == COUNTER_TASKS)
        return;
    struct sample_row ours = *row;
    ours.thread = stand_in_for(live_summary, row->thread);
    ours.stack = copy_stack(&live_summary->copy, row->stack);
    ours.counter = copy_counter(&live_summary->copy, row->counter);
    ours.waker = NO_WAKER;
    live_summary->input->sample(live_summary->input, &ours);
}

static void take_episode(struct sink *sink, const struct episode_row *row)
{
    struct live_summary *live_summary = live_summary_of(sink);
    struct episode_row ours = *row;
    ours.thread = stand_in_for(live_summary, row->thread);
    ours.stack = copy_stack(&live_summary->copy, row->stack);
    ours.waker = NO_WAKER;
    live_summary->input->episode(live_summary->input, &ours);
}

static void take_requests(struct sink *sink, const struct requests_row *row)
{
    struct requests_row counts = {row->start,
                                  row->span,
                                  .latencies = row->latencies,
                                  row->measured,
                                  row->untimed_connections,
                                  .withdrawn = row->withdrawn};
    requests_row_merge(&live_summary_of(sink)->requests, &counts);
}

static struct error *flush(struct sink *sink, uint64_t until)
{
    struct sink *input = live_summary_of(sink)->input;
    return input->flush(input, until);
}

static void begin_period(struct live_summary *live_summary)
{
    query_free(live_summary->query);
    live_summary->query = query_new(&live_summary->everything);
    query_add(live_summary->query, &causes_analysis);
    query_add(live_summary->query, &jit_advice_analysis);
    query_add(live_summary->query, &request_sums_analysis);
    live_summary->input = query_begin_input(live_summary->query, live_summary->recording);
    catalog_copy_forget(&live_summary->copy);
    live_summary->copy.to = query_catalog(live_summary->query);
    ARRAY_FREE(&live_summary->stand_ins);
    table_clear(&live_summary->first_of_name);
    live_summary->threads_met_in_period = 0;
}

static struct error *end_period(struct live_summary *live_summary, struct profile **profile)
{
    /* So that a counter has the same id in every period, and one without samples is listed. */
    for (counter_id id = 0; id < live_summary->copy.from->counters.count; id++)
        copy_counter(&live_summary->copy, id);
    ARRAY_FOR_EACH (late, &live_summary->copy.from->late_names)
        catalog_name_later(live_summary->copy.to, late->token,
                           catalog_string(live_summary->copy.from, late->name));
    TRY(query_end_input(live_summary->query));
    *profile = query_finish(live_summary->query);
    return NULL;
}

static stack_id stack_of_path(struct catalog_copy *copy, const struct paths *paths, path_id id)
{
    if (id == PATH_EMPTY)
        return STACK_EMPTY;
    const struct path *path = paths_at(paths, id);
    return catalog_add_stack(copy->to, stack_of_path(copy, paths, path->key.caller),
                             copy_frame(copy, path->frame));
}

static void carry_count(struct live_summary *live_summary, struct sample_row row,
                        counter_id counter, struct event_count count)
{
    row.counter = counter;
    row.value = count.count;
    row.samples = count.samples;
    live_summary->input->sample(live_summary->input, &row);
    live_summary->dropped_events[counter].count -= count.count;
    live_summary->dropped_events[counter].samples -= count.samples;
}

/* Adds a stack from before a catalog_collect to the new query, under a thread of the same name. */
static void carry(struct live_summary *live_summary, struct catalog_copy *copy,
                  const struct profile *before, const struct ranked_stack *stack)
{
    struct task_key key = {.number = stack->key.comm, .input = CARRIED_INPUT};
    thread_id thread = catalog_add_thread(
        copy->to, &(struct thread){key, catalog_add_process(copy->to, &(struct process){key}),
                                   copy_string(copy, stack->key.comm)});
    struct totals_row totals = {.span = stack->time, .thread = thread};
    totals.time[stack->key.state] = stack->time;
    live_summary->input->totals(live_summary->input, &totals);
    live_summary->dropped_time[stack->key.state] -= stack->time;

    struct sample_row row = {.span = stack->time,
                             .thread = thread,
                             .state = stack->key.state,
                             .stack = stack_of_path(copy, &before->paths, stack->key.path),
                             .flags = SAMPLE_EXACT};
    if (row.stack == STACK_UNSEEN || row.stack == STACK_LOST)
        live_summary->dropped_unattributed -= stack->time;
    carry_count(live_summary, row, COUNTER_TIME, (struct event_count){.count = stack->time});
    if (before->ratio.kind != RATIO_NONE) {
        carry_count(live_summary, row, before->ratio.dividend, stack->counts.dividend);
        carry_count(live_summary, row, before->ratio.divisor, stack->counts.divisor);
    }
}

static struct error *forget(struct sink *sink)
{
    struct live_summary *live_summary = live_summary_of(sink);
    CLEANUP(profile_cleanup) struct profile *before = NULL;
    TRY(end_period(live_summary, &before));
    begin_period(live_summary);
    live_summary->period_start = live_summary->recording->end;
    CLEANUP(catalog_copy_forget)
    struct catalog_copy copy = {before->catalog, live_summary->copy.to};
    for (counter_id id = 0; id < before->catalog->counters.count; id++)
        event_count_add(&live_summary->dropped_events[copy_counter(&copy, id)], before->events[id]);
    for (enum state state = 0; state < STATE_COUNT; state++)
        live_summary->dropped_time[state] += before->time[state];
    live_summary->dropped_unattributed += before->unattributed;

    stack_ranking ranking = rank_stacks(before);
    size_t carried[2] = {0};
    ARRAY_FOR_EACH (stack, &ranking)
        if (carried[stack->key.state == STATE_RUNNING]++ < STACKS_CARRIED)
            carry(live_summary, &copy, before, stack);
        else if (paths_truncated(&before->paths, stack->key.path))
            live_summary->dropped_truncated[stack->key.state] += stack->time;
    ARRAY_FREE(&ranking);
    return flush(sink, live_summary->period_start);
}

struct live_summary *live_summary_new(const struct catalog *catalog,
                                      const struct recording *recording)
{
    struct live_summary *live_summary = NEW(struct live_summary);
    *live_summary = (struct live_summary){
        .sink = {.totals = take_totals,
                 .sample = take_sample,
                 .episode = take_episode,
                 .flush = flush,
                 .forget = forget,
                 .requests = take_requests},
        .recording = recording,
        .copy = {catalog},
        .first_of_name = TABLE_OF(struct namesake, name),
    };
    begin_period(live_summary);
    return live_summary;
}

struct sink *live_summary_sink(struct live_summary *live_summary)
{
    return &live_summary->sink;
}

struct error *live_summary_finish(struct live_summary *live_summary, struct profile **result)
{
    sink_add_requests(live_summary->input, &live_summary->requests);
    TRY(end_period(live_summary, result));
    struct profile *profile = *result;
    for (enum state state = 0; state < STATE_COUNT; state++)
        profile->time[state] += live_summary->dropped_time[state];
    memcpy(profile->dropped_truncated, live_summary->dropped_truncated,
           sizeof(profile->dropped_truncated));
    profile->unattributed += live_summary->dropped_unattributed;
    for (counter_id id = 0; id < profile->catalog->counters.count; id++)
        event_count_add(&profile->events[id], live_summary->dropped_events[id]);
    profile->threads_met = live_summary->threads_met;
    return NULL;
}

void live_summary_free(struct live_summary *live_summary)
{
    if (!live_summary)
        return;
    query_free(live_summary->query);
    catalog_copy_forget(&live_summary->copy);
    ARRAY_FREE(&live_summary->stand_ins);
    table_free(&live_summary->first_of_name);
    requests_row_free(&live_summary->requests);
    free(live_summary);
}
