/* A set of one minute's sums, and how it is bounded. */
#pragma once

#include "fleet_schema.h"

struct site_sum {
    struct site_sum_key {
        struct site site;
        union detail detail;
    } key;
    struct measures measures;
};

/* `set` is a table of struct site_sum. */
void site_sums_add(struct table *set, struct site site, union detail detail, struct measures more);

struct thinning {
    bool is_of_parts;
    size_t most; /* of running time, of waits, of each event, or of requests' parts */
    uint64_t seed;
    const number_list *order; /* from stack_order_update */
};

/*
 * A sample of the set, in the order of sites. The sum of each thread and state, or of each listener
 * and latency band, stays exact. So does that of each site, unless they are many.
 */
struct table site_sums_thin(const struct table *set, struct thinning how);
