/* Has the server add up the selected minutes. What comes back does not grow with their number. */
#pragma once

#include "site_reader.h"

/* Low enough that adding two sums cannot overflow. */
#define LARGEST_SUM (UINT64_C(1) << 62)

/* The minutes that are read, and the steps of time in which they are summed. */
struct fleet_scope {
    struct clickhouse *server;
    char *condition;       /* on the table of minutes; it leaves out replaced rows */
    struct time_range utc; /* what those minutes cover */
    uint64_t origin, step; /* both whole minutes; the first step may begin before `utc` */
};

static inline uint32_t scope_step_count(const struct fleet_scope *scope)
{
    return (uint32_t)((scope->utc.to - 1 - scope->origin) / scope->step + 1);
}

struct fleet_sum {
    uint32_t step;
    union detail detail;
    uint64_t site;
    struct measures measures;
};

typedef ARRAY(struct fleet_sum) fleet_sums;

/* Ordered by step. Without `has_lengths`, stacks come without bands, count and longest. */
MUST_CHECK struct error *fleet_sums_fetch(const struct fleet_scope *scope, enum sum_set set,
                                          bool has_lengths, struct site_reader *sites,
                                          fleet_sums *sums);

struct stored_part {
    uint64_t site, length;
    union detail detail;
};

struct stored_request {
    uint32_t step;
    uint64_t start_utc, latency, site;
    ARRAY(struct stored_part) parts;
};

typedef ARRAY(struct stored_request) stored_requests;

MUST_CHECK struct error *fleet_slowest_fetch(const struct fleet_scope *scope,
                                             struct site_reader *sites, stored_requests *slowest);
void stored_requests_free(stored_requests *requests);
