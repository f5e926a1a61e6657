#include "record_outputs.h"

#include <unistd.h>

#include "latmap/render/wording.h"
#include "messages.h"
#include "output_file.h"
#include "signals.h"

static struct error *open_writer(struct record_outputs *outputs, const struct catalog *catalog)
{
    if (record_request_streams(outputs->request)) {
        outputs->writer = store_writer_to_stream(STDOUT_FILENO, catalog, outputs->recording);
        store_writer_set_patience(outputs->writer, signals_want_to_end);
    } else {
        TRY(workdir_create(outputs->request->output, &outputs->workdir));
        outputs->writer =
            store_writer_to_directory(outputs->workdir.descriptor, catalog, outputs->recording);
        if (outputs->request->max_size)
            outputs->rotation =
                rotation_new(outputs->workdir.descriptor, outputs->request->max_size,
                             outputs->writer, outputs->recording);
        else
            outputs->overviews =
                overviews_new(outputs->workdir.descriptor, outputs->writer, OVERVIEW_LEAST_RECORDS);
    }
    ARRAY_PUSH(&outputs->tee.branches, store_writer_sink(outputs->writer));
    return NULL;
}

struct error *record_outputs_open(struct record_outputs *outputs,
                                  const struct record_request *request, struct catalog *catalog,
                                  struct recording *recording)
{
    outputs->request = request;
    outputs->recording = recording;
    if (request->snapshot.window) {
        TRY(workdir_create(request->output, &outputs->workdir));
        outputs->flight = flight_recorder_new(request, outputs->workdir.descriptor, catalog,
                                              recording, &outputs->tee);
    } else if (!request->folded || request->names_output) {
        TRY(open_writer(outputs, catalog));
    }
    if (request->folded)
        ARRAY_PUSH(&outputs->tee.branches,
                   record_folded_open(&outputs->folded, catalog, recording));
    outputs->outline = outline_new(catalog, recording);
    ARRAY_PUSH(&outputs->tee.branches, outline_sink(outputs->outline));
    return NULL;
}

uint64_t record_outputs_bytes(const struct record_outputs *outputs)
{
    if (outputs->flight)
        return flight_recorder_bytes(outputs->flight);
    if (outputs->rotation)
        return rotation_bytes(outputs->rotation);
    return outputs->writer ? store_writer_bytes_written(outputs->writer) : 0;
}

struct error *record_outputs_finish(struct record_outputs *outputs)
{
    if (outputs->writer)
        TRY(store_writer_finish(outputs->writer));
    return record_folded_finish(&outputs->folded);
}

struct error *record_outputs_explain(const struct record_outputs *outputs, struct error *failure)
{
    if (!is_lack_of_space(failure->number))
        return failure;
    CLEANUP(error_cleanup) struct error *cause = failure;
    return error_new(ERROR_FAILED, "%s; free some space or choose another place with -o%s",
                     cause->message,
                     record_outputs_bytes(outputs) ? "; what was written before still opens" : "");
}

void record_outputs_say_next(const struct record_outputs *outputs)
{
    const struct record_request *request = outputs->request;
    if (!outputs->writer)
        return;
    AUTO_FREE char *name =
        quoted_for_shell(record_request_streams(request) ? "FILE" : request->output);
    say("wrote %s KB. Next: latmap render %s > latency.svg",
        figure_count((record_outputs_bytes(outputs) + KIB - 1) / KIB).text, name);
}

void record_outputs_close(struct record_outputs *outputs)
{
    flight_recorder_free(outputs->flight);
    rotation_free(outputs->rotation);
    overviews_free(outputs->overviews);
    store_writer_free(outputs->writer);
    workdir_close(&outputs->workdir);
    record_folded_close(&outputs->folded);
    outline_free(outputs->outline);
    tee_free(&outputs->tee);
}
