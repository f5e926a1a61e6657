/*
 * Spreads a batch's sampled rows over each thread's time, so that they neither overlap nor leave
 * gaps. Samples bunch by chance: left where they were taken, a tenth of a second can hold 80 or
 * 120 ms of one thread. Rows keep their order within a state, and timed waits keep their place.
 * Time that had no row goes where the totals have a gap for it, even if it comes batches later.
 */
#pragma once

#include "attribute/thread_shares.h"
#include "gaps.h"

/* A row, or a part of one. `row` says when it was sampled, and the rest where it is shown. */
struct placed_row {
    struct sample_row row;
    uint64_t start, span;
};

/* Holds one batch. Zero all but `deliver`. */
struct placement {
    void (*deliver)(struct placement *placement, const struct placed_row *row);
    ARRAY(struct totals_row) totals;
    sample_list rows;
    struct gaps gaps; /* of earlier batches too */
};

void placement_add_totals(struct placement *placement, const struct totals_row *row);
void placement_add_row(struct placement *placement, const struct sample_row *row);

/* Keeps other rows out of the place of one that will be added to a later batch. */
void placement_reserve(struct placement *placement, const struct sample_row *row);

/* Delivers every row, whole or in parts, and begins the next batch. */
void placement_flush(struct placement *placement);

void placement_free(struct placement *placement);
