/* Connects the inputs that a user names to a query. */
#pragma once

#include "import/input.h"
#include "query/query.h"

/* A query with the analyses that every output has, and with `more`, which may be NULL. */
struct query *query_for_output(const struct selection *selection,
                               const struct analysis_ops *const *more);

/* Reads and merges the inputs. */
MUST_CHECK struct error *query_read(struct query *query, const char *const *inputs,
                                    size_t input_count, const struct import_options *options);

/* Both of the above, and query_finish. The profile may be empty; the caller owns it. */
MUST_CHECK struct error *profile_load(const char *const *inputs, size_t input_count,
                                      const struct import_options *options,
                                      const struct selection *selection,
                                      const struct analysis_ops *const *analyses,
                                      struct profile **profile);

/* Before any of the above: works out times such as -5m and 10:30, for which it reads the inputs. */
MUST_CHECK struct error *selection_settle_times(struct selection *selection,
                                                const char *const *inputs, size_t input_count,
                                                const struct import_options *options);
