#include "latmap/query/tally.h"

struct row_sum {
    struct row_key {
        thread_id thread;
        stack_id stack;
        waker_id waker;
        uint16_t state, counter;
    } key;
    struct event_count sum;
};

struct row_place {
    struct row_key key;
    uint32_t index_plus_one;
};

struct thread_sum {
    uint64_t observed, running;
};

struct tally {
    struct consumer consumer;
    const struct selection *selection;
    ARRAY(struct row_sum) rows;
    /* Most stacks have one row, which needs no hashing. Each holds an index plus one, or 0. */
    number_list first_rows; /* by stack_id */
    struct table further_rows;
    ARRAY(struct thread_sum) threads;
    ARRAY(struct event_count) events; /* by counter_id, before the selection */
    uint64_t recorded, clock_samples;
};

static void add_totals(struct consumer *consumer, const struct totals_row *whole,
                       const struct totals_row *inside)
{
    struct tally *tally = CONTAINER_OF(consumer, struct tally, consumer);
    ARRAY_EXTEND(&tally->threads, (size_t)whole->thread + 1);
    tally->threads.items[whole->thread].observed += time_sum(inside->time);
    tally->threads.items[whole->thread].running += inside->time[STATE_RUNNING];
    tally->recorded += time_sum(whole->time);
}

static struct row_sum *row_of(struct tally *tally, const struct row_key *key)
{
    ARRAY_EXTEND(&tally->first_rows, (size_t)key->stack + 1);
    uint32_t *place = &tally->first_rows.items[key->stack];
    if (*place && memcmp(&tally->rows.items[*place - 1].key, key, sizeof(*key)) != 0)
        place =
            &((struct row_place *)table_insert(&tally->further_rows, key, NULL))->index_plus_one;
    if (!*place) {
        ARRAY_PUSH(&tally->rows, {*key});
        *place = (uint32_t)tally->rows.count;
    }
    return &tally->rows.items[*place - 1];
}

static void add_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct tally *tally = CONTAINER_OF(consumer, struct tally, consumer);
    struct event_count more = {row->samples, row->value};
    ARRAY_EXTEND(&tally->events, (size_t)row->counter + 1);
    event_count_add(&tally->events.items[row->counter], more);
    if (row->counter == COUNTER_TIME && row->state == STATE_RUNNING)
        tally->clock_samples += row->samples;
    if (!selection_keeps_time(tally->selection, row->state, row->length))
        return;
    struct row_key key = {row->thread, row->stack == STACK_EMPTY ? STACK_UNSEEN : row->stack,
                          row->state == STATE_RUNNING ? NO_WAKER : row->waker, (uint16_t)row->state,
                          (uint16_t)row->counter};
    event_count_add(&row_of(tally, &key)->sum, more);
}

struct tally *tally_new(const struct selection *selection)
{
    struct tally *tally = NEW(struct tally);
    tally->consumer = (struct consumer){add_totals, add_sample};
    tally->selection = selection;
    tally->further_rows = TABLE_OF(struct row_place, key);
    return tally;
}

struct consumer *tally_consumer(struct tally *tally)
{
    return &tally->consumer;
}

/* Returns whether the selection keeps the thread. */
static bool add_thread(const struct tally *tally, struct profile *profile, thread_id id)
{
    const struct thread *thread = catalog_thread(profile->catalog, id);
    const struct process *process = catalog_process(profile->catalog, thread->process);
    struct thread_sum sum = {0};
    if (id < tally->threads.count)
        sum = tally->threads.items[id];
    ARRAY_PUSH(&profile->threads, {process->key.number, thread->key.number, thread->name,
                                   process->title, sum.observed, sum.running});
    if (tally->selection->hide_idle && is_idle(sum.running, sum.observed))
        return false;
    return selection_keeps_task(tally->selection, process->key.number, thread->key.number,
                                profile_text(profile, thread->name),
                                profile_text(profile, process->title));
}

static void add_stack(struct profile *profile, const struct row_sum *row)
{
    const path_id *path_of = profile->paths.of_stack;
    struct profile_stack_key key =
        profile_stack_key(profile, row->key.thread, row->key.state, row->key.stack, row->key.waker);
    struct profile_stack *stack = table_insert(&profile->stacks, &key, NULL);
    event_count_add(&stack->events[row->key.counter], row->sum);
    event_count_add(&profile->events[row->key.counter], row->sum);
    if (row->key.counter != COUNTER_TIME)
        return;
    profile->time[key.state] += row->sum.count;
    profile->threads.items[key.thread].time[key.state] += row->sum.count;
    if (key.path == path_of[STACK_UNSEEN] || key.path == path_of[STACK_LOST])
        profile->unattributed += row->sum.count;
}

/* From all that was recorded, so that selecting keeps the colours. */
static void calibrate_ratio(const struct tally *tally, struct profile *profile)
{
    AUTO_FREE struct event_count *events =
        allocate(profile->catalog->counters.count, sizeof(*events));
    for (counter_id id = 0; id < tally->events.count; id++)
        events[id] = tally->events.items[id];
    events[COUNTER_TIME].samples = tally->clock_samples;
    struct ratio *ratio = &profile->ratio;
    ratio->all_dividend_samples = events[ratio->dividend].samples;
    ratio->all_divisor_samples = events[ratio->divisor].samples;
    if (ratio->kind == RATIO_CLASSIC &&
        !(ratio->all_dividend_samples && ratio->all_divisor_samples))
        ratio->kind = RATIO_NONE;
    struct ratio_counts counts = ratio_counts_of(ratio, events);
    profile->recorded_ratio = ratio_quotient(&counts);
}

void tally_fill(const struct tally *tally, struct profile *profile)
{
    struct catalog *catalog = profile->catalog;
    AUTO_FREE bool *thread_kept = allocate(catalog->threads.count + 1, sizeof(*thread_kept));
    for (thread_id id = 0; id < catalog->threads.count; id++)
        thread_kept[id] = add_thread(tally, profile, id);
    paths_build(&profile->paths, catalog, tally->selection);

    profile->events = allocate(catalog->counters.count, sizeof(*profile->events));
    profile->stacks = TABLE_OF(struct profile_stack, key);
    profile->stacks.entry_size += catalog->counters.count * (uint32_t)sizeof(struct event_count);
    table_reserve(&profile->stacks, (uint32_t)tally->rows.count - tally->further_rows.count);
    ARRAY_FOR_EACH (row, &tally->rows) {
        path_id path = profile->paths.of_stack[row->key.stack];
        if (thread_kept[row->key.thread] && paths_selected(&profile->paths, path, tally->selection))
            add_stack(profile, row);
    }
    profile->left_out = excess(tally->recorded, time_sum(profile->time));
    calibrate_ratio(tally, profile);
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    ARRAY_FREE(&tally->rows);
    ARRAY_FREE(&tally->first_rows);
    table_free(&tally->further_rows);
    ARRAY_FREE(&tally->threads);
    ARRAY_FREE(&tally->events);
    free(tally);
}
