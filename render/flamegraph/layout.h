/* Works out where everything in the graph goes. */
#pragma once

#include "geometry.h"

/* Borrows `profile` and `tree`. */
struct layout layout_build(const struct profile *profile, const struct call_tree *tree,
                           const struct layout_request *request);

/* The same with only its header, and `request`'s width. */
struct layout layout_header(const struct profile *profile, const struct call_tree *tree,
                            const struct layout_request *request);

/* Appends as much of a frame's name as fits, which may be nothing, and returns its colour. */
colour layout_label(const struct layout *layout, const struct placed_frame *frame,
                    struct buffer *into);

/* Appends the name for a tooltip: whole, unless long names would make the file huge. */
void layout_name(const struct layout *layout, node_id id, struct buffer *into);

void layout_free(struct layout *layout);
