/* Rollups change no figure, whatever happens to them or to their segments. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "await_child.h"
#include "base/file.h"
#include "compact/compactor.h"
#include "describe.h"
#include "model/forwarding_sink.h"
#include "store/reader.h"

#define BATCH (20 * SECOND)
#define BATCHES 400
#define SEGMENT_SPAN (200 * SECOND)
#define THREADS 5
#define START_UTC (20000 * DAY - 2 * HOUR)

struct story {
    uint64_t seed;
    struct catalog *catalog;
    struct sink *sink;
    uint64_t now;
    bool is_waiting[THREADS];
};

struct site {
    char path[32];
    struct workdir workdir;
};

static uint64_t below(struct story *story, uint64_t limit)
{
    return random_below(&story->seed, limit);
}

static stack_id some_stack(struct story *story)
{
    AUTO_FREE char *frames = string_format("main|serve|step_%lu", below(story, 4));
    return below(story, 6) ? add_stack(story->catalog, frames) : STACK_UNSEEN;
}

static waker_id some_waker(struct story *story)
{
    struct waker waker = {WAKER_THREAD, 0, .stack = add_stack(story->catalog, "wake")};
    return below(story, 2) ? catalog_add_waker(story->catalog, &waker) : NO_WAKER;
}

/* Measured time may exceed the total, and there may be no total or no sample at all. */
static void add_samples(struct story *story, thread_id thread, enum state state, uint64_t most)
{
    for (uint64_t left = below(story, most + 1); left; left--) {
        struct sample_row row = {story->now,
                                 BATCH,
                                 thread,
                                 state,
                                 some_stack(story),
                                 .value = below(story, BATCH / 4),
                                 .samples = below(story, 3)};
        if (!below(story, 5))
            row.counter = catalog_add_counter(story->catalog, below(story, 9) ? "faults" : "rare");
        if (state != STATE_RUNNING) {
            row.waker = some_waker(story);
            row.flags = below(story, 3) ? SAMPLE_EXACT : 0;
        }
        if (state != STATE_RUNNING && thread < THREADS && !below(story, 8)) {
            row.flags |= SAMPLE_OPEN;
            story->is_waiting[thread] = true;
        }
        story->sink->sample(story->sink, &row);
    }
}

static void live_a_batch(struct story *story, thread_id thread, uint64_t most_samples)
{
    if (thread < THREADS && story->is_waiting[thread] && below(story, 2)) {
        story->sink->episode(story->sink,
                             &(struct episode_row){story->now - 1, 1, thread, EPISODE_WAIT,
                                                   some_stack(story), some_waker(story)});
        story->is_waiting[thread] = false;
    }
    struct totals_row totals = {story->now, 0, thread};
    static const enum state states[] = {STATE_RUNNING, STATE_SLEEPING};
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        totals.span += totals.time[states[i]] = below(story, 9) ? below(story, BATCH / 2) : 0;
        add_samples(story, thread, states[i], most_samples);
    }
    story->sink->totals(story->sink, &totals);
}

/* With an odd seed, rollups are made as while recording, and otherwise as after an import. */
static void write_story(struct site *site, uint64_t seed, uint64_t least_bytes)
{
    *site = (struct site){"/tmp/latmap-rollups-XXXXXX"};
    assert_non_null(mkdtemp(site->path));
    assert_ok(workdir_create(site->path, &site->workdir));
    int directory = site->workdir.descriptor;
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {.start_utc = START_UTC};
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_directory(directory, catalog, &recording);
    CLEANUP(compactor_cleanup)
    struct compactor *compactor =
        seed % 2 ? compactor_new(directory, 1024 * MIB, writer, &recording) : NULL;
    if (compactor)
        compactor_roll_up_from(compactor, least_bytes);
    store_writer_set_segment_limits(writer, SEGMENT_SPAN, MIB);
    struct story story = {seed, catalog, store_writer_sink(writer)};
    for (uint32_t i = 0; i < THREADS; i++)
        add_thread(catalog, 70 + i, "worker");
    for (uint32_t batch = 0; batch < BATCHES; batch++, story.now += BATCH) {
        if (batch == 130) {
            add_thread(catalog, 71, "renamed");
            recording_warn(&recording, "late", "said under a rollup");
        }
        for (thread_id id = 0; id < THREADS; id++)
            live_a_batch(&story, id, id < 2 ? 16 : below(&story, (uint64_t)id * id) ? 0 : 4);
        live_a_batch(&story, add_thread(catalog, 100 + batch / 30, "job"), below(&story, 2));
        await_child();
        assert_ok(story.sink->flush(story.sink, story.now + BATCH));
    }
    assert_ok(store_writer_finish(writer));
    if (!compactor)
        compactor_make_rollups(site->path, START_UTC, least_bytes);
}

static void site_remove(struct site *site)
{
    workdir_discard(&site->workdir);
    assert_int_equal(rmdir(site->path), 0);
    workdir_close(&site->workdir);
}

static char *read_as_text(const struct site *site, const struct selection *selection,
                          bool takes_rollups)
{
    CLEANUP(query_cleanup) struct query *query = query_new(selection);
    CLEANUP(recording_free) struct recording recording = {0};
    struct sink *sink = query_begin_input(query, &recording);
    struct read_request request = {site->path, 0, !selection_needs_detail(selection),
                                   .rollups = {takes_rollups, selection->from, selection->to}};
    assert_ok(store_read(&request, query_catalog(query), &recording, sink));
    assert_ok(query_end_input(query));
    CLEANUP(profile_cleanup) struct profile *profile = query_finish(query);
    notes_free(&profile->notes.warnings); /* one of them says that rollups were read */
    AUTO_FREE char *figures = describe(profile, true);
    struct buffer text = {0};
    buffer_append_text(&text, figures);
    for (counter_id id = 0; id < profile->catalog->counters.count; id++)
        buffer_printf(&text, "%lu samples\n", profile->events[id].samples);
    ARRAY_FOR_EACH (warning, &recording.warnings)
        buffer_printf(&text, "%s\n", warning->text);
    return buffer_text(&text);
}

static void assert_same(const struct site *site, struct selection selection, bool is_damaged)
{
    AUTO_FREE char *expected = read_as_text(site, &selection, false);
    AUTO_FREE char *found = read_as_text(site, &selection, true);
    assert_string_equal(found, expected);
    assert_int_equal(strstr(found, "is damaged") != NULL, is_damaged);
}

/* How long the slice is that a reader takes at `time` from a rollup, or 0 if it reads a segment. */
static uint64_t slice_at(const struct site *site, uint64_t time)
{
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {0};
    struct forwarding_sink nowhere = forwarding_sink_to(NULL);
    assert_ok(store_read(&(struct read_request){site->path, .rollups.budget = 1}, catalog,
                         &recording, &nowhere.sink));
    ARRAY_FOR_EACH (slice, &recording.coarse)
        if (slice->is_rollup && slice->begin <= time && time < slice->until)
            return slice->until - slice->begin;
    return 0;
}

static void flip_byte(const struct site *site, const char *name, uint64_t *seed)
{
    AUTO_CLOSE int file = openat(site->workdir.descriptor, name, O_RDWR);
    off_t at = (off_t)random_below(seed, (uint64_t)lseek(file, 0, SEEK_END));
    char byte;
    assert_int_equal(pread(file, &byte, 1, at), 1);
    assert_int_equal(pwrite(file, &(char){(char)~byte}, 1, at), 1);
}

TEST(rollups_change_no_figure)
{
    for (uint64_t story = 1, seed = 1; story <= 6; story++) {
        struct site site;
        write_story(&site, story, 0);
        assert_int_equal(slice_at(&site, 0), 10 * MINUTE);
        assert_int_equal(slice_at(&site, 2 * HOUR), MINUTE);
        assert_int_equal(slice_at(&site, 2 * HOUR + 10 * MINUTE), 0);
        assert_same(&site, (struct selection){0}, false);
        for (int i = 0; i < 4; i++) {
            uint64_t step = i % 2 ? 10 * MINUTE : 1;
            uint64_t from = random_below(&seed, 50 * MINUTE) / step * step;
            uint64_t to = (70 * MINUTE + random_below(&seed, 70 * MINUTE)) / step * step;
            assert_same(&site,
                        (struct selection){.from = {MOMENT_UTC, START_UTC + from},
                                           .to = {MOMENT_SINCE_START, to},
                                           .min_wait = i == 2 && story % 2},
                        false);
        }
        site_remove(&site);
    }
}

TEST(a_damaged_or_misplaced_rollup_is_passed_over)
{
    struct site site;
    write_story(&site, 8, 0);
    int directory = site.workdir.descriptor;
    flip_byte(&site, "overview-086400-000036.latmap", &(uint64_t){1});
    flip_byte(&site, "overview-003600-000018.latmap", &(uint64_t){1});
    assert_int_equal(slice_at(&site, 0), MINUTE);
    assert_int_equal(slice_at(&site, HOUR), 10 * MINUTE);
    AUTO_CLOSE int cut = openat(directory, "overview-000600-000006.latmap", O_WRONLY);
    assert_int_equal(ftruncate(cut, lseek(cut, 0, SEEK_END) - 1), 0);
    assert_int_equal(slice_at(&site, 10 * MINUTE), 0);
    assert_int_equal(renameat(directory, "overview-000600-000009.latmap", directory,
                              "overview-000600-000012.latmap"),
                     0);
    assert_int_equal(slice_at(&site, 30 * MINUTE), 0);
    assert_same(&site, (struct selection){0}, false);
    site_remove(&site);
}

TEST(what_happens_to_a_segment_is_named_or_does_not_matter)
{
    struct site site, other;
    write_story(&site, 10, 0);
    write_story(&other, 12, ROLLUP_LEAST_BYTES);
    assert_int_equal(slice_at(&other, 0), 0);
    int directory = site.workdir.descriptor;

    const char *replaced = "segment-000011.latmap";
    assert_int_equal(renameat(other.workdir.descriptor, replaced, directory, replaced), 0);
    assert_int_equal(slice_at(&site, 0), MINUTE);
    assert_int_equal(slice_at(&site, 30 * MINUTE), 0);
    assert_same(&site, (struct selection){0}, false);

    /* The rollup was made while the bytes were intact. */
    AUTO_FREE char *intact = read_as_text(&site, &(struct selection){0}, true);
    for (uint64_t seed = 1; seed <= 8; seed++) {
        flip_byte(&site, "segment-000020.latmap", &(uint64_t){seed});
        AUTO_FREE char *found = read_as_text(&site, &(struct selection){0}, true);
        assert_true(!strcmp(found, intact) || strstr(found, "is damaged"));
        flip_byte(&site, "segment-000020.latmap", &(uint64_t){seed});
    }

    assert_true(workdir_delete_segment(directory, 34));
    assert_same(&site, (struct selection){0}, true);
    assert_true(workdir_delete_segment(directory, 1));
    assert_same(&site, (struct selection){0}, true);
    site_remove(&site);
    site_remove(&other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rollups_change_no_figure),
        cmocka_unit_test(a_damaged_or_misplaced_rollup_is_passed_over),
        cmocka_unit_test(what_happens_to_a_segment_is_named_or_does_not_matter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
