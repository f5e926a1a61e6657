/* `record --metrics`: counts the rows, and hands the server new figures after each batch. */
#pragma once

#include "compact/compactor.h"
#include "model/tee.h"
#include "options.h"

struct metrics_output;

/* Takes the port. Call it after a command has been forked, or its relay would hold the port too. */
MUST_CHECK struct error *metrics_output_open(const struct record_request *request,
                                             struct metrics_output **output);

/* Adds its branches to `tee`, and starts to serve. Borrows its arguments; `compactor` may be NULL.
 */
MUST_CHECK struct error *metrics_output_start(struct metrics_output *output,
                                              const struct catalog *catalog,
                                              const struct recording *recording,
                                              const struct compactor *compactor, struct tee *tee);

void metrics_output_free(struct metrics_output *output);
