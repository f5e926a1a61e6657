#include "geometry.h"

#include "diff_graph.h"

struct node_sums layout_sums(const struct layout *layout, node_id id)
{
    struct node_sums sums = call_tree_sums(layout->tree, id);
    sums.time[TREE_IDLE] *= !layout->hides_idle;
    return sums;
}

uint64_t layout_time(const struct layout *layout, node_id id)
{
    const uint64_t *idle = layout->hides_idle ? layout->tree->waits[TREE_IDLE] : NULL;
    return call_tree_node(layout->tree, id)->total - (idle ? idle[id] : 0);
}

struct diff_node layout_change(const struct layout *layout, node_id id)
{
    struct diff_node node = diff_graph_node(layout->diff, id);
    if (layout->hides_idle) {
        node.widths[PART_IDLE] = 0;
        node.sums.parts[BEFORE][PART_IDLE] = node.sums.parts[AFTER][PART_IDLE] = (struct amount){0};
    }
    return node;
}

bool layout_mark(const struct layout *layout, const struct placed_frame *frame, struct box sides[4])
{
    const struct call_node *node = call_tree_node(layout->tree, frame->node);
    if (!layout->marks || frame->width < LEAST_MARKED_WIDTH || is_waker_kind(node->kind) ||
        !table_find(layout->marks, &node->key.name))
        return false;
    double x = frame->x, y = frame->y - 1, width = frame->width - FRAME_GAP,
           height = ROW_HEIGHT + 1;
    sides[0] = (struct box){x, y, width, MARK_LINE, COLOUR_INK};
    sides[1] = (struct box){x, y + height - MARK_LINE, width, MARK_LINE, COLOUR_INK};
    sides[2] = (struct box){x, y, MARK_LINE, height, COLOUR_INK};
    sides[3] = (struct box){x + width - MARK_LINE, y, MARK_LINE, height, COLOUR_INK};
    return true;
}

static colour band_fill(const struct layout *layout, uint32_t kind, const struct node_sums *sums,
                        unsigned state)
{
    if (is_waker_kind(kind))
        return colour_of_kind(kind);
    return state == STATE_RUNNING ? colour_of_running(layout->profile, kind, &sums->counts)
                                  : colour_of_state(state);
}

static size_t change_bands(const struct layout *layout, const struct placed_frame *frame,
                           double painted, struct box bands[TREE_STATE_COUNT])
{
    struct diff_band parts[TREE_STATE_COUNT];
    struct diff_node node = layout_change(layout, frame->node);
    size_t count = diff_bands(layout->diff->comparison, &node, parts);
    double x = frame->x;
    for (size_t i = 0; i < count; i++) {
        bands[i] = (struct box){x, frame->y, painted * parts[i].share, FRAME_HEIGHT, parts[i].fill};
        x += bands[i].width;
    }
    return count;
}

size_t layout_bands(const struct layout *layout, const struct placed_frame *frame,
                    struct box bands[TREE_STATE_COUNT])
{
    const struct call_node *node = call_tree_node(layout->tree, frame->node);
    struct node_sums sums = layout_sums(layout, frame->node);
    double painted = frame->width > 4 * FRAME_GAP ? frame->width - FRAME_GAP : frame->width;
    if (layout->diff)
        return change_bands(layout, frame, painted, bands);
    double x = frame->x;
    size_t count = 0;
    for (unsigned state = 0; state < TREE_STATE_COUNT; state++) {
        if (!sums.time[state])
            continue;
        double width = width_of(sums.time[state], layout_time(layout, frame->node), painted);
        bands[count++] = (struct box){x, frame->y, width, FRAME_HEIGHT,
                                      band_fill(layout, node->kind, &sums, state)};
        x += width;
    }
    return count;
}
