/* The flame graph for outputs that cannot zoom. */
#pragma once

#include "latmap/render/formats.h"
#include "latmap/render/layout.h"

struct call_tree still_graph_tree(const struct profile *profile,
                                  const struct output_options *options);

/* A line on how to read the graph stands where the SVG has its controls. */
struct layout still_graph_layout(const struct profile *profile, const struct call_tree *tree,
                                 const struct output_options *options);

/* As layout_bands, but each reaches under those after it, so that no seam shows. */
size_t seamless_bands(const struct layout *layout, const struct placed_frame *frame,
                      struct box bands[STATE_COUNT]);
