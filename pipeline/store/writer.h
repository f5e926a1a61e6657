/* Writes rows as segments. docs/workdir.md has the format. */
#pragma once

#include "model/recording.h"
#include "model/rows.h"

#define DEFAULT_SEGMENT_SPAN (10 * MINUTE)
#define DEFAULT_SEGMENT_BYTES (64 * MIB)

struct store_writer;

/* Watches over the size of what a writer writes. */
struct segment_keeper {
    /* Before `bytes` are added to the open segment. An error fails the flush. */
    struct error *(*admit)(struct segment_keeper *keeper, uint64_t bytes);
    /* May be NULL. */
    void (*segment_ended)(struct segment_keeper *keeper, uint32_t number, uint64_t begin,
                          uint64_t until);
    /* While set, blocks tell readers that segments may be merged or dropped. */
    bool compacts;
};

/*
 * A writer borrows its descriptor, `catalog` and `recording`. Each flush of its sink is in the file
 * when it returns, with the notes and task names of that moment.
 */
struct store_writer *store_writer_to_directory(int directory, const struct catalog *catalog,
                                               const struct recording *recording);
struct store_writer *store_writer_to_stream(int descriptor, const struct catalog *catalog,
                                            const struct recording *recording);

/*
 * Writes the workdir's tail: batches from `begin`, as a segment that never ends. A flush that would
 * take it past `room` bytes fails.
 */
struct store_writer *store_writer_to_tail(int directory, uint64_t begin, uint64_t room,
                                          const struct catalog *catalog,
                                          const struct recording *recording);

struct sink *store_writer_sink(struct store_writer *writer);

/* A new segment begins with each period of this length, and once the current one is this large. */
void store_writer_set_segment_limits(struct store_writer *writer, uint64_t span, uint64_t bytes);

/* While a stream takes nothing, `gives_up` is asked each second whether to fail instead. */
void store_writer_set_patience(struct store_writer *writer, bool (*gives_up)(void));

/* Borrows it. Before the first flush. */
void store_writer_set_keeper(struct store_writer *writer, struct segment_keeper *keeper);

/*
 * Keeps disk blocks allocated ahead of the open segment, `most` bytes at most, so that it can still
 * be ended when another program fills the disk.
 */
void store_writer_allocate_ahead(struct store_writer *writer, uint64_t most);

/* For a disk that is nearly full: the open segment is the last, and gets no summary. */
void store_writer_spare_space(struct store_writer *writer);

/* Before the first flush, in a workdir that has the segments before `number`. */
void store_writer_continue(struct store_writer *writer, uint32_t number);

/* All between these two is one segment or rollup, whose blocks have `flags`. */
void store_writer_begin_draft(struct store_writer *writer, uint32_t number, uint8_t flags);
MUST_CHECK struct error *store_writer_end_draft(struct store_writer *writer);

uint64_t store_writer_bytes_written(const struct store_writer *writer);

/* Marks the recording complete. Call it after the last flush. */
MUST_CHECK struct error *store_writer_finish(struct store_writer *writer);

void store_writer_free(struct store_writer *writer);
DEFINE_CLEANUP(store_writer)
