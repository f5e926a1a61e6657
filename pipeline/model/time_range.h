/* Ranges of time: as a user gives them, and in a recording's own clock. */
#pragma once

#include "base/error.h"
#include "recording.h"

struct moment {
    enum {
        MOMENT_UNSET,
        MOMENT_SINCE_START,
        MOMENT_UTC,
        /* These two become one of the others before any input is read. */
        MOMENT_BEFORE_END,
        MOMENT_TIME_OF_DAY,
    } kind;
    uint64_t nanoseconds;
    const char *text; /* as it was typed */
};

/* Since the recording's start; `to` is not part of it. */
struct time_range {
    uint64_t from, to;
};

/* Fails if the recording cannot tell when these moments were. An unset one is no limit. */
MUST_CHECK struct error *time_range_resolve(struct moment from, struct moment to,
                                            const struct recording *recording,
                                            struct time_range *range);
