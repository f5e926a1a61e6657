/* A recording from its start to its end, for `latmap record` and `latmap top`. */
#pragma once

#include "options.h"

/* Returns the exit status. */
int record_run(const struct record_request *request);
