/* Makes a profile from the rows of one or more recordings, in one pass. */
#pragma once

#include "profile.h"

struct query;

/* Borrows `selection`. */
struct query *query_new(const struct selection *selection);

/* Before the first input. The analysis then runs in the same pass. */
void query_add(struct query *query, const struct analysis_ops *analysis);

/* Whether it needs the times or the lengths of rows, which a workdir's summaries lack. */
bool query_needs_detail(const struct query *query);

const struct selection *query_selection(const struct query *query);

/* Whether it has a time axis of stacks, which is worth asking a store for. */
bool query_has_time_axis(const struct query *query);

/* The catalog that the rows of every input must refer to. */
/* Whether it needs the lengths of waits, whatever its range. */
bool query_needs_lengths(const struct query *query);

bool query_runs(const struct query *query, const struct analysis_ops *analysis);

struct catalog *query_catalog(struct query *query);

/* The sink for one input. `recording` is borrowed until query_end_input, and complete by then. */
struct sink *query_begin_input(struct query *query, const struct recording *recording);
MUST_CHECK struct error *query_end_input(struct query *query);

/* After the last input: refuses a selection's event that the inputs cannot be weighed by. */
MUST_CHECK struct error *query_check_event(struct query *query);

/*
 * The caller owns the profile, which is weighed by the selection's event if the inputs have it.
 * After this the query can only be freed.
 */
struct profile *query_finish(struct query *query);

void query_free(struct query *query);
DEFINE_CLEANUP(query)
