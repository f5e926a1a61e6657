/* By what factor load can grow before something saturates. NAN is what cannot be told. */
#pragma once

#include "latmap/query/capacity.h"

/* Less room than this is within the error of the prediction. */
#define SATURATED_FACTOR 1.1

enum limit_kind {
    LIMIT_CPUS,
    LIMIT_QUOTA,
    LIMIT_THREAD,
    LIMIT_POOL,
    LIMIT_LOCK,
};

/* "cpus", "quota", "thread", "pool", "lock". */
const char *limit_kind_name(enum limit_kind kind);

struct limit {
    enum limit_kind kind;
    uint32_t input;
    char *name;     /* "CPUs", "quota", "thread worker", "pool worker-N", "lock in commit" */
    char *evidence; /* the figures behind the factor, as a phrase: "0.60 of 2.00 cores in use" */
    double factor;  /* at least 1 */
    bool is_queued; /* work already queues for it, so the factor is 1 */
};

struct headroom {
    double factor;              /* that of the first limit; NAN if it cannot be told */
    char *why_unknown;          /* a sentence if the factor is NAN, else NULL */
    char *condition;            /* a clause that the factor stands or falls with, or NULL */
    ARRAY(struct limit) limits; /* queues first, then by factor, rising */
    ARRAY(char *) assumptions;  /* whole sentences */
};

/* The caller owns the result. */
struct headroom *headroom_new(const struct profile *profile, const struct capacity *capacity);

void headroom_free(struct headroom *headroom);
DEFINE_CLEANUP(headroom)

struct operation_costs {
    double rate;           /* operations a second, as recorded */
    double cpu_ms;         /* for each operation */
    double wait_ms;        /* likewise, idleness aside */
    double highest_rate;   /* rate times headroom */
    double cores_per_1000; /* for 1,000 operations a second */
};

/* `operations` were done in the selected range, by all inputs together. */
struct operation_costs operation_costs(const struct capacity *capacity,
                                       const struct headroom *headroom, double operations);
