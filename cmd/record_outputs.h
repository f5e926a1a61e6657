/* Where the rows of `latmap record` go. */
#pragma once

#include "flight_recorder.h"
#include "latmap/query/outline.h"
#include "latmap/rotate/overviews.h"
#include "latmap/rotate/rotation.h"
#include "latmap/store/tee.h"
#include "latmap/store/workdir.h"
#include "latmap/store/writer.h"
#include "record_folded.h"
#include "record_options.h"

struct record_outputs {
    const struct record_request *request;
    struct recording *recording;
    struct workdir workdir;
    struct store_writer *writer; /* NULL if --folded is the only output */
    struct rotation *rotation;   /* NULL without --max-size */
    struct overviews *overviews; /* NULL with it */
    struct record_folded folded;
    struct outline *outline;        /* for the closing summary */
    struct flight_recorder *flight; /* instead of the writer, with --snapshot */
    struct tee tee;
};

#define RECORD_OUTPUTS_CLOSED ((struct record_outputs){.workdir.descriptor = -1})

/* Borrows its arguments. */
MUST_CHECK struct error *record_outputs_open(struct record_outputs *outputs,
                                             const struct record_request *request,
                                             struct catalog *catalog, struct recording *recording);

uint64_t record_outputs_bytes(const struct record_outputs *outputs);

/* After the last flush. */
MUST_CHECK struct error *record_outputs_finish(struct record_outputs *outputs);

/* Takes `failure`, and adds the fix if it is one of writing. */
struct error *record_outputs_explain(const struct record_outputs *outputs, struct error *failure);

/* What was written, and the next command to type. */
void record_outputs_say_next(const struct record_outputs *outputs);

void record_outputs_close(struct record_outputs *outputs);
