/*
 * repeat_recording SOURCE WORKDIR START TIMES GAP: a workdir that begins at START, in seconds since
 * 1970, and has SOURCE's rows so many times over. Half way there is a gap of GAP seconds.
 */
#include <stdio.h>

#include "base/text.h"
#include "model/time_shift.h"
#include "store/reader.h"
#include "store/writer.h"

struct plan {
    const char *source, *path;
    uint64_t start, times, gap;
};

static struct error *repeat(const struct plan *plan)
{
    CLEANUP(workdir_close) struct workdir workdir = {-1};
    TRY(workdir_create(plan->path, &workdir));
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {0};
    TRY(store_read_outline(plan->source, UINT64_MAX, &recording));
    recording.start_utc = plan->start * SECOND;
    recording.end = 0;
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer =
        store_writer_to_directory(workdir.descriptor, catalog, &recording);
    struct sink *sink = store_writer_sink(writer);
    for (uint64_t i = 0; i < plan->times; i++) {
        if (plan->gap && i == plan->times / 2) {
            recording_annotate(
                &recording, (struct annotation){recording.end, plan->gap * SECOND, ANNOTATION_GAP});
            TRY(sink->flush(sink, recording.end += plan->gap * SECOND));
        }
        struct time_shift shift = time_shift_to(sink, recording.end);
        CLEANUP(recording_free) struct recording original = {0};
        TRY(store_read(&(struct read_request){plan->source}, catalog, &original,
                       &shift.forwarder.sink));
        recording.end += original.end;
    }
    return store_writer_finish(writer);
}

int main(int argc, char **argv)
{
    struct plan plan = {0};
    if (argc != 6 || !text_to_number(argv[3], &plan.start) ||
        !text_to_number(argv[4], &plan.times) || !text_to_number(argv[5], &plan.gap)) {
        fputs("usage: repeat_recording SOURCE WORKDIR START TIMES GAP\n", stderr);
        return 2;
    }
    plan.source = argv[1];
    plan.path = argv[2];
    CLEANUP(error_cleanup) struct error *error = repeat(&plan);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
