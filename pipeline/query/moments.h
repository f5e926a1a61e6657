/* Times as people type them after --from and --to. */
#pragma once

#include "model/time_range.h"

/*
 * A time since the start (2.5s) or before the end (-5m), a time of day, or a date with or without
 * one. Without a zone it is local. `flag` is for the error.
 */
MUST_CHECK struct error *moment_parse(const char *flag, const char *text, struct moment *moment);

static inline bool moment_needs_extent(const struct moment *moment)
{
    return moment->kind == MOMENT_BEFORE_END || moment->kind == MOMENT_TIME_OF_DAY;
}

/* "12.5 s", or in a long recording a date and time in UTC. The caller frees it. */
char *phrase_moment(const struct recording *recording, uint64_t time);

/* What the inputs cover: in UTC, or if they do not know that, since their start. */
struct extent_in_time {
    uint64_t begin, end;
    bool is_utc;
};

/* Makes one of the other kinds of a moment that needs the extent. */
MUST_CHECK struct error *moment_settle(const char *flag, struct extent_in_time extent,
                                       struct moment *moment);
