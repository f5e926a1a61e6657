/* Sums the selected range as a fleet's store keeps it: by the names of threads, and without time.
 */
#pragma once

#include "query/profile.h"
#include "site_sums.h"

struct kept_request {
    string_id listener;
    struct request request;
};

/* Once the query has finished, each thread in it is the first of its name and title. */
struct minute_sums {
    struct consumer consumer;
    const struct selection *selection;
    struct catalog *catalog;
    const struct recording *recording;
    struct table sets[SET_COUNT];       /* of struct site_sum */
    ARRAY(struct kept_request) slowest; /* the slowest first */
};

extern const struct analysis_ops minute_sums_analysis;

static inline const struct minute_sums *profile_minute_sums(const struct profile *profile)
{
    return PROFILE_ANALYSIS(profile, &minute_sums_analysis, struct minute_sums);
}
