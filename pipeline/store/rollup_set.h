/*
 * A rollup stands for the segments of ten minutes, an hour or a day, in fewer and longer batches.
 * Where one is missing, damaged or stale, smaller ones or the segments are read.
 */
#pragma once

#include "model/time_range.h"
#include "segment_set.h"
#include "workdir.h"

struct rollup_file {
    struct rollup_name name;
    struct file_extent extent;
    size_t first, end; /* the segments that it stands for, by index in their set */
};

/* By where they begin, and the longest first. */
typedef ARRAY(struct rollup_file) rollup_set;

/* Those whose segments are all there. If there may be any, it measures the segments. */
rollup_set rollup_set_find(int directory, struct segment_set *segments);

void rollup_set_free(rollup_set *rollups);

/*
 * The period, in seconds, of the longest rollups that are to be read for this range; 0 for none.
 * It keeps the most detail for which no more than about `budget` bytes are read.
 */
uint32_t rollup_set_choose(const rollup_set *rollups, const struct segment_set *segments,
                           struct time_range range, uint64_t budget, bool summary_suffices);

static inline bool rollup_is_inside(const struct rollup_file *rollup, struct time_range range)
{
    return range.from <= rollup->extent.begin && rollup->extent.until <= range.to;
}

/* Opens it at its start, or at its digest. -1 unless all from there on is intact. */
int rollup_open(int directory, const struct rollup_file *rollup, bool only_digest);
