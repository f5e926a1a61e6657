/* Answers the ledger's questions from /proc, as events in the stream. */
#pragma once

#include "latmap/ledger/ledger.h"
#include "sleeper.h"
#include "stream.h"

/* The caller sets the first two. */
struct inquiry {
    struct stream *stream;
    size_t stack_copy;
    uint64_t deadline; /* of the current round */
    struct sleeper sleeper;
};

/* Announces the target's threads that `ledger`, which may be NULL, does not know, with the stacks
 * of as many sleepers as the budget allows. */
void inquiry_scan(struct inquiry *inquiry, const struct target *target, const struct ledger *ledger,
                  uint64_t looking_budget);

/* Tells the stack that a thread had at `time`, if its number of time slices is still the same. */
void inquiry_look_back(struct inquiry *inquiry, struct task task, uint64_t time,
                       uint32_t time_slices);

/* Reports as ended the threads that are no longer the target's. */
void inquiry_drop_leavers(struct inquiry *inquiry, const struct target *target,
                          const struct ledger *ledger);

/* Stops after about `budget`, so that a large target cannot keep the recorder busy. */
void inquiry_answer(struct inquiry *inquiry, struct ledger *ledger, uint64_t until,
                    uint64_t budget);

void inquiry_free(struct inquiry *inquiry);
