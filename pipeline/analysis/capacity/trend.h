/* Whether a daily figure grows, beyond its scatter and its weekly cycle. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* With fewer, some day of the week is seen only once, and a busy one could pass for growth. */
#define TREND_LEAST_DAYS 14

struct daily_value {
    uint32_t day; /* since 1970 */
    double value;
};

struct trend {
    enum trend_kind {
        TREND_TOO_SHORT,
        TREND_UNCLEAR, /* the slope's range takes in 0 */
        TREND_STEP,    /* it changed at once, on `step_day` */
        TREND_FALLING,
        TREND_RISING,
    } kind;
    double slope, slope_low, slope_high; /* for each day, with 99% confidence; NAN if too short */
    double middle;                       /* the mean of the days */
    double level;                        /* there, for the busiest day of the week */
    uint32_t step_day;
};

/* `values` is in order of time. */
struct trend trend_fit(const struct daily_value *values, size_t count);
