/* Rollups change no figure, whatever happens to them or to their segments. */
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/runtimes/task_view.h"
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
    bool lacks_stacks, has_many_stacks; /* as in struct plan */
    uint64_t now;
    bool is_waiting[THREADS];
    uint64_t since[THREADS];
    stack_id waits_in[THREADS];
};

struct plan {
    uint64_t seed, least_bytes;
    uint64_t max_size; /* if not 0, rollups are made as while recording, else as after an import */
    bool lacks_stacks; /* a thread may have no sample for long, so that stacks are imputed */
    bool has_many_stacks;
};

struct site {
    char path[32];
    bool lacks_stacks;
    struct workdir workdir;
};

static uint64_t below(struct story *story, uint64_t limit)
{
    return random_below(&story->seed, limit);
}

static stack_id some_stack(struct story *story)
{
    AUTO_FREE char *frames = string_format("main|serve|step_%lu", below(story, 4));
    if (story->has_many_stacks) {
        AUTO_FREE char *longer = string_format("%s|rare_%lu", frames, below(story, 2000));
        return add_stack(story->catalog, longer);
    }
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
    for (uint64_t left = below(story, most * (story->has_many_stacks ? 4 : 1) + 1); left; left--) {
        struct sample_row row = {story->now,
                                 BATCH,
                                 thread,
                                 state,
                                 some_stack(story),
                                 .value = below(story, BATCH / 4),
                                 .samples = below(story, 3)};
        if (!below(story, 5))
            row.counter =
                catalog_add_counter(story->catalog, below(story, 2) ? "cycles" : "instructions");
        if (state != STATE_RUNNING) {
            row.waker = some_waker(story);
            row.flags = below(story, 3) ? SAMPLE_EXACT : 0;
        }
        if (state != STATE_RUNNING && thread < THREADS && !below(story, 8)) {
            row.flags |= SAMPLE_OPEN;
            if (!story->is_waiting[thread]) {
                story->since[thread] = story->now;
                story->waits_in[thread] = row.stack;
            }
            row.stack = below(story, 2) ? story->waits_in[thread] : STACK_UNSEEN;
            story->is_waiting[thread] = true;
        }
        story->sink->sample(story->sink, &row);
    }
    struct sample_row row = {story->now,
                             BATCH,
                             thread,
                             state,
                             add_stack(story->catalog, "main"),
                             .value = 1 + below(story, BATCH / 4),
                             .samples = 1};
    if (!story->lacks_stacks)
        story->sink->sample(story->sink, &row);
    row.counter = COUNTER_TASKS;
    row.stack = some_stack(story);
    row.value /= MICROSECOND;
    if (!thread)
        story->sink->sample(story->sink, &row);
}

static void live_a_batch(struct story *story, thread_id thread, uint64_t most_samples)
{
    if (thread < THREADS && story->is_waiting[thread] && below(story, 2)) {
        story->sink->episode(
            story->sink,
            &(struct episode_row){story->since[thread], story->now - story->since[thread], thread,
                                  EPISODE_WAIT, story->waits_in[thread], some_waker(story)});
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

static void write_story(struct site *site, struct plan plan)
{
    *site = (struct site){"/tmp/latmap-rollups-XXXXXX", plan.lacks_stacks};
    assert_non_null(mkdtemp(site->path));
    assert_ok(workdir_create(site->path, &site->workdir));
    int directory = site->workdir.descriptor;
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {.start_utc = START_UTC};
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_directory(directory, catalog, &recording);
    CLEANUP(compactor_cleanup)
    struct compactor *compactor =
        plan.max_size ? compactor_new(directory, plan.max_size, writer, &recording) : NULL;
    if (compactor)
        compactor_roll_up_from(compactor, plan.least_bytes);
    store_writer_set_segment_limits(writer, SEGMENT_SPAN, MIB);
    struct story story = {plan.seed, catalog, store_writer_sink(writer), plan.lacks_stacks,
                          plan.has_many_stacks};
    recording_set_fact(&recording, FACT_TASKS, "goroutines");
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
        compactor_make_rollups(site->path, START_UTC, plan.least_bytes);
}

static void site_remove(struct site *site)
{
    workdir_discard(&site->workdir);
    assert_int_equal(rmdir(site->path), 0);
    workdir_close(&site->workdir);
}

static struct profile *load(const struct site *site, const struct selection *selection,
                            bool takes_rollups, bool *is_damaged)
{
    CLEANUP(query_cleanup) struct query *query = query_new(selection);
    query_add(query, &stretches_analysis); /* so that no summary stands in for rows */
    CLEANUP(recording_free) struct recording recording = {0};
    struct sink *sink = query_begin_input(query, &recording);
    struct read_request request = {site->path,
                                   .rollups = {takes_rollups, selection->from, selection->to}};
    assert_ok(store_read(&request, query_catalog(query), &recording, sink));
    assert_ok(query_end_input(query));
    assert_string_equal(notes_find(&recording.warnings, "late") ?: "", "said under a rollup");
    *is_damaged = notes_find(&recording.warnings, "damage");
    return query_finish(query);
}

struct figure_of_stack {
    uint64_t hash; /* of its names, as ids differ with what was read */
    int64_t time, samples, cycles, instructions;
};

static uint64_t hash_text(const char *text, uint64_t seed)
{
    for (; *text; text++)
        seed = (seed ^ (uint8_t)*text) * 0x100000001b3;
    return seed + 1;
}

static void add_figures(struct table *figures, const struct profile *profile, bool with_stacks,
                        int64_t sign)
{
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        const struct profile_thread *thread = &profile->threads.items[stack->key.thread];
        uint64_t hash =
            hash_text(profile_text(profile, thread->comm), thread->tid * 8 + stack->key.state);
        if (with_stacks)
            hash = hash_text(leaf_of(profile, stack->key.path),
                             hash_text(leaf_of(profile, stack->key.waker_path), hash));
        struct figure_of_stack *figure = table_insert(figures, &hash, NULL);
        figure->time += sign * (int64_t)profile_stack_time(stack);
        figure->samples += sign * (int64_t)stack->events[COUNTER_TIME].samples;
        for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++)
            *(*catalog_counter_name(profile->catalog, id) == 'c' ? &figure->cycles
                                                                 : &figure->instructions) +=
                sign * (int64_t)stack->events[id].count;
    }
}

/* Sharing time among stacks rounds to nanoseconds, once for each slice. Nothing else may differ. */
static bool is_same(const struct profile *a, const struct profile *b, bool with_stacks)
{
    CLEANUP(table_free) struct table differences = TABLE_OF(struct figure_of_stack, hash);
    add_figures(&differences, a, with_stacks, 1);
    add_figures(&differences, b, with_stacks, -1);
    bool same = differences.count && a->window == b->window && a->duration == b->duration;
    for (uint32_t i = 0; i < differences.count; i++) {
        const struct figure_of_stack *figure = table_at(&differences, i);
        same &= labs(figure->time) <= (with_stacks ? BATCHES : 0) && !figure->samples &&
                !figure->cycles && !figure->instructions;
    }
    return same;
}

/* The rollups of `site` against the rows of `original`, which may be the same. */
static void assert_like(const struct site *site, const struct site *original,
                        struct selection selection, bool is_damaged)
{
    bool damage[2];
    CLEANUP(profile_cleanup) struct profile *rows = load(original, &selection, false, &damage[0]);
    CLEANUP(profile_cleanup) struct profile *sums = load(site, &selection, true, &damage[1]);
    /* A wait whose end is lost has no right stack. */
    assert_true(is_same(rows, sums, !site->lacks_stacks && !is_damaged));
    assert_true(selection.min_wait || is_same(rows, sums, false));
    assert_true(damage[0] == is_damaged && damage[1] == is_damaged);
}

static void assert_same(const struct site *site, struct selection selection, bool is_damaged)
{
    assert_like(site, site, selection, is_damaged);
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
        write_story(&site, (struct plan){story, 0, story % 2 * 1024 * MIB, story > 4});
        assert_int_equal(slice_at(&site, 0), 10 * MINUTE);
        assert_int_equal(slice_at(&site, 2 * HOUR), MINUTE);
        assert_int_equal(slice_at(&site, 2 * HOUR + 10 * MINUTE), 0);
        assert_same(&site, (struct selection){0}, false);
        assert_same(&site, (struct selection){.view = &task_view}, false);
        for (int i = 0; i < 4; i++) {
            uint64_t step = i % 2 ? 10 * MINUTE : 1;
            uint64_t from = random_below(&seed, 50 * MINUTE) / step * step;
            uint64_t to = (70 * MINUTE + random_below(&seed, 70 * MINUTE)) / step * step;
            assert_same(&site,
                        (struct selection){.from = {MOMENT_UTC, START_UTC + from},
                                           .to = {MOMENT_SINCE_START, to},
                                           .min_wait = i == 2 && story % 2 && story <= 4},
                        false);
        }
        site_remove(&site);
    }
}

TEST(nor_do_they_under_a_limit_that_merges_their_segments)
{
    for (uint64_t seed = 1; seed <= 2; seed++) {
        struct site site, original;
        write_story(&site, (struct plan){seed, 0, 800 * KIB});
        write_story(&original, (struct plan){seed, UINT64_MAX});
        AUTO_CLOSE int first = workdir_open_segment(site.workdir.descriptor, 1);
        assert_int_equal(first, -1);
        assert_int_equal(slice_at(&site, 0), 10 * MINUTE);
        assert_like(&site, &original, (struct selection){0}, false);
        assert_like(&site, &original, (struct selection){.view = &task_view}, false);
        assert_like(&site, &original,
                    (struct selection){.from = {MOMENT_SINCE_START, 10 * MINUTE},
                                       .to = {MOMENT_SINCE_START, 2 * HOUR}},
                    false);
        site_remove(&site);
        site_remove(&original);
    }
}

/* By the caller of its many rare functions. */
static void sum_by_branch(const struct profile *profile, double time[2][4])
{
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        const char *name = leaf_of(profile, paths_at(&profile->paths, stack->key.path)->key.caller);
        if (!strncmp(name, "step_", 5))
            time[stack->key.state == STATE_RUNNING][name[5] - '0'] +=
                (double)profile_stack_time(stack);
    }
}

TEST(a_sample_of_too_many_stacks_keeps_the_totals_and_is_fair_to_each_caller)
{
    struct site site;
    write_story(&site, (struct plan){3, .has_many_stacks = true});
    struct selection all = {0};
    bool is_damaged;
    CLEANUP(profile_cleanup) struct profile *rows = load(&site, &all, false, &is_damaged);
    CLEANUP(profile_cleanup) struct profile *sums = load(&site, &all, true, &is_damaged);
    assert_true(sums->stacks.count < rows->stacks.count / 10 * 9);
    assert_memory_equal(rows->time, sums->time, sizeof(rows->time));
    assert_true(profile_ratio(rows) > 0 && profile_ratio(rows) == profile_ratio(sums));
    double expected[2][4] = {0}, found[2][4] = {0};
    sum_by_branch(rows, expected);
    sum_by_branch(sums, found);
    for (size_t i = 0; i < 8; i++)
        assert_true(fabs(found[i / 4][i % 4] / expected[i / 4][i % 4] - 1) < 0.03);
    site_remove(&site);
}

TEST(a_damaged_or_misplaced_rollup_is_passed_over)
{
    struct site site;
    write_story(&site, (struct plan){8});
    int directory = site.workdir.descriptor;
    workdir_delete_rollup(directory, (struct rollup_name){DAY / SECOND, 36});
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
    struct site site, small;
    write_story(&site, (struct plan){10});
    write_story(&small, (struct plan){12, 2 * MIB});
    assert_int_equal(slice_at(&small, 0), 0);
    int directory = site.workdir.descriptor;

    /* The rollup was made while the bytes were intact. */
    struct selection all = {0};
    bool is_damaged;
    CLEANUP(profile_cleanup) struct profile *intact = load(&site, &all, true, &is_damaged);
    for (uint64_t seed = 1; seed <= 8; seed++) {
        flip_byte(&site, "segment-000020.latmap", &(uint64_t){seed});
        CLEANUP(profile_cleanup) struct profile *found = load(&site, &all, true, &is_damaged);
        assert_true(is_damaged || is_same(found, intact, true));
        flip_byte(&site, "segment-000020.latmap", &(uint64_t){seed});
    }

    AUTO_CLOSE int cut = openat(directory, "segment-000011.latmap", O_WRONLY);
    assert_int_equal(ftruncate(cut, lseek(cut, 0, SEEK_END) / 2), 0);
    assert_int_equal(slice_at(&site, 0), MINUTE);
    assert_int_equal(slice_at(&site, 30 * MINUTE), 0);
    assert_same(&site, all, true);
    assert_true(workdir_delete_segment(directory, 34));
    assert_same(&site, all, true);
    assert_true(workdir_delete_segment(directory, 1));
    assert_same(&site, all, true);
    site_remove(&site);
    site_remove(&small);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rollups_change_no_figure),
        cmocka_unit_test(nor_do_they_under_a_limit_that_merges_their_segments),
        cmocka_unit_test(a_sample_of_too_many_stacks_keeps_the_totals_and_is_fair_to_each_caller),
        cmocka_unit_test(a_damaged_or_misplaced_rollup_is_passed_over),
        cmocka_unit_test(what_happens_to_a_segment_is_named_or_does_not_matter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
