/* A long recording day by day, and where that leads. Days are UTC's. NAN is what cannot be told. */
#pragma once

#include "headroom_figures.h"
#include "trend.h"

/* A date is given no further ahead than this many times the days behind it. */
#define FORECAST_REACH 4

struct day {
    uint32_t number; /* since 1970 */
    uint64_t recorded;
    bool is_whole; /* nine tenths of it were recorded */
    double cores_mean, cores_peak;
    uint64_t peak_utc;       /* when its busiest period began */
    double requests, cpu_ms; /* the latter for each */
};

struct forecast {
    enum forecast_kind {
        FORECAST_NO_GROWTH, /* the trend's kind says why */
        FORECAST_NO_LIMIT,
        FORECAST_REACHED,
        FORECAST_DISTANT,
        FORECAST_DATE,
    } kind;
    uint32_t horizon;               /* the last day that it may speak of */
    uint32_t day, earliest, latest; /* 0 if not known, or beyond the horizon */
};

struct days {
    ARRAY(struct day) days; /* from the first to the last, with those that were not recorded */
    size_t whole_count;
    uint64_t period;      /* of a peak: an hour, unless time was merged further */
    uint64_t first_utc;   /* of the first period */
    ARRAY(double) cpu_ms; /* of a request, in each period */
    double cores_limit;   /* what it would use once the headroom is gone */
    double least_limit;   /* what that is at least */
    struct trend trend;   /* of the whole days' peaks */
    struct forecast forecast;
};

/* Empty unless the profile is of one input, over a day or more. A fleet has the others NULL. */
struct days days_of(const struct profile *profile, const struct capacity *capacity,
                    const struct headroom *headroom);

void days_free(struct days *days);
