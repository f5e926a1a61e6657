/* Requests keep their counts and times wherever rows go, and damage cannot make them disagree. */
#include <fcntl.h>

#include "analysis/requests/request_view.h"
#include "analysis/requests/selected_requests.h"
#include "base/file.h"
#include "compact/compactor.h"
#include "compact/downsampler.h"
#include "compact/long_batches.h"
#include "feed.h"
#include "import/to_workdir.h"
#include "model/forwarding_sink.h"
#include "scratch.h"
#include "store/encoder.h"
#include "store/reader.h"
#include "store/record_parser.h"
#include "store/snapshot/snapshot.h"
#include "store/snapshot/snapshot_dir.h"
#include "store/writer.h"

DEFINE_CLEANUP(long_batches)

#define SECONDS 40 /* each is a batch */
#define LATE 2     /* batches */

/* What must not change. */
struct figures {
    uint64_t count, time, max, measured, untimed, crowded, read, held, bands;
};

struct counter {
    struct forwarding_sink forwarder;
    struct catalog *catalog;
    struct time_range range;
    struct figures figures;
};

struct story {
    uint64_t seed;
    unsigned waking_threads;
    struct catalog *catalog;
    struct recording recording;
    struct figures by_second[SECONDS];
};

static void add_figures(struct figures *sum, struct figures more)
{
    *sum = (struct figures){
        sum->count + more.count,       sum->time + more.time,       greater(sum->max, more.max),
        sum->measured + more.measured, sum->untimed + more.untimed, sum->crowded + more.crowded,
        sum->read + more.read,         sum->held + more.held,       sum->bands + more.bands};
}

/* Also checks all that model/requests.h promises. */
static struct figures figures_of(const struct requests_row *row, const struct catalog *catalog)
{
    struct figures figures = {.max = row->latencies.max, row->measured, row->untimed_connections};
    ARRAY_FOR_EACH (request, &row->requests) {
        uint64_t length = 0;
        ARRAY_FOR_EACH (part, &request->parts) {
            assert_true(part->thread < catalog->threads.count &&
                        part->stack < catalog->stacks.count && part->waker < catalog->wakers.count);
            assert_true(part->state < STATE_COUNT && part->phase < PHASE_COUNT);
            length += part->length;
        }
        assert_int_equal(length, request->latency);
        assert_true(request->count && request->thread < catalog->threads.count);
        figures.count += request->count;
        figures.time += request->time;
    }
    uint64_t in_bands = 0;
    for (unsigned band = 0; band < row->latencies.counts.count; band++) {
        in_bands += row->latencies.counts.items[band];
        figures.bands += row->latencies.counts.items[band] * band * band;
    }
    assert_int_equal(figures.count, in_bands);
    assert_int_equal(figures.count, row->latencies.count);
    assert_int_equal(figures.time, row->latencies.sum);
    figures.read += row->withdrawn.count + row->withdrawn.sum;
    for (size_t i = 0; i < row->crowding.count; i++)
        figures.crowded += (i + 1) * (row->crowding.items[i].count + row->crowding.items[i].time);
    ARRAY_FOR_EACH (reader, &row->readers) {
        assert_true(reader == row->readers.items || reader[-1].thread < reader->thread);
        figures.read += reader->count + reader->overlapped;
        figures.held += reader->held + 3 * reader->queued;
    }
    return figures;
}

static void count_requests(struct sink *sink, const struct requests_row *row)
{
    struct counter *counter = CONTAINER_OF(sink, struct counter, forwarder.sink);
    struct figures figures = figures_of(row, counter->catalog);
    if (requests_row_share(row, counter->range) > 0)
        add_figures(&counter->figures, figures);
}

static struct counter counter_new(struct catalog *catalog, struct time_range range)
{
    struct counter counter = {forwarding_sink_to(NULL), catalog, range};
    counter.forwarder.sink.requests = count_requests;
    return counter;
}

/* Each second's requests are read by threads that live only then. */
static void add_request(struct story *story, struct requests_row *row)
{
    uint64_t *seed = &story->seed, count = 1 + random_below(seed, 2) * random_below(seed, 50);
    uint32_t tid = (uint32_t)(1000 + row->start / SECOND * 3 + random_below(seed, 3));
    struct request request = {.thread = add_thread(story->catalog, tid, "handler"), count};
    struct waker waker = {WAKER_THREAD, request.thread, .stack = add_stack(story->catalog, "wake")};
    for (uint64_t left = 1 + random_below(seed, 4); left; left--) {
        struct request_part part = {1 + random_below(seed, MICROSECOND << random_below(seed, 14)),
                                    random_below(seed, PHASE_COUNT)};
        part.thread = left == 2 ? add_thread(story->catalog, 70, "loop") : request.thread;
        part.state = random_below(seed, STATE_COUNT);
        part.stack = add_stack(story->catalog, random_below(seed, 2) ? "main|parse" : "main|lock");
        part.waker = random_below(seed, 2) ? catalog_add_waker(story->catalog, &waker) : NO_WAKER;
        part.is_imputed = random_below(seed, 2);
        ARRAY_PUSH(&request.parts, part);
        request.latency += part.length;
    }
    request.start = row->start + random_below(seed, SECOND - request.latency);
    request.time = count * request.latency;
    ARRAY_PUSH(&row->requests, request);
    latency_histogram_add(&row->latencies, request.latency, count);
    row->measured++;
    unsigned index = crowding_index_of(random_below(seed, 100));
    ARRAY_EXTEND(&row->crowding, index + 1);
    row->crowding.items[index].count += count;
    row->crowding.items[index].time += request.time;
    struct request_reader *reader = requests_row_reader(row, request.thread);
    reader->count += count;
    latency_histogram_add(&row->withdrawn, request.latency, 1);
    reader->overlapped += random_below(seed, count + 1);
    reader->queued += request.time / 3;
    reader->held += request.time / 2;
}

static void tell_requests(struct story *story, uint64_t second, struct sink *sink)
{
    for (unsigned listener = 0; listener < 2; listener++) {
        CLEANUP(requests_row_free)
        struct requests_row row = {second * SECOND, SECOND,
                                   catalog_add_string(story->catalog, listener ? ":80" : "/sock"),
                                   .untimed_connections = random_below(&story->seed, 2)};
        for (uint64_t left = random_below(&story->seed, 60); left; left--)
            add_request(story, &row);
        requests_row_thin(&row, 8, 24);
        add_figures(&story->by_second[second], figures_of(&row, story->catalog));
        sink_add_requests(sink, &row);
    }
}

static void tell(struct story *story, struct sink *sink)
{
    recording_set_fact(&story->recording, FACT_REQUESTS, REQUESTS_TIMED);
    for (uint64_t second = 0, told = 0; second < SECONDS; second++) {
        for (uint32_t i = 0; i <= story->waking_threads; i++) {
            thread_id thread = add_thread(story->catalog, i ? 5000 + i : 70, "loop");
            sink->totals(sink,
                         &(struct totals_row){second * SECOND, SECOND, thread, {0, 0, SECOND}});
            sink->histogram(
                sink, &(struct histogram_row){second * SECOND, SECOND, thread, .counts = {1}});
        }
        for (; told + (second + 1 < SECONDS ? LATE : 0) <= second; told++)
            tell_requests(story, told, sink);
        assert_ok(sink->flush(sink, (second + 1) * SECOND));
    }
}

static void story_free(struct story *story)
{
    catalog_free(story->catalog);
    recording_free(&story->recording);
}

#define STORY(name, seed) CLEANUP(story_free) struct story name = {seed, .catalog = catalog_new()}

static struct figures told_in(const struct story *story, uint64_t from, uint64_t to)
{
    struct figures sum = {0};
    while (from < to)
        add_figures(&sum, story->by_second[from++]);
    return sum;
}

static void assert_holds(const char *path, bool summary_suffices, struct time_range range,
                         struct figures expected)
{
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {0};
    struct counter counter = counter_new(catalog, range);
    assert_ok(store_read(&(struct read_request){path, 0, summary_suffices, .rollups.budget = 1},
                         catalog, &recording, &counter.forwarder.sink));
    assert_true(expected.count > 0);
    assert_memory_equal(&counter.figures, &expected, sizeof(expected));
}

static struct profile *load(const char *path, struct selection selection)
{
    struct profile *profile = NULL;
    selection.view = &request_view;
    assert_ok(profile_load(&path, 1, &(struct import_options){0}, &selection, NULL, &profile));
    return profile;
}

/* Ranges begin and end at multiples of `step` seconds. */
static void assert_survives(const char *path, struct story *story, uint64_t step)
{
    for (int summary_suffices = 0; summary_suffices < 2; summary_suffices++)
        assert_holds(path, summary_suffices, (struct time_range){0, UINT64_MAX},
                     told_in(story, 0, SECONDS));
    for (unsigned round = 0; round < 6; round++) {
        uint64_t from = random_below(&story->seed, SECONDS / step) * step;
        uint64_t to = from + step + random_below(&story->seed, (SECONDS - from) / step) * step;
        CLEANUP(profile_cleanup)
        struct profile *profile =
            load(path, (struct selection){.from = {MOMENT_SINCE_START, from * SECOND},
                                          .to = {MOMENT_SINCE_START, to * SECOND}});
        assert_int_equal(time_sum(profile->time), told_in(story, from, to).time);
    }
}

static void write_segments(const char *path, struct story *story)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY);
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer =
        store_writer_to_directory(directory, story->catalog, &story->recording);
    store_writer_set_segment_limits(writer, 4 * SECOND, MIB);
    CLEANUP(long_batches_cleanup)
    struct long_batches *batches =
        long_batches_new(story->catalog, &story->recording, store_writer_sink(writer));
    tell(story, long_batches_sink(batches));
    assert_ok(long_batches_flush(batches));
    assert_ok(store_writer_finish(writer));
}

TEST(segments_summaries_rollups_and_an_import_keep_every_request)
{
    for (uint64_t seed = 1; seed <= 3; seed++) {
        PLACE(path);
        PLACE(copy);
        STORY(story, seed);
        story.recording.start_utc = 10 * MINUTE - 32 * SECOND;
        write_segments(path, &story);
        assert_survives(path, &story, 1);
        /* Summaries are exact at their own edges. */
        assert_holds(path, true, (struct time_range){8 * SECOND, 20 * SECOND},
                     told_in(&story, 8, 20));
        compactor_make_rollups(path, story.recording.start_utc, 0);
        AUTO_FREE char *rollup = string_format("%s/overview-000600-000008.latmap", path);
        assert_int_equal(access(rollup, F_OK), 0);
        assert_survives(path, &story, 1);
        CLEANUP(recording_free) struct recording imported = {0};
        AUTO_FREE char *renamed = NULL;
        assert_ok(import_to_workdir(path, &(struct import_options){0}, copy, &imported, &renamed));
        assert_survives(copy, &story, 1);
    }
}

TEST(requests_go_with_the_time_that_is_dropped)
{
    PLACE(path);
    STORY(story, 10);
    write_segments(path, &story);
    AUTO_FREE char *first = string_format("%s/segment-000001.latmap", path);
    assert_int_equal(unlink(first), 0);
    for (int summary_suffices = 0; summary_suffices < 2; summary_suffices++)
        assert_holds(path, summary_suffices, (struct time_range){0, UINT64_MAX},
                     told_in(&story, 4, SECONDS));
}

TEST(joined_batches_keep_every_request)
{
    PLACE(path);
    STORY(story, 4);
    story.waking_threads = 2 * MANY_THREADS;
    write_segments(path, &story);
    assert_int_equal(story.recording.warnings.count, 1);
    assert_survives(path, &story, 1);
}

TEST(the_tail_has_the_requests_of_a_batch_that_is_being_joined)
{
    PLACE(path);
    STORY(story, 5);
    story.waking_threads = 2 * MANY_THREADS;
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY);
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer =
        store_writer_to_directory(directory, story.catalog, &story.recording);
    CLEANUP(long_batches_cleanup)
    struct long_batches *batches =
        long_batches_new(story.catalog, &story.recording, store_writer_sink(writer));
    long_batches_keep_tail(batches, directory, MIB);
    tell(&story, long_batches_sink(batches));
    AUTO_CLOSE int tail = workdir_open_tail(directory);
    assert_true(tail >= 0);
    assert_survives(path, &story, 1);
}

TEST(compaction_keeps_counts_times_and_the_slowest_as_threads_merge)
{
    for (uint64_t seed = 1; seed <= 4; seed++) {
        STORY(story, seed);
        AUTO_CLOSE int file = open("merged", O_WRONLY | O_CREAT | O_TRUNC, 0600);
        CLEANUP(store_writer_cleanup)
        struct store_writer *writer = store_writer_to_stream(file, story.catalog, &story.recording);
        CLEANUP(downsampler_free) struct downsampler downsampler;
        downsampler_init(&downsampler, (struct coarseness){10 * SECOND, 0, seed % 2}, 0,
                         story.catalog, &story.recording, store_writer_sink(writer));
        tell(&story, &downsampler.sink);
        assert_ok(downsampler_finish(&downsampler) ?: store_writer_finish(writer));
        assert_survives("merged", &story, 10);

        CLEANUP(profile_cleanup)
        struct profile *slowest =
            load("merged", (struct selection){.slower_than = told_in(&story, 0, SECONDS).max - 1});
        assert_true(time_sum(slowest->time) &&
                    time_sum(slowest->time) % told_in(&story, 0, SECONDS).max == 0);
        ARRAY_FOR_EACH (thread, &slowest->threads)
            assert_int_equal(thread->tid >= 1000, thread->tid != 70 && seed % 2 == 0);
    }
}

TEST(a_sample_for_a_map_leaves_each_time_its_requests)
{
    STORY(story, 7);
    struct selection all = {0};
    CLEANUP(selected_requests_free)
    struct selected_requests selected =
        selected_requests_new(&all, story.catalog, &story.recording, 3000);
    selected.keeps_times = true;
    uint64_t lacking[SECONDS] = {0};
    size_t told = 0;
    for (uint64_t second = 0; second < SECONDS; second++) {
        CLEANUP(requests_row_free) struct requests_row row = {second * SECOND, SECOND};
        for (; row.requests.count < 300; told++)
            add_request(&story, &row);
        lacking[second] = row.latencies.count;
        selected_requests_add(&selected, &row);
    }
    selected_requests_even_out(&selected);
    const struct requests_row *kept = &selected_requests_at(&selected, 0)->row;
    assert_true(kept->requests.count < told / 4);
    ARRAY_FOR_EACH (request, &kept->requests)
        lacking[request->start / SECOND] -= request->count;
    assert_memory_equal(lacking, (uint64_t[SECONDS]){0}, sizeof(lacking));
}

TEST(a_snapshot_has_the_requests_of_its_own_time)
{
    PLACE(path);
    STORY(story, 6);
    struct backlog *backlog = backlog_new(story.catalog, 64 * MIB);
    tell(&story, backlog_sink(backlog));
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY);
    struct snapshot *snapshot = NEW(struct snapshot);
    *snapshot = (struct snapshot){directory, 1, .batches = backlog_excerpt(backlog, 10 * SECOND),
                                  .later = backlog_excerpt(backlog, 30 * SECOND)};
    size_t count = snapshot->batches.count;
    snapshot->batches.count = 20;
    snapshot_start(snapshot);
    snapshot_is_over(snapshot, true);
    assert_null(snapshot->failure);
    snapshot->batches.count = count;
    snapshot_free(snapshot);
    backlog_free(backlog);
    AUTO_FREE char *saved = string_format("%s/" SNAPSHOT_NAME, path, 1);
    assert_holds(saved, false, (struct time_range){0, UINT64_MAX}, told_in(&story, 10, 30));
}

static bool parse(struct encoder *encoder, struct counter *counter)
{
    struct record_parser parser = {counter->catalog, .sink = &counter->forwarder.sink};
    bool is_whole =
        record_parser_read(&parser,
                           cursor_over(encoder->names.bytes.bytes, encoder->names.bytes.size)) &&
        record_parser_read(&parser,
                           cursor_over(encoder->rows.bytes.bytes, encoder->rows.bytes.size));
    record_parser_free(&parser);
    return is_whole;
}

TEST(a_changed_record_is_refused_or_still_adds_up)
{
    STORY(story, 7);
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    struct counter counter = counter_new(catalog, (struct time_range){0, UINT64_MAX});
    unsigned refused = 0;
    for (unsigned round = 0; round < 3000; round++) {
        CLEANUP(requests_row_free) struct requests_row row = {0, SECOND};
        for (unsigned i = 0; i < round % 5; i++)
            add_request(&story, &row);
        CLEANUP(encoder_reset) struct encoder encoder = {story.catalog};
        encode_requests(&encoder, &row);
        assert_true(parse(&encoder, &counter));
        size_t place = 1 + random_below(&story.seed, encoder.rows.bytes.size - 1);
        encoder.rows.bytes.bytes[place] ^= (char)(1 << random_below(&story.seed, 8));
        refused += !parse(&encoder, &counter);
    }
    assert_in_range(refused, 1000, 2900);
}

TEST(a_row_of_any_size_fits_its_blocks)
{
    STORY(story, 8);
    CLEANUP(requests_row_free) struct requests_row row = {0, SECOND};
    for (unsigned i = 0; i < 60000; i++)
        add_request(&story, &row);
    for (uint32_t tid = 10000; tid < 70000; tid++)
        requests_row_reader(&row, add_thread(story.catalog, tid, "reader"))->count++;
    struct request *longest = row.requests.items;
    for (unsigned i = 0; i < 2000; i++)
        ARRAY_PUSH(&longest->parts, {20 * MICROSECOND, PHASE_HELD, longest->thread});
    longest->latency += 40 * MILLISECOND;
    longest->count++;
    longest->time += longest->latency;
    latency_histogram_add(&row.latencies, longest->latency, 1);
    CLEANUP(encoder_reset) struct encoder encoder = {story.catalog};
    encode_requests(&encoder, &row);
    assert_true(encoder.rows.bytes.size < MIB);
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    struct counter counter = counter_new(catalog, (struct time_range){0, UINT64_MAX});
    assert_true(parse(&encoder, &counter));
    struct figures expected = figures_of(&row, story.catalog);
    assert_memory_equal(&counter.figures, &expected, sizeof(expected));
}

/* More than the view holds at once. The slow ones come only at the end. */
TEST(a_percentile_of_very_many_requests_is_taken_over_all)
{
    CLEANUP(feed_free)
    struct feed feed = {.selection = {.view = &request_view, .slowest_share = 0.01}};
    feed_begin_with(&feed, NULL);
    thread_id thread = add_thread(feed.catalog, 70, "loop");
    stack_id usual = add_stack(feed.catalog, "usual"), rare = add_stack(feed.catalog, "rare");
    uint64_t seed = 9, slow_time = 0;
    for (uint64_t second = 0; second < 1000; second++) {
        CLEANUP(requests_row_free) struct requests_row row = {second * SECOND, SECOND};
        bool is_slow = second >= 990;
        for (unsigned i = 0; i < 100; i++) {
            uint64_t part = (is_slow ? 100 : 1) * MICROSECOND + random_below(&seed, MICROSECOND);
            struct request request = {row.start + i, 10 * part, thread, 1, 10 * part};
            while (request.parts.count < 10)
                ARRAY_PUSH(&request.parts,
                           {part, PHASE_HELD, thread, .stack = is_slow ? rare : usual});
            ARRAY_PUSH(&row.requests, request);
            slow_time += is_slow ? request.time : 0;
        }
        sink_add_requests(feed.sink, &row);
    }
    const struct profile *profile = feed_finish(&feed);
    assert_int_equal(time_in(profile, "rare"), slow_time);
    assert_int_equal(time_sum(profile->time), slow_time);
}

static int run_all(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(segments_summaries_rollups_and_an_import_keep_every_request),
        cmocka_unit_test(requests_go_with_the_time_that_is_dropped),
        cmocka_unit_test(joined_batches_keep_every_request),
        cmocka_unit_test(the_tail_has_the_requests_of_a_batch_that_is_being_joined),
        cmocka_unit_test(compaction_keeps_counts_times_and_the_slowest_as_threads_merge),
        cmocka_unit_test(a_sample_for_a_map_leaves_each_time_its_requests),
        cmocka_unit_test(a_snapshot_has_the_requests_of_its_own_time),
        cmocka_unit_test(a_changed_record_is_refused_or_still_adds_up),
        cmocka_unit_test(a_row_of_any_size_fits_its_blocks),
        cmocka_unit_test(a_percentile_of_very_many_requests_is_taken_over_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    return run_in_scratch_folder(run_all);
}
