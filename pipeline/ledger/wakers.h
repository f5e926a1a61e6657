/* What ended a wait. */
#pragma once

#include "account.h"

/* From an EVENT_WAKE that has a stack. */
waker_id waker_of(struct ledger *ledger, const struct event *event);
