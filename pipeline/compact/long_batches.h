/*
 * Keeps the rows of a target with very many waking threads within a budget, on their way to the
 * disk. Batches are joined into longer ones, in which a thread that seldom runs has one sum of each
 * kind. Busy threads, and those with the longest episodes, keep their rows as they are.
 */
#pragma once

#include "model/recording.h"
#include "model/rows.h"

/* Joining begins when this many threads wake in one batch, and ends at half as many. */
#define MANY_THREADS 500

#define BATCH_LENGTH_PER_THREAD (6 * MILLISECOND)
#define LONGEST_BATCH (30 * SECOND)

struct long_batches;

/* Borrows its arguments. `recording` gets a warning if batches are joined. */
struct long_batches *long_batches_new(const struct catalog *catalog, struct recording *recording,
                                      struct sink *next);

/*
 * Batches that are held go to the tail of this workdir too, as they are, so a kill loses none. A
 * long batch ends early if the tail cannot be written, or would take more than `room` bytes.
 */
void long_batches_keep_tail(struct long_batches *batches, int directory, uint64_t room);

struct sink *long_batches_sink(struct long_batches *batches);

/* Where the long batch that is being made begins; the latest flush if there is none. */
uint64_t long_batches_held_since(const struct long_batches *batches);

/* Between two batches: hands over and flushes all that is held. */
MUST_CHECK struct error *long_batches_flush(struct long_batches *batches);

void long_batches_free(struct long_batches *batches);
