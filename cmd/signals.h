/* The recorder takes its signals from a descriptor, so that none can cut a write short. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "latmap/base/error.h"

struct signals {
    int descriptor;
    sigset_t earlier_mask;
};

MUST_CHECK struct error *signals_open(struct signals *signals);

/* Takes all that are waiting. True if one of them asks us to end. */
bool signals_ask_to_end(const struct signals *signals);

/* The same, but leaves them waiting. */
bool signals_want_to_end(void);
