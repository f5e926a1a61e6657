#include "graph_data.h"

#include <inttypes.h>
#include <math.h>

#include "latmap/render/json.h"
#include "latmap/render/wording.h"

/* A larger tree has its times in microseconds, which saves two digits for each. */
#define MOST_NODES_IN_NANOSECONDS 20000

struct name {
    string_id text;
    uint32_t kind;
};

struct shade {
    struct figure value;
    colour fill;
};

struct encoding {
    const struct layout *layout;
    uint64_t unit;
    struct buffer nodes;
    struct table names, shades;
};

static void append_number(struct buffer *into, uint64_t number)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *at = buffer_reserve(into, 13);
    for (; number >= 32; number /= 32)
        *at++ = digits[32 + number % 32];
    *at++ = digits[number];
    into->size = (size_t)(at - into->bytes);
}

static uint32_t index_in(struct table *table, const void *key)
{
    return table_index(table, table_insert(table, key, NULL));
}

static uint32_t shade_index(struct encoding *encoding, const struct call_node *node)
{
    const struct profile *profile = encoding->layout->profile;
    struct shade shade = {.fill = colour_of_running(profile, node)};
    struct figure value = figure_estimate(&profile->ratio, &node->counts);
    memcpy(shade.value.text, value.text, strlen(value.text));
    return index_in(&encoding->shades, &shade);
}

/* Leaves in `own` the time that no child has, and returns the number of children. */
static uint64_t subtract_children(const struct call_tree *tree, const struct call_node *node,
                                  uint64_t own[STATE_COUNT])
{
    uint64_t children = 0;
    memcpy(own, node->time, sizeof(node->time));
    for (node_id id = node->first_child; id; id = call_tree_node(tree, id)->next_sibling) {
        for (enum state state = 0; state < STATE_COUNT; state++)
            own[state] -= call_tree_node(tree, id)->time[state];
        children++;
    }
    return children;
}

static void encode_node(struct encoding *encoding, const struct call_node *node)
{
    uint64_t own[STATE_COUNT], children = subtract_children(encoding->layout->tree, node, own);
    unsigned states = 0;
    for (enum state state = 0; state < STATE_COUNT; state++)
        states |= own[state] ? 1U << state : 0;
    double ratio = ratio_estimate(&encoding->layout->profile->ratio, &node->counts);

    struct buffer *nodes = &encoding->nodes;
    append_number(nodes, index_in(&encoding->names, &(struct name){node->key.name, node->kind}));
    append_number(nodes, children * 4 + (states ? 2 : 0) + (isnan(ratio) ? 0 : 1));
    if (states)
        append_number(nodes, states);
    for (enum state state = 0; state < STATE_COUNT; state++) {
        uint64_t rounded = (own[state] + encoding->unit / 2) / encoding->unit;
        if (own[state])
            append_number(nodes, rounded ? rounded : 1);
    }
    if (!isnan(ratio))
        append_number(nodes, shade_index(encoding, node));
}

static void append_tables(struct buffer *json, const struct encoding *encoding)
{
    buffer_append_text(json, ",\n\"names\":[");
    for (uint32_t i = 0; i < encoding->names.count; i++) {
        const struct name *name = table_at(&encoding->names, i);
        buffer_append_text(json, i ? "," : "");
        json_string(json, profile_text(encoding->layout->profile, name->text));
    }
    buffer_append_text(json, "],\n\"kinds\":\"");
    for (uint32_t i = 0; i < encoding->names.count; i++)
        append_number(json, ((const struct name *)table_at(&encoding->names, i))->kind);
    buffer_append_text(json, "\",\n\"shades\":[");
    for (uint32_t i = 0; i < encoding->shades.count; i++) {
        const struct shade *shade = table_at(&encoding->shades, i);
        buffer_printf(json, "%s[\"%s\",\"#%06x\"]", i ? "," : "", shade->value.text, shade->fill);
    }
    buffer_append_text(json, "]");
}

static void append_paint(struct buffer *json, const char *separator, const char *name, colour fill)
{
    buffer_printf(json, "%s{\"name\":\"%s\",\"fill\":\"#%06x\"}", separator, name, fill);
}

static void append_palette(struct buffer *json, const struct profile *profile)
{
    AUTO_FREE char *ratio_name = phrase_ratio_name(profile);
    buffer_append_text(json, ",\n\"ratioName\":");
    json_string(json, profile->ratio.kind == RATIO_NONE ? NULL : ratio_name);
    buffer_append_text(json, ",\"states\":[");
    for (enum state state = 0; state < STATE_COUNT; state++)
        append_paint(json, state ? "," : "", state_name(state), colour_of_state(state));
    buffer_append_text(json, "],\n\"kindFills\":[");
    for (uint32_t kind = 0; kind < NODE_KIND_COUNT; kind++)
        buffer_printf(json, "%s\"#%06x\"", kind ? "," : "", colour_of_kind(kind));
    buffer_printf(json, "],\"idleKind\":%d,\"wakerKinds\":[%d,%d]", NODE_IDLE_GROUP, NODE_WAKER,
                  NODE_WAKER_FRAME);
}

static void append_geometry(struct buffer *json, const struct layout *layout)
{
    buffer_printf(json,
                  "\"geometry\":{\"width\":%u,\"height\":%u,\"controlsTop\":%u,\"graphTop\":%u,"
                  "\"margin\":%d,\"rowHeight\":%d,\"frameHeight\":%d,\"frameGap\":%g,"
                  "\"thinnest\":%g,\"labelInset\":%d,\"labelBaseline\":%g,\"columnWidth\":%g,"
                  "\"alwaysDrawnDepth\":%d,\"spareRows\":%d,\"wideFrame\":%d}",
                  layout->width, layout->height, layout->controls_top, layout->graph_top, MARGIN,
                  ROW_HEIGHT, FRAME_HEIGHT, FRAME_GAP, THINNEST_FRAME, LABEL_INSET, LABEL_BASELINE,
                  COLUMN_WIDTH, ALWAYS_DRAWN_DEPTH, SPARE_ROWS, WIDE_FRAME);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Whole samples, or a clock's equal periods, become small numbers with nothing lost. */
static uint64_t choose_unit(const struct layout *layout)
{
    const struct profile *profile = layout->profile;
    uint64_t unit = 0;
    for (uint32_t i = 0; i < profile->stacks.count && unit != 1; i++)
        unit = common_divisor(profile_stack_time(profile_stack(profile, i)), unit);
    bool may_round = !profile->is_untimed && layout->tree->nodes.count > MOST_NODES_IN_NANOSECONDS;
    uint64_t least = may_round ? MICROSECOND : 1;
    return unit > least ? unit : least;
}

void graph_data_append(struct buffer *json, const struct layout *layout)
{
    const struct call_tree *tree = layout->tree;
    struct encoding encoding = {
        .layout = layout,
        .unit = choose_unit(layout),
        .names = SET_OF(struct name),
        .shades = SET_OF(struct shade),
    };
    node_id id = NODE_ROOT;
    do {
        encode_node(&encoding, call_tree_node(tree, id));
        id = call_tree_next(tree, id);
    } while (id != NODE_ROOT);

    buffer_append_text(json, "{");
    append_geometry(json, layout);
    append_palette(json, layout->profile);
    append_tables(json, &encoding);
    buffer_printf(json, ",\"untimed\":%s", layout->profile->is_untimed ? "true" : "false");
    buffer_printf(json, ",\n\"unit\":%" PRIu64 ",\"nodeCount\":%u,\"nodes\":\"", encoding.unit,
                  tree->nodes.count);
    buffer_append(json, encoding.nodes.bytes, encoding.nodes.size);
    buffer_append_text(json, "\"}");
    buffer_free(&encoding.nodes);
    table_free(&encoding.names);
    table_free(&encoding.shades);
}
