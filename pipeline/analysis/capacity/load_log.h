/* Keeps what capacity is worked out from. It applies no selection but the range. */
#pragma once

#include "crowding.h"
#include "query/profile.h"
#include "thread_waits.h"

struct logged_input {
    string_id host, target;
    uint64_t from;          /* where seconds and slices count from */
    uint64_t start, extent; /* the part of it in the range */
    uint64_t span;          /* the same without gaps */
    uint64_t resolution;    /* about its longest slice, and at least a second */
    uint64_t utc;           /* of `start`; 0 if not known */
    uint64_t slice_length;  /* doubles as the recording grows */
    /* Running time; that which is somewhere in a long row; and the longest such row. */
    uint64_t running, blurred, longest_blur;
    uint32_t first_wait;
    bool is_unordered, follows_switches;
    struct host_metrics_row host_metrics;
    struct crowding_log crowding;
    struct recording events; /* has only the annotations */
    bool lacks_hours;        /* of requests: some traffic is not in them */
};

/* The mean number of threads in each of two states; NAN where mostly no recorder ran. */
struct second_load {
    double running, runnable;
};

typedef ARRAY(struct second_load) load_series;

struct hour_of_requests {
    struct hour_key {
        uint32_t input, hour; /* since 1970 */
    } key;
    double count;
};

struct load_log {
    struct consumer consumer;
    const struct selection *selection;
    const struct recording *recording;
    ARRAY(struct logged_input) inputs;
    ARRAY(struct logged_thread) threads; /* by thread_id */
    struct table waits, seconds, hours;

    /* Once the query has finished. */
    bool *is_chosen; /* by thread_id */
    bool leaves_threads_out, ignores_selection;
};

extern const struct analysis_ops load_log_analysis;

/* NULL unless the query ran it. */
static inline struct load_log *profile_load_log(const struct profile *profile)
{
    return PROFILE_ANALYSIS(profile, &load_log_analysis, struct load_log);
}

/* The time for which it has data, between these two times of its recording. */
uint64_t logged_time_between(const struct logged_input *input, uint64_t from, uint64_t to);

/* The shortest step that is true of every input: a second, unless time was merged or rolled up. */
uint64_t load_log_step(const struct load_log *log);

/*
 * Of the chosen threads, for each step of the input; empty if it has no time axis. Seconds count
 * from the range's start, and a last part of under half a second joins the one before. Longer
 * steps are those of UTC, as slices are.
 */
load_series load_log_series(const struct load_log *log, uint32_t input, uint64_t step);
