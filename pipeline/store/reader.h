/* Reads a workdir, or the stream of `record -o -`, into a sink. */
#pragma once

#include "base/cursor.h"
#include "byte_stream.h"
#include "model/recording.h"
#include "model/rows.h"
#include "model/time_range.h"
#include "workdir.h"

/* Rows of this size take about two seconds to read. */
#define DETAIL_BUDGET (16 * MIB)

/* All zeroes reads no rollup in the place of rows that are needed. */
struct rollup_policy {
    uint64_t budget; /* rollups stand in where more than this many bytes would be read */
    struct moment from, to;
};

struct read_request {
    const char *path; /* "-" is standard input */
    uint32_t input;   /* goes into every task_key */
    /*
     * The sink needs neither the time axis nor lengths, episodes and histograms, so a long
     * recording may come as one batch for each segment.
     */
    bool summary_suffices;
    struct byte_stream *stream; /* if not NULL, it is read and `path` only names it */
    struct rollup_policy rollups;
};

/* Whether an input's first bytes hold the start of a block. */
bool store_recognise(struct cursor start);

/* Says why `path` could not be opened, from errno. */
struct error *store_open_error(const char *path);

/*
 * `recording` has its facts and start_utc before the first row arrives, and its range at the end.
 * Damage becomes a warning in it when other parts are intact, and an error when none is.
 */
MUST_CHECK struct error *store_read(const struct read_request *request, struct catalog *catalog,
                                    struct recording *recording, struct sink *sink);

/*
 * Quickly tells a workdir's clock, range, annotations and latest facts, and its merged slices near
 * the time `around`, which may be UINT64_MAX. It fails for any other input.
 */
MUST_CHECK struct error *store_read_outline(const char *path, uint64_t around,
                                            struct recording *recording);

/* Reads all rows of one segment or rollup. Any damage is an error. */
MUST_CHECK struct error *store_read_segment(int descriptor, struct catalog *catalog,
                                            struct recording *recording, struct sink *sink);

/*
 * Reads a workdir's last segment and then its tail, which may be -1, up to where they break off.
 * Damage before that is an error, and no rows at all is ERROR_NO_DATA.
 */
MUST_CHECK struct error *store_read_last(int segment, int tail, struct catalog *catalog,
                                         struct recording *recording, struct sink *sink);

/* The clock and the notes that a segment begins with. */
void store_read_notes(int segment, struct recording *recording);
