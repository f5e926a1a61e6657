/* pprof for a profile server, which makes a series of each set of labels and limits a profile's
 * size. */
#pragma once

#include <stdio.h>

#include "query/profile.h"

/* A pprof_writer: see remote/pyroscope.h. */
size_t write_pprof_part(FILE *out, const struct profile *profile, uint32_t first, uint32_t count,
                        uint64_t utc);
