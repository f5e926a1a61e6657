/* Keeps a workdir under a size while it is recorded, and makes its rollups. docs/always-on.md has
 * the rules. */
#pragma once

#include "store/writer.h"

/* Less is read in a few milliseconds, and needs no rollup. */
#define ROLLUP_LEAST_BYTES (256 * KIB)

struct compactor;

/*
 * Takes charge of the segments in `directory` and of those that `writer` is about to add, and
 * borrows both. It acts only within the writer's flushes, and never waits there for a merge.
 * One that fails leaves a warning in `recording`.
 */
struct compactor *compactor_new(int directory, uint64_t max_size, struct store_writer *writer,
                                struct recording *recording);

/*
 * The same, for a limit that the user did not choose and that few recordings come near. Until the
 * first merge is due, the workdir is like one without a limit.
 */
struct compactor *compactor_new_by_default(int directory, uint64_t max_size,
                                           struct store_writer *writer,
                                           struct recording *recording);

/* In place of ROLLUP_LEAST_BYTES. */
void compactor_roll_up_from(struct compactor *compactor, uint64_t least_bytes);

/* Whether the segments that have ended are all still there. */
MUST_CHECK struct error *compactor_check_segments(const struct compactor *compactor);

/* The size of the segments and rollups that are kept. */
uint64_t compactor_bytes(const struct compactor *compactor);

/* Abandons a merge that is still running. */
void compactor_free(struct compactor *compactor);
DEFINE_CLEANUP(compactor)

/* For a workdir that is complete. It waits for each. */
void compactor_make_rollups(const char *path, uint64_t start_utc, uint64_t least_bytes);
