/* What keeps each thread from taking more work, and where threads queue for locks. */
#pragma once

#include "latmap/query/capacity.h"

/* A queue persists if this many wait, on average, for at least half of the time. */
#define QUEUE_LENGTH 0.5

struct occupancy {
    uint64_t occupied;
    uint64_t unexplained, contended, presumed;
    string_id unexplained_site; /* the longest of those waits */
    string_id presumed_site;    /* see struct pool */
    uint32_t lock;              /* the longest contended, as an index into the locks */
};

/* By thread_id; the caller frees the array. Adds the locks, unsorted, and the inputs' waits. */
struct occupancy *occupancy_find(const struct profile *profile, struct capacity *capacity);

/* Adds the pools. */
void pools_gather(const struct profile *profile, const struct occupancy *threads,
                  struct capacity *capacity);
