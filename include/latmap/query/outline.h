/*
 * A profile for the closing summary, in bounded memory however long the recording is. Its sums are
 * exact. But past a thousand threads, those of one name merge, and whenever the source forgets its
 * names only the largest stacks are carried on.
 */
#pragma once

#include "latmap/query/profile.h"
#include "latmap/store/rows.h"

struct outline;

/* Borrows both. */
struct outline *outline_new(const struct catalog *catalog, const struct recording *recording);

struct sink *outline_sink(struct outline *outline);

/* The caller owns the profile. After this the outline can only be freed. */
MUST_CHECK struct error *outline_finish(struct outline *outline, struct profile **profile);

void outline_free(struct outline *outline);
