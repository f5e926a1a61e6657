/* Makes rows of requests from a fleet's sums. One request stands for all of a listener and a
 * latency band. */
#pragma once

#include "fleet_sums.h"

struct sum_span {
    const struct fleet_sum *items;
    size_t count;
};

/* What one step of time has. */
struct request_step {
    uint32_t number;
    uint64_t start, span, start_utc; /* the last is that of the recording */
    struct sum_span latencies, listeners, parts;
    stored_requests slowest; /* of all steps; borrowed */
};

void fleet_requests_emit(const struct request_step *step, struct site_reader *sites,
                         struct sink *sink);
