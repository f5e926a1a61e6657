/* Counts a live recording's time by state, its waits by cause and its requests, as a report would.
 */
#pragma once

#include "metrics.h"

struct metric_counters;

/* Borrows its arguments. Of `selection` it uses the rules. It updates `counts` at each flush. */
struct metric_counters *metric_counters_new(const struct catalog *catalog,
                                            const struct recording *recording,
                                            const struct selection *selection,
                                            struct metric_counts *counts);

struct sink *metric_counters_sink(struct metric_counters *counters);

void metric_counters_free(struct metric_counters *counters);
