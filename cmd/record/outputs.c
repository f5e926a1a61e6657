#include "outputs.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/requests/request_sums.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/common/messages.h"
#include "cmd/common/output_file.h"
#include "render/common/wording.h"
#include "signals.h"
#include "store/continuation.h"
#include "store/disk_space.h"

#define CHECK_INTERVAL (100 * MILLISECOND)
#define ROOM_FOR_LONG_BATCHES (64 * MIB)
#define LARGEST_TAIL (64 * MIB)

static bool is_deleted(int descriptor)
{
    struct stat status;
    return !fstat(descriptor, &status) && !status.st_nlink;
}

static struct error *measure_disk(const struct record_request *request,
                                  struct watched_output *output, const char *name, int descriptor)
{
    *output = (struct watched_output){name, descriptor, disk_free_space(descriptor),
                                      !is_deleted(descriptor)};
    if (output->free_at_start >= LEAST_FREE_SPACE || request->max_size)
        return NULL;
    return error_new(ERROR_FAILED,
                     "there is almost no space left for %s (%lu KB); free some space or choose "
                     "another place with -o",
                     name, output->free_at_start / KIB);
}

/* The part of the default limit that is set aside for the tail. */
static uint64_t room_for_tail(uint64_t free_space)
{
    uint64_t limit = disk_default_limit(free_space);
    return limit < ROOM_FOR_LONG_BATCHES ? 0 : lesser(limit / 16, LARGEST_TAIL);
}

/* A recording with an end of its own is a new one, as the same command has always made. */
static bool may_continue(const struct record_request *request)
{
    bool has_end = request->recorder.duration || request->command;
    return request->names_output && !request->snapshot.window &&
           (request->program || ((request->service || request->cgroup) && !has_end));
}

static struct error *open_directory(struct record_outputs *outputs, struct catalog *catalog)
{
    const struct record_request *request = outputs->request;
    struct recording *recording = outputs->recording;
    outputs->survivors = (struct table)TABLE_OF(struct survivor, tid);
    struct continuation earlier = {recording, &outputs->survivors};
    struct error *error =
        workdir_create_or_continue(request->output, &outputs->workdir,
                                   may_continue(request) ? continuation_prepare : NULL, &earlier);
    CLEANUP(error_cleanup) struct error *refusal = earlier.refusal;
    CLEANUP(error_cleanup) struct error *failure = earlier.failure;
    TRY(error);
    if (failure)
        return error_new(ERROR_FAILED,
                         "cannot continue the recording in %s: %s; %schoose another place with -o",
                         request->output, failure->message,
                         is_lack_of_space(failure->number) ? "free some space or " : "");
    if (refusal)
        say("cannot continue the recording in %s, because %s", request->output, refusal->message);
    int directory = outputs->workdir.descriptor;
    TRY(measure_disk(request, &outputs->directory, request->output, directory));
    uint64_t free_space = outputs->directory.free_at_start;
    if (outputs->flight) {
        flight_recorder_save_in(outputs->flight, directory, free_space);
        return NULL;
    }
    struct store_writer *writer = store_writer_to_directory(directory, catalog, recording);
    outputs->writer = writer;
    if (earlier.next_segment) {
        say("continuing the recording in %s", request->output);
        store_writer_continue(writer, earlier.next_segment);
        /* Or each restart would shrink the default limit, and what is left free for others. */
        free_space += lesser(workdir_size(directory), UNKNOWN_FREE_SPACE - free_space);
        outputs->directory.free_at_start = free_space;
    }
    uint64_t for_segments = disk_default_limit(free_space) - room_for_tail(free_space);
    outputs->compactor = request->max_size
                             ? compactor_new(directory, request->max_size, writer, recording)
                             : compactor_new_by_default(directory, for_segments, writer, recording);
    return NULL;
}

/*
 * Under a tight limit, compaction keeps the size down, and needs batches that fit. A stream has no
 * place for a tail.
 */
static struct sink *connect_writer(struct record_outputs *outputs, const struct catalog *catalog)
{
    struct sink *sink = store_writer_sink(outputs->writer);
    uint64_t room = room_for_tail(outputs->directory.free_at_start);
    if (outputs->request->max_size || !outputs->compactor || !room)
        return sink;
    outputs->long_batches = long_batches_new(catalog, outputs->recording, sink);
    long_batches_keep_tail(outputs->long_batches, outputs->workdir.descriptor, room);
    return long_batches_sink(outputs->long_batches);
}

struct error *record_outputs_open(struct record_outputs *outputs,
                                  const struct record_request *request, struct catalog *catalog,
                                  struct recording *recording)
{
    outputs->request = request;
    outputs->recording = recording;
    if (request->snapshot.window)
        outputs->flight = flight_recorder_new(request, catalog, recording, &outputs->tee);
    if (request->is_top)
        return NULL;
    /* First, so that a taken port leaves an earlier workdir where it is. */
    if (request->metrics.port)
        TRY(metrics_output_open(request, &outputs->metrics));
    struct stat status;
    if ((request->folded || record_request_streams(request)) && !fstat(STDOUT_FILENO, &status) &&
        S_ISREG(status.st_mode))
        TRY(measure_disk(request, &outputs->file, "the file on standard output", STDOUT_FILENO));
    if (record_request_streams(request)) {
        outputs->writer = store_writer_to_stream(STDOUT_FILENO, catalog, recording);
        store_writer_set_patience(outputs->writer, signals_want_to_end);
    } else if (!request->folded || request->names_output) {
        TRY(open_directory(outputs, catalog));
    }
    if (outputs->writer)
        ARRAY_PUSH(&outputs->tee.branches, connect_writer(outputs, catalog));
    if (request->push.url) {
        outputs->push = background_push_new(&request->push, outputs->workdir.descriptor,
                                            request->output, recording, outputs->long_batches);
        ARRAY_PUSH(&outputs->tee.branches, background_push_sink(outputs->push));
    }
    if (request->folded)
        ARRAY_PUSH(&outputs->tee.branches,
                   record_folded_open(&outputs->folded, catalog, recording));
    outputs->live_summary = live_summary_new(catalog, recording);
    ARRAY_PUSH(&outputs->tee.branches, live_summary_sink(outputs->live_summary));
    if (outputs->metrics)
        TRY(metrics_output_start(outputs->metrics, catalog, recording, outputs->compactor,
                                 &outputs->tee));
    return NULL;
}

void record_outputs_open_late(struct record_outputs *outputs)
{
    struct error *error = open_directory(outputs, NULL);
    if (outputs->workdir.renamed)
        say("the earlier recording is now %s", outputs->workdir.renamed);
    if (!error)
        return;
    conclude(error);
    workdir_close(&outputs->workdir);
    outputs->workdir = (struct workdir){.descriptor = -1};
    outputs->directory = (struct watched_output){0};
    struct burst *triggers = flight_recorder_triggers(outputs->flight);
    burst_free(triggers);
    *triggers = (struct burst){0};
}

uint64_t record_outputs_bytes(const struct record_outputs *outputs)
{
    if (outputs->flight)
        return flight_recorder_bytes(outputs->flight);
    if (outputs->compactor)
        return compactor_bytes(outputs->compactor);
    return outputs->writer ? store_writer_bytes_written(outputs->writer) : 0;
}

static struct error *check_not_removed(const struct watched_output *output)
{
    if (!output->had_name || !is_deleted(output->descriptor))
        return NULL;
    return error_new(ERROR_FAILED,
                     "%s was removed during the recording, so nothing is kept; record again, in a "
                     "place that nothing cleans up",
                     output->name);
}

static struct error *check_space(struct record_outputs *outputs,
                                 const struct watched_output *output)
{
    uint64_t left = output->name ? disk_free_space(output->descriptor) : UNKNOWN_FREE_SPACE;
    if (left >= disk_reserve(output->free_at_start))
        return NULL;
    recording_warn(outputs->recording, WARNING_STOPPED,
                   "the recording was stopped early, because its disk was nearly full");
    if (outputs->writer)
        store_writer_spare_space(outputs->writer);
    return error_new(ERROR_FAILED,
                     "stopped, because there is almost no space left for %s (%s KB); free some "
                     "space or choose another place with -o; the recording is whole up to there",
                     output->name, figure_count(left / KIB).text);
}

bool record_outputs_must_stop(struct record_outputs *outputs)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    if (outputs->stop || now < outputs->next_check)
        return outputs->stop;
    outputs->next_check = now + CHECK_INTERVAL;
    outputs->stop = check_not_removed(&outputs->directory) ?: check_not_removed(&outputs->file);
    /* A flight recorder needs space only to save, and there may be some again by then. */
    if (!outputs->stop && !outputs->flight)
        outputs->stop =
            check_space(outputs, &outputs->directory) ?: check_space(outputs, &outputs->file);
    return outputs->stop;
}

/* The recorder holds the directory open, so a move loses nothing, but the path now misleads. */
static struct error *check_not_moved(const struct watched_output *output)
{
    struct stat held, named;
    if (!output->name || fstat(output->descriptor, &held) ||
        (!stat(output->name, &named) && is_same_inode(&held, &named)))
        return NULL;
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", output->descriptor);
    char place[PATH_MAX] = "";
    return error_new(ERROR_FAILED, "%s was moved or replaced during the recording, which is in %s",
                     output->name,
                     readlink(link, place, sizeof(place) - 1) > 0 ? place : "the one that moved");
}

/* Whether what was written is still where the user will look for it. */
static struct error *check_output_location(const struct record_outputs *outputs)
{
    TRY(check_not_removed(&outputs->directory));
    TRY(check_not_removed(&outputs->file));
    if (outputs->compactor)
        TRY(compactor_check_segments(outputs->compactor));
    return check_not_moved(&outputs->directory);
}

struct error *record_outputs_finish(struct record_outputs *outputs, bool was_asked_to_end)
{
    if (outputs->long_batches)
        TRY(long_batches_flush(outputs->long_batches));
    if (outputs->writer)
        TRY(store_writer_finish(outputs->writer));
    if (outputs->push)
        background_push_finish(outputs->push, was_asked_to_end);
    TRY(record_folded_finish(&outputs->folded, was_asked_to_end));
    TRY(check_output_location(outputs));
    return outputs->stop ? error_new(ERROR_FAILED, "%s", outputs->stop->message) : NULL;
}

struct error *record_outputs_explain(const struct record_outputs *outputs, struct error *failure)
{
    struct error *removal = check_not_removed(&outputs->directory);
    if (removal) {
        error_free(failure);
        return removal;
    }
    if (!is_lack_of_space(failure->number))
        return failure;
    CLEANUP(error_cleanup) struct error *cause = failure;
    return error_new(ERROR_FAILED, "%s; free some space or choose another place with -o%s",
                     cause->message,
                     record_outputs_bytes(outputs) ? "; what was written before still opens" : "");
}

void record_outputs_say_next(const struct record_outputs *outputs, const struct profile *summary)
{
    const struct record_request *request = outputs->request;
    if (!outputs->writer)
        return;
    AUTO_FREE char *name =
        quoted_for_shell(record_request_streams(request) ? "FILE" : request->output);
    say("wrote %s KB. Next: latmap render %s > latency.svg",
        figure_count((record_outputs_bytes(outputs) + KIB - 1) / KIB).text, name);
    const struct request_sums *requests = profile_requests(summary);
    if (requests && requests->all.latencies.count)
        say("or, for why requests are slow: latmap report %s, and latmap render --slower-than p99 "
            "%s > tail.svg",
            name, name);
    if (recording_fact(outputs->recording, FACT_TASKS))
        say("or, for where goroutines wait: latmap render --tasks %s > goroutines.svg", name);
    const char *events = recording_fact(outputs->recording, FACT_EVENTS) ?: "";
    AUTO_FREE char *first_event = string_format("%.*s", (int)strcspn(events, " "), events);
    AUTO_FREE char *event = quoted_for_shell(first_event);
    if (*events)
        say("or, sized by an event: latmap render --event %s %s > event.svg", event, name);
    if (recording_ran_to_end(outputs->recording) && !requests &&
        recording_back_end(outputs->recording) != BACK_END_OFF)
        say("or, for what decided when it ended: latmap render --critical-path %s > path.svg",
            name);
}

void record_outputs_close(struct record_outputs *outputs)
{
    metrics_output_free(outputs->metrics);
    background_push_free(outputs->push);
    flight_recorder_free(outputs->flight);
    compactor_free(outputs->compactor);
    error_free(outputs->stop);
    long_batches_free(outputs->long_batches);
    store_writer_free(outputs->writer);
    workdir_close(&outputs->workdir);
    record_folded_close(&outputs->folded);
    live_summary_free(outputs->live_summary);
    tee_free(&outputs->tee);
    table_free(&outputs->survivors);
}
