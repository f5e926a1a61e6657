/* Reads the sum of a fleet's minutes from ClickHouse, as the rows of one recording. */
#pragma once

#include "clickhouse.h"
#include "model/labels.h"
#include "model/rows.h"

/* The server may take long over a year of a large fleet. */
#define READ_PATIENCE 600

struct fleet_request {
    const struct labels *labels;
    struct moment from, to;
    uint32_t input; /* goes into every task_key */
    bool needs_lengths, needs_time_axis;
    bool is_for_report; /* which has a row for each host, and for each day */
};

/* In nanoseconds since 1970, of the minutes that have these labels. It is an error if none has. */
MUST_CHECK struct error *fleet_extent(struct clickhouse *server, const struct labels *labels,
                                      struct time_range *utc);

MUST_CHECK struct error *fleet_read(struct clickhouse *server, const struct fleet_request *request,
                                    struct catalog *catalog, struct recording *recording,
                                    struct sink *sink);
