/*
 * days SOURCE WORKDIR HOURS MAX_MEGABYTES: replays a real recording, over and over, through the
 * writer and the compactor, as if it had gone on for HOURS. On the way there is a gap, a restart
 * and a deploy.
 */
#include <stdio.h>

#include "base/text.h"
#include "compact/compactor.h"
#include "model/time_shift.h"
#include "store/reader.h"
#include "tests/unit/await_child.h"

#define START_UTC (20514 * DAY) /* a Monday */
#define GAP (20 * MINUTE)

static struct sink *writer_sink;

/* A recorder has half a second between batches, in which most merges end. */
static struct error *flush_at_leisure(struct sink *sink, uint64_t until)
{
    (void)sink;
    await_child();
    return writer_sink->flush(writer_sink, until);
}

static struct error *replay_once(const char *source, struct catalog *catalog,
                                 struct recording *recording)
{
    struct forwarding_sink pacer = forwarding_sink_to(writer_sink);
    pacer.sink.flush = flush_at_leisure;
    struct time_shift shift = time_shift_to(&pacer.sink, recording->end);
    CLEANUP(recording_free) struct recording original = {0};
    TRY(store_read(&(struct read_request){source}, catalog, &original, &shift.forwarder.sink));
    ARRAY_FOR_EACH (fact, &original.facts)
        notes_set(&recording->facts, fact->key, fact->text);
    recording->end += original.end;
    return NULL;
}

static struct error *annotate_if_due(struct recording *recording, uint64_t length)
{
    enum annotation_kind kind = (enum annotation_kind)recording->annotations.count;
    if (kind == ANNOTATION_KIND_COUNT || recording->end < length / 9 * (2 * kind + 3))
        return NULL;
    struct annotation annotation = {recording->end, kind == ANNOTATION_GAP ? GAP : 0, kind};
    if (kind == ANNOTATION_DEPLOY)
        snprintf(annotation.build_id, sizeof(annotation.build_id), "5ca1ab1e");
    recording_annotate(recording, annotation);
    recording->end += annotation.span;
    return annotation.span ? writer_sink->flush(writer_sink, recording->end) : NULL;
}

static struct error *replay(const char *source, const char *path, uint64_t length,
                            uint64_t max_size)
{
    CLEANUP(workdir_close) struct workdir workdir = {-1};
    TRY(workdir_create(path, &workdir));
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {.start_utc = START_UTC};
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer =
        store_writer_to_directory(workdir.descriptor, catalog, &recording);
    CLEANUP(compactor_cleanup)
    struct compactor *compactor = compactor_new(workdir.descriptor, max_size, writer, &recording);
    writer_sink = store_writer_sink(writer);
    while (recording.end < length) {
        TRY(annotate_if_due(&recording, length));
        TRY(replay_once(source, catalog, &recording));
    }
    TRY(store_writer_finish(writer));
    return compactor_check_segments(compactor);
}

int main(int argc, char **argv)
{
    uint64_t hours, megabytes;
    if (argc != 5 || !text_to_number(argv[3], &hours) || !text_to_number(argv[4], &megabytes)) {
        fputs("usage: days SOURCE WORKDIR HOURS MAX_MEGABYTES\n", stderr);
        return 2;
    }
    CLEANUP(error_cleanup)
    struct error *error = replay(argv[1], argv[2], hours * HOUR, megabytes * 1000 * 1000);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
