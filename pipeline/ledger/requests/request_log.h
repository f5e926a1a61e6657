/* Counts the requests that were timed, and explains a sample of them. Times are the events'. */
#pragma once

#include "model/catalog_copy.h"
#include "timing.h"

struct histories;
struct ledger;
struct request_log;

/*
 * Starts to keep the threads' histories, if that has not happened yet. Call it at the first sign of
 * a request: time before that cannot be explained.
 */
void request_log_begin(struct ledger *ledger);

/* NULL until then. */
struct histories *request_log_histories(const struct ledger *ledger);

/*
 * For a request that is known to be complete. It must come no later than REQUESTS_DELAY less one
 * batch after its end, and before the last flush. `listener` is an id of the present catalog.
 */
void request_log_add(struct ledger *ledger, string_id listener,
                     const struct request_timing *timing);

void request_log_add_untimed(struct ledger *ledger, string_id listener,
                             const struct untimed_traffic *traffic);

/* Ends a span at `until`, and writes the rows of those that no request can join any more. */
void request_log_flush(struct ledger *ledger, uint64_t until, bool is_last);

/* These take NULL, which is a ledger's log until it begins. */
void request_log_remap_ids(struct request_log *log, struct catalog_copy *copy);
void request_log_free(struct request_log *log);
