/* Two profiles side by side: what grew, what shrank, and what is only noise. */
#pragma once

#include "analysis/requests/request_sums.h"
#include "paired_sums.h"
#include "query/profile.h"

enum basis {
    BASIS_SECOND,
    BASIS_OPERATION,
    BASIS_SHARE, /* percent of all that was recorded */
    BASIS_REQUEST,
};

struct run_stack {
    double variance; /* of its time; 0 if it has no samples of its own */
    enum part part;
    path_id site; /* its path up to the last frame of the program's own code */
};

/* One of the two inputs. */
struct run {
    const char *name; /* borrowed */
    struct profile *profile;
    struct run_stack *stacks; /* as in the profile */
    double operations;        /* 0 if not known */
    /* Both need request_sums_analysis. */
    const struct listener_sums *requests; /* NULL if none were timed */
    bool has_untimed_traffic;
    bool is_part; /* of the same input as the other run, so it leaves that one's time out */
};

extern const struct analysis_ops variance_analysis;

/* Takes over a profile that has variance_analysis. */
void run_set_profile(struct run *run, struct profile *profile);
/* Frees the stacks and paths, which a comparison has copied. The totals and notes stay. */
void run_drop_stacks(struct run *run);
void run_free(struct run *run);

struct paired_function {
    string_id name;
    uint32_t kind; /* enum frame_kind */
    struct paired_sums own, total;
};

struct comparison {
    const struct run *runs; /* borrowed, by side */
    /*
     * The stacks of both, under names that mean the same in both. It has a thread for each group,
     * and a stack's time is in proportion to the larger of its two. Its notes are the comparison's.
     */
    struct profile *merged;
    struct sums_array stacks; /* as in `merged` */
    path_id *sites;           /* likewise: see struct run_stack */
    struct table functions;
    struct paired_sums total;

    enum basis basis;
    double scales[SIDE_COUNT]; /* from a time to ms (or samples) on the basis, or to percent */
    double truncated_shares[SIDE_COUNT];
    double least_weights[SIDE_COUNT];
    bool is_exact[SIDE_COUNT]; /* as in struct measurement */
    bool has_ratio;            /* both have the same one */
    bool has_unlike_kernels;   /* one has no kernel frames, or those of another release */
    double threshold;          /* in standard errors */
};

void comparison_free(struct comparison *comparison);
DEFINE_CLEANUP(comparison)

struct change {
    double before, after;
    int direction; /* 1 or -1 if it grew or fell beyond the noise, else 0 */
};

/* Normalised. */
struct change comparison_change(const struct comparison *comparison, const struct paired_sums *sums,
                                enum part part);

/* The larger of the two sides, normalised. */
double comparison_larger(const struct comparison *comparison, const struct paired_sums *sums,
                         enum part part);

/* The same for one of the merged stacks. */
double comparison_stack_width(const struct comparison *comparison, uint32_t index, enum part part);

/* On-CPU and waiting time together. It has a direction if either has that one. */
struct change comparison_work(const struct comparison *comparison, const struct paired_sums *sums);

/* CPI or the chosen ratio. A side with too few samples is NAN. */
struct change comparison_ratio(const struct comparison *comparison, const struct paired_sums *sums);

/* The requests of both runs: their rate, and their latency in ms. */
struct request_changes {
    struct change per_second, p50, p99;
};

/* False unless both runs have requests. */
bool comparison_requests(const struct comparison *comparison, struct request_changes *changes);

/* By path_id, the sums of the stacks that pass through it. `to_sites` ends each at its site. */
struct sums_array comparison_path_sums(const struct comparison *comparison, bool to_sites);
