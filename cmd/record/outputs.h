/* Where the rows of `latmap record` go. */
#pragma once

#include "analysis/summary/live_summary.h"
#include "background_push.h"
#include "compact/compactor.h"
#include "compact/long_batches.h"
#include "flight_recorder.h"
#include "folded_output.h"
#include "metrics_output.h"
#include "model/tee.h"
#include "options.h"
#include "store/workdir.h"
#include "store/writer.h"

struct watched_output {
    const char *name; /* NULL if there is no such output */
    int descriptor;
    uint64_t free_at_start;
    bool had_name; /* in a directory */
};

struct record_outputs {
    const struct record_request *request;
    struct recording *recording;
    struct workdir workdir;
    struct table survivors;            /* of a recording that is continued */
    struct store_writer *writer;       /* NULL if --folded is the only output */
    struct compactor *compactor;       /* NULL unless it writes to a workdir */
    struct long_batches *long_batches; /* before the writer, or NULL */
    struct background_push *push;      /* or NULL */
    struct record_folded folded;
    struct live_summary *live_summary; /* for the closing summary */
    struct flight_recorder *flight;    /* instead of the writer, with --snapshot */
    struct metrics_output *metrics;    /* or NULL */
    struct tee tee;
    struct watched_output directory, file; /* the workdir, and a file on standard output */
    uint64_t next_check;
    struct error *stop; /* why the recording has to end early, or NULL */
};

#define RECORD_OUTPUTS_CLOSED ((struct record_outputs){.workdir.descriptor = -1})

/* Borrows its arguments. */
MUST_CHECK struct error *record_outputs_open(struct record_outputs *outputs,
                                             const struct record_request *request,
                                             struct catalog *catalog, struct recording *recording);

/* `latmap top` makes its directory at the first trigger. If it cannot, it says so and drops that.
 */
void record_outputs_open_late(struct record_outputs *outputs);

uint64_t record_outputs_bytes(const struct record_outputs *outputs);

/* Whether the recording must end, because its disk is nearly full or its output is gone. */
bool record_outputs_must_stop(struct record_outputs *outputs);

/* After the last flush. Fails if the output has been moved, or the recording had to stop. */
MUST_CHECK struct error *record_outputs_finish(struct record_outputs *outputs,
                                               bool was_asked_to_end);

/* Takes `failure`, and adds the fix if it is one of writing. */
struct error *record_outputs_explain(const struct record_outputs *outputs, struct error *failure);

/* What was written, and the next command to type. */
void record_outputs_say_next(const struct record_outputs *outputs, const struct profile *summary);

void record_outputs_close(struct record_outputs *outputs);
