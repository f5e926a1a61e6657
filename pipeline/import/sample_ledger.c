#include "sample_ledger.h"

#include <inttypes.h>

#include "imported_thread.h"
#include "latmap/base/text.h"
#include "latmap/symbol/scheduler_frames.h"

/* The first events are held back, to see what there is to tell time by. */
#define SURVEYED_EVENTS 32768
/* The end of a batch visits every thread, so it waits for an event for each so many of them. */
#define THREADS_FOR_AN_EVENT 32

enum event_role {
    ROLE_NOT_KNOWN_YET,
    ROLE_COUNTER,
    ROLE_SCHEDULER,
    ROLE_CPU_CLOCK,
    ROLE_TASK_CLOCK,
};

struct sample_ledger {
    const struct input_job *job;
    ARRAY(struct imported_event) surveyed;
    bool has_begun, is_timed;
    enum event_role roles[MAX_COUNTERS];
    enum event_role clock;  /* the one that gives running time: both would count it twice */
    counter_id first_clock; /* the first event in that role */
    counter_id weight;      /* whose samples give the widths where no clock does */
    uint64_t origin, end, batch_end;
    uint64_t batch_events;
    struct row_batch batch;
    struct imported_threads threads;
};

struct sample_ledger *sample_ledger_new(const struct input_job *job)
{
    struct sample_ledger *ledger = NEW(struct sample_ledger);
    ledger->job = job;
    ledger->batch = row_batch_of(job, !job->summary_suffices);
    ledger->threads =
        (struct imported_threads){job, &ledger->batch, TABLE_OF(struct imported_thread, key)};
    return ledger;
}

static enum event_role role_of(struct sample_ledger *ledger, counter_id event)
{
    if (ledger->roles[event])
        return ledger->roles[event];
    const char *name = catalog_counter_name(ledger->job->catalog, event);
    return ledger->roles[event] = text_starts_with(name, "cpu-clock")    ? ROLE_CPU_CLOCK
                                  : text_starts_with(name, "task-clock") ? ROLE_TASK_CLOCK
                                  : text_starts_with(name, "sched:")     ? ROLE_SCHEDULER
                                                                         : ROLE_COUNTER;
}

static bool is_clock_sample(struct sample_ledger *ledger, const struct imported_event *event)
{
    return event->kind == IMPORTED_SAMPLE && event->value &&
           role_of(ledger, event->event) >= ROLE_CPU_CLOCK;
}

/* A clock or a delay is better than the switches that would stand in for it. */
static void note_time_source(struct sample_ledger *ledger, const struct imported_event *event)
{
    if (event->kind == IMPORTED_DELAY) {
        ledger->threads.switches_time_waits = ledger->threads.switches_time_running = false;
    } else if (!ledger->clock && is_clock_sample(ledger, event)) {
        ledger->clock = role_of(ledger, event->event);
        ledger->threads.has_clock = true;
        ledger->threads.switches_time_running = false;
    }
}

/* Whether any thread is seen both to leave a CPU and to come back. */
static bool survey_switches(const struct sample_ledger *ledger)
{
    CLEANUP(table_free) struct table left = SET_OF(uint32_t);
    ARRAY_FOR_EACH (event, &ledger->surveyed) {
        if (event->kind == IMPORTED_SWITCH_OUT && event->tid && event->time)
            table_insert(&left, &event->tid, NULL);
        if (event->kind == IMPORTED_SWITCH_IN && table_find(&left, &event->tid))
            return true;
    }
    return false;
}

/* Events have their ids in the order in which the input declares them. */
static counter_id survey_first_event(struct sample_ledger *ledger)
{
    uint32_t best = UINT32_MAX;
    ARRAY_FOR_EACH (event, &ledger->surveyed) {
        if (event->kind != IMPORTED_SAMPLE)
            continue;
        bool comes_last = role_of(ledger, event->event) == ROLE_SCHEDULER;
        uint32_t rank = event->event + (comes_last ? MAX_COUNTERS : 0);
        best = rank < best ? rank : best;
    }
    return best % MAX_COUNTERS;
}

static void survey(struct sample_ledger *ledger)
{
    bool has_delays = false;
    ledger->threads.switches_time_waits = ledger->threads.switches_time_running = true;
    ARRAY_FOR_EACH (event, &ledger->surveyed) {
        if (event->time && (!ledger->origin || event->time < ledger->origin))
            ledger->origin = event->time;
        has_delays |= event->kind == IMPORTED_DELAY;
        note_time_source(ledger, event);
    }
    ledger->is_timed = ledger->clock || has_delays || survey_switches(ledger);
    ledger->weight = survey_first_event(ledger);
    ledger->batch.keeps_times &= ledger->origin != 0;
    ledger->batch_end = SECOND;

    struct recording *recording = ledger->job->recording;
    if (!recording_fact(recording, FACT_TARGET))
        recording_set_fact(recording, FACT_TARGET, "%s", input_name(ledger->job));
    recording_set_fact(recording, ledger->is_timed ? FACT_APPROXIMATE : FACT_UNTIMED, "yes");
    if (!ledger->origin)
        recording_set_fact(recording, FACT_UNORDERED, "yes");
}

/* Two spellings of one clock tell of the same time, unless one has the user's and one the kernel's.
 */
static bool adds_time(struct sample_ledger *ledger, counter_id clock)
{
    ledger->first_clock = ledger->first_clock ?: clock;
    if (clock == ledger->first_clock)
        return true;
    const char *first = catalog_counter_name(ledger->job->catalog, ledger->first_clock);
    const char *other = catalog_counter_name(ledger->job->catalog, clock);
    return (text_ends_with(first, ":u") && text_ends_with(other, ":k")) ||
           (text_ends_with(first, ":k") && text_ends_with(other, ":u"));
}

static void add_sample(struct sample_ledger *ledger, struct imported_thread *thread,
                       const struct imported_event *event)
{
    enum event_role role = role_of(ledger, event->event);
    struct sample_row row = {.start = event->time,
                             .thread = imported_thread_id(&ledger->threads, thread),
                             .stack = event->stack,
                             .counter = event->event,
                             .value = event->value,
                             .samples = 1};
    if (ledger->is_timed && role == ROLE_SCHEDULER)
        row.stack = stack_without_scheduler(ledger->job->catalog, row.stack);
    if (role == ledger->clock && adds_time(ledger, event->event)) {
        imported_thread_ran(&ledger->threads, thread, excess(event->time, event->value));
        if (ledger->origin && event->time + event->value > ledger->end)
            ledger->end = event->time + event->value;
        row_batch_add_clock(&ledger->batch, &row);
        return;
    }
    if (event->event)
        row_batch_add(&ledger->batch, &row);

    row.counter = COUNTER_TIME;
    if (event->event == ledger->weight && !ledger->is_timed) {
        row.value = UNTIMED_SAMPLE_WEIGHT;
        row.flags = SAMPLE_EXACT;
    } else if (event->event == ledger->weight && ledger->threads.switches_time_running &&
               role != ROLE_SCHEDULER) {
        row.value = event->value ?: 1;
    } else {
        return;
    }
    row_batch_add(&ledger->batch, &row);
}

static struct error *check_span(struct sample_ledger *ledger, const struct imported_event *event)
{
    if (event->time <= MAX_SPAN &&
        (event->value <= MAX_SPAN - event->time || !is_clock_sample(ledger, event)))
        return NULL;
    return error_new(ERROR_FAILED,
                     "the times in %s span more than the limit of %d days; if it is several "
                     "recordings joined, give them as separate inputs",
                     input_name(ledger->job), MAX_SPAN_DAYS);
}

static struct error *account(struct sample_ledger *ledger, struct imported_event event)
{
    event.time = ledger->origin ? excess(event.time, ledger->origin) : 0;
    TRY(check_span(ledger, &event));
    if (event.kind == IMPORTED_DELAY && event.value > MAX_SPAN)
        event.value = MAX_SPAN; /* it is clipped to the recording anyway */
    event.stack = event.stack ?: STACK_UNSEEN;
    /* Exact rows come to the same sums however they are batched. */
    bool needs_batches =
        ledger->batch.keeps_times || (ledger->is_timed && ledger->threads.switches_time_running);
    bool is_worth_ending =
        ++ledger->batch_events * THREADS_FOR_AN_EVENT >= ledger->threads.table.count;
    if (needs_batches && event.time >= ledger->batch_end && is_worth_ending) {
        uint64_t until = event.time / SECOND * SECOND;
        imported_threads_settle(&ledger->threads, until, false);
        TRY(row_batch_flush(&ledger->batch, until));
        ledger->batch_end = until + SECOND;
        ledger->batch_events = 0;
    }
    if (event.time > ledger->end)
        ledger->end = event.time;
    if (ledger->is_timed)
        note_time_source(ledger, &event);

    struct imported_thread *thread = imported_thread_of(&ledger->threads, &event);
    if (event.kind == IMPORTED_SAMPLE)
        add_sample(ledger, thread, &event);
    else if (ledger->is_timed)
        imported_thread_follow(&ledger->threads, thread, &event);
    return NULL;
}

static struct error *begin(struct sample_ledger *ledger)
{
    survey(ledger);
    ledger->has_begun = true;
    ARRAY_FOR_EACH (event, &ledger->surveyed)
        TRY(account(ledger, *event));
    ARRAY_FREE(&ledger->surveyed);
    return NULL;
}

struct error *too_many_events(const struct input_job *job)
{
    return error_new(ERROR_FAILED, "%s has more than the limit of %d events; record fewer",
                     input_name(job), MAX_COUNTERS - 1);
}

struct error *sample_ledger_add(struct sample_ledger *ledger, const struct imported_event *event)
{
    if (event->event >= MAX_COUNTERS)
        return too_many_events(ledger->job);
    if (ledger->has_begun)
        return account(ledger, *event);
    ARRAY_PUSH(&ledger->surveyed, *event);
    return ledger->surveyed.count < SURVEYED_EVENTS ? NULL : begin(ledger);
}

/* A workdir keeps only the events that rows name, and one that never fired is worth knowing of. */
static void name_every_event(struct sample_ledger *ledger)
{
    const struct catalog *catalog = ledger->job->catalog;
    if (!catalog->threads.count)
        return;
    for (counter_id id = COUNTER_TIME + 1; id < catalog->counters.count && id < MAX_COUNTERS; id++)
        if (!ledger->roles[id])
            row_batch_add(&ledger->batch, &(struct sample_row){.start = ledger->end,
                                                               .thread = catalog->threads.count - 1,
                                                               .stack = STACK_UNSEEN,
                                                               .counter = id});
}

struct error *sample_ledger_finish(struct sample_ledger *ledger)
{
    if (!ledger->has_begun)
        TRY(begin(ledger));
    struct recording *recording = ledger->job->recording;
    imported_threads_settle(&ledger->threads, ledger->end, true);
    name_every_event(ledger);
    if (ledger->threads.missing_switch_ins)
        recording_warn(recording, "switch-ins",
                       "%s does not say when %" PRIu64 " waits ended, so they last until their "
                       "thread was next seen; record with -a or --switch-events",
                       input_name(ledger->job), ledger->threads.missing_switch_ins);
    if (ledger->end > recording->end)
        recording->end = ledger->end;
    return row_batch_flush(&ledger->batch, recording->end);
}

void sample_ledger_free(struct sample_ledger *ledger)
{
    if (!ledger)
        return;
    ARRAY_FREE(&ledger->surveyed);
    row_batch_free(&ledger->batch);
    table_free(&ledger->threads.table);
    free(ledger);
}
