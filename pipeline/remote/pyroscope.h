/* Pushes minutes to Pyroscope as pprof. It cannot say what it has, so a file in the workdir does.
 */
#pragma once

#include <stdio.h>

#include "destination.h"

/* Writes `count` of the profile's stacks, from `first` on. Returns their size before compression.
 */
typedef size_t pprof_writer(FILE *out, const struct profile *profile, uint32_t first,
                            uint32_t count, uint64_t utc);

/* Borrows its arguments. The result is to be destroyed either way. */
MUST_CHECK struct error *pyroscope_open(const struct address *address,
                                        const struct push_source *source, pprof_writer *write,
                                        struct destination **destination);
