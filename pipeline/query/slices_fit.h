#pragma once

#include "latmap/query/slices.h"

/* Leaves `stacks` with room for a quarter more cells. `kept_stacks` begins as 0 and lasts. */
void slices_fit(struct slices *slices, struct catalog *catalog, size_t *kept_stacks);
