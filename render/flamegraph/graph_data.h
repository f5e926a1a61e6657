/* The call tree, its colours and its geometry as JSON, which web/svg/tree.js reads. */
#pragma once

#include "layout.h"

/* `budget` is as for tree_code_build. */
void graph_data_append(struct buffer *json, const struct layout *layout,
                       const struct layout_request *request, bool follows_window, size_t budget);
