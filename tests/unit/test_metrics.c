/* The counters, headroom and text of --metrics, fed by hand. */
#include <math.h>

#include "cmd/record/recent_headroom.h"
#include "feed.h"
#include "model/catalog_copy.h"
#include "model/tee.h"
#include "render/metrics/address.h"
#include "render/metrics/counters.h"
#include "render/metrics/exposition.h"
#include "workload.h"

#define BATCH (SECOND / 2)

struct trial {
    struct catalog *catalog;
    struct recording recording;
    struct selection selection;
    struct metrics metrics;
    struct metric_counters *counters;
    struct live_windows *headroom;
    struct tee tee;
    struct sink *sink;
    struct buffer page;
};

static void trial_begin(struct trial *trial)
{
    *trial = (struct trial){catalog_new()};
    buffer_append_text(&trial->selection.rules, "disk work: flush_log\nlock wait: take_row\n");
    trial->counters = metric_counters_new(trial->catalog, &trial->recording, &trial->selection,
                                          &trial->metrics.counts);
    trial->headroom = recent_headroom_new(trial->catalog, &trial->recording, &trial->selection,
                                          &trial->metrics.headroom);
    ARRAY_PUSH(&trial->tee.branches, metric_counters_sink(trial->counters));
    ARRAY_PUSH(&trial->tee.branches, live_windows_sink(trial->headroom));
    trial->sink = tee_sink(&trial->tee);
}

static void trial_free(struct trial *trial)
{
    metric_counters_free(trial->counters);
    live_windows_free(trial->headroom);
    tee_free(&trial->tee);
    catalog_free(trial->catalog);
    selection_free(&trial->selection);
    recording_free(&trial->recording);
    buffer_free(&trial->page);
}

#define TRIAL(name)                                                                                \
    CLEANUP(trial_free) struct trial name;                                                         \
    trial_begin(&(name))

static void end_batch(struct trial *trial, uint64_t length)
{
    assert_null(trial->sink->flush(trial->sink, trial->recording.end += length));
}

static void collect(struct trial *trial)
{
    assert_null(trial->sink->forget(trial->sink));
    catalog_free(catalog_collect(trial->catalog));
}

/* A whole batch in one state. Without `frames` it has no stack. */
static void spend(struct trial *trial, uint32_t tid, const char *frames, struct sample_row row)
{
    row.thread = add_thread(trial->catalog, tid, "worker");
    row.stack = frames ? add_stack(trial->catalog, frames) : STACK_UNSEEN;
    row.start = trial->recording.end;
    row.span = row.value = BATCH;
    row.flags |= SAMPLE_EXACT;
    struct totals_row totals = {row.start, BATCH, row.thread};
    totals.time[row.state] = BATCH;
    trial->sink->totals(trial->sink, &totals);
    trial->sink->sample(trial->sink, &row);
}

static const char *page_of(struct trial *trial)
{
    trial->page.size = 0;
    exposition_append(&trial->page, &trial->metrics, &(struct labels){0});
    return buffer_text(&trial->page);
}

static void test_an_open_wait_counts_at_once_whatever_its_ids(void **state)
{
    (void)state;
    TRIAL(trial);
    for (uint64_t i = 1; i <= 6; i++) {
        struct sample_row row = {
            .state = STATE_SLEEPING, .flags = SAMPLE_OPEN, .length = i * BATCH};
        /* After a collection, the same ids stand for the other stack. */
        spend(&trial, 70, i % 2 ? "flush_log" : "take_row", row);
        end_batch(&trial, BATCH);
        assert_int_equal(trial.metrics.counts.waits[CAUSE_DISK], (i + 1) / 2 * BATCH);
        assert_int_equal(trial.metrics.counts.waits[CAUSE_LOCK], i / 2 * BATCH);
        collect(&trial);
    }
}

static void test_a_wait_without_a_stack_is_held_briefly(void **state)
{
    (void)state;
    TRIAL(trial);
    const uint64_t *waits = trial.metrics.counts.waits;
    for (uint64_t i = 1; i <= 4; i++) {
        struct sample_row row = {
            .state = STATE_SLEEPING, .flags = SAMPLE_OPEN, .length = i * BATCH};
        assert_int_equal(waits[CAUSE_OTHER], 0);
        spend(&trial, 70, NULL, row);
        spend(&trial, 71, i < 3 ? NULL : "flush_log", row);
        end_batch(&trial, BATCH);
    }
    assert_int_equal(waits[CAUSE_OTHER], 4 * BATCH);
    assert_int_equal(waits[CAUSE_DISK], 4 * BATCH);
}

static void test_causes_keep_up_with_states(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 5; seed++) {
        TRIAL(trial);
        struct generator from = {{seed, .brief_threads = 20}, trial.catalog, trial.sink};
        const struct metric_counts *counts = &trial.metrics.counts;
        uint64_t waited[44] = {0}, earlier[CAUSE_COUNT] = {0};
        for (size_t second = 4; second < COUNT_OF(waited); second++, from.now += SECOND) {
            generate_second(&from);
            /* No sample ever tells of this one. */
            trial.sink->totals(trial.sink, &(struct totals_row){from.now,
                                                                SECOND,
                                                                thread_named(&from, "shy", 8),
                                                                {[STATE_BLOCKED] = SECOND}});
            end_batch(&trial, SECOND);
            if (!random_below(&from.load.seed, 10))
                collect(&trial);
            uint64_t counted = 0;
            for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
                assert_true(counts->waits[cause] >= earlier[cause]);
                counted += earlier[cause] = counts->waits[cause];
            }
            waited[second] = time_sum(counts->time) - counts->time[STATE_RUNNING];
            assert_in_range(counted, waited[second - 3], waited[second]);
        }
    }
}

static void serve(struct trial *trial, const char *listener, uint64_t latency, uint64_t count,
                  uint64_t withdrawn)
{
    CLEANUP(requests_row_free)
    struct requests_row row = {trial->recording.end, BATCH,
                               catalog_add_string(trial->catalog, listener)};
    latency_histogram_add(&row.latencies, latency, count);
    latency_histogram_add(&row.withdrawn, latency, withdrawn);
    sink_add_requests(trial->sink, &row);
    end_batch(trial, BATCH);
}

static void test_withdrawn_requests_are_made_up_for(void **state)
{
    (void)state;
    TRIAL(trial);
    const uint64_t *count =
        &trial.metrics.counts.listeners[0].buckets[bucket_of_band(latency_band_of(MILLISECOND))];
    serve(&trial, ":80", MILLISECOND, 100, 0);
    serve(&trial, ":80", MILLISECOND, 1, 10);
    assert_int_equal(*count, 100);
    serve(&trial, ":80", MILLISECOND, 50, 0);
    assert_int_equal(*count, 141);
    serve(&trial, ":80", MILLISECOND, 500, 400);
    assert_int_equal(*count, 141);
}

static void test_listeners_are_bounded_and_escaped(void **state)
{
    (void)state;
    TRIAL(trial);
    serve(&trial, "/run/a\"b\nc", SECOND, 1, 0);
    serve(&trial, OTHER_LISTENERS, SECOND, 1, 0);
    for (unsigned port = 0; port < 100; port++) {
        AUTO_FREE char *name = string_format(":%u", port);
        serve(&trial, name, SECOND, 1, 0);
    }
    assert_int_equal(trial.metrics.counts.listener_count, MOST_LISTENERS + 1);
    assert_non_null(strstr(page_of(&trial), "_count{listener=\"other\"} 86\n"));
    assert_non_null(strstr(page_of(&trial), "_count{listener=\"/run/a\\\"b\\\\x0"));
}

static void test_a_latency_lies_within_its_bucket(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (unsigned i = 0; i < 100000; i++) {
        uint64_t edge = bucket_end(i % (BUCKET_COUNT - 1));
        uint64_t latency = i % 2 ? random_next(&seed) >> (i % 64) : edge - random_below(&seed, 2);
        unsigned bucket = bucket_of_band(latency_band_of(latency));
        assert_true(bucket == BUCKET_COUNT - 1 || latency < bucket_end(bucket));
        assert_true(!bucket || latency >= bucket_end(bucket - 1));
    }
}

/* One thread on four CPUs that are otherwise idle. */
static void work_for(struct trial *trial, uint64_t length, bool is_busy)
{
    for (uint64_t end = trial->recording.end + length; trial->recording.end < end;) {
        spend(trial, 70, is_busy ? "main;work" : "main;epoll_wait",
              (struct sample_row){.state = is_busy ? STATE_RUNNING : STATE_SLEEPING});
        sink_add_host_metrics(
            trial->sink, &(struct host_metrics_row){trial->recording.end,
                                                    BATCH,
                                                    {BATCH, 4 * BATCH, (4 - is_busy) * BATCH}});
        end_batch(trial, BATCH);
        if (trial->recording.end % (3 * SECOND) == 0)
            collect(trial);
    }
}

static void test_headroom_comes_and_goes_with_its_evidence(void **state)
{
    (void)state;
    TRIAL(trial);
    recording_set_back_end(&trial.recording, BACK_END_BPF);
    trial.recording.begin = trial.recording.end = HOUR; /* as in one that is continued */
    work_for(&trial, 10 * SECOND, true);
    assert_null(strstr(page_of(&trial), "headroom"));
    work_for(&trial, 2 * SECOND, false);
    assert_non_null(strstr(page_of(&trial), "\nlatmap_headroom_ratio 1\n"));
    assert_non_null(strstr(page_of(&trial), "\nlatmap_recorded_seconds_total 12\n"));
    work_for(&trial, 10 * SECOND, false);
    assert_null(strstr(page_of(&trial), "headroom"));
}

static void test_addresses(void **state)
{
    (void)state;
    static const char *const good[][2] = {{"9464", "127.0.0.1:9464"},
                                          {"0.0.0.0:1", "0.0.0.0:1"},
                                          {"localhost:65535", "localhost:65535"},
                                          {"[::1]:9464", "[::1]:9464"}};
    static const char *const bad[] = {"",      "0",     "65536", "-1",    ":9464",
                                      "host",  "host:", "[::1]", "[]:80", "::1:9464",
                                      "[a:80", "a]:80", "80 ",   "[:80"};
    struct metrics_address address;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_null(metrics_address_parse(good[i][0], &address));
        AUTO_FREE char *text = metrics_address_text(&address);
        assert_string_equal(text, good[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        CLEANUP(error_cleanup) struct error *error = metrics_address_parse(bad[i], &address);
        assert_non_null(error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_open_wait_counts_at_once_whatever_its_ids),
        cmocka_unit_test(test_a_wait_without_a_stack_is_held_briefly),
        cmocka_unit_test(test_causes_keep_up_with_states),
        cmocka_unit_test(test_withdrawn_requests_are_made_up_for),
        cmocka_unit_test(test_listeners_are_bounded_and_escaped),
        cmocka_unit_test(test_a_latency_lies_within_its_bucket),
        cmocka_unit_test(test_headroom_comes_and_goes_with_its_evidence),
        cmocka_unit_test(test_addresses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
