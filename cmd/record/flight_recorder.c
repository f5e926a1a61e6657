#include "flight_recorder.h"

#include "analysis/waits/stall_watch.h"
#include "base/text.h"
#include "cmd/common/messages.h"
#include "cmd/common/output_file.h"
#include "render/common/wording.h"
#include "store/disk_space.h"
#include "store/snapshot/snapshot.h"
#include "store/snapshot/snapshot_dir.h"

#define MEMORY_LIMIT (64 * MIB)
/* A trigger can be detected this long after it happened. */
#define LATEST_NEWS (STACK_TIMEOUT + SECOND)

/* A slow request is known only once it has ended, so its start must still be in the backlog. */
#define LONGEST_OVERRUN (30 * SECOND)

struct flight_recorder {
    const struct record_request *request;
    int directory;
    const struct catalog *catalog;
    const struct recording *recording;
    struct backlog *backlog;
    struct stall_watch *watch;
    struct stall_listener listener;
    struct sink request_sink;
    uint64_t request_start; /* of the earliest one in the burst, or UINT64_MAX */
    struct burst burst;
    struct snapshot *saving; /* or NULL */
    uint64_t unstarted_end;  /* where that one ends, until it is started; then 0 */
    unsigned saved, removed, failed;
    uint64_t size_limit, reserve;
};

static void take_alarm(struct stall_listener *listener, const struct stall_alarm *alarm)
{
    struct flight_recorder *flight = CONTAINER_OF(listener, struct flight_recorder, listener);
    const struct thread *thread = catalog_thread(flight->catalog, alarm->episode.thread);
    bool is_wait = alarm->episode.kind == EPISODE_WAIT;
    burst_add(&flight->burst, is_wait ? TRIGGER_WAIT : TRIGGER_BUSY, alarm->moment,
              "a %s of %s ms%s in %s (tid %u)", is_wait ? "wait" : "busy stretch",
              figure_ms(alarm->episode.length).text,
              alarm->is_open || alarm->is_only_counted ? " or more" : "",
              catalog_string(flight->catalog, thread->name), thread->key.number);
}

/* Among a row's requests are always its slowest. */
static void take_requests(struct sink *sink, const struct requests_row *row)
{
    struct flight_recorder *flight = CONTAINER_OF(sink, struct flight_recorder, request_sink);
    ARRAY_FOR_EACH (request, &row->requests) {
        if (request->latency <= flight->request->snapshot.request_limit)
            continue;
        flight->request_start = lesser(flight->request_start, request->start);
        burst_add(&flight->burst, TRIGGER_REQUEST, request->start + request->latency,
                  "a request of %s ms on %s", figure_ms(request->latency).text,
                  catalog_string(flight->catalog, row->listener));
    }
}

struct flight_recorder *flight_recorder_new(const struct record_request *request,
                                            struct catalog *catalog,
                                            const struct recording *recording, struct tee *tee)
{
    struct flight_recorder *flight = NEW(struct flight_recorder);
    *flight = (struct flight_recorder){request,
                                       -1,
                                       catalog,
                                       recording,
                                       backlog_new(catalog, MEMORY_LIMIT),
                                       .listener = {take_alarm},
                                       .request_sink = {.requests = take_requests},
                                       .request_start = UINT64_MAX};
    ARRAY_PUSH(&tee->branches, backlog_sink(flight->backlog));
    const struct snapshot_request *wanted = &request->snapshot;
    if (wanted->limits[EPISODE_WAIT] || wanted->limits[EPISODE_BUSY]) {
        flight->watch =
            stall_watch_new(wanted->limits, &wanted->selection, catalog, &flight->listener);
        ARRAY_PUSH(&tee->branches, stall_watch_sink(flight->watch));
    }
    if (wanted->request_limit)
        ARRAY_PUSH(&tee->branches, &flight->request_sink);
    return flight;
}

void flight_recorder_save_in(struct flight_recorder *flight, int directory, uint64_t free_space)
{
    flight->directory = directory;
    flight->size_limit = flight->request->max_size ?: disk_default_limit(free_space);
    flight->reserve = disk_reserve(free_space);
}

struct burst *flight_recorder_triggers(struct flight_recorder *flight)
{
    return &flight->burst;
}

static void take_snapshot(struct flight_recorder *flight)
{
    uint64_t moment = flight->burst.begin;
    uint64_t from = excess(moment, flight->request->snapshot.window);
    struct snapshot *snapshot = flight->saving = NEW(struct snapshot);
    *snapshot =
        (struct snapshot){flight->directory,
                          flight->saved + 1,
                          flight->size_limit,
                          moment,
                          backlog_excerpt(flight->backlog, lesser(from, flight->request_start)),
                          .reserve = flight->reserve};
    flight->request_start = UINT64_MAX;
    snapshot_copy_notes(snapshot, flight->recording);
    AUTO_FREE char *triggers = burst_describe(&flight->burst, flight->recording->start_utc);
    recording_set_fact(&snapshot->recording, FACT_TRIGGER, "%s", triggers);
    uint64_t begin = snapshot->batches.items[0]->begin;
    if (begin > from)
        recording_warn(&snapshot->recording, WARNING_SHORTENED,
                       "the snapshot begins only %.1f s before its trigger, because no more fits "
                       "in %lu MB of memory; record fewer threads, or use a lower -F",
                       (double)excess(moment, begin) / 1e9, MEMORY_LIMIT / MIB);
    flight->unstarted_end = backlog_end(flight->backlog);
    burst_mark_saved(&flight->burst, flight->unstarted_end);
}

static void start_saving(struct flight_recorder *flight)
{
    flight->saving->later = backlog_excerpt(flight->backlog, flight->unstarted_end);
    flight->unstarted_end = 0;
    snapshot_start(flight->saving);
}

static char *snapshot_path(const struct flight_recorder *flight, uint32_t number)
{
    const char *directory = flight->request->output;
    AUTO_FREE char *path = string_format("%s%s" SNAPSHOT_NAME, directory,
                                         text_ends_with(directory, "/") ? "" : "/", number);
    return quoted_for_shell(path);
}

static void say_saved(const struct flight_recorder *flight, const struct snapshot *snapshot)
{
    const struct recording *saved = &snapshot->recording;
    CLEANUP(buffer_free) struct buffer remarks = {0};
    ARRAY_FOR_EACH (warning, &saved->warnings)
        if (!strcmp(warning->key, WARNING_SHORTENED))
            buffer_printf(&remarks, "; %s", warning->text);
    if (snapshot->removed)
        buffer_printf(&remarks, "; removed the %u oldest for %s", snapshot->removed,
                      flight->request->max_size
                          ? "--max-size"
                          : "the default --max-size, a quarter of the free space");
    AUTO_FREE char *path = snapshot_path(flight, snapshot->number);
    say("saved %s (%.1f s, %s KB) for %s%s. Next: latmap report %s", path,
        (double)(saved->end - saved->begin) / 1e9,
        figure_count((snapshot->bytes + KIB - 1) / KIB).text, recording_fact(saved, FACT_TRIGGER),
        buffer_text(&remarks), path);
}

/* Collects the result of the save that has finished. */
static struct error *end_saving(struct flight_recorder *flight)
{
    CLEANUP(snapshot_cleanup) struct snapshot *snapshot = TAKE(flight->saving);
    const struct error *cause = snapshot->failure;
    flight->removed += snapshot->removed;
    if (!cause) {
        flight->saved++;
        say_saved(flight, snapshot);
        return NULL;
    }
    flight->failed++;
    return error_new(ERROR_FAILED, "the snapshot for %s was not saved in %s: %s%s",
                     recording_fact(&snapshot->recording, FACT_TRIGGER), flight->request->output,
                     cause->message,
                     is_lack_of_space(cause->number) ? "; free some space there" : "");
}

static void end_saving_and_go_on(struct flight_recorder *flight)
{
    CLEANUP(error_cleanup) struct error *failure = end_saving(flight);
    if (failure)
        say("%s; recording goes on", failure->message);
}

void flight_recorder_work(struct flight_recorder *flight, bool has_requests,
                          struct status_line *status)
{
    if (flight->saving && !flight->unstarted_end && snapshot_is_over(flight->saving, false)) {
        status_line_clear(status);
        end_saving_and_go_on(flight);
    }
    uint64_t end = backlog_end(flight->backlog);
    if (!flight->saving && burst_is_due(&flight->burst, end))
        take_snapshot(flight);
    if (flight->saving && flight->unstarted_end &&
        (!has_requests || end >= flight->unstarted_end + REQUESTS_DELAY))
        start_saving(flight);
    uint64_t earliest = lesser(excess(end, LATEST_NEWS), flight->unstarted_end ?: end);
    if (flight->burst.is_pending && flight->burst.begin < earliest)
        earliest = flight->burst.begin;
    const struct snapshot_request *wanted = &flight->request->snapshot;
    uint64_t longest_request = wanted->request_limit ? wanted->request_limit + LONGEST_OVERRUN : 0;
    backlog_release(flight->backlog, excess(earliest, greater(wanted->window, longest_request)));
}

struct error *flight_recorder_finish(struct flight_recorder *flight, const char *ending)
{
    if (flight->unstarted_end)
        start_saving(flight);
    if (flight->saving && snapshot_is_over(flight->saving, true))
        end_saving_and_go_on(flight);
    uint64_t end = backlog_end(flight->backlog);
    if (!end || (!ending && !flight->burst.is_pending))
        return NULL;
    if (ending)
        burst_add(&flight->burst, TRIGGER_END, end, "%s", ending);
    take_snapshot(flight);
    start_saving(flight);
    snapshot_is_over(flight->saving, true);
    return end_saving(flight);
}

uint64_t flight_recorder_bytes(const struct flight_recorder *flight)
{
    return backlog_bytes(flight->backlog);
}

void flight_recorder_say_next(const struct flight_recorder *flight)
{
    if (!flight->saved)
        return;
    CLEANUP(buffer_free) struct buffer remarks = {0};
    if (flight->removed)
        buffer_printf(&remarks, ", of which --max-size removed %u", flight->removed);
    if (flight->failed)
        buffer_printf(&remarks, "; %u more could not be saved", flight->failed);
    AUTO_FREE char *path = snapshot_path(flight, flight->saved);
    say("wrote %u snapshot%s%s. Next: latmap render %s > latency.svg", flight->saved,
        flight->saved == 1 ? "" : "s", buffer_text(&remarks), path);
}

void flight_recorder_free(struct flight_recorder *flight)
{
    if (!flight)
        return;
    snapshot_free(flight->saving);
    stall_watch_free(flight->watch);
    backlog_free(flight->backlog);
    burst_free(&flight->burst);
    free(flight);
}
