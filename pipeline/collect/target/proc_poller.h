/* Answers the ledger's queries from /proc, as events in the stream. */
#pragma once

#include "collect/rings/stream.h"
#include "ledger/ledger.h"
#include "proc_stack.h"
#include "symbol/runtime/runtimes.h"
#include "target.h"

/* The caller sets the first three. */
struct proc_poller {
    struct stream *stream;
    size_t stack_copy;
    struct runtimes *runtimes;
    struct buffer runtime_pieces; /* the sleeper's */
    uint64_t deadline;            /* of the current round */
    struct sleeper sleeper;
};

/* Announces the target's threads that `ledger`, which may be NULL, does not know, with the stacks
 * of as many sleepers as the budget allows. Returns whether there were any. */
bool proc_poller_scan(struct proc_poller *proc_poller, const struct target *target,
                      const struct ledger *ledger, uint64_t looking_budget);

/* Tells the stack that a thread had at `time`, if its number of time slices is still the same. */
void proc_poller_look_back(struct proc_poller *proc_poller, struct task task, uint64_t time,
                           uint32_t time_slices);

/* Reports as ended the threads that are no longer the target's. */
void proc_poller_drop_leavers(struct proc_poller *proc_poller, const struct target *target,
                              const struct ledger *ledger);

/* Stops after about `budget`, so that a large target cannot keep us busy, and is then false. */
bool proc_poller_answer(struct proc_poller *proc_poller, struct ledger *ledger, uint64_t until,
                        uint64_t budget);

void proc_poller_free(struct proc_poller *proc_poller);
