/* Chooses which files of a workdir to read, and how much of each. */
#include "reader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "block.h"
#include "block_reader.h"
#include "model/forwarding_sink.h"
#include "rollup_set.h"

/* A job's critical path needs every row. A command that runs for longer is taken for a service. */
#define LONGEST_JOB (6 * HOUR)

/* A read filter may need the time of day, which the first block tells. Reading names twice is
 * harmless.
 */
static void read_clock(struct reading *reading, int segment)
{
    struct block_source *source = &reading->source;
    block_source_turn_to(source, segment);
    struct block_header header;
    struct cursor records;
    if (block_next_header(source, &header, &(uint64_t){0}) && header.kind == BLOCK_NAMES &&
        header.version <= FORMAT_VERSION &&
        block_read_payload(source, &header, &records) == PAYLOAD_INTACT)
        record_parser_read(&reading->parser, records);
    lseek(segment, 0, SEEK_SET);
}

static bool is_outside(enum need need)
{
    return need == NEED_WAIT_ENDS || need == NEED_TOTALS;
}

/* Leaves the segment's offset where reading is to begin. */
static enum depth choose_depth(struct reading *reading, int segment, bool summary_suffices)
{
    struct read_filter *read_filter = summary_suffices ? NULL : reading->sink->read_filter;
    if (!read_filter)
        return summary_suffices && block_file_has_summary(segment) ? READ_SUMMARY : READ_ROWS;
    struct file_extent extent = file_extent_of(segment);
    reading->has_digest = extent.has_digest;
    enum need need =
        extent.bytes ? read_filter->need(read_filter, extent.begin, extent.until) : NEED_ROWS;
    if (is_outside(need) && extent.has_digest &&
        lseek(segment, (off_t)extent.end_offset, SEEK_SET) >= 0)
        return READ_DIGEST;
    bool has_summary = extent.bytes && block_file_has_summary(segment);
    if (has_summary && need != NEED_ROWS)
        return READ_SUMMARY;
    return has_summary || extent.has_digest || !read_filter->unread_time ? READ_NEEDED_ROWS
                                                                         : READ_ROWS;
}

static struct error *read_segment(struct reading *reading, int segment, bool summary_suffices)
{
    reading->depth = choose_depth(reading, segment, summary_suffices);
    unread_rows_begin(&reading->unread, reading->sink);
    struct error *error = reading_take_blocks(reading, segment);
    unread_rows_free(&reading->unread);
    return error;
}

struct directory_walk {
    int directory;
    struct segment_set segments;
    rollup_set rollups;
    size_t next_segment, next_rollup;
    struct time_range range;
    uint32_t longest; /* as rollup_set_choose gives it */
};

static void directory_walk_free(struct directory_walk *walk)
{
    segment_set_free(&walk->segments);
    rollup_set_free(&walk->rollups);
}

static void choose_rollups(struct directory_walk *walk, const struct recording *recording,
                           const struct read_request *request)
{
    walk->rollups = rollup_set_find(walk->directory, &walk->segments);
    CLEANUP(error_cleanup)
    struct error *error =
        time_range_resolve(request->rollups.from, request->rollups.to, recording, &walk->range);
    if (error || !request->rollups.budget || !walk->rollups.count)
        return;
    bool is_job = recording_fact(recording, FACT_COMMAND) && !request->summary_suffices &&
                  walk->rollups.items[walk->rollups.count - 1].extent.until < LONGEST_JOB;
    if (!is_job)
        walk->longest = rollup_set_choose(&walk->rollups, &walk->segments, walk->range,
                                          request->rollups.budget, request->summary_suffices);
}

/* Reads the longest rollup that will do for the next segments, if there is one, and moves past
 * them. */
static struct error *read_rollup(struct reading *reading, struct directory_walk *walk,
                                 struct read_filter *read_filter)
{
    for (; walk->next_rollup < walk->rollups.count; walk->next_rollup++) {
        const struct rollup_file *rollup = &walk->rollups.items[walk->next_rollup];
        if (rollup->first > walk->next_segment)
            break;
        if (rollup->first < walk->next_segment)
            continue;
        enum need need =
            read_filter ? read_filter->need(read_filter, rollup->extent.begin, rollup->extent.until)
                        : NEED_ROWS;
        bool only_digest = is_outside(need);
        bool will_do = rollup_is_inside(rollup, walk->range)
                           ? rollup->name.seconds <= walk->longest
                           : need == NEED_SUMS && rollup->extent.until <= walk->range.from;
        if (!only_digest && !will_do)
            continue;
        AUTO_CLOSE int descriptor = rollup_open(walk->directory, rollup, only_digest);
        if (descriptor < 0)
            continue;
        reading->depth = only_digest ? READ_DIGEST : READ_ROWS;
        TRY(reading_take_blocks(reading, descriptor));
        reading->segment = rollup->name.last;
        walk->next_segment = rollup->end;
        break;
    }
    return NULL;
}

/* A tail that begins anywhere but at the end of the segments has been replaced by them. */
static struct error *read_tail(struct reading *reading, int tail)
{
    struct block_header first;
    if (tail < 0 || !reading->has_rows || reading->is_complete || reading->is_in_batch ||
        !block_file_first_header(tail, &first) || first.begin != reading->parser.recording->end)
        return NULL;
    /* It has names of its own, like the next segment, but the last one need not have ended. */
    reading->segment = first.segment - 1;
    reading->segment_ended = true;
    reading->depth = READ_ROWS;
    return reading_take_blocks(reading, tail);
}

static struct error *read_directory(struct reading *reading, int directory,
                                    const struct read_request *request)
{
    CLEANUP(directory_walk_free) struct directory_walk walk = {directory};
    reading->is_live = workdir_is_being_recorded(directory);
    /* First, so that if the recorder deletes it meanwhile, its time is in the segments. */
    AUTO_CLOSE int tail = workdir_open_tail(directory);
    TRY(segment_set_open(&walk.segments, directory, reading->name));
    /* The recorder may have begun, or ended, while the segments were being opened. */
    reading->is_live |= workdir_is_being_recorded(directory);
    if (!walk.segments.files.count && !reading->is_live && !workdir_is_empty(directory) &&
        !workdir_recognise(directory))
        return error_new(ERROR_FAILED,
                         "%s is not a latmap workdir: it holds no segment-*.latmap file; make one "
                         "with 'latmap record'",
                         reading->name);
    struct read_filter *read_filter = request->summary_suffices ? NULL : reading->sink->read_filter;
    while (walk.next_segment < walk.segments.files.count) {
        size_t at = walk.next_segment;
        struct segment_file *file = &walk.segments.files.items[at];
        if (file->descriptor < 0 &&
            (file->descriptor = workdir_open_segment(directory, file->number)) < 0)
            return error_system(errno, "cannot open segment %u of %s", file->number, reading->name);
        if (!reading->saw_block && (read_filter || walk.segments.files.count > 1))
            read_clock(reading, file->descriptor);
        if (!at)
            choose_rollups(&walk, reading->parser.recording, request);
        TRY(read_rollup(reading, &walk, read_filter));
        if (walk.next_segment == at) {
            TRY(read_segment(reading, file->descriptor, request->summary_suffices));
            walk.next_segment++;
        }
        descriptor_close(&file->descriptor);
    }
    return read_tail(reading, tail);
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

    CLEANUP(reading_free)
    struct reading reading = {.name = is_standard_input ? "standard input" : request->path,
                              .source.stream = request->stream,
                              .sink = sink,
                              .is_whole_input = true,
                              .parser = {catalog, recording, sink, request->input}};
    struct error *error = S_ISDIR(status.st_mode) ? read_directory(&reading, descriptor, request)
                                                  : reading_take_blocks(&reading, descriptor);
    return error ? error : reading_judge(&reading, S_ISDIR(status.st_mode));
}

struct outline_filter {
    struct read_filter read_filter;
    uint64_t around;
};

static enum need need_outline(struct read_filter *read_filter, uint64_t begin, uint64_t until)
{
    uint64_t around = CONTAINER_OF(read_filter, struct outline_filter, read_filter)->around;
    return begin < around && around < until ? NEED_ROWS : NEED_TOTALS;
}

struct error *store_read_outline(const char *path, uint64_t around, struct recording *recording)
{
    struct stat status;
    if (!strcmp(path, "-") || stat(path, &status) || !S_ISDIR(status.st_mode))
        return error_new(ERROR_FAILED, "%s is not a workdir", path);
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    struct forwarding_sink nowhere = forwarding_sink_to(NULL);
    struct outline_filter filter = {{need_outline}, around};
    nowhere.sink.read_filter = &filter.read_filter;
    return store_read(&(struct read_request){path}, catalog, recording, &nowhere.sink);
}

struct error *store_read_segment(int descriptor, struct catalog *catalog,
                                 struct recording *recording, struct sink *sink)
{
    CLEANUP(reading_free)
    struct reading reading = {
        .name = "a segment", .sink = sink, .parser = {catalog, recording, sink}};
    struct error *error = reading_take_blocks(&reading, descriptor);
    if (!error && (reading.faults || !reading.segment_ended))
        return error_new(ERROR_FAILED, "a segment is damaged");
    return error;
}

struct error *store_read_last(int segment, int tail, struct catalog *catalog,
                              struct recording *recording, struct sink *sink)
{
    CLEANUP(reading_free)
    struct reading reading = {
        .name = "the last segment", .sink = sink, .parser = {catalog, recording, sink}};
    TRY(reading_take_blocks(&reading, segment));
    TRY(read_tail(&reading, tail));
    if (reading.is_in_batch || (reading.faults && reading.first_fault < recording->end))
        return error_new(ERROR_FAILED, "the last segment is damaged");
    return reading.has_rows ? NULL : error_new(ERROR_NO_DATA, "the last segment is empty");
}

void store_read_notes(int segment, struct recording *recording)
{
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    struct forwarding_sink nowhere = forwarding_sink_to(NULL);
    CLEANUP(reading_free) struct reading reading = {.parser = {catalog, recording, &nowhere.sink}};
    lseek(segment, 0, SEEK_SET);
    read_clock(&reading, segment);
}
