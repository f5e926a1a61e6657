#include "exposition.h"

#include <math.h>

#define REQUESTS "latmap_request_duration_seconds"

static void describe(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Values are clean text, so they are valid UTF-8 and have no line breaks. */
static void append_label(struct buffer *out, const char *key, const char *value)
{
    buffer_printf(out, "%s=\"", key);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\')
            buffer_append_text(out, "\\");
        buffer_append(out, value, 1);
    }
    buffer_append_text(out, "\"");
}

static void begin_series(struct buffer *out, const char *name, const char *key, const char *value)
{
    buffer_printf(out, "%s{", name);
    append_label(out, key, value);
}

static void append_time(struct buffer *out, const char *name, const char *key, const char *value,
                        uint64_t time)
{
    begin_series(out, name, key, value);
    buffer_printf(out, "} %lu.%09lu\n", time / SECOND, time % SECOND);
}

static void append_single(struct buffer *out, const char *name, const char *type, double value,
                          const char *help)
{
    if (!isfinite(value))
        return;
    describe(out, name, type, help);
    buffer_printf(out, "%s %.15g\n", name, value);
}

static void append_info(struct buffer *out, const struct labels *labels)
{
    describe(out, "latmap_build_info", "gauge", "The version of latmap.");
    begin_series(out, "latmap_build_info", "version", LATMAP_VERSION);
    buffer_append_text(out, "} 1\n");
    describe(out, "latmap_recording_info", "gauge", "The labels of the recording.");
    buffer_append_text(out, "latmap_recording_info{");
    ARRAY_FOR_EACH (label, &labels->pairs) {
        buffer_append_text(out, label == labels->pairs.items ? "" : ",");
        append_label(out, label->key, label->text);
    }
    buffer_append_text(out, "} 1\n");
}

static void append_times(struct buffer *out, const struct metric_counts *counts)
{
    const char *name = "latmap_thread_seconds_total";
    describe(out, name, "counter", "Time of the target's threads, by state.");
    for (enum state state = 0; state < STATE_COUNT; state++)
        append_time(out, name, "state", state_name(state), counts->time[state]);
    name = "latmap_wait_seconds_total";
    describe(out, name, "counter", "Their time off a CPU, idle time included, by cause.");
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        append_time(out, name, "cause", cause_name(cause), counts->waits[cause]);
}

static void append_histogram(struct buffer *out, const struct listener_counts *listener)
{
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        count += listener->buckets[bucket];
        begin_series(out, REQUESTS "_bucket", "listener", listener->address);
        if (bucket + 1 < BUCKET_COUNT)
            buffer_printf(out, ",le=\"%.12g\"} %lu\n", (double)bucket_end(bucket) / 1e9, count);
        else
            buffer_printf(out, ",le=\"+Inf\"} %lu\n", count);
    }
    append_time(out, REQUESTS "_sum", "listener", listener->address, listener->time);
    begin_series(out, REQUESTS "_count", "listener", listener->address);
    buffer_printf(out, "} %lu\n", count);
}

static void append_requests(struct buffer *out, const struct metric_counts *counts)
{
    if (!counts->listener_count)
        return;
    describe(out, REQUESTS, "histogram", "From a request's arrival to the end of its reply.");
    for (size_t i = 0; i < counts->listener_count; i++)
        append_histogram(out, &counts->listeners[i]);
    const char *name = "latmap_untimed_connections_total";
    describe(out, name, "counter", "Connections whose requests could not be timed.");
    for (size_t i = 0; i < counts->listener_count; i++) {
        begin_series(out, name, "listener", counts->listeners[i].address);
        buffer_printf(out, "} %lu\n", counts->listeners[i].untimed_connections);
    }
}

void exposition_append(struct buffer *out, const struct metrics *metrics,
                       const struct labels *labels)
{
    append_info(out, labels);
    append_times(out, &metrics->counts);
    append_requests(out, &metrics->counts);
    append_single(out, "latmap_headroom_ratio", "gauge", metrics->headroom.factor,
                  "The factor by which the latest load can grow before something saturates.");
    append_single(out, "latmap_headroom_low_ratio", "gauge", metrics->headroom.low,
                  "The least that the headroom can be.");
    append_single(out, "latmap_headroom_high_ratio", "gauge", metrics->headroom.high,
                  "The most that the headroom can be.");
    append_single(out, "latmap_recorded_seconds_total", "counter",
                  (double)metrics->counts.recorded / 1e9, "The time that the counters cover.");
    append_single(out, "latmap_lost_seconds_total", "counter", (double)metrics->counts.lost / 1e9,
                  "Time of the target's threads whose records were lost.");
    append_single(
        out, "latmap_overhead_ratio", "gauge", metrics->overhead,
        "The cost of recording so far, as a share of the target's CPU time or of one CPU.");
    append_single(out, "latmap_clock_rate_hertz", "gauge", metrics->clock_hz,
                  "Stacks taken for each second on a CPU.");
    append_single(out, "latmap_workdir_bytes", "gauge", metrics->workdir_bytes,
                  "The size of the workdir's segments and rollups.");
    append_single(out, "process_cpu_seconds_total", "counter", metrics->cpu_seconds,
                  "CPU time of the recorder's process.");
    append_single(out, "process_resident_memory_bytes", "gauge", metrics->resident_bytes,
                  "Resident memory of the recorder's process.");
}
