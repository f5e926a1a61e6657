/* Rows to records. Each name is defined in a segment before the first row that needs it. */
#pragma once

#include "base/buffer.h"
#include "format.h"
#include "model/recording.h"
#include "model/rows.h"

/* Records, in pieces that each fit a block. */
struct record_run {
    struct buffer bytes;
    ARRAY(size_t) cuts; /* where each piece but the last ends */
    uint64_t previous_start;
    uint64_t count; /* including those that were cleared */
};

struct encoded_name {
    uint32_t id;     /* in the segment; 0 if not yet defined */
    string_id title; /* of a process or thread, as last written */
};

struct encoder {
    const struct catalog *catalog;
    struct record_run names, rows;
    ARRAY(struct encoded_name) defined[NAME_KIND_COUNT]; /* by catalog id */
    uint32_t last_id[NAME_KIND_COUNT];
    uint64_t notes_checksum;
    uint64_t late_names; /* how many of the catalog's have been written, in any segment */
    size_t annotations;  /* the same, of the recording's */
};

void encode_late_names(struct encoder *encoder);
/* Adds those, new annotations, and the clock, facts and warnings if they have changed. */
void encode_notes(struct encoder *encoder, const struct recording *recording);

void encode_totals(struct encoder *encoder, const struct totals_row *row);
void encode_sample(struct encoder *encoder, const struct sample_row *row);
void encode_episode(struct encoder *encoder, const struct episode_row *row);
void encode_histogram(struct encoder *encoder, const struct histogram_row *row);
void encode_host_metrics(struct encoder *encoder, const struct host_metrics_row *row);
void encode_requests(struct encoder *encoder, const struct requests_row *row);

void record_run_clear(struct record_run *run);

/* Leaves the encoder ready for a new segment. */
void encoder_reset(struct encoder *encoder);
