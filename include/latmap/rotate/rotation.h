/* Keeps a workdir under a size while it is recorded. docs/long-recordings.md has the rules. */
#pragma once

#include "latmap/store/writer.h"

struct rotation;

/*
 * Takes charge of the segments that `writer` is about to put into the empty `directory`, and
 * borrows both. It acts only within the writer's flushes, and never waits there for a merge.
 * One that fails leaves a warning in `recording`.
 */
struct rotation *rotation_new(int directory, uint64_t max_size, struct store_writer *writer,
                              struct recording *recording);

/* Waits for the merge that is running, and starts the next. False if none was running. */
bool rotation_await_merge(struct rotation *rotation);

/* The size of the segments that are kept. */
uint64_t rotation_bytes(const struct rotation *rotation);

/* Abandons a merge that is still running. */
void rotation_free(struct rotation *rotation);
DEFINE_CLEANUP(rotation)
