#include "task_stats.h"

#include "decode/bpf_records.h"
#include "ledger/cpu_check.h"
#include "ledger/gil.h"
#include "ledger/lifecycle.h"
#include "ledger/requests/history.h"
#include "ledger/requests/request_log.h"
#include "ledger/stretches.h"
#include "ledger/thread_table.h"
#include "ledger/waits.h"
#include "symbol/kernel/scheduler_frames.h"

static void apply_histograms(struct ledger_task *task, const struct bpf_task_stats *task_stats,
                             bool counts)
{
    const uint32_t *const sources[] = {
        [EPISODE_WAIT] = task_stats->waits, [EPISODE_BUSY] = task_stats->stretches};
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++) {
        uint32_t *applied = task->applied->counts[kind];
        if (!memcmp(applied, sources[kind], sizeof(task_stats->waits)))
            continue;
        for (unsigned band = 0; counts && band < BAND_COUNT; band++)
            histogram_of(task, kind)[band] += sources[kind][band] - applied[band];
        memcpy(applied, sources[kind], sizeof(task_stats->waits));
    }
}

/* Each rename brings task stats, so they can come far more often than is worth a row. */
static void add_tick(struct timeline *timeline, const struct tick *tick)
{
    struct tick *last =
        timeline->ticks.count ? &timeline->ticks.items[timeline->ticks.count - 1] : NULL;
    if (!last || last->span + tick->span > SAMPLE_SPAN) {
        ARRAY_PUSH(&timeline->ticks, *tick);
        return;
    }
    last->span += tick->span;
    last->switches += tick->switches;
    for (enum state state = 0; state < STATE_COUNT; state++)
        last->time[state] += tick->time[state];
}

/*
 * The totals grow by the time between two readings, give or take the microseconds that a reading
 * takes. What does not fit now stays due for the next.
 */
static void apply_time(struct ledger *ledger, struct ledger_task *task,
                       const struct bpf_task_stats *task_stats, uint64_t until)
{
    struct applied_task_stats *applied = task->applied;
    struct tick tick = {task->counted_to, until - task->counted_to,
                        .switches = task_stats->switches - applied->switches};
    uint64_t due[STATE_COUNT], pool = 0, left = tick.span;
    for (enum state state = 0; state < STATE_COUNT; state++) {
        int64_t difference = (int64_t)(task_stats->time[state] - applied->time[state]);
        pool += due[state] = difference > 0 ? (uint64_t)difference : 0;
    }
    if (!pool)
        pool = due[task_stats->state] = 1;
    for (enum state state = 0; state < STATE_COUNT; state++) {
        tick.time[state] = scale(left, due[state], pool);
        left -= tick.time[state];
        pool -= due[state];
        applied->time[state] += tick.time[state];
    }
    ledger->figures.around_missed_switches += tick.time[STATE_UNKNOWN];
    applied->switches = task_stats->switches;
    task->cpu_check.measured_running += tick.time[STATE_RUNNING];
    task->cpu_check.switches += tick.switches;
    add_tick(&task->timeline, &tick);
    stretch_note_gap(ledger, task, task->counted_to, until, tick.time[STATE_RUNNING]);
}

/* Sets the baseline, at a thread's first task stats. Returns whether all of them count. */
static bool set_baseline(struct ledger *ledger, struct ledger_task *task,
                         const struct bpf_task_stats *task_stats, uint64_t time)
{
    task->applied = NEW(struct applied_task_stats);
    task->applied->adopted = task_stats->adopted;
    if (time > ledger->options.origin) {
        /* A thread that died while the last batch was being closed still has all its time due. */
        uint64_t earliest =
            greater(lesser(task->counted_to, ledger->batch.start), ledger->options.origin);
        task->counted_to = greater(lesser(task->counted_to, task_stats->adopted), earliest);
        return true;
    }
    memcpy(task->applied->time, task_stats->time, sizeof(task_stats->time));
    task->applied->switches = task_stats->switches;
    task->cpu_check = (struct cpu_check){0};
    task->counted_to = ledger->options.origin;
    return false;
}

static void write_wait(struct ledger *ledger, struct ledger_task *task, uint64_t end)
{
    wait_note_site(task, end);
    wait_write_whole(ledger, task, end);
}

/* If the wait has open rows, the record of its end was lost. */
static void drop_wait(struct ledger *ledger, struct ledger_task *task)
{
    struct wait *wait = &task->wait;
    if (!wait->written_to)
        return;
    write_wait(ledger, task, wait->written_to);
    *wait = (struct wait){.stack = STACK_UNSEEN};
}

static struct wait *turn_to_wait(struct ledger *ledger, struct ledger_task *task, uint64_t start)
{
    if (task->wait.start != start) {
        drop_wait(ledger, task);
        task->wait = (struct wait){.start = start, .stack = STACK_UNSEEN};
    }
    return &task->wait;
}

static void take_present_wait(struct ledger *ledger, struct ledger_task *task,
                              const struct bpf_task_stats *task_stats)
{
    struct wait *wait = &task->wait;
    bool is_followed = task_stats->record.flags & TASK_STATS_WAIT_IS_FOLLOWED ||
                       (wait->written_to && wait->start == task_stats->since);
    task->wait_is_followed = is_followed;
    /* Task stats are read a moment after their time, so they can outrun the record of a wait's end.
     */
    if (wait->written_to && !is_followed)
        return;
    turn_to_wait(ledger, task, task_stats->since);
    wait->state = task_stats->state;
    wait->woken = task_stats->woken;
}

static void take_present_state(struct ledger *ledger, struct ledger_task *task,
                               const struct bpf_task_stats *task_stats)
{
    take_present_wait(ledger, task, task_stats);
    task->is_on_cpu = task_stats->state == STATE_RUNNING;
    task->is_unsure = false;
    task->on_cpu_since = task_stats->since;
    task->stretch.start = task_stats->stretch_start;
}

static void apply_sums(struct ledger *ledger, struct ledger_task *task,
                       const struct bpf_task_stats *task_stats, uint64_t until)
{
    bool counts = true;
    if (!task->applied)
        counts = set_baseline(ledger, task, task_stats, until);
    if (until > task->counted_to) {
        apply_time(ledger, task, task_stats, until);
        task->counted_to = until;
        task->placed = (struct placed_time){0};
    }
    if (task_stats->record.flags & TASK_STATS_HAVE_HISTOGRAMS)
        apply_histograms(task, task_stats, counts);
}

static void apply_task_stats(struct ledger *ledger, struct ledger_task *task,
                             const struct event *event)
{
    const struct bpf_task_stats *task_stats = event->task_stats;
    apply_sums(ledger, task, task_stats, event->time);
    take_present_state(ledger, task, task_stats);
    history_add_totals(request_log_histories(ledger), task, event->time, task_stats);
    cpu_check_compare(ledger, task,
                      &(struct event){.time = event->time, .cpu_time = {task_stats->cpu_time}});
}

static void write_weights(struct ledger *ledger, const struct ledger_task *task,
                          const struct bpf_wait *ended)
{
    struct sample_row row = {.start = ended->start,
                             .thread = task->thread,
                             .state = ended->state,
                             .stack = task->wait.stack,
                             .waker = task->wait.waker,
                             .length = ended->end - ended->start,
                             .value = ended->wait_weight,
                             .samples = task->wait.is_sampled};
    /* A part that weighs its own length was sampled for itself, and says nothing of the others. */
    row.flags = row.value == ended->woken - ended->start ? SAMPLE_EXACT : 0;
    batch_add_sample(&ledger->batch, row);
    row.state = STATE_RUNNABLE;
    row.value = ended->queue_weight;
    row.flags = row.value == ended->end - ended->woken ? SAMPLE_EXACT : 0;
    row.samples &= !ended->wait_weight;
    batch_add_sample(&ledger->batch, row);
}

static struct wait *take_ended_wait(struct ledger *ledger, struct ledger_task *task,
                                    const struct event *event)
{
    const struct bpf_wait *ended = event->wait_ended;
    struct wait *wait = turn_to_wait(ledger, task, ended->start);
    wait->state = ended->state;
    wait->woken = ended->woken;
    if (event->stack_id && wait->stack == STACK_UNSEEN) {
        wait->stack = stack_without_scheduler(ledger->catalog, event->stack_id);
        wait->is_sampled = true;
        ledger->figures.samples++;
    }
    return wait;
}

static void place_time(struct ledger_task *task, enum state state, uint64_t from, uint64_t to,
                       uint64_t until)
{
    from = greater(from, task->counted_to);
    task->placed.before[state] += excess(lesser(to, until), from);
    task->placed.after[state] += excess(to, greater(from, until));
}

static void place_wait(struct ledger_task *task, enum state state, uint64_t start, uint64_t woken,
                       uint64_t end, uint64_t until)
{
    woken = woken && state != STATE_RUNNING ? lesser(greater(woken, start), end) : end;
    place_time(task, state, start, woken, until);
    place_time(task, STATE_RUNNABLE, woken, end, until);
}

static void place_ended_wait(struct ledger_task *task, const struct bpf_wait *ended, uint64_t until)
{
    if (ended->record.flags & WAIT_IS_WHOLE)
        place_wait(task, ended->state, ended->start, ended->woken, ended->end, until);
}

static void add_wait(struct ledger *ledger, struct ledger_task *task, const struct event *event)
{
    const struct bpf_wait *ended = event->wait_ended;
    if (ended->end <= ledger->options.origin)
        return;
    place_ended_wait(task, ended, ended->end);
    struct wait *wait = take_ended_wait(ledger, task, event);
    wait->waker = ended->record.flags & WAIT_HAS_WAKER ? task->next_waker : NO_WAKER;
    wait->waker = gil_waker_of(ledger, task, wait);
    bool is_whole = ended->record.flags & WAIT_IS_WHOLE || wait->written_to;
    bool is_lost = wait->stack == STACK_UNSEEN && !event->stack_id;
    if (is_lost && (ended->end - ended->start >= LONGEST_IMPUTED_WAIT ||
                    is_in_long_stack_gap(ledger, event->cpu, event->time))) {
        wait->stack = STACK_LOST;
        ledger->figures.lost += is_whole
                                    ? ended->end - greater(ended->start, ledger->options.origin)
                                    : ended->wait_weight + ended->queue_weight;
    }
    history_add_wait(request_log_histories(ledger), task, ended);
    /* A short wait that found the ring full is one more that was not sampled. */
    if (is_whole && (wait->stack != STACK_UNSEEN || wait->written_to))
        write_wait(ledger, task, ended->end);
    else if (wait->stack != STACK_UNSEEN)
        write_weights(ledger, task, ended);
    *wait = (struct wait){.stack = STACK_UNSEEN};
    task->wait_is_followed = false;
}

static void add_stretch(struct ledger *ledger, struct ledger_task *task, const struct event *event)
{
    task->stretch.start = event->stretch_ended->start;
    stretch_end(ledger, task, event->stretch_ended->end);
}

static bool are_own_task_stats(const struct ledger_task *task,
                               const struct bpf_task_stats *task_stats, uint64_t until)
{
    return task->applied ? task->applied->adopted == task_stats->adopted
                         : task_stats->adopted >= task->first_seen && task_stats->adopted < until;
}

/* A tid can be reused. The time of adoption tells whose task stats these are. */
static struct ledger_task *owner_of(struct ledger *ledger, const struct event *event)
{
    struct ledger_task *task = thread_table_find(ledger, event->tid);
    uint64_t adopted = event->task_stats->adopted;
    if (!task)
        return lifecycle_admit(ledger, event);
    if (task->applied ? adopted < task->applied->adopted
                      : task->wait.is_birth && adopted < task->first_seen)
        return NULL;
    if (!task->applied || adopted == task->applied->adopted)
        return task->ended ? NULL : task;
    if (!task->ended)
        lifecycle_end(ledger, task, event->time);
    return lifecycle_admit(ledger, event);
}

/* Exits and CPU times are ignored: task stats have both, up to the thread's last switch. */
static void add_event(struct ledger *ledger, struct ledger_task *task, const struct event *event)
{
    if (event->kind == EVENT_TASK_STATS)
        task = owner_of(ledger, event);
    if (!task)
        return;
    if (event->kind == EVENT_TASK_STATS) {
        apply_task_stats(ledger, task, event);
        if (event->task_stats->record.flags & TASK_STATS_ARE_FINAL)
            lifecycle_end(ledger, task, event->time);
    } else if (event->kind == EVENT_WAIT_ENDED) {
        add_wait(ledger, task, event);
    } else if (event->kind == EVENT_STRETCH_ENDED) {
        add_stretch(ledger, task, event);
    }
}

static enum stack_part stack_part(const struct ledger *ledger, const struct ledger_task *task,
                                  const struct event *event)
{
    if (event->kind != EVENT_WAIT_ENDED || event->wait_ended->end <= ledger->options.origin)
        return STACK_PART_NONE;
    bool has_stack =
        task->wait.start == event->wait_ended->start && task->wait.stack != STACK_UNSEEN;
    return has_stack ? STACK_PART_NONE : STACK_PART_ALL;
}

static bool needs_look_ahead(const struct ledger_task *task, const struct event *event,
                             uint64_t until)
{
    if (event->kind == EVENT_WAIT_ENDED)
        return event->wait_ended->record.flags & WAIT_IS_WHOLE &&
               (event->wait_ended->start < until || task->counted_to < until);
    if (event->kind == EVENT_STRETCH_ENDED)
        return event->stretch_ended->start < until;
    return event->kind == EVENT_TASK_STATS && are_own_task_stats(task, event->task_stats, until);
}

/*
 * Applies later task stats as they were at `until`. Long waits and the present state count on the
 * side where they were, and only the rest is divided pro rata.
 */
static void apply_earlier_part(struct ledger *ledger, struct ledger_task *task,
                               const struct event *event, uint64_t until)
{
    const struct bpf_task_stats *whole = event->task_stats;
    const struct applied_task_stats *applied = task->applied ?: &(struct applied_task_stats){0};
    place_wait(task, whole->state, whole->since, whole->woken, event->time, until);
    struct bpf_task_stats part = {0};
    memcpy(&part, whole, BPF_TASK_STATS_WITHOUT_HISTOGRAMS);
    part.record.flags &= ~(uint32_t)TASK_STATS_HAVE_HISTOGRAMS;
    uint64_t unplaced[STATE_COUNT], pool = 0, total = 0, left = until - task->counted_to;
    for (enum state state = 0; state < STATE_COUNT; state++) {
        uint64_t due = excess(whole->time[state], applied->time[state]);
        uint64_t before = lesser(task->placed.before[state], due);
        part.time[state] = applied->time[state] + before;
        left = excess(left, before);
        pool += unplaced[state] = excess(due - before, task->placed.after[state]);
        total += due;
    }
    for (enum state state = 0; state < STATE_COUNT; state++)
        part.time[state] += scale(unplaced[state], lesser(left, pool), pool);
    part.switches -=
        scale(whole->switches - applied->switches, excess(total, until - task->counted_to), total);
    apply_sums(ledger, task, &part, until);
    /* If the recording ends here, nothing else will tell of them. */
    if (whole->record.flags & TASK_STATS_ARE_FINAL &&
        whole->record.flags & TASK_STATS_HAVE_HISTOGRAMS)
        apply_histograms(task, whole, true);
}

static void look_at_task_stats(struct ledger *ledger, struct ledger_task *task,
                               const struct event *event, uint64_t until)
{
    const struct bpf_task_stats *task_stats = event->task_stats;
    if (task->counted_to < until)
        apply_earlier_part(ledger, task, event, until);
    if (task_stats->record.flags & TASK_STATS_WAIT_IS_FOLLOWED && task_stats->since < until)
        take_present_wait(ledger, task, task_stats);
    if (task_stats->stretch_start && task_stats->stretch_start < until)
        task->stretch.start = task_stats->stretch_start;
}

static void look_at_wait(struct ledger *ledger, struct ledger_task *task, const struct event *event,
                         uint64_t until)
{
    if (task->counted_to < until)
        place_ended_wait(task, event->wait_ended, until);
    if (event->wait_ended->start >= until)
        return;
    take_ended_wait(ledger, task, event);
    task->wait_is_followed = true;
}

static void look_ahead(struct ledger *ledger, struct ledger_task *task, const struct event *event,
                       uint64_t until)
{
    if (event->kind == EVENT_WAIT_ENDED)
        look_at_wait(ledger, task, event, until);
    else if (event->kind == EVENT_STRETCH_ENDED)
        task->stretch.start = event->stretch_ended->start;
    else
        look_at_task_stats(ledger, task, event, until);
}

static void write_open(struct ledger *ledger, struct ledger_task *task, uint64_t until)
{
    if (task->wait_is_followed)
        wait_write_open(ledger, task, until);
    else
        drop_wait(ledger, task);
    stretch_write_open(ledger, task, until);
}

/* Nothing is known of the thread after its last task stats, so it ends there. */
static void close_thread(struct ledger *ledger, struct ledger_task *task, uint64_t time)
{
    time = task->counted_to;
    if (task->wait_is_followed)
        write_wait(ledger, task, time);
    else
        drop_wait(ledger, task);
    stretch_end(ledger, task, time);
    stretch_write_open(ledger, task, time);
}

/* A reading misses a dying thread. If its final stats are not in the next batch, they are lost. */
static bool is_gone(struct ledger *ledger, struct ledger_task *task)
{
    bool was_missed = task->was_missed;
    task->was_missed = task->counted_to <= ledger->batch.start;
    if (!was_missed || !task->was_missed)
        return false;
    ledger->figures.unreported_threads += !task->applied && task->wait.is_birth;
    return true;
}

static unsigned proc_queries(const struct ledger *ledger, struct ledger_task *task, uint64_t now,
                             unsigned waiting)
{
    (void)ledger, (void)task, (void)now;
    return waiting & ~(unsigned)PROC_QUERY_CPU_TIME;
}

const struct ledger_backend bpf_backend = {
    .filters_in_kernel = true,
    .reports_stretches = true,
    .may_miss_switches = true,
    .add = add_event,
    .stack_part = stack_part,
    .write_open = write_open,
    .close = close_thread,
    .proc_queries = proc_queries,
    .is_gone = is_gone,
    .needs_look_ahead = needs_look_ahead,
    .look_ahead = look_ahead,
};
