#include "graph_data.h"

#include "diff_graph.h"
#include "render/common/locations.h"
#include "render/json/profile_parts.h"
#include "tree_code.h"

#define LOCATIONS_BUDGET 1000000

static const struct coded_name *name_at(const struct tree_code *code, uint32_t index)
{
    return table_at(&code->names, index);
}

static void set_names(json_object *data, const struct profile *profile,
                      const struct tree_code *code)
{
    CLEANUP(buffer_free) struct buffer kinds = {0};
    CLEANUP(buffer_free) struct buffer totals = {0};
    json_object *names = json_set_array(data, "names");
    for (uint32_t i = 0; i < code->names.count; i++) {
        if (i + PREFETCH_AHEAD < code->names.count)
            __builtin_prefetch(profile_text(profile, name_at(code, i + PREFETCH_AHEAD)->key.text));
        json_push(names, json_text(profile_text(profile, name_at(code, i)->key.text)));
        tree_code_append_number(&kinds, name_at(code, i)->key.kind);
        if (code->has_totals)
            tree_code_append_number(&totals, name_at(code, i)->total);
    }
    json_set(data, "kinds", json_text(buffer_text(&kinds)));
    json_set(data, "totals", json_text(buffer_text(&totals)));
}

static void set_locations(json_object *data, const struct profile *profile,
                          const struct tree_code *code)
{
    CLEANUP(table_free) struct table locations = locations_of(profile);
    CLEANUP(buffer_free) struct buffer text = {0};
    json_set(data, "inlinedKind", json_integer(FRAME_INLINED));
    json_object *list = json_set_array(data, "locations");
    size_t size = 0;
    for (uint32_t i = 0; i < code->names.count && locations.count && size < LOCATIONS_BUDGET; i++) {
        text.size = 0;
        if (name_at(code, i)->key.kind < NODE_GROUP)
            append_location(&text, profile, &locations, name_at(code, i)->key.text);
        json_push(list, json_text(buffer_text(&text)));
        size += text.size + strlen("\"\",");
    }
}

static void set_shades(json_object *data, const struct tree_code *code)
{
    json_object *shades = json_set_array(data, "shades");
    for (uint32_t i = 0; i < code->shades.count; i++) {
        const struct coded_shade *shade = table_at(&code->shades, i);
        json_object *pair = json_new_array();
        json_push(pair, json_text(shade->value.text));
        json_push(pair, json_colour(shade->fill));
        json_push(shades, pair);
    }
}

static void set_diff(json_object *data, const struct comparison *comparison,
                     const struct tree_code *code)
{
    json_object *diff = json_set_object(data, "diff");
    json_set(diff, "unit", json_text(diff_unit(comparison)));
    json_set(diff, "partCount", json_integer(PART_COUNT));
    json_set(diff, "idlePart", json_integer(PART_IDLE));
    json_object *changes = json_set_array(diff, "changes");
    ARRAY_FOR_EACH (offset, &code->changes)
        json_push(changes, json_printed(code->change_texts.bytes + *offset));
}

static void set_colours(json_object *data, const struct profile *profile)
{
    AUTO_FREE char *ratio_name = phrase_ratio_name(profile);
    json_set(data, "ratioName", json_text(profile->ratio.kind == RATIO_NONE ? NULL : ratio_name));
    json_set_palette(data);
    json_set(data, "kernelKind", json_integer(NODE_KERNEL));
    json_set(data, "groupKind", json_integer(NODE_GROUP));
    json_object *waker_kinds = json_set_array(data, "wakerKinds");
    json_push(waker_kinds, json_integer(NODE_WAKER));
    json_push(waker_kinds, json_integer(NODE_WAKER_FRAME));
}

static void set_geometry(json_object *data, const struct layout *layout)
{
    json_object *geometry = json_set_object(data, "geometry");
    json_set(geometry, "width", json_number(layout->width));
    json_set(geometry, "height", json_number(layout->height));
    json_set(geometry, "controlsTop", json_number(layout->controls_top));
    json_set(geometry, "graphTop", json_number(layout->graph_top));
    json_set(geometry, "leastMarkedWidth", json_number(LEAST_MARKED_WIDTH));
    json_set(geometry, "margin", json_number(MARGIN));
    json_set(geometry, "rowHeight", json_number(ROW_HEIGHT));
    json_set(geometry, "frameHeight", json_number(FRAME_HEIGHT));
    json_set(geometry, "frameGap", json_number(FRAME_GAP));
    json_set(geometry, "thinnest", json_number(THINNEST_FRAME));
    json_set(geometry, "labelInset", json_number(LABEL_INSET));
    json_set(geometry, "labelBaseline", json_number(LABEL_BASELINE));
    json_set(geometry, "columnWidth", json_number(COLUMN_WIDTH));
    json_set(geometry, "alwaysDrawnDepth", json_number(ALWAYS_DRAWN_DEPTH));
    json_set(geometry, "spareRows", json_number(SPARE_ROWS));
    json_set(geometry, "wideFrame", json_number(WIDE_FRAME));
    json_set(geometry, "mostFrames", json_number(MOST_FRAMES));
    json_set(geometry, "mostWideFrames", json_number(MOST_WIDE_FRAMES));
    json_set(geometry, "thinnestStep", json_number(THINNEST_STEP));
}

/* A bit for each state that has time. */
static unsigned states_of(const struct call_tree *tree)
{
    struct node_sums sums = call_tree_sums(tree, NODE_ROOT);
    unsigned states = 0;
    for (unsigned state = 0; state < TREE_STATE_COUNT; state++)
        states |= sums.time[state] ? 1U << state : 0;
    return states;
}

static json_object *header_json(const struct layout *layout)
{
    json_object *header = json_new_object();
    json_set(header, "width", json_integer(layout->width));
    json_set(header, "height", json_integer(layout->controls_top));
    json_set(header, "barBoxes", json_integer(layout->bar_boxes));
    json_object *boxes = json_set_array(header, "boxes");
    ARRAY_FOR_EACH (box, &layout->boxes) {
        json_object *item = json_new_object();
        json_set(item, "x", json_rounded(box->x, "%.2f"));
        json_set(item, "y", json_rounded(box->y, "%.2f"));
        json_set(item, "width", json_rounded(box->width, "%.2f"));
        json_set(item, "height", json_rounded(box->height, "%.2f"));
        json_set(item, "fill", json_colour(box->fill));
        json_push(boxes, item);
    }
    json_object *captions = json_set_array(header, "captions");
    ARRAY_FOR_EACH (caption, &layout->captions) {
        json_object *item = json_new_object();
        json_set(item, "x", json_rounded(caption->x, "%.2f"));
        json_set(item, "y", json_rounded(caption->baseline, "%.2f"));
        json_set(item, "style", json_integer(caption->style));
        json_set(item, "text", json_text(caption->text));
        json_push(captions, item);
    }
    return header;
}

/* The script takes the widest that fits the window, so that it need not lay out text. */
static void set_headers(json_object *data, const struct layout *layout,
                        struct layout_request request, bool follows_window)
{
    static const unsigned narrower[] = {940, 740, 540, MIN_WIDTH};
    json_object *headers = json_set_array(data, "headers");
    json_push(headers, header_json(layout));
    for (size_t i = 0; follows_window && i < COUNT_OF(narrower); i++) {
        request.width = narrower[i];
        CLEANUP(layout_free)
        struct layout header = layout_header(layout->profile, layout->tree, &request);
        json_push(headers, header_json(&header));
    }
}

static void set_marks(json_object *data, const struct layout *layout, const struct tree_code *code)
{
    json_object *marks = json_set_array(data, "marks");
    for (uint32_t i = 0; layout->marks && i < code->names.count; i++)
        if (!is_waker_kind(name_at(code, i)->key.kind) &&
            table_find(layout->marks, &name_at(code, i)->key.text))
            json_push(marks, json_integer(i));
}

void graph_data_append(struct buffer *json, const struct layout *layout,
                       const struct layout_request *request, bool follows_window, size_t budget)
{
    const struct profile *profile = layout->profile;
    CLEANUP(tree_code_free) struct tree_code code = tree_code_build(layout, budget);
    AUTO_JSON json_object *data = json_new_object();
    set_geometry(data, layout);
    set_headers(data, layout, *request, follows_window);
    set_marks(data, layout, &code);
    json_set(data, "reversed", json_flag(layout->tree->is_reversed));
    json_set(data, "hidesIdle", json_flag(layout->hides_idle));
    set_colours(data, profile);
    set_names(data, profile, &code);
    set_locations(data, profile, &code);
    set_shades(data, &code);
    json_set(data, "event", json_text(profile_event_name(profile)));
    if (layout->diff)
        set_diff(data, layout->diff->comparison, &code);
    json_set(data, "untimed", json_flag(profile->is_untimed));
    json_set(data, "usedStates", json_integer(states_of(layout->tree)));
    json_set(data, "unit", json_integer(code.unit));
    json_set(data, "lightest", json_integer(code.lightest));
    json_set(data, "recentCallees", json_integer(RECENT_CALLEES));
    json_set(data, "nodeCount", json_integer(code.node_count));
    json_set(data, "nodes", json_text(buffer_text(&code.nodes)));
    json_append(json, data, JSON_COMPACT);
}
