/* A segment's rows, summed without their time axis and lengths. */
#pragma once

#include "encoder.h"
#include "request_summary.h"

struct segment_summary {
    bool is_for_digest;      /* it keeps no more than that needs */
    size_t first_annotation; /* of the recording's, those from here on are this segment's */
    struct table totals, samples, open_waits, late_episodes;
    struct host_metrics_row host_metrics;
    struct request_summary requests;
    struct {
        uint64_t value, samples;
    } events[COUNTER_ID_COUNT];
};

void segment_summary_init(struct segment_summary *summary);
void segment_summary_add_totals(struct segment_summary *summary, const struct totals_row *row);
void segment_summary_add_sample(struct segment_summary *summary, const struct sample_row *row);
/* `begin` is the start of the segment. */
void segment_summary_add_episode(struct segment_summary *summary, uint64_t begin,
                                 const struct episode_row *row);

/* Encodes the sums as rows that span the range. */
void segment_summary_encode(struct segment_summary *summary, uint64_t begin, uint64_t until,
                            struct encoder *encoder);

/* Leaves the summary empty and usable. */
void segment_summary_free(struct segment_summary *summary);
