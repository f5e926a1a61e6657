/* Samples of the clock, of counters, and of the events that -e named. */
#pragma once

#include "state.h"

/* These take EVENT_SAMPLE. `task` may be NULL in the first, for a thread that is new. */
bool samples_are_wanted(const struct ledger *ledger, const struct ledger_task *task,
                        const struct event *event);
void samples_add(struct ledger *ledger, struct ledger_task *task, const struct event *event);

/* These take EVENT_COUNT, which tells no state and so never touches a thread's time. */
struct stack_request samples_count_request(const struct ledger *ledger, const struct event *event);
void samples_add_count(struct ledger *ledger, const struct event *event);

/* See ledger_add_unsampled. */
void samples_add_unsampled(struct ledger *ledger, uint64_t time, counter_id counter, uint64_t value,
                           stack_id stack);

/* For an EVENT_TASK. */
void samples_add_task(struct ledger *ledger, const struct event *event);
