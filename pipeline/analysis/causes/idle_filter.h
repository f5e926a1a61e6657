/* --hide-idle. Idleness is known only once all requests are, so it is dropped last. */
#pragma once

#include "query/profile.h"

/* After the causes and the held waits, and before any other. */
extern const struct analysis_ops idle_filter_analysis;
