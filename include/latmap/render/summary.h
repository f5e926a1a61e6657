/* A profile in a few lines of plain text. */
#pragma once

#include <stdio.h>

#include "latmap/base/buffer.h"
#include "latmap/query/profile.h"

/*
 * About 12 lines: the target, time by state, CPI or the chosen ratio, and the top stacks on and off
 * the CPU. The warnings are not part of it.
 */
void write_summary(FILE *out, const struct profile *profile);

/* A thread's name, then the leaf and as many callers as keep `line` within `columns`. */
void append_brief_stack(struct buffer *line, const struct profile *profile, string_id comm,
                        path_id leaf, size_t columns);

/* Up to `limit` of the largest stacks on the CPU, and as many off it. */
void write_top_stacks(FILE *out, const struct profile *profile, size_t limit);
