/* Bounds the rows of a slice, so that a minute takes about the same room however varied its stacks.
 */
#pragma once

#include "batch_sums.h"

/*
 * Before slice_regroup, and with its `new_ids`. Keeps about `most` rows of running time, as many of
 * waits, and as many of each event. `order` is from stack_order_update.
 */
void slice_thin(struct slice *slice, size_t most, const number_list *new_ids,
                const number_list *order);
