/* Which rollup to make next, and of what. store/rollup_set.h says how they are read. */
#pragma once

#include "merge_plan.h"
#include "store/workdir.h"

struct kept_rollup {
    struct rollup_name name;
    uint64_t begin, until;
    uint64_t bytes; /* 0 if it was tried in vain */
};

typedef ARRAY(struct kept_rollup) rollup_list;

struct rollup_plan {
    struct kept_rollup rollup;
    uint32_t first; /* the number of its first segment */
    struct coarseness coarseness;
    rollup_names inputs; /* one of 0 seconds is a segment */
    uint64_t input_bytes;
};

/* The shortest that is missing for a period that is over. No inputs if there is none. */
struct rollup_plan rollup_plan_choose(const segment_list *ended, const rollup_list *made,
                                      uint64_t start_utc, uint64_t least_bytes);

void rollup_plan_free(struct rollup_plan *plan);

/* Whether segments still begin and end where it does, and are not all as coarse by now. */
bool rollup_serves(const struct kept_rollup *rollup, const segment_list *ended);
