/* Whatever happens to a workdir, its figures are the intact ones or the damage is named. */
#include <errno.h>
#include <fcntl.h>

#include "attribute/attribution.h"
#include "base/file.h"
#include "compact/compactor.h"
#include "feed.h"
#include "query/selection.h"
#include "scratch.h"
#include "store/reader.h"

#define SEGMENT_SPAN (12 * SECOND) /* of two batches; a range reads 5 s beyond its ends */
#define SEGMENT_1 "segment-000001.latmap"
#define SEGMENT_2 "segment-000002.latmap"
#define SEGMENT_3 "segment-000003.latmap"

/* Between them these read summaries, rows, and only some rows and a digest. */
static const struct selection ways[] = {
    {.min_wait = 0},
    {.min_wait = 1},
    {.from = {MOMENT_SINCE_START, 23500 * MILLISECOND},
     .to = {MOMENT_SINCE_START, 24500 * MILLISECOND}},
};

struct outcome {
    uint64_t time;
    uint64_t figures; /* a hash of all that was read, which does not depend on the order */
    bool is_named, is_called_damaged;
};

/* Takes the place of a profile, which would take ten times as long. */
struct tally {
    struct consumer consumer;
    const struct catalog *catalog;
    struct outcome outcome;
};

struct trial {
    const char *path;
    size_t way_count;
    struct outcome intact[COUNT_OF(ways)];
    unsigned unnamed, called_damaged;
};

static void write_rows(struct store_writer *writer, struct catalog *catalog, unsigned segments)
{
    store_writer_set_segment_limits(writer, SEGMENT_SPAN, MIB);
    struct sink *sink = store_writer_sink(writer);
    thread_id thread = add_thread(catalog, 71, "w");
    const uint64_t span = SEGMENT_SPAN / 2;
    /* The last segment has one batch, and so is ended by the recording's end. */
    for (uint64_t batch = 0; batch < 2 * segments - 1; batch++) {
        sink->totals(sink, &(struct totals_row){batch * span, span, thread, {0, 0, span}});
        sink->sample(sink, &(struct sample_row){batch * span, span, thread, STATE_SLEEPING,
                                                add_stack(catalog, batch % 3 ? "a" : "b"),
                                                .flags = SAMPLE_EXACT, .length = span,
                                                .value = span, .samples = 1});
        assert_ok(sink->flush(sink, (batch + 1) * span));
    }
    assert_ok(store_writer_finish(writer));
}

static void write_workdir(const char *path, unsigned segments, uint64_t clock)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY);
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    struct recording recording = {.start_utc = clock};
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_directory(directory, catalog, &recording);
    write_rows(writer, catalog, segments);
}

static void tally_totals(struct consumer *consumer, const struct totals_row *whole,
                         const struct totals_row *inside)
{
    struct outcome *outcome = &CONTAINER_OF(consumer, struct tally, consumer)->outcome;
    outcome->time += inside->span;
    outcome->figures += whole->time[STATE_SLEEPING];
}

static void tally_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct tally *tally = CONTAINER_OF(consumer, struct tally, consumer);
    const struct catalog *catalog = tally->catalog;
    const char *leaf = catalog_frame_name(catalog, catalog_stack(catalog, row->stack)->frame);
    uint64_t seed = (uint64_t)*leaf << 40 | (uint64_t)row->state << 32 |
                    catalog_thread(catalog, row->thread)->key.number;
    tally->outcome.figures += (row->value + row->samples) * random_next(&seed);
}

static struct outcome read_in(const char *path, const struct selection *way)
{
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {0};
    struct tally tally = {{tally_totals, tally_sample}, catalog};
    CLEANUP(attribution_cleanup)
    struct attribution *attribution =
        attribution_new(selection_attribution(way), &recording, &tally.consumer);
    struct read_request request = {path, 0, !selection_needs_detail(way),
                                   .rollups = {1, way->from, way->to}};
    CLEANUP(error_cleanup)
    struct error *error = store_read(&request, catalog, &recording, attribution_sink(attribution));
    if (error)
        return (struct outcome){.is_named = true};
    assert_ok(attribution_finish(attribution, catalog));
    tally.outcome.figures += recording.start_utc + 3 * recording.begin + 5 * recording.end;
    ARRAY_FOR_EACH (warning, &recording.warnings) {
        tally.outcome.is_called_damaged |= !strcmp(warning->key, "damage");
        tally.outcome.is_named |=
            tally.outcome.is_called_damaged || !strcmp(warning->key, "incomplete");
    }
    return tally.outcome;
}

static struct trial trial_of(const char *path, size_t way_count)
{
    struct trial trial = {path, way_count};
    for (size_t i = 0; i < way_count; i++) {
        trial.intact[i] = read_in(path, &ways[i]);
        assert_true(trial.intact[i].time && !trial.intact[i].is_named);
    }
    return trial;
}

/* No time is invented, and no more than `most_lost` is missing. */
static void check(struct trial *trial, uint64_t most_lost)
{
    for (size_t i = 0; i < trial->way_count; i++) {
        struct outcome found = read_in(trial->path, &ways[i]), intact = trial->intact[i];
        assert_in_range(found.time, excess(intact.time, most_lost), intact.time);
        if (!found.is_named)
            assert_true(found.time == intact.time && found.figures == intact.figures);
        trial->unnamed += !found.is_named;
        trial->called_damaged += found.is_called_damaged;
    }
}

static int open_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    assert_return_code(file, errno);
    return file;
}

static void change_each_byte(struct trial *trial, int file, uint64_t most_lost)
{
    uint8_t byte;
    for (off_t at = 0; pread(file, &byte, 1, at) == 1; at++) {
        assert_int_equal(pwrite(file, &(uint8_t){(uint8_t)(byte ^ 1 << at % 8)}, 1, at), 1);
        check(trial, most_lost);
        assert_int_equal(pwrite(file, &byte, 1, at), 1);
    }
}

/* That includes the cuts exactly between blocks. */
static void cut_at_each_length(struct trial *trial, int file, uint64_t most_lost)
{
    char bytes[4096];
    ssize_t size = pread(file, bytes, sizeof(bytes), 0);
    assert_in_range(size, 1, sizeof(bytes) - 1);
    for (off_t length = size; length--;) {
        assert_return_code(ftruncate(file, length), errno);
        check(trial, most_lost);
    }
    assert_int_equal(pwrite(file, bytes, (size_t)size, 0), size);
}

TEST(every_byte_and_length_of_every_segment)
{
    PLACE(path);
    write_workdir(path, 3, 1);
    struct trial trial = trial_of(path, COUNT_OF(ways));
    static const char *const names[] = {SEGMENT_1, SEGMENT_2, SEGMENT_3};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_CLOSE int file = open_in(path, names[i]);
        trial.unnamed = 0;
        cut_at_each_length(&trial, file, SEGMENT_SPAN);
        assert_int_equal(trial.unnamed, 0);
        change_each_byte(&trial, file, SEGMENT_SPAN);
        /* No way of reading needs every byte. */
        assert_true(trial.unnamed > 0);
    }
}

TEST(every_byte_and_length_of_a_stream)
{
    AUTO_CLOSE int file = open_in(".", "stream");
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    struct recording recording = {0};
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_stream(file, catalog, &recording);
    write_rows(writer, catalog, 2);
    struct trial trial = trial_of("stream", 1);
    cut_at_each_length(&trial, file, UINT64_MAX);
    assert_int_equal(trial.unnamed + trial.called_damaged, 0);
    change_each_byte(&trial, file, SEGMENT_SPAN / 2);
}

TEST(every_byte_and_length_of_a_rollup_and_of_a_segment_under_it)
{
    PLACE(path);
    const uint64_t clock = 10 * MINUTE - 8 * SEGMENT_SPAN;
    write_workdir(path, 9, clock);
    compactor_make_rollups(path, clock, 0);
    struct trial trial = trial_of(path, 1);
    AUTO_CLOSE int rollup = open_in(path, "overview-000600-000008.latmap");
    cut_at_each_length(&trial, rollup, 0);
    change_each_byte(&trial, rollup, 0);
    assert_int_equal(trial.unnamed, 2 * lseek(rollup, 0, SEEK_END));

    AUTO_CLOSE int segment = open_in(path, SEGMENT_2);
    trial.unnamed = 0;
    cut_at_each_length(&trial, segment, SEGMENT_SPAN);
    assert_int_equal(trial.unnamed, 0);
    change_each_byte(&trial, segment, SEGMENT_SPAN);
}

/* Each of four numbers gets any of three segments, one of another recording, or none. */
TEST(segments_that_are_missing_swapped_doubled_or_foreign)
{
    PLACE(own);
    PLACE(other);
    PLACE(path);
    write_workdir(own, 3, 1);
    write_workdir(other, 3, 2);
    struct trial trial = trial_of(own, COUNT_OF(ways));
    trial.path = path;
    AUTO_CLOSE int from = open(own, O_RDONLY), abroad = open(other, O_RDONLY),
                   to = open(path, O_RDONLY);
    static const char *const sources[] = {SEGMENT_1, SEGMENT_2, SEGMENT_3, SEGMENT_2, "absent"};
    static const char *const names[] = {SEGMENT_1, SEGMENT_2, SEGMENT_3, "segment-000004.latmap"};
    for (unsigned arrangement = 0; arrangement < 5 * 5 * 5 * 5; arrangement++) {
        unsigned order = 0; /* the sources in their order, as digits from 1 */
        for (unsigned i = 0, rest = arrangement; i < COUNT_OF(names); i++, rest /= 5) {
            unlinkat(to, names[i], 0);
            if (!linkat(rest % 5 == 3 ? abroad : from, sources[rest % 5], to, names[i], 0))
                order = order * 10 + rest % 5 + 1;
        }
        trial.unnamed = 0;
        check(&trial, UINT64_MAX);
        assert_int_equal(trial.unnamed, order == 123 ? COUNT_OF(ways) : 0);
    }
}

static int run_all(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_and_length_of_every_segment),
        cmocka_unit_test(every_byte_and_length_of_a_stream),
        cmocka_unit_test(every_byte_and_length_of_a_rollup_and_of_a_segment_under_it),
        cmocka_unit_test(segments_that_are_missing_swapped_doubled_or_foreign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return run_in_scratch_folder(run_all);
}
