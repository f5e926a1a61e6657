/* Merges ended threads: where processes come and go, their names take more room than their rows. */
#pragma once

#include "batch_sums.h"

size_t ended_threads_count(const struct slice *slice);

/*
 * Merges the threads that ended in the slice and share a name and a program into one, with pid and
 * tid 0. Fills `new_ids` for slice_regroup, and returns whether any were merged.
 */
bool ended_threads_merge(const struct slice *slice, struct catalog *catalog, number_list *new_ids);
