/* The interactive graph, for any tree. */
#pragma once

#include "latmap/render/formats.h"
#include "latmap/render/layout.h"

/* `diff` is as in a layout. */
void svg_write_tree(FILE *out, const struct profile *profile, const struct call_tree *tree,
                    const struct output_options *options, const struct diff_graph *diff);
