/* Writes rows as segments. docs/workdir.md has the format. */
#pragma once

#include "latmap/store/recording.h"
#include "latmap/store/rows.h"

struct store_writer;

/*
 * A writer borrows its descriptor, `catalog` and `recording`. Each flush of its sink is in the file
 * when it returns, with the notes and task names of that moment.
 */
struct store_writer *store_writer_to_directory(int directory, const struct catalog *catalog,
                                               const struct recording *recording);
struct store_writer *store_writer_to_stream(int descriptor, const struct catalog *catalog,
                                            const struct recording *recording);

struct sink *store_writer_sink(struct store_writer *writer);

/* A new segment begins once the current one is this long or this large. */
void store_writer_set_segment_limits(struct store_writer *writer, uint64_t span, uint64_t bytes);

/* While a stream takes nothing, `gives_up` is asked each second whether to fail instead. */
void store_writer_set_patience(struct store_writer *writer, bool (*gives_up)(void));

uint64_t store_writer_bytes_written(const struct store_writer *writer);

/* Marks the recording complete. Call it after the last flush. */
MUST_CHECK struct error *store_writer_finish(struct store_writer *writer);

void store_writer_free(struct store_writer *writer);
DEFINE_CLEANUP(store_writer)
