#include "load_log.h"

#include <math.h>

#include "attribute/clip.h"

#define FIRST_SLICE_LENGTH (SECOND / 4)
#define MOST_STEPS 1000000

/* A row of any length takes two entries: one where its rate begins, and one where it ends. */
struct rate_change {
    struct rate_change_key {
        uint64_t second;
        uint32_t input;
        thread_id thread; /* NO_THREAD for all that are sure to be chosen */
    } key;
    struct second_load within; /* what it adds to this second */
    struct second_load after;  /* and to each later one */
};

static struct load_log *log_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct load_log, consumer);
}

static struct logged_input *current_input(const struct load_log *log)
{
    return &log->inputs.items[log->inputs.count - 1];
}

/* The recording knows its time of day only once rows arrive. A bad range fails elsewhere. */
static struct time_range range_of(const struct load_log *log)
{
    struct time_range range = {0};
    error_free(selection_range(log->selection, log->recording, &range));
    return range;
}

static void change_rate(struct load_log *log, const struct totals_row *row, uint64_t when,
                        double sign)
{
    struct rate_change_key key = {when / SECOND, (uint32_t)log->inputs.count - 1,
                                  selection_picks_threads(log->selection) ? row->thread
                                                                          : NO_THREAD};
    struct rate_change *change = table_insert(&log->seconds, &key, NULL);
    double running = sign * (double)row->time[STATE_RUNNING] / (double)row->span;
    double runnable = sign * (double)row->time[STATE_RUNNABLE] / (double)row->span;
    double rest = 1 - (double)(when % SECOND) / SECOND;
    change->within.running += running * rest;
    change->within.runnable += runnable * rest;
    change->after.running += running;
    change->after.runnable += runnable;
}

static void add_totals(struct consumer *consumer, const struct totals_row *whole,
                       const struct totals_row *inside)
{
    struct load_log *log = log_of(consumer);
    ARRAY_EXTEND(&log->threads, (size_t)whole->thread + 1);
    struct logged_thread *thread = &log->threads.items[whole->thread];
    thread->input = (uint32_t)log->inputs.count - 1;
    for (enum state state = 0; state < STATE_COUNT; state++)
        thread->time[state] += inside->time[state];
    if (inside->span)
        thread->life = (struct time_range){
            thread->life.to ? lesser(thread->life.from, inside->start) : inside->start,
            greater(thread->life.to, inside->start + inside->span)};
    if (!inside->span || !(inside->time[STATE_RUNNING] || inside->time[STATE_RUNNABLE]))
        return;
    struct logged_input *input = current_input(log);
    input->running += inside->time[STATE_RUNNING];
    if (whole->span > 2 * SECOND && whole->time[STATE_RUNNING] < whole->span) {
        input->blurred += inside->time[STATE_RUNNING];
        input->longest_blur = greater(input->longest_blur, whole->span);
    }
    uint64_t start = excess(inside->start, range_of(log).from);
    change_rate(log, inside, start, 1);
    change_rate(log, inside, start + inside->span, -1);
}

static void double_slices(struct load_log *log, struct logged_input *input)
{
    input->slice_length *= 2;
    for (uint32_t i = input->first_wait; i < log->waits.count; i++) {
        float *slices = ((struct logged_wait *)table_at(&log->waits, i))->slices;
        for (size_t to = 0; to < WAIT_SLICES; to++)
            slices[to] = to < WAIT_SLICES / 2 ? slices[2 * to] + slices[2 * to + 1] : 0;
    }
}

static void add_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct load_log *log = log_of(consumer);
    if (row->counter != COUNTER_TIME || row->state == STATE_RUNNING ||
        row->state == STATE_RUNNABLE || !row->value)
        return;
    struct logged_input *input = current_input(log);
    uint64_t start = excess(row->start, range_of(log).from), span = row->span ? row->span : 1;
    while ((start + span - 1) / input->slice_length >= WAIT_SLICES)
        double_slices(log, input);

    struct logged_wait_key key = {row->thread, row->state,
                                  row->stack == STACK_EMPTY ? STACK_UNSEEN : row->stack};
    struct logged_wait *wait = table_insert(&log->waits, &key, NULL);
    wait->time += row->value;
    for (uint64_t at = start, end = start + span, next; at < end; at = next) {
        uint64_t slice = at / input->slice_length, slice_end = (slice + 1) * input->slice_length;
        next = slice_end < end ? slice_end : end;
        wait->slices[slice] += (float)((double)row->value * (double)(next - at) / (double)span);
    }
}

static void add_host_metrics(struct consumer *consumer, const struct host_metrics_row *row)
{
    struct load_log *log = log_of(consumer);
    struct host_metrics_row inside = clip_host_metrics(row, range_of(log));
    host_metrics_merge(&current_input(log)->host_metrics, &inside);
}

static void count_by_hour(struct load_log *log, const struct requests_row *row,
                          struct time_range range)
{
    uint64_t clock = log->recording->start_utc, from = greater(row->start, range.from);
    uint64_t to = lesser(row->start + (row->span ?: 1), range.to);
    double count = (double)row->latencies.count - (double)row->withdrawn.count;
    for (uint64_t next; from < to && log->hours.count < MOST_STEPS; from = next) {
        uint64_t hour = period_of(clock, from, HOUR);
        next = lesser(from + HOUR - (clock + from) % HOUR, to);
        struct hour_of_requests *sum = table_insert(
            &log->hours, &(struct hour_key){(uint32_t)log->inputs.count - 1, (uint32_t)hour}, NULL);
        sum->count += count * requests_row_share(row, (struct time_range){from, next});
    }
}

static void add_requests(struct consumer *consumer, const struct requests_row *row)
{
    struct load_log *log = log_of(consumer);
    struct time_range range = range_of(log);
    current_input(log)->lacks_hours |=
        row->untimed_connections ||
        (row->span > 2 * DAY && row->latencies.count && requests_row_share(row, range) > 0);
    if (!current_input(log)->lacks_hours)
        count_by_hour(log, row, range);
    /* Its clock stands still in gaps, so that they lower no period's rate. */
    uint64_t skipped = recording_gap_time(log->recording, 0, row->start);
    struct requests_row earlier = *row;
    earlier.start -= skipped;
    crowding_log_add(&current_input(log)->crowding, &earlier,
                     (struct time_range){excess(range.from, skipped), excess(range.to, skipped)});
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    (void)catalog;
    struct load_log *log = NEW(struct load_log);
    *log = (struct load_log){.consumer = {.totals = add_totals,
                                          .sample = add_sample,
                                          .host_metrics = add_host_metrics,
                                          .requests = add_requests},
                             .selection = selection,
                             .waits = TABLE_OF(struct logged_wait, key),
                             .seconds = TABLE_OF(struct rate_change, key),
                             .hours = TABLE_OF(struct hour_of_requests, key)};
    return &log->consumer;
}

static void begin_input(struct consumer *consumer, const struct recording *recording)
{
    struct load_log *log = log_of(consumer);
    log->recording = recording;
    ARRAY_PUSH(&log->inputs, {.slice_length = FIRST_SLICE_LENGTH, .first_wait = log->waits.count});
}

static uint64_t resolution_of(const struct logged_input *input, const struct recording *recording,
                              struct totals_row inside)
{
    static const uint64_t steps[] = {SECOND, 5 * SECOND, MINUTE, 10 * MINUTE, HOUR, 4 * HOUR};
    uint64_t longest = 0;
    ARRAY_FOR_EACH (slice, &recording->coarse)
        if (slice->until > inside.start && slice->begin < inside.start + inside.span)
            longest = greater(longest, slice->until - slice->begin);
    /* A copy that `import` made does not say which batches were merged. */
    if (!longest && recording_fact(recording, FACT_RECORDER) && input->blurred > input->running / 2)
        longest = input->longest_blur;
    /* A slice ends with the first batch after its period. */
    longest = greater(longest - longest / 3, inside.span / MOST_STEPS);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] >= longest)
            return steps[i];
    return (longest + DAY - 1) / DAY * DAY;
}

uint64_t logged_time_between(const struct logged_input *input, uint64_t from, uint64_t to)
{
    from = greater(from, input->start);
    to = lesser(to, input->start + input->extent);
    return excess(to, from) - recording_gap_time(&input->events, from, to);
}

static void end_input(struct consumer *consumer, struct catalog *catalog, struct time_range range)
{
    struct load_log *log = log_of(consumer);
    const struct recording *recording = TAKE(log->recording);
    struct logged_input *input = current_input(log);
    struct totals_row whole = {recording->begin, excess(recording->end, recording->begin)};
    struct totals_row inside = clip_totals(&whole, range);
    const char *back_end = recording_fact(recording, FACT_SCHED);
    input->host = catalog_add_string(catalog, recording_fact(recording, FACT_HOST) ?: "");
    input->target = catalog_add_string(catalog, recording_fact(recording, FACT_TARGET) ?: "");
    input->from = range.from;
    input->start = inside.start;
    input->is_unordered = recording_fact(recording, FACT_UNORDERED);
    ARRAY_FOR_EACH (annotation, &recording->annotations)
        ARRAY_PUSH(&input->events.annotations, *annotation);
    input->extent = recording_has_length(recording) ? inside.span : 0;
    input->span = logged_time_between(input, 0, UINT64_MAX);
    input->resolution = resolution_of(input, recording, inside);
    input->utc = recording->start_utc ? recording->start_utc + inside.start : 0;
    input->follows_switches = back_end && strcmp(back_end, "off") != 0;
}

/* Capacity looks at a single thread only if it lived for nearly half of the window, or more. */
static void pin(struct consumer *consumer, struct retirement *retirement)
{
    struct load_log *log = log_of(consumer);
    ARRAY_EXTEND(&log->threads, retirement->catalog->threads.count);
    struct totals_row whole = {log->recording->begin,
                               excess(log->recording->end, log->recording->begin)};
    struct totals_row inside = clip_totals(&whole, range_of(log));
    uint64_t window =
        inside.span - recording_gap_time(log->recording, inside.start, inside.start + inside.span);
    for (thread_id id = 0; id < log->threads.count; id++)
        if (time_sum(log->threads.items[id].time) > window / 5 * 2)
            retirement->threads[id].is_pinned = true;
}

struct process_sum {
    struct process_key {
        uint32_t input, pid;
    } key;
    uint64_t running;
    bool lives_on;
};

static struct process_sum *process_of(struct table *processes, const struct load_log *log,
                                      const struct catalog *catalog, thread_id id)
{
    const struct process *process = catalog_process(catalog, catalog_thread(catalog, id)->process);
    struct process_key key = {process->key.input,
                              log->threads.items[id].pid ?: process->key.number};
    return table_insert(processes, &key, NULL);
}

/* A process's running time must stay known, so its threads join no others while it lives on. */
static void classify(struct consumer *consumer, struct retirement *retirement)
{
    struct load_log *log = log_of(consumer);
    const struct catalog *catalog = retirement->catalog;
    CLEANUP(table_free) struct table processes = TABLE_OF(struct process_sum, key);
    for (thread_id id = 0; id < log->threads.count; id++) {
        struct process_sum *process = process_of(&processes, log, catalog, id);
        process->lives_on |= !is_retired(retirement, id);
        if (selection_keeps_thread(log->selection, catalog, id))
            process->running += log->threads.items[id].time[STATE_RUNNING];
    }
    for (thread_id id = 0; id < log->threads.count; id++) {
        struct logged_thread *thread = &log->threads.items[id];
        const struct process_sum *process = process_of(&processes, log, catalog, id);
        if (!is_retired(retirement, id) || !time_sum(thread->time))
            continue;
        thread->pid = process->lives_on ? process->key.pid : 0;
        if (process->key.pid && !process->lives_on)
            thread->process_running = process->running;
        retirement_distinguish(retirement, id, &thread->pid, sizeof(thread->pid));
    }
    thread_waits_classify(log->threads.items, &log->waits, log->selection, retirement);
}

static void retire_threads(struct load_log *log, const struct retirement *retirement)
{
    size_t count = log->threads.count;
    AUTO_FREE struct logged_thread *old = TAKE(log->threads.items);
    ARRAY_FREE(&log->threads);
    for (thread_id id = 0; id < count; id++) {
        ARRAY_EXTEND(&log->threads, (size_t)new_thread_id(retirement, id) + 1);
        struct logged_thread *thread = &log->threads.items[new_thread_id(retirement, id)];
        if (!is_retired(retirement, id))
            *thread = old[id];
        if (!is_retired(retirement, id) || !time_sum(old[id].time))
            continue;
        thread->input = old[id].input;
        thread->pid = old[id].pid;
        thread->retired_count += logged_thread_count(&old[id]);
        thread->process_running = greater(thread->process_running, old[id].process_running);
        for (enum state state = 0; state < STATE_COUNT; state++)
            thread->time[state] += old[id].time[state];
    }
}

static void add_load(struct second_load *sum, struct second_load more)
{
    sum->running += more.running;
    sum->runnable += more.runnable;
}

static void retire_seconds(struct load_log *log, const struct retirement *retirement)
{
    CLEANUP(table_free) struct table seconds = table_take(&log->seconds);
    for (uint32_t i = 0; i < seconds.count; i++) {
        const struct rate_change *old = table_at(&seconds, i);
        struct rate_change_key key = old->key;
        if (key.thread != NO_THREAD && !is_retired(retirement, key.thread))
            key.thread = new_thread_id(retirement, key.thread);
        else if (key.thread == NO_THREAD ||
                 selection_keeps_thread(log->selection, retirement->catalog, key.thread))
            key.thread = NO_THREAD;
        else
            continue;
        struct rate_change *change = table_insert(&log->seconds, &key, NULL);
        add_load(&change->within, old->within);
        add_load(&change->after, old->after);
    }
}

static void retire(struct consumer *consumer, const struct retirement *retirement)
{
    struct load_log *log = log_of(consumer);
    retire_threads(log, retirement);
    if (selection_picks_threads(log->selection))
        retire_seconds(log, retirement);
    CLEANUP(table_free) struct table waits = table_take(&log->waits);
    for (uint32_t i = 0; i < waits.count; i++) {
        const struct logged_wait *old = table_at(&waits, i);
        struct logged_wait_key key = old->key;
        key.thread = new_thread_id(retirement, key.thread);
        struct logged_wait *wait = table_insert(&log->waits, &key, NULL);
        wait->time += old->time;
        for (size_t slice = 0; slice < WAIT_SLICES; slice++)
            wait->slices[slice] += old->slices[slice];
    }
}

static void finish(struct consumer *consumer, struct profile *profile)
{
    struct load_log *log = log_of(consumer);
    const struct catalog *catalog = profile->catalog;
    const struct selection *selection = TAKE(log->selection);
    ARRAY_EXTEND(&log->threads, catalog->threads.count);
    log->is_chosen = allocate(log->threads.count + 1, sizeof(*log->is_chosen));
    for (thread_id id = 0; id < log->threads.count; id++) {
        if (!time_sum(log->threads.items[id].time))
            continue;
        log->threads.items[id].is_merged = catalog_thread(catalog, id)->key.birth & BIRTH_OF_MERGED;
        log->is_chosen[id] = selection_keeps_thread(selection, catalog, id);
        log->leaves_threads_out |= !log->is_chosen[id];
    }
    log->ignores_selection = selection_picks_stacks(selection) || selection->states ||
                             selection->min_wait || selection->max_wait || selection->min_busy ||
                             selection->hide_idle;
}

static struct second_load times(struct second_load load, uint64_t factor)
{
    return (struct second_load){load.running * (double)factor, load.runnable * (double)factor};
}

/* Step 0 is the `length` seconds that end before second `first_end`. */
struct steps {
    uint64_t first_end, length;
    size_t count;
};

/* Each step's time in the two states, in seconds. */
static load_series sum_steps(const struct load_log *log, uint32_t input, struct steps steps)
{
    load_series series = {0};
    ARRAY_EXTEND(&series, steps.count);
    AUTO_FREE struct second_load *rises = allocate(steps.count + 1, sizeof(*rises));
    for (uint32_t i = 0; i < log->seconds.count; i++) {
        const struct rate_change *change = table_at(&log->seconds, i);
        uint64_t second = excess(change->key.second + steps.length, steps.first_end);
        uint64_t at = second / steps.length;
        if (change->key.input != input || at >= steps.count ||
            (change->key.thread != NO_THREAD && !log->is_chosen[change->key.thread]))
            continue;
        add_load(&series.items[at], change->within);
        add_load(&series.items[at], times(change->after, steps.length - 1 - second % steps.length));
        add_load(&rises[at + 1], times(change->after, steps.length));
    }
    struct second_load rate = {0};
    for (size_t at = 0; at < steps.count; at++) {
        add_load(&rate, rises[at]);
        add_load(&series.items[at], rate);
    }
    return series;
}

uint64_t load_log_step(const struct load_log *log)
{
    uint64_t step = SECOND;
    ARRAY_FOR_EACH (input, &log->inputs)
        step = greater(step, input->resolution);
    return step;
}

load_series load_log_series(const struct load_log *log, uint32_t input, uint64_t step)
{
    const struct logged_input *logged = &log->inputs.items[input];
    if (!logged->span)
        return (load_series){0};
    uint64_t start = excess(logged->start, logged->from), end = start + logged->extent;
    struct steps steps = {.length = step / SECOND};
    steps.first_end = start / SECOND + steps.length - logged->utc / SECOND % steps.length;
    steps.count = ((end - 1) / SECOND + steps.length - steps.first_end) / steps.length + 1;
    load_series series = sum_steps(log, input, steps);
    if (step == SECOND && series.count > 1 && (end - 1) % SECOND < SECOND / 2) {
        series.count--;
        add_load(&series.items[series.count - 1], series.items[series.count]);
    }
    for (uint64_t at = 0, from = start, to; at < series.count; at++, from = to) {
        to = at + 1 < series.count ? steps.first_end * SECOND + at * step : end;
        uint64_t known = logged_time_between(logged, logged->from + from, logged->from + to);
        double length =
            known && known >= lesser(to - from, HOUR) / 2 ? (double)known / SECOND : NAN;
        struct second_load *load = &series.items[at];
        /* Rounding can leave a trace below zero. */
        *load =
            (struct second_load){fmax(0, load->running) / length, fmax(0, load->runnable) / length};
    }
    return series;
}

static void destroy(struct consumer *consumer)
{
    struct load_log *log = CONTAINER_OF(consumer, struct load_log, consumer);
    ARRAY_FOR_EACH (input, &log->inputs) {
        crowding_log_free(&input->crowding);
        recording_free(&input->events);
    }
    table_free(&log->hours);
    ARRAY_FREE(&log->inputs);
    ARRAY_FREE(&log->threads);
    table_free(&log->waits);
    table_free(&log->seconds);
    free(log->is_chosen);
    free(log);
}

const struct analysis_ops load_log_analysis = {.needs_own_time = true,
                                               .create = create,
                                               .begin_input = begin_input,
                                               .end_input = end_input,
                                               .pin = pin,
                                               .classify = classify,
                                               .retire = retire,
                                               .finish = finish,
                                               .destroy = destroy,
                                               .needs_detail = true};
