/* Samples of the events that -e named. They tell no state, so they never touch a thread's time. */
#pragma once

#include "account.h"

void counts_add(struct ledger *ledger, const struct event *event);
