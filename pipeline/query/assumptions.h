/* The words that go with a figure for headroom. */
#pragma once

#include "latmap/query/headroom.h"

/* A pool's load is uneven if its busiest thread has this much more than the mean. */
#define UNEVEN_LOAD 1.25

static inline bool pool_is_even(const struct pool *pool)
{
    return pool->worker_count > 1 && pool->busiest_share <= UNEVEN_LOAD * pool->workers_share;
}

/* For a headroom that has its factor. */
void assumptions_add(const struct profile *profile, const struct capacity *capacity,
                     struct headroom *headroom);

/* "'app' is idle when it waits in call_db (89% of its time)", or NULL. The caller frees it. */
char *assumptions_condition(const struct profile *profile, const struct capacity *capacity);
