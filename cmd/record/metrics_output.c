#include "metrics_output.h"

#include <math.h>
#include <unistd.h>

#include "base/file.h"
#include "cmd/common/messages.h"
#include "recent_headroom.h"
#include "render/metrics/counters.h"
#include "render/metrics/server.h"

#define MEMORY_INTERVAL (2 * SECOND)

struct metrics_output {
    struct sink sink;
    const struct record_request *request;
    const struct recording *recording;
    const struct compactor *compactor;
    struct selection rules; /* everything, with the request's rules */
    struct metrics_server *server;
    struct metric_counters *counters;
    struct live_windows *headroom;
    struct metrics metrics;
    uint64_t next_memory_reading;
};

static double resident_bytes(void)
{
    CLEANUP(buffer_free) struct buffer sizes = {0};
    const char *second =
        file_read(&sizes, "/proc/self/statm") ? strchr(buffer_text(&sizes), ' ') : NULL;
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : NAN;
}

static void measure_cost(struct metrics_output *output, uint64_t now)
{
    struct metrics *metrics = &output->metrics;
    double percent;
    uint64_t clock_hz;
    bool is_known = recording_overhead(output->recording, &percent, &clock_hz);
    metrics->overhead = is_known ? percent / 100 : NAN;
    metrics->clock_hz = is_known ? (double)clock_hz : NAN;
    metrics->workdir_bytes = output->compactor ? (double)compactor_bytes(output->compactor) : NAN;
    metrics->cpu_seconds = (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / 1e9;
    if (now < output->next_memory_reading)
        return;
    output->next_memory_reading = now + MEMORY_INTERVAL;
    metrics->resident_bytes = resident_bytes();
}

static struct error *publish(struct sink *sink, uint64_t until)
{
    struct metrics_output *output = CONTAINER_OF(sink, struct metrics_output, sink);
    measure_cost(output, until);
    metrics_server_publish(output->server, &output->metrics);
    return NULL;
}

struct error *metrics_output_open(const struct record_request *request,
                                  struct metrics_output **result)
{
    struct metrics_output *output = *result = NEW(struct metrics_output);
    output->sink.flush = publish;
    output->request = request;
    output->rules.rules = request->snapshot.selection.rules;
    return metrics_server_open(&request->metrics, &output->server);
}

struct error *metrics_output_start(struct metrics_output *output, const struct catalog *catalog,
                                   const struct recording *recording,
                                   const struct compactor *compactor, struct tee *tee)
{
    struct metrics *metrics = &output->metrics;
    output->recording = recording;
    output->compactor = compactor;
    output->counters = metric_counters_new(catalog, recording, &output->rules, &metrics->counts);
    output->headroom = recent_headroom_new(catalog, recording, &output->rules, &metrics->headroom);
    ARRAY_PUSH(&tee->branches, metric_counters_sink(output->counters));
    ARRAY_PUSH(&tee->branches, live_windows_sink(output->headroom));
    ARRAY_PUSH(&tee->branches, &output->sink);
    measure_cost(output, 0);
    CLEANUP(labels_free) struct labels labels = labels_of(recording);
    TRY(metrics_server_start(output->server, &labels, metrics));
    AUTO_FREE char *address = metrics_address_text(&output->request->metrics);
    say("serving metrics at http://%s/metrics", address);
    return NULL;
}

void metrics_output_free(struct metrics_output *output)
{
    if (!output)
        return;
    metrics_server_free(output->server);
    metric_counters_free(output->counters);
    live_windows_free(output->headroom);
    free(output);
}
