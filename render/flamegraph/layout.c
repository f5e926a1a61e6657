#include "layout.h"

#include <math.h>

#include "diff_graph.h"
#include "header.h"
#include "render/common/wording.h"

#define FEWEST_COLUMNS 3
#define FEWEST_COLUMNS_BEFORE_TAG 10
#define MOST_NAME_BYTES 2000000 /* of all frames together */
#define CUT_NAME_COLUMNS 200

/* Parents come before their children. Fails if there would be too many. */
static bool place_frames(struct layout *layout, double thinnest, size_t most)
{
    const struct call_tree *tree = layout->tree;
    uint64_t total = layout_time(layout, NODE_ROOT);
    double full_width = layout->width - 2 * MARGIN;
    layout->frames.count = 0;
    ARRAY_PUSH(&layout->frames, {NODE_ROOT, MARGIN, 0, full_width});
    for (size_t i = 0; i < layout->frames.count; i++) {
        struct placed_frame parent = layout->frames.items[i];
        if (call_tree_node(tree, parent.node)->kind == NODE_KERNEL)
            continue;
        for (node_id id = call_tree_node(tree, parent.node)->first_child; id;
             id = call_tree_node(tree, id)->next_sibling) {
            double width = width_of(layout_time(layout, id), total, full_width);
            if (width >= thinnest)
                ARRAY_PUSH(&layout->frames, {id, parent.x, 0, width});
            parent.x += width;
        }
        if (layout->frames.count > most)
            return false;
    }
    return true;
}

static uint32_t depth_at(const struct layout *layout, size_t index)
{
    return call_tree_node(layout->tree, layout->frames.items[index].node)->depth;
}

/* The frames are in order of depth. */
static void cut_narrow_stacks(struct layout *layout)
{
    uint32_t limit = ALWAYS_DRAWN_DEPTH;
    for (size_t i = 0; i < layout->frames.count; i++)
        if (layout->frames.items[i].width >= WIDE_FRAME && depth_at(layout, i) + SPARE_ROWS > limit)
            limit = depth_at(layout, i) + SPARE_ROWS;
    for (; depth_at(layout, layout->frames.count - 1) > limit; layout->frames.count--)
        layout->is_cut = true;
}

static const char *name_of(const struct layout *layout, node_id id)
{
    return profile_text(layout->profile, call_tree_node(layout->tree, id)->key.name);
}

static bool has_huge_names(const struct layout *layout)
{
    size_t bytes = 0;
    for (size_t i = 0; i < layout->frames.count && bytes <= MOST_NAME_BYTES; i++)
        bytes += strlen(name_of(layout, layout->frames.items[i].node));
    return bytes > MOST_NAME_BYTES;
}

struct layout layout_header(const struct profile *profile, const struct call_tree *tree,
                            const struct layout_request *request)
{
    struct layout layout = {profile,
                            tree,
                            request->width,
                            .diff = request->diff,
                            .marks = request->marks,
                            .hides_idle = request->hides_idle};
    layout.controls_top = (layout.diff ? diff_header_lay_out : header_lay_out)(&layout, request);
    layout.graph_top = layout.controls_top + request->controls_height;
    return layout;
}

struct layout layout_build(const struct profile *profile, const struct call_tree *tree,
                           const struct layout_request *request)
{
    struct layout layout = layout_header(profile, tree, request);
    double thinnest = THINNEST_FRAME;
    while (thinnest < WIDE_FRAME && !place_frames(&layout, thinnest, MOST_FRAMES))
        thinnest *= THINNEST_STEP;
    if (thinnest >= WIDE_FRAME)
        layout.is_cut = !place_frames(&layout, WIDE_FRAME, MOST_WIDE_FRAMES);
    cut_narrow_stacks(&layout);
    layout.cuts_names = has_huge_names(&layout);
    uint32_t top_depth = depth_at(&layout, layout.frames.count - 1);
    ARRAY_FOR_EACH (frame, &layout.frames)
        frame->y =
            layout.graph_top + (top_depth - call_tree_node(tree, frame->node)->depth) * ROW_HEIGHT;
    layout.height = layout.graph_top + (top_depth + 1) * ROW_HEIGHT + MARGIN;
    return layout;
}

colour layout_label(const struct layout *layout, const struct placed_frame *frame,
                    struct buffer *into)
{
    double columns = floor((frame->width - 1.5 * LABEL_INSET) / COLUMN_WIDTH);
    if (columns < FEWEST_COLUMNS)
        return COLOUR_INK;
    const char *name = name_of(layout, frame->node);
    struct figure tag = {""};
    if (layout->diff) {
        struct diff_node change = layout_change(layout, frame->node);
        tag = diff_tag(layout->diff->comparison, &change);
    }
    if (columns < (double)(strlen(tag.text) + FEWEST_COLUMNS_BEFORE_TAG))
        tag.text[0] = '\0';
    append_fitted(into, name, (size_t)columns - strlen(tag.text));
    buffer_append_text(into, tag.text);

    double middle =
        frame->x + LABEL_INSET + fmin(columns, (double)text_columns(name)) * COLUMN_WIDTH / 2;
    struct box bands[TREE_STATE_COUNT];
    size_t count = layout_bands(layout, frame, bands);
    for (size_t i = 0; i < count; i++)
        if (middle < bands[i].x + bands[i].width)
            return colour_of_text_on(bands[i].fill);
    return COLOUR_INK;
}

void layout_name(const struct layout *layout, node_id id, struct buffer *into)
{
    append_fitted(into, name_of(layout, id), layout->cuts_names ? CUT_NAME_COLUMNS : SIZE_MAX);
}

void layout_free(struct layout *layout)
{
    ARRAY_FOR_EACH (caption, &layout->captions)
        free(caption->text);
    ARRAY_FREE(&layout->captions);
    ARRAY_FREE(&layout->boxes);
    ARRAY_FREE(&layout->frames);
}
