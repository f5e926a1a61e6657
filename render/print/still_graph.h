/* The flame graph for outputs that cannot zoom. */
#pragma once

#include "render/flamegraph/graph.h"
#include "render/flamegraph/layout.h"
#include "render/flamegraph/svg.h"
#include "render/writers.h"

/* A line on how to read the graph stands where the SVG has its controls. */
struct layout still_graph_layout(const struct graph *graph, const struct output_options *options);
