/* Windows of a live recording: each has its own time and requests, whenever ids change. */
#include "analysis/requests/request_sums.h"
#include "cmd/record/live_windows.h"
#include "feed.h"
#include "model/catalog_copy.h"

#define BATCH (SECOND / 2)
#define BATCHES 60

struct trial {
    struct catalog *catalog;
    struct recording recording;
    struct sink *sink;
    uint64_t ends[BATCHES + 1];
    size_t requests_written; /* for so many batches */
    uint64_t covered, requests_covered;
    size_t windows, most_threads;
};

/* One request ends in each microsecond, so a window's count follows from its length. */
static void write_requests(struct trial *trial, size_t batch)
{
    uint64_t start = trial->ends[batch], span = trial->ends[batch + 1] - start;
    CLEANUP(requests_row_free)
    struct requests_row row = {start, span, catalog_add_string(trial->catalog, ":80")};
    latency_histogram_add(&row.latencies, MICROSECOND, span / MICROSECOND);
    struct request request = {start, MICROSECOND, add_thread(trial->catalog, 70, "worker"),
                              span / MICROSECOND, span};
    ARRAY_PUSH(&request.parts, {MICROSECOND, PHASE_HELD, request.thread, STATE_RUNNING,
                                add_stack(trial->catalog, "serve")});
    ARRAY_PUSH(&row.requests, request);
    sink_add_requests(trial->sink, &row);
}

/* One wait lasts throughout, and its stack is known only in every other batch. */
static void write_batch(struct trial *trial, size_t batch, uint64_t until)
{
    uint64_t start = trial->ends[batch], span = until - start;
    thread_id thread = add_thread(trial->catalog, 70, "worker");
    stack_id stack = batch % 2 ? STACK_UNSEEN : add_stack(trial->catalog, "main;nap");
    trial->sink->totals(trial->sink, &(struct totals_row){start, span, thread, {0, 0, span}});
    trial->sink->sample(trial->sink,
                        &(struct sample_row){start, span, thread, STATE_SLEEPING, stack,
                                             .flags = SAMPLE_EXACT | SAMPLE_OPEN, .length = until,
                                             .value = span});
    trial->ends[batch + 1] = trial->recording.end = until;
    while (trial->ends[trial->requests_written + 1] + REQUESTS_DELAY - BATCH <= until)
        write_requests(trial, trial->requests_written++);
    assert_null(trial->sink->flush(trial->sink, until));
}

static void check_window(void *context, struct profile *profile)
{
    struct trial *trial = context;
    assert_int_equal(profile->time[STATE_SLEEPING], profile->window);
    assert_int_equal(profile->unattributed, 0);
    const struct request_sums *sums = profile_requests(profile);
    assert_int_equal(sums ? sums->all.latencies.count : 0, profile->request_window / MICROSECOND);
    for (size_t i = 0; sums && i < sums->slowest.count; i++) {
        const struct slow_request *slow = &sums->slowest.items[i];
        stack_id stack = slow->parts.items[0].key.activity.stack;
        assert_string_equal(profile_text(profile, slow->listener), ":80");
        assert_string_equal(
            catalog_frame_name(profile->catalog, catalog_stack(profile->catalog, stack)->frame),
            "serve");
    }
    trial->covered += profile->window;
    trial->requests_covered += profile->request_window;
    profile_free(profile);
}

static void test_windows_have_all_time_and_requests_once(void **state)
{
    (void)state;
    for (uint64_t round = 1, seed = 1; round <= 20; round++) {
        struct trial trial = {catalog_new()};
        struct selection everything = {0};
        bool is_prompt = round % 2;
        struct live_window_options options = {&everything,
                                              ANALYSES(&request_sums_analysis),
                                              is_prompt ? SECOND : 5 * SECOND,
                                              is_prompt,
                                              check_window,
                                              &trial};
        struct live_windows *windows = live_windows_new(trial.catalog, &trial.recording, options);
        trial.sink = live_windows_sink(windows);
        for (size_t batch = 0; batch < BATCHES; batch++) {
            bool is_late = !random_below(&seed, 10);
            uint64_t jitter = random_below(&seed, is_late ? 1500000 : 2000) * MICROSECOND;
            write_batch(&trial, batch, trial.recording.end + BATCH - MILLISECOND + jitter);
            assert_true(!is_prompt || trial.covered);
            if (random_below(&seed, 3))
                continue;
            assert_null(trial.sink->forget(trial.sink));
            catalog_free(catalog_collect(trial.catalog));
            for (uint64_t i = random_below(&seed, 3); i; i--)
                add_stack(trial.catalog, i % 2 ? "takes;ids" : "as;well");
        }
        assert_in_range(trial.covered, trial.ends[BATCHES - (is_prompt ? 3 : 16)],
                        trial.recording.end);
        assert_in_range(trial.requests_covered, trial.covered - 5 * SECOND, trial.covered);
        live_windows_free(windows);
        catalog_free(trial.catalog);
    }
}

static void count_threads(void *context, struct profile *profile)
{
    struct trial *trial = context;
    trial->windows++;
    trial->most_threads = greater(trial->most_threads, profile->threads.count);
    profile_free(profile);
}

static void test_a_storm_of_threads_shortens_windows(void **state)
{
    (void)state;
    struct trial trial = {catalog_new()};
    struct selection everything = {0};
    struct live_windows *windows = live_windows_new(
        trial.catalog, &trial.recording,
        (struct live_window_options){&everything, NULL, HOUR, false, count_threads, &trial});
    struct sink *sink = live_windows_sink(windows);
    for (uint32_t tid = 1; tid <= 60000; tid++) {
        thread_id thread = add_thread(trial.catalog, tid, "brief");
        sink->totals(sink, &(struct totals_row){trial.recording.end, 1, thread, {1}});
        if (tid % 5000 == 0)
            assert_null(sink->flush(sink, trial.recording.end += BATCH));
    }
    assert_true(trial.windows > 0);
    assert_in_range(trial.most_threads, 5000, 15000);
    live_windows_free(windows);
    catalog_free(trial.catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_windows_have_all_time_and_requests_once),
        cmocka_unit_test(test_a_storm_of_threads_shortens_windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
