/* Feeds the ledger while recording, and decides when each batch and the recording end. */
#include <stdio.h>

#include "recorder.h"
#include "recorder_state.h"
#include "stages.h"

#define LONGEST_LOOK_BACK (5 * MILLISECOND)
#define SHORTEST_BATCH MILLISECOND
#define SILENT_OVERRUN (100 * MILLISECOND)
#define PROC_POLLER_BUDGET MILLISECOND

/* At first every sleeping thread needs polling. */
#define EARLY_TIME SECOND

/* A recorder that is this slow to close a batch cannot afford to leave work for the next end. */
#define LATE_FLUSH (100 * MILLISECOND)

/* What the host had to spare matters little while the target wants none of it. */
#define IDLE_HOST_INTERVAL (3 * SECOND)

/* Generated code is named from the target's memory, before it is replaced or the process ends. */
#define RUNTIME_INTERVAL (25 * MILLISECOND)

/* What a thread runs after its exit is reported. */
#define USUAL_EXIT (20 * MICROSECOND)

/* The BPF program keeps out other processes' samples, but not their throttle records. */
static bool is_own(const struct recorder *recorder, const struct event *event)
{
    return (event->is_target && event->kind != EVENT_THROTTLE) ||
           ledger_knows_thread(recorder->ledger, event->tid);
}

static struct error *follow_service(struct recorder *recorder)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    bool has_moved = service_watch_check(&recorder->service_watch, now);
    struct sched_bpf *kernel = recorder->plan.sched_bpf;
    if (recorder->has_ended || !(has_moved || recorder->has_strangers))
        return NULL;
    recorder->has_strangers = false;
    if (kernel) {
        sched_bpf_aim(kernel, recorder->target);
        TRY(sched_bpf_adopt(kernel, recorder->target));
        stats_reader_rouse(&recorder->stats_reader);
    }
    if (!has_moved)
        return NULL;
    recorder->scan_at = now;
    recorder->adaptive_period.events_adjusted = 0;
    return event_list_reopen_cgroup(&recorder->event_list);
}

static struct error *note_exec(struct recorder *recorder, const struct event *event)
{
    restart_watch_note_exec(&recorder->restart_watch, event->pid);
    if (ledger_follows(recorder->ledger, event) ||
        !service_watch_note_exec(&recorder->service_watch, event))
        return NULL;
    /* Without BPF or events on the cgroup, only /proc tells that a process has joined it. */
    if (recorder->target->kind == TARGET_CGROUP && !recorder->plan.sched_bpf)
        recorder->scan_at = event->time;
    return follow_service(recorder);
}

static struct error *add_event(struct recorder *recorder, const struct event *event)
{
    /* These come from /proc too, and load binaries for stacks that there is no time for. */
    if ((event->kind == EVENT_MAP || event->kind == EVENT_WAIT_SEEN) &&
        shedding_for_end(&recorder->shedding))
        return NULL;
    event = samplers_add(recorder->samplers, event, recorder->ledger);
    if (!event)
        return NULL;
    if (event->kind == EVENT_SAMPLE && is_own(recorder, event))
        overhead_add_sample(&recorder->overhead, event);
    struct event exec;
    if (event->kind == EVENT_MAP && !recorder->plan.sched_bpf &&
        service_watch_note_map(&recorder->service_watch, event, &exec))
        stages_add(recorder->symbolizer, recorder->ledger, &exec);
    stages_add(recorder->symbolizer, recorder->ledger,
               reconciler_add(&recorder->reconciler, event));
    call_watch_add(recorder->call_watch, recorder->ledger, event);
    multiplexing_add(&recorder->multiplexing, event, is_own(recorder, event),
                     recorder->kernel_tick);
    if (event->kind == EVENT_COMM && event->comm.is_exec && target_is_service(recorder->target))
        TRY(note_exec(recorder, event));
    if (event->kind == EVENT_GAP && event->gap.ring_kind == RING_TIME)
        recorder->scan_at = event->gap.until;
    adaptive_period_note(&recorder->adaptive_period, event);
    return event->kind == EVENT_FORK ? event_list_note_pid(&recorder->event_list, event->tid)
                                     : NULL;
}

static void adapt_periods(struct recorder *recorder, uint64_t now)
{
    adaptive_period_adjust(&recorder->adaptive_period, now, &recorder->event_list, recorder->ledger,
                           recorder->overhead.budget.for_cost);
}

/* Is interrupted after a while, so that signals are seen and the schedule is kept. */
static struct error *add_events(struct recorder *recorder, uint64_t until)
{
    uint64_t started = clock_read(CLOCK_MONOTONIC);
    uint64_t deadline = clock_read(CLOCK_MONOTONIC_COARSE) + DRAIN_INTERVAL;
    recorder->was_interrupted = false;
    for (const struct event *event;
         !recorder->was_interrupted && (event = stream_next(&recorder->stream, until));) {
        TRY(add_event(recorder, event));
        recorder->was_interrupted = clock_read(CLOCK_MONOTONIC_COARSE) > deadline;
        /* A storm that keeps the recorder from catching up is the one that most needs thinning. */
        if (recorder->was_interrupted && event->time > recorder->adaptive_period.since)
            adapt_periods(recorder, event->time);
    }
    shedding_charge(&recorder->shedding, started, clock_read(CLOCK_MONOTONIC));
    if (!recorder->was_interrupted)
        call_watch_judge(recorder->call_watch, recorder->ledger, until);
    return NULL;
}

static void look_ahead(struct recorder *recorder, uint64_t until)
{
    size_t position = 0;
    for (const struct event *event; (event = stream_peek(&recorder->stream, &position));)
        stages_look_ahead(recorder->symbolizer, recorder->ledger, event, until);
}

static void note_losses(const struct recorder *recorder)
{
    const struct ledger_figures *figures = ledger_figures(recorder->ledger);
    uint64_t running = figures->time[STATE_RUNNING];
    /* These take the place of an earlier recorder's, whose figures they do not include. */
    char since[40] = "";
    if (recorder->shift.offset)
        snprintf(since, sizeof(since), "from %.1f s on, ", (double)recorder->shift.offset / SECOND);
    if (figures->lost >= MILLISECOND / 10)
        recording_warn(
            recorder->recording, WARNING_LOST,
            "records were lost because %sthe recorder fell behind: %s%.1f ms stand under "
            "[lost]; leave it a free CPU, or use --call-graph fp or a lower -F",
            recorder->hotplug.has_left_gaps ? "a CPU went offline or online, or " : "", since,
            to_milliseconds(figures->lost));
    const struct sched_bpf *kernel = recorder->plan.sched_bpf;
    uint64_t missed = kernel ? sched_bpf_missed(kernel) : 0;
    missed = figures->unreported_threads > missed ? figures->unreported_threads : missed;
    if (missed)
        recording_warn(
            recorder->recording, "missed",
            "%sup to %.0f threads are missing, because the kernel's storage for them was "
            "busy or full; try --sched tracepoints",
            since, (double)missed);
    if (figures->around_missed_switches >= MILLISECOND)
        recording_warn(
            recorder->recording, "missed_switches",
            "%sup to %.1f ms have an unknown state, because the kernel hid switches from "
            "BPF; try --sched tracepoints, or Linux 6.2 or later",
            since, to_milliseconds(figures->around_missed_switches));
    if (!(kernel || feature_works(&recorder->features, FEATURE_CPU_TIME)) ||
        figures->unconfirmed > running / 4 + 100 * MILLISECOND ||
        figures->unseen_exits * USUAL_EXIT > running / 50 + 5 * MILLISECOND)
        recording_set_fact(recorder->recording, FACT_APPROXIMATE, "running");
}

static struct error *close_batch(struct recorder *recorder, uint64_t until)
{
    if (recorder->plan.sched_bpf)
        look_ahead(recorder, until);
    recorder->is_done = until == recorder->end;
    bool is_early = !recorder->is_done && until < recorder->batch_end;
    if (!is_early)
        recorder->batch_end = NEVER;
    uint64_t offset = recorder->shift.offset;
    recorder->recording->end = until - recorder->origin + offset;
    if (target_is_service(recorder->target))
        restart_watch_work(&recorder->restart_watch, recorder->ledger, recorder->recording->end,
                           recorder_elapsed(recorder) + offset);
    if (recorder->is_done)
        call_watch_finish(recorder->call_watch, recorder->recording);
    overhead_close_batch(&recorder->overhead, until,
                         ledger_figures(recorder->ledger)->time[STATE_RUNNING], recorder->is_done,
                         recorder->recording);
    samplers_close_batch(recorder->samplers);
    multiplexing_apply(&recorder->multiplexing, &recorder->event_list, recorder->ledger);
    reconciler_close_batch(&recorder->reconciler, until, recorder->is_done, recorder->recording);
    request_watch_close_batch(recorder->request_watch, recorder->ledger, recorder->catalog, until,
                              recorder->is_done);
    TRY(stages_flush(recorder->symbolizer, recorder->ledger, until, recorder->is_done));
    shedding_note_flush(&recorder->shedding, until, recorder->end, is_early);
    recorder->was_late = recorder->shedding.flushed_at > until + LATE_FLUSH;
    note_losses(recorder);
    if (recorder->task_sampler.tasks.are_known && !recording_fact(recorder->recording, FACT_TASKS))
        recording_set_fact(recorder->recording, FACT_TASKS, "goroutines");
    if (!recorder->is_done)
        TRY(catalog_gc_consider(&recorder->catalog_gc, until - recorder->origin));
    if (recorder->is_done) {
        multiplexing_warn(&recorder->multiplexing, &recorder->plan,
                          ledger_figures(recorder->ledger)->time[STATE_RUNNING],
                          recorder->recording);
    } else if (recorder->target->kind == TARGET_CGROUP) {
        /* No record tells of a thread that is moved between cgroups. */
        if (!recorder->plan.sched_bpf)
            proc_poller_drop_leavers(&recorder->proc_poller, recorder->target, recorder->ledger);
        recorder->scan_at = until;
    }
    return event_list_note_pid(&recorder->event_list, procfs_last_pid());
}

/* While the target sleeps, a batch is closed in one wake-up, once the rings have all of it. */
static uint64_t next_batch_end(const struct recorder *recorder)
{
    return recorder->batch_due + (stats_reader_is_idle(&recorder->stats_reader) ? WRITING_TIME : 0);
}

/* Task stats can only be read for the present, so with them a late batch is a long one. */
static struct error *end_batch(struct recorder *recorder, uint64_t now)
{
    struct stats_reader *task_stats = &recorder->stats_reader;
    bool is_idle = stats_reader_is_idle(task_stats);
    uint64_t end = !task_stats->kernel ? recorder->batch_due : is_idle ? now - WRITING_TIME : now;
    recorder->batch_end = end;
    recorder->batch_due += ((end - recorder->batch_due) / BATCH_LENGTH + 1) * BATCH_LENGTH;
    if (is_idle)
        stats_reader_extrapolate(task_stats, end);
    return task_stats->kernel && !is_idle ? stats_reader_read(task_stats, end, READING_CLOSES_BATCH)
                                          : NULL;
}

static struct error *keep_schedule(struct recorder *recorder)
{
    struct stats_reader *task_stats = recorder->plan.sched_bpf ? &recorder->stats_reader : NULL;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (now >= recorder->end && !recorder->has_ended) {
        recorder->has_ended = true;
        request_watch_stop(recorder->request_watch);
        if (reconciler_stop(&recorder->reconciler))
            now = recorder->end = clock_read(CLOCK_MONOTONIC);
        host_metrics_write(&recorder->host_metrics, now - recorder->origin);
        if (!task_stats)
            return NULL;
        if (now - recorder->end > SILENT_OVERRUN)
            recording_warn(
                recorder->recording, "overrun",
                "the recording is %.0f ms longer than asked, because the recorder was held up",
                to_milliseconds(now - recorder->end));
        recorder->end = now - recorder->end > LONGEST_LOOK_BACK ? now : recorder->end;
        return stats_reader_read(task_stats, recorder->end, READING_ENDS);
    }
    bool skips_host =
        stats_reader_is_idle(&recorder->stats_reader) &&
        now - recorder->origin < recorder->host_metrics.written_until + IDLE_HOST_INTERVAL;
    if (!recorder->has_ended && !skips_host)
        host_metrics_follow(&recorder->host_metrics, recorder->ledger, now - recorder->origin);
    if (task_stats && recorder->has_ended)
        return NULL;
    if (recorder->batch_end == NEVER && now >= next_batch_end(recorder))
        return end_batch(recorder, now);
    return task_stats && now >= task_stats->next_reading && !stats_reader_is_idle(task_stats)
               ? stats_reader_read(task_stats, now, READING_TICKS)
               : NULL;
}

static uint64_t next_boundary(const struct recorder *recorder)
{
    return lesser(recorder->batch_end, recorder->end);
}

/* Takes in all records up to the latest reading that closes a batch. False if some are held up. */
static bool take_in_reading(struct recorder *recorder)
{
    uint64_t closed_at = recorder->stats_reader.closed_at;
    uint64_t left = excess(closed_at + 2 * WRITING_TIME, clock_read(CLOCK_MONOTONIC));
    nanosleep(&(struct timespec){.tv_nsec = (long)left}, NULL);
    drain_pass(recorder->stream.drain, recorder->drain_interval, NEWS_NONE);
    while (stream_refill(&recorder->stream))
        recorder->was_interrupted = true;
    return recorder->stream.complete_until > closed_at;
}

/* While a backlog lasts, a batch ends early, at the first event that has yet to be added. */
static struct error *flush_if_overdue(struct recorder *recorder)
{
    if (clock_read(CLOCK_MONOTONIC) < recorder->shedding.flushed_at + FLUSH_PATIENCE ||
        !(recorder->was_interrupted || drain_has_chunks(recorder->stream.drain)))
        return NULL;
    TRY(keep_schedule(recorder));
    uint64_t until = stream_taken_until(&recorder->stream);
    if (until < recorder->shedding.flushed_until + SHORTEST_BATCH ||
        until >= next_boundary(recorder) ||
        (recorder->plan.sched_bpf && !take_in_reading(recorder)))
        return NULL;
    return close_batch(recorder, until);
}

static struct error *catch_up(struct recorder *recorder)
{
    uint64_t complete = recorder->stream.complete_until;
    while (!recorder->is_done) {
        TRY(keep_schedule(recorder));
        uint64_t boundary = next_boundary(recorder);
        stream_skip(&recorder->stream, shedding_level(&recorder->shedding),
                    boundary == NEVER ? 0 : boundary + 1);
        TRY(add_events(recorder, complete <= boundary ? complete : boundary + 1));
        if (recorder->was_interrupted || complete <= boundary ||
            complete <= recorder->stats_reader.closed_at)
            return flush_if_overdue(recorder);
        TRY(close_batch(recorder, boundary));
    }
    return NULL;
}

static enum process_news pressing_news(const struct recorder *recorder)
{
    /* A process that joins these is not known to be the target's until its records are read. */
    return target_is_service(recorder->target) || recorder->target->kind == TARGET_SYSTEM
               ? NEWS_OF_ANY_PROCESS
               : NEWS_OF_TARGET;
}

static bool has_pressing_runtime(const struct recorder *recorder)
{
    return runtimes_are_pressing(symbolizer_runtimes(recorder->symbolizer),
                                 excess(recorder->stream.complete_until, BATCH_LENGTH));
}

/* Whether something besides the end of a batch needs the events, or a turn at each interval. */
static bool has_pressing_work(const struct recorder *recorder)
{
    return recorder->drain_interval == DRAIN_INTERVAL || recorder->plan.user_events.count ||
           recorder->has_queries_left || has_pressing_runtime(recorder) ||
           recorder->stream.complete_until < recorder->origin + EARLY_TIME ||
           stream_news(&recorder->stream) >= pressing_news(recorder) ||
           drain_backlog(recorder->stream.drain) >= PRESSING_BACKLOG;
}

/*
 * Events are left until their batch ends if they can be. In one go they cost far less than with
 * cold caches each time, and whoever shares the CPU is held up less often.
 */
static bool can_leave_events(const struct recorder *recorder)
{
    return recorder->batch_end == NEVER && !recorder->has_ended && !recorder->was_late &&
           !has_pressing_work(recorder);
}

static uint64_t waking_interval(const struct recorder *recorder)
{
    if (has_pressing_runtime(recorder))
        return lesser(recorder->drain_interval, RUNTIME_INTERVAL);
    return stats_reader_is_idle(&recorder->stats_reader) && !has_pressing_work(recorder)
               ? BATCH_LENGTH
               : recorder->drain_interval;
}

/* What is done between events, when the ledger has all of those before `now`. */
static void follow_up(struct recorder *recorder, uint64_t now)
{
    /* Lets the symbolizer close unused files while the target is silent, but not past a pending
     * batch. */
    if (now < recorder->batch_end && now < recorder->end)
        symbolizer_set_time(recorder->symbolizer, now);
    if (recorder->scan_at && recorder->scan_at <= now) {
        recorder->scan_at = 0;
        recorder->has_strangers =
            proc_poller_scan(&recorder->proc_poller, recorder->target, recorder->ledger, 0) &&
            target_is_service(recorder->target);
    }
    reconciler_work(&recorder->reconciler);
    samplers_catch_up(recorder->samplers, now);
    adapt_periods(recorder, now);
    bool is_early = now - recorder->origin < EARLY_TIME;
    recorder->has_queries_left = !proc_poller_answer(&recorder->proc_poller, recorder->ledger, now,
                                                     PROC_POLLER_BUDGET * (is_early ? 4 : 1));
}

struct error *recorder_work(struct recorder *recorder)
{
    TRY(follow_service(recorder));
    request_watch_work(recorder->request_watch, recorder->ledger,
                       recorder->overhead.budget.for_cost);
    if (!recorder->has_ended)
        task_sampler_work(&recorder->task_sampler, recorder->end,
                          recorder->overhead.budget.for_cost);
    /* Bounded, so that the caller still sees signals when the rings outrun us. */
    uint64_t started = clock_read(CLOCK_MONOTONIC);
    TRY(keep_schedule(recorder));
    bool resumes = recorder->was_interrupted, has_caught_up = resumes;
    if (resumes)
        TRY(catch_up(recorder));
    else
        drain_pass(recorder->stream.drain, waking_interval(recorder),
                   can_leave_events(recorder) ? pressing_news(recorder) : NEWS_NONE);
    while (!resumes && !recorder->was_interrupted && !recorder->is_done &&
           clock_read(CLOCK_MONOTONIC) - started < DRAIN_INTERVAL &&
           stream_refill(&recorder->stream)) {
        /* Once for each pass of ours, however many the thread has made. */
        if (recorder->hotplug.checked_at < started && recorder->hotplug.checked_at < recorder->end)
            hotplug_check(&recorder->hotplug, recorder->ledger);
        has_caught_up = !can_leave_events(recorder);
        if (has_caught_up)
            TRY(catch_up(recorder));
    }
    samplers_work(recorder->samplers);
    uint64_t complete = recorder->stream.complete_until;
    if (has_caught_up && !recorder->is_done && !recorder->was_interrupted &&
        complete >= recorder->origin)
        follow_up(recorder, complete);
    return NULL;
}

static uint64_t next_waking(const struct recorder *recorder, uint64_t now)
{
    if (recorder->was_interrupted || drain_has_chunks(recorder->stream.drain))
        return now;
    uint64_t boundary = next_boundary(recorder);
    if (recorder->has_ended || recorder->batch_end != NEVER) {
        uint64_t closed_at = recorder->stats_reader.closed_at;
        return greater(closed_at, boundary) + WRITING_TIME;
    }
    /* Intervals count from the origin, so that the last one of a batch ends with it. */
    uint64_t interval = waking_interval(recorder);
    uint64_t next = now + interval - (now - recorder->origin) % interval;
    next = next < recorder->batch_due ? next : next_batch_end(recorder);
    /* While every thread sleeps, no task changes. */
    if (recorder->task_sampler.due && !stats_reader_is_idle(&recorder->stats_reader))
        next = lesser(next, recorder->task_sampler.due);
    return next < recorder->end ? next : recorder->end;
}

struct recorder_wait recorder_next_wait(const struct recorder *recorder)
{
    /* In this order: if the target wakes in between, either the alarm or the timeout tells. */
    bool is_idle = stats_reader_is_idle(&recorder->stats_reader);
    uint64_t now = clock_read(CLOCK_MONOTONIC), left = excess(next_waking(recorder, now), now);
    return (struct recorder_wait){
        drain_descriptor(recorder->stream.drain),
        is_idle ? sched_bpf_alarm_descriptor(recorder->plan.sched_bpf) : -1,
        recorder->service_watch.changes, (int)((left + MILLISECOND - 1) / MILLISECOND)};
}

void recorder_stop(struct recorder *recorder, bool is_urgent)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (now < recorder->end)
        recorder->end = now;
    if (is_urgent && now < recorder->shedding.end_asked_at)
        recorder->shedding.end_asked_at = now;
}

bool recorder_is_done(const struct recorder *recorder)
{
    return recorder->is_done;
}
