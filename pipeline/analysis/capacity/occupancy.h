/* What keeps each thread from taking more work, and where threads queue for locks. */
#pragma once

#include "capacity_figures.h"
#include "thread_waits.h"

/* A queue persists if this many wait, on average, for at least half of the time. */
#define QUEUE_LENGTH 0.5

struct occupancy {
    uint64_t occupied, contended;
    uint64_t for_clients;     /* as in struct thread_waits */
    uint64_t unsettled;       /* in waits that may be work or idleness */
    string_id unsettled_site; /* the longest of those waits */
    string_id idle_site;      /* its longest idle wait, or failing that its longest unsettled one */
    enum thread_role role;
    const struct runtime_traits *runtime; /* NULL for a helper, or if none is known */
    uint64_t process_running;
    bool is_background; /* there are requests, and it has no part in them */
    double held;        /* as in struct serving_thread */
    uint32_t lock;      /* the longest contended, as an index into the locks */
};

/* By thread_id; the caller frees the array. Adds the locks, unsorted, and the inputs' waits. */
struct occupancy *occupancy_find(const struct profile *profile, struct capacity *capacity);

/* Adds the pools, and uses up `threads`. */
void pools_gather(const struct profile *profile, struct occupancy *threads,
                  struct capacity *capacity);
