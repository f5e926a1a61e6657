/*
 * Turns batches into fewer and longer ones. Each batch's time is first shared among its stacks as a
 * reader would share it, so that summing the batches afterwards moves no time between stacks.
 */
#pragma once

#include "batch_sums.h"
#include "model/recording.h"

#define LONGEST_KEPT 10 /* waits, and as many busy stretches, in each slice */

struct coarseness {
    uint64_t slice_length;
    unsigned band_shift;
    uint32_t
        many_ended_threads; /* from this many in a slice they merge; 0 for never, 1 for always */
    uint32_t most_rows;     /* see slice_thinning.h; 0 for no limit */
};

struct downsampler {
    struct sink sink;
    struct attribution *attribution; /* of this slice */
    struct consumer adder, open_adder;
    struct coarseness coarseness;
    struct catalog *catalog;
    const struct recording *recording;
    struct sink *next;
    struct slice slice;
    number_list batch_episodes;              /* those that are kept, by index in the slice */
    number_list longest[EPISODE_KIND_COUNT]; /* likewise */
    uint32_t releasing;                      /* the episode whose open rows are being added */
    bool is_ending_batch;
    bool has_merged_threads;
    number_list stack_order;
};

/* Borrows its arguments. */
void downsampler_init(struct downsampler *downsampler, struct coarseness coarseness, uint64_t begin,
                      struct catalog *catalog, const struct recording *recording,
                      struct sink *next);

/* Hands over the last slice. */
MUST_CHECK struct error *downsampler_finish(struct downsampler *downsampler);

void downsampler_free(struct downsampler *downsampler);
