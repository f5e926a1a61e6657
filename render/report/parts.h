/* The parts of a report. Each adds nothing where it has nothing to say, and blank columns are
 * dropped. */
#pragma once

#include "analysis.h"
#include "render/document/document.h"

typedef void report_part(struct document *document, const struct analysis *analysis);

report_part add_requests, add_tail, add_slowest;
report_part add_headroom, add_capacity, add_operations, add_inputs;
report_part add_states, add_pools, add_threads, add_counters;
report_part add_own_functions, add_total_functions, add_classes;
report_part add_causes, add_wait_sites, add_idle_sites, add_stretches;
report_part add_wakers;
report_part add_event_findings, add_event_totals, add_event_threads;

/* The findings name sections, and the first two of these also give the key figures. */
report_part add_request_findings, add_capacity_findings, add_time_findings, add_cpu_finding;

/* A prediction from so light a load says only that there is much room. */
#define DISTANT_FACTOR 20

#define LISTED_ROWS 10
#define LISTED_SITES 8

/* Whether a part is worth a row: half a percent of its whole. */
static inline bool is_notable(uint64_t part, uint64_t whole)
{
    return part && part >= whole / 200;
}

/* All of them, the headline first. */
report_part add_findings;
