/* Cuts one workdir into the two sides of a comparison. */
#pragma once

#include "comparison.h"
#include "model/time_range.h"

struct split {
    struct moment from[SIDE_COUNT], to[SIDE_COUNT];
    char *names[SIDE_COUNT];
};

/*
 * Cuts the range at `at`, or if that is unset at its last deploy, or else its last restart. The
 * moments must be settled.
 */
MUST_CHECK struct error *split_find(const char *path, struct moment from, struct moment at,
                                    struct moment to, struct split *split);

void split_free(struct split *split);
