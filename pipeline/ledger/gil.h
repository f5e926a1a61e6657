/*
 * A thread waits for Python's GIL with a timeout, so the kernel shows a timer as its waker. What it
 * waited for is the thread that held the GIL meanwhile.
 */
#pragma once

#include "state.h"

/* For each sample of the clock. */
void gil_note_sample(struct ledger *ledger, const struct ledger_task *task,
                     const struct event *event);

/* The waker to give to a wait that has its stack: the holder, or the one that it has. */
waker_id gil_waker_of(struct ledger *ledger, const struct ledger_task *task,
                      const struct wait *wait);
