/* A URL as the input of a reading command. */
#pragma once

#include "import/input.h"
#include "query/query.h"

MUST_CHECK struct error *store_input_read(const struct query *query, const struct input_job *job);

/* In nanoseconds since 1970. */
MUST_CHECK struct error *store_input_extent(const char *url, const struct labels *labels,
                                            struct time_range *utc);
