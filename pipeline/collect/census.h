/*
 * Keeps the totals of the events that -e named true. The kernel counts each occurrence, whether
 * or not a sample of it reaches us, and what the samples miss is entered without a stack.
 */
#pragma once

#include "attachment.h"

struct census_entry {
    uint64_t counted;      /* by the kernel, at the latest reading */
    uint64_t sampled;      /* the sum of the samples' periods */
    uint64_t in_batch;     /* what the ledger was given since the last flush */
    uint64_t longest;      /* period */
    uint64_t lost, unseen; /* entered without a sample */
};

/* All zeroes is one that has not started. */
struct census {
    const struct attachment *attachment;
    struct ledger *ledger;
    struct census_entry entries[MAX_COUNTERS];
    uint64_t read_at, gap_until;
    bool is_due;               /* that reading waits for the samples before it */
    bool has_gap, has_had_gap; /* since the last comparison, and at all */
    bool has_stopped;
};

/* Starts the events. Borrows both. */
void census_start(struct census *census, const struct attachment *attachment,
                  struct ledger *ledger);

/* Must see each event before the ledger does. */
void census_add(struct census *census, const struct event *event);

/* Reads the kernel's counts now and then. */
void census_work(struct census *census);

/* Stops the events. If there are any, the recording must end no sooner than this returns. */
bool census_stop(struct census *census);

/* Comes just before the ledger's flush. Notes in `recording` what is missing. */
void census_close_batch(struct census *census, uint64_t until, bool is_last,
                        struct recording *recording);
