/* The part of the layout above the graph: target, time by state, legend and warnings. */
#pragma once

#include "geometry.h"

/* Adds the boxes and captions, and returns the height that they take. */
unsigned header_lay_out(struct layout *layout, const struct layout_request *request);

/* The same for a differential graph: the two runs, the findings and the legend. */
unsigned diff_header_lay_out(struct layout *layout, const struct layout_request *request);
