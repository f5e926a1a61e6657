/* Which segments to merge next, and how coarsely. */
#pragma once

#include <stdbool.h>

#include "downsampler.h"

#define LAST_LEVEL 5 /* 0 is as recorded */
#define MINUTE_LEVEL 2

extern const struct coarseness compaction_levels[LAST_LEVEL + 1];

/* Sizes count whole blocks of the file system, as du does. */
#define DISK_BLOCK (4 * KIB)

struct kept_segment {
    uint32_t number;
    unsigned level;
    uint64_t begin, until, bytes;
    bool is_full;  /* no more can be merged into it */
    bool is_stuck; /* it could not be merged */
};

typedef ARRAY(struct kept_segment) segment_list;

/* How --max-size is divided. */
struct budget {
    uint64_t merge;   /* the most that a merge writes, which is always kept free for it */
    uint64_t kept;    /* the rest, for all segments */
    uint64_t segment; /* a segment ends once it is this large */
};

struct merge_plan {
    size_t first, count;
    unsigned level;
};

struct budget budget_of(uint64_t max_size);

uint64_t size_on_disk(uint64_t bytes);

bool merge_is_due(struct budget budget, uint64_t used);

/* `ended` is oldest first, and `used` counts the open segment too. The count is 0 for no merge. */
struct merge_plan merge_plan_choose(const segment_list *ended, struct budget budget, uint64_t used,
                                    uint64_t start_utc);
