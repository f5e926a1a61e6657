/*
 * `record --push`. Each minute a child sends what the workdir holds and the store lacks, so the
 * recorder never waits for a store, and keeps nothing for it.
 */
#pragma once

#include "compact/long_batches.h"
#include "remote/address.h"

struct background_push;

/* Borrows its arguments. `long_batches` may be NULL, and `name` is the workdir's, for messages. */
struct background_push *background_push_new(const struct address *address, int directory,
                                            const char *name, const struct recording *recording,
                                            const struct long_batches *long_batches);

/* It is to be flushed after the workdir's writer. */
struct sink *background_push_sink(struct background_push *push);

/* Once the workdir is complete: sends the rest, within a few seconds, or says how to. */
void background_push_finish(struct background_push *push, bool was_asked_to_end);

void background_push_free(struct background_push *push);
