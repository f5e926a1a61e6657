/* What a picture of one profile shows, whatever draws it. */
#pragma once

#include "layout.h"
#include "render/report/headline.h"

struct graph {
    const struct profile *profile;
    struct call_tree tree;
    struct headline headline;
    struct table marks;
    bool hides_idle;
};

struct graph graph_build(const struct profile *profile, const struct output_options *options);
void graph_free(struct graph *graph);

/* It borrows from the graph. The caller adds the title and the sizes. */
struct layout_request graph_request(const struct graph *graph);
