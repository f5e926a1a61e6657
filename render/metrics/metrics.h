/* What a scrape shows of a live recording. It has no pointers, so another thread can take a copy.
 */
#pragma once

#include "analysis/causes/rules.h"
#include "model/requests.h"

#define MOST_LISTENERS 16 /* with a label of their own */
#define OTHER_LISTENERS "other"

/* Buckets end where latency bands do, so their counts are exact: two a doubling, 4 µs to 34 s. */
#define FIRST_BUCKET_END (1 + 2 * LATENCY_BANDS_PER_DOUBLING)
#define BANDS_PER_BUCKET (LATENCY_BANDS_PER_DOUBLING / 2)
#define BUCKET_COUNT 48 /* the last has no end */

static inline unsigned bucket_of_band(unsigned band)
{
    return (unsigned)lesser(excess(band + BANDS_PER_BUCKET, FIRST_BUCKET_END) / BANDS_PER_BUCKET,
                            BUCKET_COUNT - 1);
}

static inline uint64_t bucket_end(unsigned bucket)
{
    return latency_band_start(FIRST_BUCKET_END + bucket * BANDS_PER_BUCKET);
}

struct listener_counts {
    char address[512]; /* enough for a socket's longest path, with every byte escaped */
    uint64_t buckets[BUCKET_COUNT];
    uint64_t time, untimed_connections;
};

/* Since this recorder started. None ever falls. */
struct metric_counts {
    uint64_t recorded, lost;
    uint64_t time[STATE_COUNT], waits[CAUSE_COUNT];
    size_t listener_count;
    struct listener_counts listeners[MOST_LISTENERS + 1];
};

/* As in `struct headroom`. */
struct headroom_estimate {
    double factor, low, high;
};

/* NAN is what is not known, and is left out. */
struct metrics {
    struct metric_counts counts;
    struct headroom_estimate headroom;
    double cpu_seconds, resident_bytes, workdir_bytes, overhead, clock_hz;
};
