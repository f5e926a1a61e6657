/*
 * history_recording DAYS SHAPE: streams a made-up service of one thread, from Monday 2026-03-02 on,
 * in merged slices of ten minutes. Its busiest hour is from 14:00, at twice the load of the others.
 * SHAPE is flat, noisy, weekly, growing or step. The third day has a gap from 2:00 to 8:00, the
 * fifth a restart, and the last a deploy at 12:05, after which parse_v2 takes the place of parse.
 */
#include <stdio.h>
#include <unistd.h>

#include "../unit/feed.h"
#include "base/text.h"
#include "store/format.h"
#include "store/writer.h"

#define SLICE (10 * MINUTE)
#define REQUEST_COST MILLISECOND
#define CPUS 4

/* In cores. `growing` fills its one thread on day 70. */
static double peak_of(const char *shape, uint64_t day)
{
    uint64_t seed = day;
    random_next(&seed);
    double noise = (double)random_below(&seed, 2001) / 1000 - 1;
    if (!strcmp(shape, "noisy"))
        return 0.5 + 0.2 * noise;
    if (!strcmp(shape, "weekly"))
        return 0.2 + 0.08 * (double)(day % 7);
    if (!strcmp(shape, "growing"))
        return (day % 7 < 5 ? 0.3 : 0.2) + 0.01 * (double)day + 0.004 * noise;
    return !strcmp(shape, "step") && day >= 17 ? 0.8 : 0.4;
}

static void serve(struct sink *sink, struct catalog *catalog, uint32_t tid, uint64_t start,
                  uint64_t running, uint64_t count, const char *frames)
{
    thread_id thread = add_thread(catalog, tid, "shop");
    stack_id work = add_stack(catalog, frames);
    sink->totals(sink, &(struct totals_row){start, SLICE, thread, {running, 0, SLICE - running}});
    sink->sample(sink, &(struct sample_row){start, SLICE, thread, STATE_RUNNING, work,
                                            .flags = SAMPLE_MERGED, .length = REQUEST_COST,
                                            .value = running, .samples = 1000});
    sink->sample(sink,
                 &(struct sample_row){start, SLICE, thread, STATE_SLEEPING,
                                      add_stack(catalog, "main|aeMain|epoll_wait|k:ep_poll"),
                                      .flags = SAMPLE_EXACT | SAMPLE_MERGED, .length = MILLISECOND,
                                      .value = SLICE - running, .samples = 1000});
    struct host_metrics_row host = {start, SLICE, {SLICE, CPUS * SLICE, CPUS * SLICE - running}};
    host.figures[HOST_CGROUPS_SPAN] = SLICE;
    sink_add_host_metrics(sink, &host);

    CLEANUP(requests_row_free)
    struct requests_row row = {start, SLICE, catalog_add_string(catalog, ":80"), .measured = count};
    uint64_t latency = running / count;
    struct request request = {start + SLICE / 2, latency, thread, count, count * latency};
    ARRAY_PUSH(&request.parts, {latency, PHASE_HELD, thread, STATE_RUNNING, work});
    ARRAY_PUSH(&row.requests, request);
    latency_histogram_add(&row.latencies, latency, count);
    ARRAY_PUSH(&row.crowding, {count, 0, request.time});
    *requests_row_reader(&row, thread) =
        (struct request_reader){thread, count, .held = request.time};
    sink_add_requests(sink, &row);
}

static struct error *write_history(uint64_t days, const char *shape)
{
    const struct annotation gap = {2 * DAY + 2 * HOUR, 6 * HOUR, ANNOTATION_GAP},
                            restart = {4 * DAY + 3 * HOUR, 0, ANNOTATION_RESTART},
                            deploy = {days * DAY - 12 * HOUR + 5 * MINUTE, 0, ANNOTATION_DEPLOY,
                                      "5ca1ab1e"};
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording recording = {.start_utc = 20514 * DAY};
    recording_set_fact(&recording, FACT_TARGET, "shop.service");
    recording_set_fact(&recording, FACT_RECORDER, "made up");
    recording_set_fact(&recording, FACT_REQUESTS, REQUESTS_TIMED);
    recording_set_back_end(&recording, BACK_END_BPF);
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_stream(STDOUT_FILENO, catalog, &recording);
    store_writer_begin_draft(writer, 1, BLOCK_COARSE);
    struct sink *sink = store_writer_sink(writer);
    for (uint64_t now = 0, tid = 70; now < days * DAY; now += SLICE) {
        if (now == gap.start) {
            recording_annotate(&recording, gap);
            TRY(sink->flush(sink, now += gap.span));
        }
        if (now == restart.start || now / SLICE == deploy.start / SLICE) {
            recording_annotate(&recording, now == restart.start ? restart : deploy);
            tid++;
        }
        double share = now % DAY / HOUR == 14 ? 1 : 0.5;
        uint64_t running = (uint64_t)(peak_of(shape, now / DAY) * share * SLICE);
        /* A step is one of cost, at the same load. */
        double load = strcmp(shape, "step") ? (double)running : 0.4 * share * SLICE;
        serve(sink, catalog, (uint32_t)tid, now, running, (uint64_t)load / REQUEST_COST,
              now + SLICE > deploy.start ? "main|serve|parse_v2" : "main|serve|parse");
        TRY(sink->flush(sink, now + SLICE));
    }
    return store_writer_finish(writer);
}

int main(int argc, char **argv)
{
    uint64_t days;
    if (argc != 3 || !text_to_number(argv[1], &days)) {
        fputs("usage: history_recording DAYS SHAPE\n", stderr);
        return 2;
    }
    CLEANUP(error_cleanup) struct error *error = write_history(days, argv[2]);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
