#include "latmap/store/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "block.h"
#include "latmap/base/file.h"
#include "latmap/store/overview.h"
#include "record_parser.h"
#include "remainder.h"
#include "segment_set.h"

/* How much of a segment is read. */
enum depth {
    READ_ROWS,
    READ_NEEDED_ROWS, /* and of the summary, the totals of the others */
    READ_SUMMARY,
    READ_DIGEST,
};

struct reading {
    const char *name;
    struct byte_stream *stream;
    struct sink *sink;
    struct record_parser parser;
    enum depth depth;
    struct remainder remainder;
    uint32_t segment, next_sequence;
    bool saw_block, has_rows, is_complete, segment_ended;
    bool is_live, is_cut, has_dropped;
    unsigned faults;
    uint64_t first_fault; /* the time up to which all was intact */
    uint64_t unreadable;  /* time between batches that were read */
};

static void note_fault(struct reading *reading)
{
    if (!reading->faults++)
        reading->first_fault = reading->parser.recording->end;
    reading->parser.names_missing = true;
}

/* Notices blocks and segments that are absent altogether. */
static void follow_sequence(struct reading *reading, const struct block_header *header)
{
    if (!reading->saw_block || header->segment != reading->segment || reading->segment_ended) {
        bool continues_merged =
            (header->flags & BLOCK_COARSE) && header->begin == reading->parser.recording->end;
        bool follows = reading->segment_ended && !reading->is_complete &&
                       (header->segment == reading->segment + 1 || continues_merged);
        bool is_rotated = header->flags & BLOCK_ROTATED;
        reading->has_dropped |= !reading->saw_block && is_rotated && header->begin;
        record_parser_reset(&reading->parser);
        if (reading->saw_block ? !follows : header->segment != 1 && !is_rotated)
            note_fault(reading);
        reading->segment = header->segment;
        reading->next_sequence = reading->depth == READ_DIGEST ? header->sequence : 0;
    }
    if (header->sequence != reading->next_sequence)
        note_fault(reading);
    reading->saw_block = true;
    reading->next_sequence = header->sequence + 1;
    reading->segment_ended = reading->is_complete = false;
}

static struct error *close_batch(struct reading *reading, const struct block_header *header)
{
    struct recording *recording = reading->parser.recording;
    if (!reading->has_rows)
        recording->begin = recording->end = header->begin;
    reading->has_rows = true;
    reading->unreadable += excess(header->begin, recording->end);
    recording->end = header->until;
    return reading->sink->flush(reading->sink, header->until);
}

/* Whether blocks of this kind are the batches that the sink gets. */
static bool is_batch(const struct reading *reading, const struct block_header *header)
{
    if (reading->depth == READ_DIGEST)
        return block_ends_segment(header);
    return header->kind == (reading->depth == READ_SUMMARY ? BLOCK_SUMMARY : BLOCK_ROWS);
}

/* What receives the rows of a block, or NULL if it stays unread. */
static struct sink *receiver_of(struct reading *reading, const struct block_header *header)
{
    bool has_rows = header->kind == BLOCK_ROWS || header->kind == BLOCK_SUMMARY;
    if (!has_rows || reading->depth != READ_NEEDED_ROWS)
        return !has_rows || is_batch(reading, header) ? reading->sink : NULL;
    if (header->kind == BLOCK_SUMMARY)
        return &reading->remainder.summary.sink;
    struct guide *guide = reading->sink->guide;
    bool is_needed = guide->need(guide, header->begin, header->until) != NEED_TOTALS;
    return is_needed ? &reading->remainder.rows.sink : NULL;
}

static struct error *read_block(struct reading *reading, struct block_source *source,
                                const struct block_header *header)
{
    bool is_rows = is_batch(reading, header);
    struct cursor records = {0};
    enum payload_status status = PAYLOAD_INTACT;
    reading->parser.sink = receiver_of(reading, header);
    if (reading->parser.sink)
        status = block_read_payload(source, header, &records);
    else
        block_skip_payload(source, header);
    reading->is_cut = status == PAYLOAD_CUT;
    if (reading->is_cut)
        return NULL;
    bool runs_backwards = is_rows && (header->until < header->begin ||
                                      header->begin < reading->parser.recording->end);
    if (status == PAYLOAD_DAMAGED || runs_backwards) {
        note_fault(reading);
        return NULL;
    }
    bool has_records = is_rows || header->kind == BLOCK_NAMES || header->kind == BLOCK_SUMMARY;
    if (has_records && !record_parser_read(&reading->parser, records))
        note_fault(reading);
    reading->is_complete = header->kind == BLOCK_RECORDING_END;
    reading->segment_ended = block_ends_segment(header);
    return is_rows && !(header->flags & BLOCK_CONTINUES) ? close_batch(reading, header) : NULL;
}

static struct error *read_blocks(struct reading *reading, int descriptor)
{
    CLEANUP(block_source_free) struct block_source source = {descriptor, reading->stream};
    for (bool more = true; more;) {
        struct block_header header;
        uint64_t skipped = 0;
        more = block_next_header(&source, &header, &skipped);
        if (skipped)
            note_fault(reading);
        if (!more)
            break;
        if (header.version > FORMAT_VERSION)
            return error_new(ERROR_FAILED,
                             "%s was written by a newer latmap (format %u; this one reads up to "
                             "%u): upgrade latmap",
                             reading->name, header.version, FORMAT_VERSION);
        follow_sequence(reading, &header);
        TRY(read_block(reading, &source, &header));
        if (header.kind == BLOCK_ROWS && (header.flags & BLOCK_COARSE))
            ARRAY_PUSH(&reading->parser.recording->coarse, {header.begin, header.until});
        /* The recorder is in the middle of writing that block. */
        more = !(reading->is_cut && reading->is_live);
    }
    return source.read_error ? error_system(source.read_error, "cannot read %s", reading->name)
                             : NULL;
}

/* A guide may need the time of day, which the first block tells. Names bear being read twice. */
static void read_clock(struct reading *reading, int segment)
{
    CLEANUP(block_source_free) struct block_source source = {segment};
    struct block_header header;
    struct cursor records;
    if (block_next_header(&source, &header, &(uint64_t){0}) && header.kind == BLOCK_NAMES &&
        header.version <= FORMAT_VERSION &&
        block_read_payload(&source, &header, &records) == PAYLOAD_INTACT)
        record_parser_read(&reading->parser, records);
    lseek(segment, 0, SEEK_SET);
}

/* Leaves the segment's offset where reading is to begin. */
static enum depth choose_depth(struct reading *reading, int segment, bool summary_suffices)
{
    struct guide *guide = summary_suffices ? NULL : reading->sink->guide;
    struct block_header end;
    off_t end_offset = guide ? block_file_find_end(segment, &end) : -1;
    if (end_offset < 0)
        return summary_suffices && block_file_has_summary(segment) ? READ_SUMMARY : READ_ROWS;
    enum need need = guide->need(guide, end.begin, end.until);
    bool is_outside = need == NEED_WAIT_ENDS || need == NEED_TOTALS;
    if (is_outside && end.plain_size && lseek(segment, end_offset, SEEK_SET) >= 0)
        return READ_DIGEST;
    if (!block_file_has_summary(segment))
        return READ_ROWS;
    return need == NEED_ROWS ? READ_NEEDED_ROWS : READ_SUMMARY;
}

static struct error *read_segment(struct reading *reading, int segment, bool summary_suffices)
{
    reading->depth = choose_depth(reading, segment, summary_suffices);
    remainder_begin(&reading->remainder, reading->sink);
    struct error *error = read_blocks(reading, segment);
    remainder_free(&reading->remainder);
    return error;
}

/* Reads the largest overview within `room` that begins where it does. Sets `last` if there is one.
 */
static struct error *read_overview(struct reading *reading, int directory, struct segment_span room,
                                   struct guide *guide, uint32_t *last)
{
    struct segment_span span = room;
    AUTO_CLOSE int overview = overview_open(directory, &span, guide);
    if (overview < 0)
        return NULL;
    reading->depth = READ_ROWS;
    TRY(read_blocks(reading, overview));
    *last = reading->segment = span.last;
    return NULL;
}

static struct error *read_directory(struct reading *reading, int directory, bool summary_suffices)
{
    CLEANUP(segment_set_free) struct segment_set segments = {0};
    reading->is_live = workdir_is_being_recorded(directory);
    TRY(segment_set_open(&segments, directory, reading->name));
    /* The recorder may have begun, or ended, while the segments were being opened. */
    reading->is_live |= workdir_is_being_recorded(directory);
    if (!segments.files.count && !reading->is_live && !workdir_is_empty(directory) &&
        !workdir_recognise(directory))
        return error_new(ERROR_FAILED,
                         "%s is not a latmap workdir: it holds no segment-*.latmap file; make one "
                         "with 'latmap record'",
                         reading->name);
    struct guide *guide = summary_suffices ? NULL : reading->sink->guide;
    bool takes_overviews = reading->sink->takes_overviews && (summary_suffices || guide);
    uint32_t covered = 0; /* the last segment that an overview has stood for */
    ARRAY_FOR_EACH (file, &segments.files) {
        if (file->number && file->number <= covered)
            continue;
        AUTO_CLOSE int segment = file->descriptor >= 0
                                     ? file->descriptor
                                     : workdir_open_segment(directory, file->number);
        file->descriptor = -1;
        if (segment < 0)
            return error_system(errno, "cannot open segment %u of %s", file->number, reading->name);
        if (guide && !reading->saw_block)
            read_clock(reading, segment);
        struct segment_span rest = {file->number,
                                    segments.files.items[segments.files.count - 1].number};
        if (takes_overviews)
            TRY(read_overview(reading, directory, rest, guide, &covered));
        if (covered <= file->number)
            TRY(read_segment(reading, segment, summary_suffices));
    }
    return NULL;
}

static struct error *judge(const struct reading *reading, bool is_directory)
{
    struct recording *recording = reading->parser.recording;
    if (!reading->saw_block && !is_directory)
        return error_new(ERROR_FAILED, "%s is not a latmap recording", reading->name);
    if (!reading->has_rows && reading->is_live && !reading->faults && !reading->is_complete)
        return error_new(
            ERROR_NO_DATA,
            "no data yet: the recording into %s has only just begun; try again in a second",
            reading->name);
    if (!reading->has_rows && is_directory && !reading->faults && !reading->is_complete)
        return error_new(ERROR_NO_DATA,
                         "no data: %s is empty, as when a recorder is stopped in its first half "
                         "second; record again",
                         reading->name);
    if (!reading->has_rows && (reading->faults || !reading->is_complete))
        return error_new(ERROR_FAILED, "%s is %s, and no part of it can be read; record again",
                         reading->name, reading->faults ? "damaged" : "cut short");
    double end = (double)recording->end / 1e9;
    if (reading->has_dropped)
        recording_warn(recording, "dropped",
                       "%s covers %.1f s to %.1f s of the recording; earlier time was dropped to "
                       "fit --max-size",
                       reading->name, (double)recording->begin / 1e9, end);
    if (reading->faults)
        recording_warn(recording, "damage",
                       "%s is damaged after %.1f s; of %.1f s to %.1f s%s, %.1f s could be read, "
                       "and names that could not stand as [lost]",
                       reading->name, (double)reading->first_fault / 1e9,
                       (double)recording->begin / 1e9, end,
                       reading->is_complete ? "" : ", where it breaks off",
                       (double)(recording->end - recording->begin - reading->unreadable) / 1e9);
    else if (!reading->is_complete && reading->is_live)
        recording_warn(recording, "live", "%s is still being recorded; this is up to %.1f s",
                       reading->name, end);
    else if (!reading->is_complete)
        recording_warn(recording, "incomplete",
                       "%s is incomplete: it stops at %.1f s, because the recorder failed, or it "
                       "was cut or copied before the end",
                       reading->name, end);
    return NULL;
}

bool store_recognise(struct cursor start)
{
    /* In a tar file of a workdir there are blocks too, but in no known order. */
    bool is_archive = start.left > 262 && !memcmp(start.at + 257, "ustar", 5);
    return !is_archive && block_is_among(start);
}

struct error *store_open_error(const char *path)
{
    if (errno == ENOENT)
        return error_new(ERROR_FAILED, "%s does not exist; make a recording with 'latmap record'",
                         path);
    if (errno == EACCES)
        return error_new(ERROR_FAILED,
                         "cannot open %s: permission denied; only its owner can read a recording",
                         path);
    return error_system(errno, "cannot open %s", path);
}

struct error *store_read(const struct read_request *request, struct catalog *catalog,
                         struct recording *recording, struct sink *sink)
{
    bool is_standard_input = !strcmp(request->path, "-");
    AUTO_CLOSE int descriptor = -1;
    struct stat status = {0};
    if (!request->stream) {
        descriptor =
            is_standard_input ? dup(STDIN_FILENO) : open(request->path, O_RDONLY | O_CLOEXEC);
        if (descriptor < 0 || fstat(descriptor, &status))
            return store_open_error(request->path);
    }

    struct reading reading = {.name = is_standard_input ? "standard input" : request->path,
                              .stream = request->stream,
                              .sink = sink,
                              .parser = {catalog, recording, sink, request->input}};
    struct error *error = S_ISDIR(status.st_mode)
                              ? read_directory(&reading, descriptor, request->summary_suffices)
                              : read_blocks(&reading, descriptor);
    record_parser_reset(&reading.parser);
    return error ? error : judge(&reading, S_ISDIR(status.st_mode));
}

struct error *store_read_segment(int descriptor, struct catalog *catalog,
                                 struct recording *recording, struct sink *sink)
{
    struct reading reading = {
        .name = "a segment", .sink = sink, .parser = {catalog, recording, sink}};
    struct error *error = read_blocks(&reading, descriptor);
    record_parser_reset(&reading.parser);
    if (!error && (reading.faults || !reading.segment_ended))
        return error_new(ERROR_FAILED, "a segment is damaged");
    return error;
}

static struct error *read_span(struct reading *reading, int directory, struct segment_span span)
{
    while (reading->segment < span.last) {
        uint32_t number = reading->segment + 1, covered = 0;
        struct segment_span room = {number, span.last - (number == span.first)};
        TRY(read_overview(reading, directory, room, NULL, &covered));
        AUTO_CLOSE int segment = covered ? -1 : workdir_open_own_segment(directory, number);
        if (!covered && !block_file_has_summary(segment))
            return error_new(ERROR_FAILED, "segment %u has no summary", number);
        if (!covered)
            TRY(read_segment(reading, segment, true));
        if (reading->faults || !reading->segment_ended || reading->segment != (covered ?: number))
            return error_new(ERROR_FAILED, "segment %u is damaged", number);
    }
    return NULL;
}

struct error *store_read_span(int directory, struct segment_span span, struct catalog *catalog,
                              struct recording *recording, struct sink *sink, uint64_t *records)
{
    struct reading reading = {.name = "a segment",
                              .sink = sink,
                              .parser = {catalog, recording, sink},
                              .segment = span.first - 1,
                              .saw_block = true,
                              .segment_ended = true};
    struct error *error = read_span(&reading, directory, span);
    *records = reading.parser.count;
    record_parser_reset(&reading.parser);
    return error;
}
