/* Waits and busy stretches to sample rows, episodes and histograms. */
#pragma once

#include "account.h"

/* A longer wait has its own stack or none. */
#define LONGEST_BORROWER (50 * MILLISECOND)

/* Writes the account's wait, which ended at `end`, or leaves it to share a stack. */
void wait_write(struct ledger *ledger, struct account *account, uint64_t end);

/* Writes it as rows of its own, whatever its length. */
void wait_write_whole(struct ledger *ledger, struct account *account, uint64_t end);

/* Writes the part of the account's wait that lies in the batch, as open rows. */
void wait_write_open(struct ledger *ledger, struct account *account, uint64_t until);

/* Writes the time of short waits that no later stack has carried along. */
void waits_settle(struct ledger *ledger, struct account *account, uint64_t until);

void stretch_add_sample(struct account *account, struct pending_sample sample);

/* Of `running`, which lay in this range, charges the part in a gap of samples to [lost]. */
void stretch_note_gap(struct ledger *ledger, struct account *account, uint64_t from, uint64_t to,
                      uint64_t running);

void stretch_end(struct ledger *ledger, struct account *account, uint64_t end);
void stretch_write_open(struct ledger *ledger, struct account *account, uint64_t until);

static inline uint32_t *histogram_of(struct account *account, enum episode_kind kind)
{
    if (!account->histograms)
        account->histograms = allocate((size_t)EPISODE_KIND_COUNT * BAND_COUNT, sizeof(uint32_t));
    return account->histograms + (size_t)kind * BAND_COUNT;
}
