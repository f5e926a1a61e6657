/* The interactive graph, for any tree. */
#pragma once

#include "layout.h"
#include "render/writers.h"

/* Each band reaches the frame's end under those after it, so the first is the whole frame. */
size_t seamless_bands(const struct layout *layout, const struct placed_frame *frame,
                      struct box bands[TREE_STATE_COUNT]);
