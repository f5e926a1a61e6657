/* Time stays under the name that spent it: a thread has an entry in the catalog for each name. */
#pragma once

#include "state.h"

/* For EVENT_COMM. An exec also gives the process a new entry, for its new title. */
void names_change(struct ledger *ledger, struct ledger_task *task, const struct event *event);

/* A runtime may have a longer name for a thread than the kernel, or the only one. */
bool names_wants_runtimes(const struct ledger_task *task, const struct event *event);
void names_take_runtimes(struct ledger *ledger, struct ledger_task *task,
                         const struct event *event);
