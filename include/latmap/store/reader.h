/* Reads a workdir, or the stream of `record -o -`, into a sink. */
#pragma once

#include "latmap/store/recording.h"
#include "latmap/store/rows.h"

struct read_request {
    const char *path; /* "-" is standard input */
    uint32_t input;   /* goes into every task_key */
    /*
     * The sink needs neither the time axis nor lengths, episodes and histograms, so a long
     * recording may come as one batch for each segment.
     */
    bool summary_suffices;
};

/*
 * `recording` has its facts and start_utc before the first row arrives, and its range at the end.
 * Damage becomes a warning in it when other parts are intact, and an error when none is.
 */
MUST_CHECK struct error *store_read(const struct read_request *request, struct catalog *catalog,
                                    struct recording *recording, struct sink *sink);
