/*
 * A process that writes adjacent segments as one coarser segment, or as a rollup, into the
 * workdir's draft. It changes nothing else, so it can be killed at any moment, and its memory goes
 * when it does.
 */
#pragma once

#include <sys/types.h>

#include "rollup_plan.h"

/* The segments that the draft replaces. It leaves out those that would make it too large. */
struct merge_result {
    uint32_t first, last;
    uint64_t begin, bytes;
    char failure[160]; /* empty unless something went wrong; a lack of room is no trouble */
};

struct merge {
    pid_t pid; /* 0 unless it is running */
    int report;
    unsigned level;
    uint32_t first;            /* the first segment that it was given */
    struct kept_rollup rollup; /* that it makes; all zeroes if it merges */
};

/* False, with errno, if it could not be started. */
bool merge_start(struct merge *merge, int directory, const segment_list *segments,
                 struct merge_plan plan, uint64_t most_bytes);

bool merge_start_rollup(struct merge *merge, int directory, const struct rollup_plan *plan,
                        uint64_t most_bytes);

/* Whether it has ended. If so, `result` names no segment after a failure. */
bool merge_has_ended(struct merge *merge, bool waits, struct merge_result *result);

void merge_abandon(struct merge *merge);
