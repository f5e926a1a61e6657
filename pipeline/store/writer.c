#include "writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"
#include "block.h"
#include "segment_digest.h"
#include "workdir.h"

#define MAX_SUMMARY_ROWS 250000 /* it is held in memory until the segment ends */

struct store_writer {
    struct sink sink;
    const struct recording *recording;
    int directory; /* -1 for a stream */
    int output;    /* -1 between the segments of a directory */
    struct encoder encoder;
    struct segment_summary summary;
    ZSTD_CCtx *compressor;
    struct buffer packed;
    struct error *failure; /* of the first write that failed */
    bool (*gives_up)(void);
    struct segment_keeper *keeper;
    uint8_t flags; /* of every block */
    uint64_t span_limit, size_limit;
    uint64_t most_ahead, allocated; /* see store_writer_allocate_ahead */
    bool spares_space, is_tail;
    bool is_draft; /* of one segment or rollup, however large */
    uint32_t segment, sequence;
    uint64_t first_begin, segment_begin, segment_bytes, flushed_until, total_bytes;
};

static struct store_writer *writer_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct store_writer, sink);
}

static void pack_run(struct store_writer *writer, struct record_run *run, enum block_kind kind,
                     uint64_t begin, uint64_t until)
{
    ARRAY_PUSH(&run->cuts, run->bytes.size);
    const char *bytes = buffer_reserve(&run->bytes, 0) - run->bytes.size;
    if (writer->keeper && writer->keeper->compacts)
        writer->flags |= BLOCK_COMPACTED;
    size_t from = 0;
    for (size_t i = 0; i < run->cuts.count; from = run->cuts.items[i++]) {
        struct block_header header = {.kind = (uint8_t)kind,
                                      .flags = writer->flags |
                                               (i + 1 < run->cuts.count ? BLOCK_CONTINUES : 0),
                                      .segment = writer->segment,
                                      .sequence = writer->sequence++,
                                      .begin = begin,
                                      .until = until};
        block_pack(writer->compressor, header, bytes + from, run->cuts.items[i] - from,
                   &writer->packed);
    }
    record_run_clear(run);
}

/* Packs the encoded rows as `kind`, after the names that they need. */
static void pack(struct store_writer *writer, enum block_kind kind, uint64_t begin, uint64_t until)
{
    encode_notes(&writer->encoder, writer->recording);
    if (writer->encoder.names.bytes.size)
        pack_run(writer, &writer->encoder.names, BLOCK_NAMES, begin, until);
    pack_run(writer, &writer->encoder.rows, kind, begin, until);
}

/* Room for a few more batches of this size. Where that fails, a full disk cuts the segment. */
static void allocate_ahead(struct store_writer *writer, uint64_t batch_bytes)
{
    uint64_t wanted = 4 * batch_bytes + 16 * KIB;
    uint64_t ahead = wanted < writer->most_ahead ? wanted : writer->most_ahead;
    if (!ahead || writer->spares_space || writer->segment_bytes + ahead <= writer->allocated)
        return;
    writer->allocated = writer->segment_bytes + ahead;
    (void)fallocate(writer->output, FALLOC_FL_KEEP_SIZE, (off_t)writer->segment_bytes,
                    (off_t)ahead);
}

static struct error *append_packed(struct store_writer *writer)
{
    if (writer->keeper)
        TRY(writer->keeper->admit(writer->keeper, writer->packed.size));
    size_t size = writer->packed.size;
    if (writer->is_tail && writer->segment_bytes + size > writer->size_limit)
        return error_new(ERROR_FAILED, "the workdir's tail is full");
    if (writer->output < 0)
        writer->output = writer->is_tail
                             ? workdir_create_tail(writer->directory)
                             : workdir_create_segment(writer->directory, writer->segment);
    /* A pipe that has room at all takes PIPE_BUF bytes without blocking. */
    for (size_t done = 0, step; done < size; done += step) {
        step = writer->gives_up && size - done > PIPE_BUF ? PIPE_BUF : size - done;
        while (writer->gives_up && !poll(&(struct pollfd){writer->output, POLLOUT}, 1, 1000))
            if (writer->gives_up())
                return error_new(ERROR_FAILED,
                                 "the reader of the recording has stalled, so its end is missing");
        if (writer->output < 0 || !write_fully(writer->output, writer->packed.bytes + done, step))
            return error_system(errno, "cannot write the recording");
    }
    writer->segment_bytes += size;
    writer->total_bytes += size;
    if (writer->directory < 0 || writer->is_tail)
        return NULL;
    allocate_ahead(writer, size);
    return workdir_check_segment(writer->directory, writer->segment, writer->segment_bytes);
}

/* Nothing may follow a failed write, or a recording that was only cut short would be damaged. */
static struct error *write_packed(struct store_writer *writer)
{
    if (!writer->failure)
        writer->failure = append_packed(writer);
    writer->packed.size = 0;
    if (!writer->failure)
        return NULL;
    struct error *copy = error_new(writer->failure->kind, "%s", writer->failure->message);
    copy->number = writer->failure->number;
    return copy;
}

static struct error *end_segment(struct store_writer *writer, enum block_kind end,
                                 bool with_summary)
{
    uint64_t begin = writer->segment_begin, until = writer->flushed_until;
    if (with_summary) {
        segment_summary_encode(&writer->summary, begin, until, &writer->encoder);
        pack(writer, BLOCK_SUMMARY, begin, until);
    }
    if (with_summary || writer->summary.is_for_digest)
        segment_digest_encode(&writer->summary, writer->recording, begin, until, &writer->encoder);
    pack(writer, end, begin, until);
    TRY(write_packed(writer));

    if (writer->directory >= 0) {
        if (writer->allocated)
            (void)!ftruncate(writer->output, (off_t)writer->segment_bytes);
        /* A network file system may tell of a full disk only now. */
        int segment = writer->output;
        writer->output = -1;
        if (close(segment) && errno != EINTR)
            return error_system(errno, "cannot write the recording");
    }
    if (writer->keeper && writer->keeper->segment_ended)
        writer->keeper->segment_ended(writer->keeper, writer->segment, begin, until);
    encoder_reset(&writer->encoder);
    segment_summary_free(&writer->summary);
    writer->summary.first_annotation = writer->encoder.annotations;
    buffer_free(&writer->packed); /* the summary has made it far larger than a batch needs */
    writer->segment++;
    writer->sequence = 0;
    writer->segment_bytes = writer->allocated = 0;
    writer->segment_begin = until;
    return NULL;
}

/* Segments end with the clock's periods, so that rollups can; but a short recording stays in one.
 */
static bool is_at_period_end(const struct store_writer *writer, uint64_t until)
{
    uint64_t clock = writer->recording->start_utc, length = writer->span_limit;
    return until - writer->first_begin >= length &&
           period_of(clock, until, length) > period_of(clock, writer->segment_begin, length);
}

static struct error *flush(struct sink *sink, uint64_t until)
{
    struct store_writer *writer = writer_of(sink);
    pack(writer, BLOCK_ROWS, writer->flushed_until, until);
    writer->flushed_until = until;
    TRY(write_packed(writer));
    if (writer->is_draft || writer->spares_space || writer->is_tail)
        return NULL;
    if (is_at_period_end(writer, until) || writer->segment_bytes >= writer->size_limit ||
        writer->summary.samples.count >= MAX_SUMMARY_ROWS)
        return end_segment(writer, BLOCK_SEGMENT_END, true);
    return NULL;
}

/* A segment has names of its own, so a new one needs none of the old ids. */
static struct error *forget(struct sink *sink)
{
    struct store_writer *writer = writer_of(sink);
    return writer->sequence ? end_segment(writer, BLOCK_SEGMENT_END, true) : NULL;
}

static void add_totals(struct sink *sink, const struct totals_row *row)
{
    encode_totals(&writer_of(sink)->encoder, row);
    segment_summary_add_totals(&writer_of(sink)->summary, row);
}

static void add_sample(struct sink *sink, const struct sample_row *row)
{
    encode_sample(&writer_of(sink)->encoder, row);
    if (!writer_of(sink)->is_tail)
        segment_summary_add_sample(&writer_of(sink)->summary, row);
}

static void add_episode(struct sink *sink, const struct episode_row *row)
{
    encode_episode(&writer_of(sink)->encoder, row);
    segment_summary_add_episode(&writer_of(sink)->summary, writer_of(sink)->segment_begin, row);
}

static void add_histogram(struct sink *sink, const struct histogram_row *row)
{
    encode_histogram(&writer_of(sink)->encoder, row);
}

static void add_host_metrics(struct sink *sink, const struct host_metrics_row *row)
{
    encode_host_metrics(&writer_of(sink)->encoder, row);
    host_metrics_merge(&writer_of(sink)->summary.host_metrics, row);
}

static void add_requests(struct sink *sink, const struct requests_row *row)
{
    struct store_writer *writer = writer_of(sink);
    encode_requests(&writer->encoder, row);
    if (!writer->summary.is_for_digest && !writer->is_tail)
        request_summary_add(&writer->summary.requests, writer->segment_begin, row);
}

static struct store_writer *writer_new(int directory, int output, const struct catalog *catalog,
                                       const struct recording *recording)
{
    struct store_writer *writer = NEW(struct store_writer);
    *writer = (struct store_writer){
        .sink = {add_totals, add_sample, add_episode, add_histogram, flush, add_host_metrics,
                 forget, add_requests},
        .recording = recording,
        .directory = directory,
        .output = output,
        .encoder = {.catalog = catalog},
        .compressor = ZSTD_createCCtx(),
        .span_limit = DEFAULT_SEGMENT_SPAN,
        .size_limit = DEFAULT_SEGMENT_BYTES,
        .segment = 1,
        .first_begin = recording->begin,
        .segment_begin = recording->begin,
        .flushed_until = recording->begin,
    };
    segment_summary_init(&writer->summary);
    return writer;
}

struct store_writer *store_writer_to_directory(int directory, const struct catalog *catalog,
                                               const struct recording *recording)
{
    return writer_new(directory, -1, catalog, recording);
}

struct store_writer *store_writer_to_stream(int descriptor, const struct catalog *catalog,
                                            const struct recording *recording)
{
    return writer_new(-1, descriptor, catalog, recording);
}

struct store_writer *store_writer_to_tail(int directory, uint64_t begin, uint64_t room,
                                          const struct catalog *catalog,
                                          const struct recording *recording)
{
    struct store_writer *writer = writer_new(directory, -1, catalog, recording);
    writer->is_tail = true;
    writer->encoder.annotations =
        excess(recording->annotations.count, 2); /* the latest may be new */
    writer->size_limit = room;
    writer->segment_begin = writer->flushed_until = begin;
    return writer;
}

struct sink *store_writer_sink(struct store_writer *writer)
{
    return &writer->sink;
}

void store_writer_set_segment_limits(struct store_writer *writer, uint64_t span, uint64_t bytes)
{
    writer->span_limit = span;
    writer->size_limit = bytes;
}

void store_writer_set_patience(struct store_writer *writer, bool (*gives_up)(void))
{
    writer->gives_up = gives_up;
}

void store_writer_set_keeper(struct store_writer *writer, struct segment_keeper *keeper)
{
    writer->keeper = keeper;
}

void store_writer_allocate_ahead(struct store_writer *writer, uint64_t most)
{
    writer->most_ahead = most;
}

void store_writer_spare_space(struct store_writer *writer)
{
    writer->spares_space = true;
}

void store_writer_continue(struct store_writer *writer, uint32_t number)
{
    writer->segment = number;
}

void store_writer_begin_draft(struct store_writer *writer, uint32_t number, uint8_t flags)
{
    writer->segment = number;
    writer->flags = flags;
    writer->is_draft = true;
    writer->summary.is_for_digest = flags & BLOCK_COARSE;
}

struct error *store_writer_end_draft(struct store_writer *writer)
{
    TRY(end_segment(writer, BLOCK_SEGMENT_END, !writer->summary.is_for_digest));
    /* What it replaces is about to be deleted, so it must outlast a loss of power. */
    return fdatasync(writer->output) ? error_system(errno, "cannot write the draft") : NULL;
}

uint64_t store_writer_bytes_written(const struct store_writer *writer)
{
    return writer->total_bytes;
}

struct error *store_writer_finish(struct store_writer *writer)
{
    /* A recording of one segment is quick to read without a summary. */
    return end_segment(writer, BLOCK_RECORDING_END, writer->segment > 1 && !writer->spares_space);
}

void store_writer_free(struct store_writer *writer)
{
    if (!writer)
        return;
    if (writer->directory >= 0)
        descriptor_close(&writer->output);
    encoder_reset(&writer->encoder);
    segment_summary_free(&writer->summary);
    ZSTD_freeCCtx(writer->compressor);
    buffer_free(&writer->packed);
    error_free(writer->failure);
    free(writer);
}
