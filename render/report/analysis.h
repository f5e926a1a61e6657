/* The figures behind a report, worked out once for its findings, its sections and its JSON. */
#pragma once

#include "analysis/capacity/days.h"
#include "analysis/capacity/headroom.h"
#include "analysis/requests/tail.h"
#include "analysis/summary/functions.h"
#include "analysis/waits/stretches.h"
#include "analysis/waits/waits.h"
#include "render/writers.h"

/* Running time in the kernel, by the function that entered it. */
struct kernel_entry {
    string_id name;
    uint64_t time;
};

struct analysis {
    const struct profile *profile;
    struct capacity *capacity; /* NULL without a time base, and so is the next */
    struct headroom *headroom;
    ARRAY(struct headroom *) headroom_by_input;
    struct days days;
    double operations; /* by --ops, or else the requests; or 0 */
    bool operations_are_requests;
    struct operation_costs costs;        /* NAN where they cannot be told */
    struct operation_costs rates;        /* the same for requests, of which only the rates hold */
    const struct request_sums *requests; /* NULL if there are none */
    struct tail tail;
    function_ranking functions;
    uint64_t in_kernel;
    ARRAY(struct kernel_entry) kernel_entries; /* largest first */
    struct waits waits;
    /* These add up to all off-CPU time. `unexplained` has neither a stack nor a rule. */
    uint64_t idle, waiting, unexplained;
    /* Where `waiting` is, largest first. The run queue is one site, wherever threads joined it. */
    ARRAY(struct wait_site) waiting_sites;
    stretch_ranking stretches;
};

struct analysis analyse(const struct profile *profile, const struct output_options *options);
void analysis_free(struct analysis *analysis);

/* A sentence, or NULL if there is a figure. */
const char *why_headroom_is_unknown(const struct analysis *analysis);

/* Several inputs add up as their CPU time does. NAN without a time base. */
double requests_per_second(const struct analysis *analysis, uint64_t count);

/* NULL if it is not known. */
const struct limit *first_limit_of(const struct analysis *analysis, uint32_t input);

/* By own or by total running time. Equals go by name, so that a copy of an input reads the same. */
void sort_functions(function_ranking *functions, const struct profile *profile, bool by_total);

/* Counted from 1, in the order given. */
uint32_t input_of_thread(const struct profile *profile, thread_id thread);

static inline bool has_several_inputs(const struct analysis *analysis)
{
    return analysis->capacity && analysis->capacity->inputs.count > 1;
}

/* 0 for the empty path. */
static inline string_id leaf_name(const struct profile *profile, path_id path)
{
    return path == PATH_EMPTY ? 0 : paths_at(&profile->paths, path)->key.name;
}
