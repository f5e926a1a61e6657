/* Merges the rows of one batch, on their way to the sink. Times come in as the events' own. */
#pragma once

#include "types.h"

/* How many rows of their own a batch gives to what it would otherwise merge. */
#define TIMED_SAMPLES_PER_BATCH (32000 / BATCHES_PER_SECOND)
#define TIMED_WAITS_PER_BATCH (16000 / BATCHES_PER_SECOND)

struct batch {
    struct sink *sink;
    uint64_t origin, start;
    enum row_slots slots;
    struct table samples, woken; /* the first has no waker in its key, which makes it quicker */
    struct table totals;
    struct counter_scale {
        bool is_set;
        double factor;
        double remainder; /* of rounding, which the next row takes so that the sum is right */
    } scales[COUNTER_ID_COUNT];
    uint32_t timed_samples, timed_waits;
};

void batch_init(struct batch *batch, struct sink *sink, uint64_t origin, enum row_slots slots);
void batch_free(struct batch *batch);

/* A row without a span is merged with those like it in its slot. One without a value is dropped. */
void batch_add_sample(struct batch *batch, struct sample_row row);
void batch_add_totals(struct batch *batch, struct totals_row row);
void batch_add_episode(struct batch *batch, struct episode_row row);
void batch_add_histogram(struct batch *batch, thread_id thread, enum episode_kind kind,
                         uint64_t until, const uint32_t *counts);

/* Merges the row even if it has no value: a sample may lack its period. */
void batch_merge_sample(struct batch *batch, const struct sample_row *row);

/* For a thread without a timeline: one piece of its time, to be merged into totals. */
void batch_merge_time(struct batch *batch, thread_id thread, enum state state, uint64_t start,
                      uint64_t time);

/*
 * Likewise for time with a stack: the row's value goes into the totals and an exact row. If its
 * counter is not COUNTER_TIME, that is a clock, which gets a row of the same value.
 */
void batch_merge_exact(struct batch *batch, const struct sample_row *row);

MUST_CHECK struct error *batch_flush(struct batch *batch, uint64_t until);
