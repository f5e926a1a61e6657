/* A profile's time by function name. */
#pragma once

#include "query/profile.h"

struct function_sums {
    uint64_t time[STATE_COUNT];
    uint64_t idle; /* the part of `time` that causes.h calls idleness */
    struct ratio_counts counts;
};

struct function {
    string_id name;
    uint32_t kind; /* enum frame_kind */
    /* A function that recurses counts once in `total`. */
    struct function_sums own, total;
    struct function_sums with_kernel; /* `own`, and what the kernel did at its call */
};

/* By own running time, largest first. The caller frees `items`. */
typedef ARRAY(struct function) function_ranking;

function_ranking rank_functions(const struct profile *profile);
