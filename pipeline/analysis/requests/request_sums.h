/* The requests in the selected range: their latencies, the slowest, and what they spent time on. */
#pragma once

#include "query/profile.h"

#define SLOWEST_REQUESTS 10

/* A quarter of a doubling in latency. */
#define BANDS_PER_STRATUM 4
#define STRATUM_COUNT (LATENCY_BAND_COUNT / BANDS_PER_STRATUM + 1)

struct listener_sums {
    string_id address;
    struct latency_histogram latencies;
    uint64_t measured, untimed_connections;
    struct latency_histogram withdrawn; /* `latencies` lacks these once the last input has ended */
};

/* What a part of a request was spent on. It names no thread, so threads may merge. */
struct request_activity {
    uint32_t phase, state;
    stack_id stack;
    string_id waker_name;
    stack_id waker_stack;
};

struct activity_time {
    struct activity_time_key {
        uint32_t stratum;
        struct request_activity activity;
    } key;
    double time;
};

typedef ARRAY(struct activity_time) activity_list;

struct slow_request {
    uint64_t start, latency, queued;
    uint32_t tid, input;
    string_id listener;
    activity_list parts;
};

struct request_sums {
    struct consumer consumer;
    struct listener_sums all;
    ARRAY(struct listener_sums) listeners; /* the busiest first */
    ARRAY(struct slow_request) slowest;    /* the slowest first */
    /* Of the requests that were explained, each times the number that it stands for. */
    double counts[STRATUM_COUNT];
    struct table activities;

    struct table by_address; /* the listeners, until the last input has ended */
    const struct selection *selection;
    struct catalog *catalog;
    const struct recording *recording;
};

extern const struct analysis_ops request_sums_analysis;

/* NULL if the profile has neither requests nor connections that could not be timed. */
const struct request_sums *profile_requests(const struct profile *profile);
