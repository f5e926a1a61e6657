#include "diff_graph.h"

#include "analysis/causes/folding.h"

static void add_widths(struct diff_graph *graph, enum part part)
{
    const struct comparison *comparison = graph->comparison;
    double *widths = graph->widths[part] = allocate(graph->tree.nodes.count, sizeof(*widths));
    for (uint32_t i = 0; i < comparison->merged->stacks.count; i++)
        widths[graph->tree.stack_ends[i]] += comparison_stack_width(comparison, i, part);
    for (node_id id = (node_id)graph->tree.nodes.count - 1; id != NODE_ROOT; id--)
        widths[call_tree_node(&graph->tree, id)->key.parent] += widths[id];
}

static bool is_idle(const struct comparison *comparison, uint32_t stack)
{
    for (enum part part = 0; part < PART_IDLE; part++)
        if (comparison_stack_width(comparison, stack, part) > 0)
            return false;
    return true;
}

struct diff_graph diff_graph_build(const struct diff *diff, const struct output_options *options)
{
    const struct comparison *comparison = diff->comparison;
    struct diff_graph graph = {diff, comparison};
    AUTO_FREE bool *idle_stacks = allocate(comparison->merged->stacks.count, sizeof(*idle_stacks));
    for (uint32_t i = 0; i < comparison->merged->stacks.count; i++) {
        idle_stacks[i] = is_idle(comparison, i);
        graph.hides_idle |= !idle_stacks[i] && !options->show_idle;
    }
    CLEANUP(folding_free)
    struct folding folding = folding_of(comparison->merged, options->all_frames);
    folding.idle_stacks = idle_stacks;
    graph.tree = call_tree_fold(&folding, BY_NAME, options->reverse ? TREE_REVERSED : 0);
    graph.sums.capacity = graph.tree.nodes.count;
    for (uint32_t i = 0; i < comparison->merged->stacks.count; i++)
        sums_array_add(&graph.sums, graph.tree.stack_ends[i], &comparison->stacks, i);
    for (node_id id = (node_id)graph.tree.nodes.count - 1; id != NODE_ROOT; id--)
        sums_array_add(&graph.sums, call_tree_node(&graph.tree, id)->key.parent, &graph.sums, id);
    for (enum part part = 0; part < PART_COUNT; part++)
        if (comparison->stacks.parts[part])
            add_widths(&graph, part);
    return graph;
}

struct diff_node diff_graph_node(const struct diff_graph *graph, node_id id)
{
    struct diff_node node = {0};
    sums_array_add_to(&node.sums, &graph->sums, id);
    for (enum part part = 0; part < PART_COUNT; part++)
        if (graph->widths[part])
            node.widths[part] = graph->widths[part][id];
    return node;
}

void diff_graph_free(struct diff_graph *graph)
{
    call_tree_free(&graph->tree);
    sums_array_free(&graph->sums);
    for (enum part part = 0; part < PART_COUNT; part++)
        free(graph->widths[part]);
}
