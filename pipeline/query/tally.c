#include "tally.h"

#include <ctype.h>

struct tally {
    struct consumer consumer;
    const struct selection *selection;
    struct row_sums rows;
    ARRAY(struct thread_sum) threads;
    ARRAY(struct event_count) events; /* by counter_id, before the selection */
    uint64_t recorded, clock_samples, requests_end;
    bool is_too_large, has_lost_rows;
};

static struct thread_sum *sum_of(struct tally *tally, thread_id thread)
{
    ARRAY_EXTEND(&tally->threads, (size_t)thread + 1);
    return &tally->threads.items[thread];
}

static void add_totals(struct consumer *consumer, const struct totals_row *whole,
                       const struct totals_row *inside)
{
    struct tally *tally = CONTAINER_OF(consumer, struct tally, consumer);
    struct thread_sum *thread = sum_of(tally, whole->thread);
    thread->observed += time_sum(inside->time);
    thread->running += inside->time[STATE_RUNNING];
    thread->is_recent = true;
    tally->is_too_large |=
        __builtin_add_overflow(tally->recorded, time_sum(whole->time), &tally->recorded);
}

static void add_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct tally *tally = CONTAINER_OF(consumer, struct tally, consumer);
    struct event_count more = {row->samples, row->value};
    ARRAY_EXTEND(&tally->events, (size_t)row->counter + 1);
    event_count_add(&tally->events.items[row->counter], more);
    /* One bit is spare, for rounding and for formats whose numbers have a sign. */
    tally->is_too_large |= (tally->events.items[row->counter].count | more.count) > INT64_MAX;
    if (row->counter == COUNTER_TIME && row->state == STATE_RUNNING)
        tally->clock_samples += row->samples;
    if (row->stack == STACK_LOST && (row->counter == COUNTER_TIME || tally->selection->event))
        tally->has_lost_rows = true;
    if (!selection_keeps_time(tally->selection, row->state, row->length))
        return;
    struct row_key key = {row->thread, row->stack == STACK_EMPTY ? STACK_UNSEEN : row->stack,
                          row->state == STATE_RUNNING ? NO_WAKER : row->waker, row->state};
    row_sums_add(&tally->rows, key, row->counter, more);
}

static void add_requests(struct consumer *consumer, const struct requests_row *row)
{
    struct tally *tally = CONTAINER_OF(consumer, struct tally, consumer);
    tally->requests_end = greater(tally->requests_end, row->start + row->span);
}

struct tally *tally_new(const struct selection *selection)
{
    struct tally *tally = NEW(struct tally);
    tally->consumer = (struct consumer){add_totals, add_sample, .requests = add_requests};
    tally->selection = selection;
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
    struct thread_sum sum = tally_thread(tally, id);
    ARRAY_PUSH(&profile->threads,
               {process->key.number, thread->key.number, thread->name, process->title, sum.observed,
                sum.running, .is_group = sum.is_group,
                .is_main = thread_is_main(sum, profile->catalog, id)});
    return selection_keeps_thread(tally->selection, profile->catalog, id);
}

static void prefetch_stack(const struct profile *profile, struct row_key row)
{
    struct profile_stack_key key =
        profile_stack_key(profile, row.thread, row.state, row.stack, row.waker);
    table_prefetch(&profile->stacks, &key);
}

static void add_stack(struct profile *profile, const struct row_sum *row, uint32_t counters)
{
    struct profile_stack_key key =
        profile_stack_key(profile, row->key.thread, row->key.state, row->key.stack, row->key.waker);
    struct profile_stack *stack = table_insert(&profile->stacks, &key, NULL);
    for (counter_id id = 0; id < counters; id++) {
        event_count_add(&stack->events[id], row->events[id]);
        event_count_add(&profile->events[id], row->events[id]);
    }
    uint64_t time = row->events[COUNTER_TIME].count;
    profile->time[key.state] += time;
    profile->threads.items[key.thread].time[key.state] += time;
    if (paths_unattributed(&profile->paths, key.path, key.state))
        profile->unattributed += time;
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

/* The classes say little if there are no frames of the runtime, or too few names. */
static void warn_of_classes(struct profile *profile, uint64_t doubtful_time)
{
    const struct class_table *table = profile->paths.classes;
    uint64_t running = profile->time[STATE_RUNNING];
    AUTO_FREE char *runtime = string_copy(table->runtime);
    *runtime = (char)toupper((unsigned char)*runtime);
    const char *separator = table->advice ? "; " : "", *advice = table->advice ?: "";
    if (!profile->paths.has_runtime_frames)
        recording_warn(&profile->notes, "classes",
                       "the input has no %s frames, so all its time on a CPU is [other]; record "
                       "the runtime's own process, with stacks%s%s",
                       runtime, separator, advice);
    else if (doubtful_time > running / 20)
        recording_warn(&profile->notes, "classes",
                       "%.0f%% of the time on a CPU is under code with no name, and has the class "
                       "of that code's caller%s%s",
                       100.0 * (double)doubtful_time / (double)running, separator, advice);
}

void tally_fill(struct tally *tally, struct profile *profile)
{
    struct catalog *catalog = profile->catalog;
    AUTO_FREE bool *thread_kept = allocate(catalog->threads.count + 1, sizeof(*thread_kept));
    for (thread_id id = 0; id < catalog->threads.count; id++)
        thread_kept[id] = add_thread(tally, profile, id);
    paths_build(&profile->paths, catalog, tally->selection);

    profile->events = allocate(catalog->counters.count, sizeof(*profile->events));
    profile->stacks = TABLE_OF(struct profile_stack, key);
    profile->stacks.entry_size += catalog->counters.count * (uint32_t)sizeof(struct event_count);
    row_sums_seal(&tally->rows);
    table_reserve(&profile->stacks, tally->rows.count);
    uint64_t doubtful = 0;
    for (uint32_t i = 0; i < tally->rows.count; i++) {
        const struct row_sum *row = row_sums_at(&tally->rows, i);
        const struct paths *paths = &profile->paths;
        if (i + PREFETCH_AHEAD < tally->rows.count)
            prefetch_stack(profile, row_sums_at(&tally->rows, i + PREFETCH_AHEAD)->key);
        if (!thread_kept[row->key.thread] ||
            !paths_selected(paths, row->key.stack, row->key.state, tally->selection))
            continue;
        add_stack(profile, row, tally->rows.counters);
        if (paths->cut && row->key.state == STATE_RUNNING && paths->cut[row->key.stack].is_doubtful)
            doubtful += row->events[COUNTER_TIME].count;
    }
    if (profile->paths.classes)
        warn_of_classes(profile, doubtful);
    row_sums_free(&tally->rows);
    profile->left_out = excess(tally->recorded, time_sum(profile->time));
    calibrate_ratio(tally, profile);
}

struct thread_sum tally_thread(const struct tally *tally, thread_id thread)
{
    return thread < tally->threads.count ? tally->threads.items[thread] : (struct thread_sum){0};
}

void tally_clear_recent(struct tally *tally)
{
    ARRAY_FOR_EACH (thread, &tally->threads)
        thread->is_recent = false;
}

const struct row_sums *tally_rows(struct tally *tally)
{
    row_sums_flush(&tally->rows);
    return &tally->rows;
}

void tally_retire(struct tally *tally, const struct retirement *retirement)
{
    const struct renumbering *renumbering = &retirement->ids;
    ARRAY_EXTEND(&tally->threads, renumbering->threads.count);
    AUTO_FREE struct thread_sum *threads = TAKE(tally->threads.items);
    ARRAY_FREE(&tally->threads);
    for (thread_id id = 0; id < renumbering->threads.count; id++) {
        struct thread_sum *sum = sum_of(tally, new_thread_id(retirement, id));
        sum->observed += threads[id].observed;
        sum->running += threads[id].running;
        sum->is_main = thread_is_main(threads[id], retirement->catalog, id);
        sum->is_group = threads[id].is_group;
    }
    for (thread_id id = 0; id < renumbering->threads.count; id++) {
        if (!is_retired(retirement, id))
            continue;
        sum_of(tally, new_thread_id(retirement, id))->is_group = true;
        sum_of(tally, renumbering->namesakes.items[id])->is_group = true;
    }
    row_sums_seal(&tally->rows);
    CLEANUP(row_sums_free) struct row_sums old = tally->rows;
    tally->rows = (struct row_sums){0};
    for (uint32_t i = 0; i < old.count; i++) {
        const struct row_sum *row = row_sums_at(&old, i);
        struct row_key key = row->key;
        key.thread = renumbering->threads.items[key.thread];
        key.waker = renumbering->wakers.items[key.waker];
        for (counter_id id = 0; id < old.counters; id++)
            if (row->events[id].samples || row->events[id].count)
                row_sums_add(&tally->rows, key, id, row->events[id]);
    }
}

bool tally_has_lost_rows(const struct tally *tally)
{
    return tally->has_lost_rows;
}

uint64_t tally_take_requests_end(struct tally *tally)
{
    uint64_t end = tally->requests_end;
    tally->requests_end = 0;
    return end;
}

struct error *tally_check(const struct tally *tally)
{
    if (!tally->is_too_large)
        return NULL;
    return error_new(ERROR_FAILED,
                     "the weights add up to more than the limit of 2^63, which is 292 years of "
                     "time; read fewer inputs");
}

void tally_free(struct tally *tally)
{
    if (!tally)
        return;
    row_sums_free(&tally->rows);
    ARRAY_FREE(&tally->threads);
    ARRAY_FREE(&tally->events);
    free(tally);
}
