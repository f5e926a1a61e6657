#include "latmap/collect/recorder.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include "book_reader.h"
#include "call_watch.h"
#include "census.h"
#include "coverage.h"
#include "fair_share.h"
#include "pace.h"
#include "renewal.h"
#include "surroundings.h"

#define DRAIN_INTERVAL (10 * MILLISECOND)
/* With the books in the kernel, nothing in /proc has to be caught while it lasts. */
#define BOOKS_DRAIN_INTERVAL (100 * MILLISECOND)
#define LONGEST_LOOK_BACK (5 * MILLISECOND)

#define NEVER UINT64_MAX
#define BATCH_LENGTH SECOND
#define FIRST_LOOKS_BUDGET (50 * MILLISECOND)
#define INQUIRY_BUDGET MILLISECOND

/* For the binaries that the symbolizer holds open, /proc, and the workdir. */
#define SPARE_DESCRIPTORS 128

struct recorder {
    struct recorder_options options;
    const struct target *target;
    struct catalog *catalog;
    struct recording *recording;
    struct features features;
    number_list cpus;
    struct plan plan;
    ring_set rings;
    struct attachment attachment;
    struct stream stream;
    struct inquiry inquiry;
    struct book_reader book_reader;
    struct coverage coverage;
    struct census census;
    struct symbolizer *symbolizer;
    struct ledger *ledger;
    uint64_t kernel_tick;
    uint64_t origin, end;
    uint64_t batch_due; /* when the next batch should end */
    uint64_t batch_end; /* when the present one does, or NEVER while that is open */
    uint64_t scan_at;   /* when to look for threads whose fork was lost, or 0 */
    struct pace pace;
    struct fair_share *fair_share;
    struct surroundings surroundings;
    struct renewal renewal;
    struct call_watch *call_watch; /* or NULL */
    bool has_ended, is_done;
};

static size_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

static void note_host(const struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    struct utsname system;
    uname(&system);
    recording_set_fact(recording, FACT_TARGET, "%s", recorder->target->description);
    recording_set_fact(recording, FACT_HOST, "%s", system.nodename);
    recording_set_fact(recording, FACT_KERNEL, "%s", system.release);
    recording_set_fact(recording, FACT_MACHINE, "%s", system.machine);
    recording_set_fact(recording, FACT_CPUS, "%zu", recorder->cpus.count);
    recording_set_fact(recording, FACT_RECORDER, "latmap %s", LATMAP_VERSION);
}

static struct error *make_plan(struct recorder *recorder)
{
    struct plan_request request = {
        &recorder->options, &recorder->features, recorder->target, .cpus = recorder->cpus.count,
        .descriptors = excess(raise_descriptor_limit(), SPARE_DESCRIPTORS)};
    features_probe(&recorder->features);
    task_list threads = {0};
    target_list_threads(recorder->target, &threads);
    request.threads = threads.count;
    ARRAY_FREE(&threads);
    return plan_make(&request, recorder->catalog, recorder->recording, &recorder->plan);
}

struct error *recorder_attach(const struct recorder_options *options, const struct target *target,
                              struct catalog *catalog, struct recording *recording,
                              struct recorder **result)
{
    CLEANUP(recorder_cleanup) struct recorder *recorder = NEW(struct recorder);
    *recorder = (struct recorder){*options, target, catalog, recording};
    online_cpus(&recorder->cpus);
    recorder->fair_share = fair_share_start(recorder->cpus.count);
    note_host(recorder);
    TRY(make_plan(recorder));
    TRY(call_watch_new(options, target, &recorder->cpus, &recorder->call_watch));
    TRY(ring_set_open(&recorder->rings, &recorder->cpus, &recorder->plan,
                      options->stack_copy_is_chosen, recording));
    recorder->symbolizer = symbolizer_new(catalog, recording);
    /* Without BPF, a pause while recording would miss what /proc shows only for a moment. */
    if ((!recorder->plan.kernel_ledger || options->events.count) && !recorder->plan.user_only)
        symbolizer_load_kernel_names(recorder->symbolizer);
    recorder->stream.decoder = decoder_new(ARCH_NATIVE);
    recorder->attachment = (struct attachment){&recorder->plan, target, &recorder->cpus,
                                               &recorder->rings, recorder->stream.decoder};
    TRY(attachment_open(&recorder->attachment));
    *result = TAKE(recorder);
    return NULL;
}

static void start_ledger(struct recorder *recorder, struct sink *sink)
{
    const struct target *target = recorder->target;
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    recorder->kernel_tick = (uint64_t)tick.tv_nsec;
    struct ledger_options options = {
        .origin = recorder->origin,
        .has_switches = recorder->plan.has_switches,
        .has_wakes = recorder->plan.has_wakes,
        .has_books = recorder->plan.kernel_ledger != NULL,
        .samples_user_only = recorder->plan.user_only,
        .keeps_exact_times = recorder->options.keeps_exact_times,
        .follows_children = target->follows_children,
        .in_root_namespace = recorder->features.in_root_namespace || recorder->plan.kernel_ledger,
        .launched_pid = target->kind == TARGET_LAUNCHED ? target->pids.items[0] : 0,
        .kernel_tick = recorder->kernel_tick,
    };

    recorder->ledger = ledger_new(&options, recorder->catalog, recorder->symbolizer, sink);
    recorder->renewal =
        (struct renewal){recorder->catalog, recorder->symbolizer, recorder->ledger, sink};
}

struct error *recorder_start(struct recorder *recorder, struct sink *sink)
{
    struct kernel_ledger *kernel = recorder->plan.kernel_ledger;
    /* A probe for a new process or library is set only once its record has come. */
    bool can_dawdle = kernel && !recorder->call_watch;
    TRY(drain_start(recorder->rings.items, recorder->rings.count,
                    can_dawdle ? BOOKS_DRAIN_INTERVAL : DRAIN_INTERVAL, &recorder->stream.drain));
    attachment_enable(&recorder->attachment);
    if (kernel && recorder->options.keeps_exact_times)
        kernel_ledger_keep_exact_times(kernel);
    if (kernel)
        TRY(kernel_ledger_adopt(kernel, recorder->target));
    /* A sleeper is copied once, so it can afford more than a sample can. */
    recorder->inquiry = (struct inquiry){&recorder->stream, 2 * MAX_STACK_COPY};
    if (recorder->target->kind != TARGET_LAUNCHED)
        inquiry_scan(&recorder->inquiry, recorder->target, NULL, kernel ? 0 : FIRST_LOOKS_BUDGET);
    surroundings_prepare(&recorder->surroundings, "", recorder->target, sink);

    recorder->origin = clock_read(CLOCK_MONOTONIC);
    recorder->recording->start_utc = clock_read(CLOCK_REALTIME);
    recorder->batch_due = recorder->origin + BATCH_LENGTH;
    recorder->batch_end = NEVER;
    recorder->end =
        recorder->options.duration ? recorder->origin + recorder->options.duration : NEVER;
    /* CPU-wide events miss a process whose parent the scan had not reached yet. */
    recorder->scan_at = recorder->target->kind == TARGET_PROCESSES ? recorder->origin : 0;
    start_ledger(recorder, sink);
    TRY(call_watch_start(recorder->call_watch, recorder->origin));
    census_start(&recorder->census, &recorder->attachment, recorder->ledger);
    recorder->book_reader = (struct book_reader){kernel, &recorder->inquiry};
    return kernel ? book_reader_read(&recorder->book_reader, recorder->origin, READING_STARTS)
                  : NULL;
}

static struct error *add_events(struct recorder *recorder, uint64_t until)
{
    for (const struct event *event; (event = stream_next(&recorder->stream, until));) {
        ledger_add(recorder->ledger, census_add(&recorder->census, event));
        call_watch_add(recorder->call_watch, recorder->ledger, event);
        coverage_add(&recorder->coverage, event, recorder->kernel_tick);
        if (event->kind == EVENT_GAP && event->gap.cargo == CARGO_TIME)
            recorder->scan_at = event->gap.until;
        pace_note(&recorder->pace, event);
        if (event->kind == EVENT_FORK)
            TRY(attachment_note_pid(&recorder->attachment, event->tid));
    }
    call_watch_judge(recorder->call_watch, recorder->ledger, until);
    return NULL;
}

static void note_losses(const struct recorder *recorder)
{
    const struct ledger_figures *figures = ledger_figures(recorder->ledger);
    uint64_t running = figures->time[STATE_RUNNING];
    if (figures->lost >= MILLISECOND / 10)
        recording_warn(recorder->recording, "lost",
                       "records were lost because the recorder fell behind: %.1f ms stand under "
                       "[lost]; leave it a free CPU, or use --call-graph fp or a lower -F",
                       to_milliseconds(figures->lost));
    const struct kernel_ledger *kernel = recorder->plan.kernel_ledger;
    if (kernel && kernel_ledger_missed(kernel))
        recording_warn(recorder->recording, "missed",
                       "up to %u threads are missing, because the kernel had no memory for their "
                       "books; try --sched tracepoints",
                       kernel_ledger_missed(kernel));
    if (!(kernel || feature_works(&recorder->features, FEATURE_CPU_TIME)) ||
        figures->unconfirmed > running / 4 + 100 * MILLISECOND)
        recording_set_fact(recorder->recording, FACT_APPROXIMATE, "running");
}

static struct error *close_batch(struct recorder *recorder, uint64_t until)
{
    recorder->is_done = until == recorder->end;
    recorder->batch_end = NEVER;
    recorder->recording->end = until - recorder->origin;
    if (recorder->is_done)
        call_watch_finish(recorder->call_watch, recorder->recording);
    coverage_apply(&recorder->coverage, &recorder->attachment, recorder->ledger);
    census_close_batch(&recorder->census, until, recorder->is_done, recorder->recording);
    TRY(ledger_flush(recorder->ledger, until, recorder->is_done));
    note_losses(recorder);
    if (!recorder->is_done)
        TRY(renewal_consider(&recorder->renewal, recorder->recording->end));
    if (recorder->is_done) {
        coverage_warn(&recorder->coverage, &recorder->plan,
                      ledger_figures(recorder->ledger)->time[STATE_RUNNING], recorder->recording);
    } else if (recorder->target->kind == TARGET_CGROUP) {
        /* No record tells of a thread that is moved between cgroups. */
        if (!recorder->plan.kernel_ledger)
            inquiry_drop_leavers(&recorder->inquiry, recorder->target, recorder->ledger);
        recorder->scan_at = until;
    }
    return attachment_note_pid(&recorder->attachment, procfs_last_pid());
}

/* The kernel's books can only be read for the present, so with them a late batch is a long one. */
static struct error *keep_schedule(struct recorder *recorder)
{
    struct book_reader *books = recorder->plan.kernel_ledger ? &recorder->book_reader : NULL;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (now >= recorder->end && !recorder->has_ended) {
        recorder->has_ended = true;
        if (census_stop(&recorder->census))
            now = recorder->end = clock_read(CLOCK_MONOTONIC);
        surroundings_write(&recorder->surroundings, now - recorder->origin);
        drain_hurry(recorder->stream.drain);
        if (!books)
            return NULL;
        if (now - recorder->end > BATCH_LENGTH / 10)
            recording_warn(
                recorder->recording, "overrun",
                "the recording is %.0f ms longer than asked, because the recorder was held up",
                to_milliseconds(now - recorder->end));
        recorder->end = now - recorder->end > LONGEST_LOOK_BACK ? now : recorder->end;
        return book_reader_read(books, recorder->end, READING_ENDS);
    }
    if (!recorder->has_ended)
        surroundings_follow(&recorder->surroundings, recorder->ledger, now - recorder->origin);
    if (books && recorder->has_ended)
        return NULL;
    if (recorder->batch_end == NEVER && now >= recorder->batch_due) {
        recorder->batch_end = books ? now : recorder->batch_due;
        recorder->batch_due +=
            (recorder->batch_end - recorder->batch_due) / BATCH_LENGTH * BATCH_LENGTH +
            BATCH_LENGTH;
        return books ? book_reader_read(books, now, READING_CLOSES_BATCH) : NULL;
    }
    return books && now >= books->next_reading ? book_reader_read(books, now, READING_TICKS) : NULL;
}

static struct error *catch_up(struct recorder *recorder)
{
    uint64_t complete = recorder->stream.complete_until;
    while (!recorder->is_done) {
        TRY(keep_schedule(recorder));
        uint64_t boundary =
            recorder->batch_end < recorder->end ? recorder->batch_end : recorder->end;
        if (complete <= boundary)
            return add_events(recorder, complete);
        TRY(add_events(recorder, boundary + 1));
        TRY(close_batch(recorder, boundary));
    }
    return NULL;
}

struct error *recorder_work(struct recorder *recorder)
{
    /* Bounded, so that the caller still sees signals when the rings outrun us. */
    uint64_t started = clock_read(CLOCK_MONOTONIC);
    TRY(keep_schedule(recorder));
    while (!recorder->is_done && clock_read(CLOCK_MONOTONIC) - started < DRAIN_INTERVAL &&
           stream_refill(&recorder->stream))
        TRY(catch_up(recorder));
    uint64_t now = recorder->stream.complete_until;
    if (recorder->is_done || now < recorder->origin)
        return NULL;
    if (recorder->scan_at && recorder->scan_at <= now) {
        recorder->scan_at = 0;
        inquiry_scan(&recorder->inquiry, recorder->target, recorder->ledger, 0);
    }
    census_work(&recorder->census);
    pace_adjust(&recorder->pace, now, &recorder->attachment, recorder->ledger);
    /* At first every sleeping thread needs a look. */
    bool is_early = now - recorder->origin < BATCH_LENGTH;
    inquiry_answer(&recorder->inquiry, recorder->ledger, now, INQUIRY_BUDGET * (is_early ? 4 : 1));
    return NULL;
}

int recorder_descriptor(const struct recorder *recorder)
{
    return drain_descriptor(recorder->stream.drain);
}

int recorder_timeout_ms(const struct recorder *recorder)
{
    uint64_t left = excess(recorder->end, clock_read(CLOCK_MONOTONIC));
    return recorder->has_ended || left > SECOND ? -1
                                                : (int)((left + MILLISECOND - 1) / MILLISECOND);
}

const char *recorder_caveat(const struct recorder *recorder)
{
    return call_watch_caveat(recorder->call_watch);
}

bool recorder_take_call(struct recorder *recorder, struct trigger_call *call)
{
    return call_watch_take(recorder->call_watch, call);
}

void recorder_stop(struct recorder *recorder)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (now < recorder->end)
        recorder->end = now;
}

bool recorder_is_done(const struct recorder *recorder)
{
    return recorder->is_done;
}

uint64_t recorder_elapsed(const struct recorder *recorder)
{
    return clock_read(CLOCK_MONOTONIC) - recorder->origin;
}

const struct ledger_figures *recorder_figures(const struct recorder *recorder)
{
    return ledger_figures(recorder->ledger);
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    call_watch_free(recorder->call_watch);
    stream_free(&recorder->stream);
    drain_free(recorder->stream.drain);
    attachment_close(&recorder->attachment);
    ring_set_close(&recorder->rings);
    decoder_free(recorder->stream.decoder);
    ledger_free(recorder->ledger);
    symbolizer_free(recorder->symbolizer);
    book_reader_free(&recorder->book_reader);
    inquiry_free(&recorder->inquiry);
    surroundings_free(&recorder->surroundings);
    census_free(&recorder->census);
    coverage_free(&recorder->coverage);
    plan_free(&recorder->plan);
    features_free(&recorder->features);
    fair_share_stop(recorder->fair_share);
    ARRAY_FREE(&recorder->cpus);
    free(recorder);
}
