#include "graph.h"

#include "analysis/causes/folding.h"

struct graph graph_build(const struct profile *profile, const struct output_options *options)
{
    unsigned shape =
        (options->reverse ? TREE_REVERSED : 0) | (options->wakers ? TREE_WITH_WAKERS : 0);
    CLEANUP(folding_free) struct folding folding = folding_of(profile, options->all_frames);
    struct graph graph = {profile, call_tree_fold(&folding, picture_grouping(options), shape),
                          picture_headline(profile)};
    graph.marks = headline_marks(&graph.headline, &folding);
    graph.hides_idle = !options->show_idle && !profile_is_only_idle(profile);
    return graph;
}

void graph_free(struct graph *graph)
{
    call_tree_free(&graph->tree);
    headline_free(&graph->headline);
    table_free(&graph->marks);
}

struct layout_request graph_request(const struct graph *graph)
{
    return (struct layout_request){.finding = graph->headline.sentence,
                                   .marks = &graph->marks,
                                   .hides_idle = graph->hides_idle};
}
