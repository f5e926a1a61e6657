#include "tree_code.h"

#include <math.h>

#include "diff_graph.h"

/* A larger tree has its times in microseconds, which saves two digits for each. */
#define MOST_NODES_IN_NANOSECONDS 20000
/* More would make the script slow, however short their text. */
#define MOST_NODES 3000000
/* Bytes of JSON around a name and a shade. */
#define NAME_OVERHEAD 9
#define SHADE_OVERHEAD 15

struct callees {
    uint32_t names_plus_one[RECENT_CALLEES];
    uint32_t next_place;
};

struct known_name {
    uint32_t kind_plus_one, index;
};

/* Most nodes are as light as many others, and so have the same change. */
struct printed_change {
    struct diff_node node;
    size_t offset, size; /* in `change_texts` */
    uint32_t index;      /* in `changes`, if that holds this offset there */
};

struct encoder {
    const struct profile *profile;
    const struct call_tree *tree;
    const struct diff_graph *diff;
    const struct layout *layout;
    struct tree_code code;
    size_t table_bytes;
    struct known_name *known;      /* by string_id: spares hashing for the kind that it last had */
    ARRAY(struct callees) callees; /* by name index */
    struct table printed_changes;  /* outlasts an attempt that did not fit */
};

void tree_code_append_number(struct buffer *into, uint64_t number)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const size_t longest = 13;
    char *at = into->capacity - into->size >= longest ? into->bytes + into->size
                                                      : buffer_reserve(into, longest);
    for (; number >= 32; number /= 32)
        *at++ = digits[32 + number % 32];
    *at++ = digits[number];
    into->size = (size_t)(at - into->bytes);
}

static size_t escaped_size(const char *text)
{
    size_t size = strlen(text);
    for (; (text = strpbrk(text, "&<>\"\\")); text++)
        size += strlen("&amp;") - 1;
    return size;
}

static uint32_t name_index(struct encoder *encoder, node_id id)
{
    const struct call_node *node = call_tree_node(encoder->tree, id);
    struct known_name *known = &encoder->known[node->key.name];
    if (known->kind_plus_one == node->kind + 1)
        return known->index;
    bool added;
    struct table *names = &encoder->code.names;
    void *name = table_insert(names, &(struct coded_name_key){node->key.name, node->kind}, &added);
    if (added)
        encoder->table_bytes +=
            escaped_size(profile_text(encoder->profile, node->key.name)) + NAME_OVERHEAD;
    ARRAY_EXTEND(&encoder->callees, names->count);
    *known = (struct known_name){node->kind + 1, table_index(names, name)};
    return known->index;
}

static uint64_t name_symbol(struct encoder *encoder, node_id id)
{
    uint32_t name = name_index(encoder, id);
    if (id == NODE_ROOT)
        return RECENT_CALLEES + name;
    uint32_t caller = name_index(encoder, call_tree_node(encoder->tree, id)->key.parent);
    struct callees *callees = &encoder->callees.items[caller];
    for (uint32_t place = 0; place < RECENT_CALLEES; place++)
        if (callees->names_plus_one[place] == name + 1)
            return place;
    callees->names_plus_one[callees->next_place++ % RECENT_CALLEES] = name + 1;
    return RECENT_CALLEES + name;
}

static uint32_t shade_index(struct encoder *encoder, uint32_t kind,
                            const struct ratio_counts *counts)
{
    struct coded_shade shade = {.fill = colour_of_running(encoder->profile, kind, counts)};
    struct figure value = figure_estimate(&encoder->profile->ratio, counts);
    memcpy(shade.value.text, value.text, strlen(value.text));
    bool added;
    void *entry = table_insert(&encoder->code.shades, &shade, &added);
    if (added)
        encoder->table_bytes += strlen(value.text) + SHADE_OVERHEAD;
    return table_index(&encoder->code.shades, entry);
}

static uint32_t change_index(struct encoder *encoder, node_id id)
{
    struct tree_code *code = &encoder->code;
    struct diff_node node = diff_graph_node(encoder->diff, id);
    bool added;
    struct printed_change *change = table_insert(&encoder->printed_changes, &node, &added);
    if (added) {
        change->offset = code->change_texts.size;
        diff_append_change(&code->change_texts, encoder->diff->comparison, &node);
        change->size = code->change_texts.size - change->offset;
        buffer_append(&code->change_texts, "", 1);
    }
    if (change->index >= code->changes.count ||
        code->changes.items[change->index] != change->offset) {
        change->index = (uint32_t)code->changes.count;
        ARRAY_PUSH(&code->changes, change->offset);
        encoder->table_bytes += change->size + strlen(",\n");
    }
    return change->index;
}

static uint64_t in_units(const struct tree_code *code, uint64_t weight)
{
    return (weight + code->unit / 2) / code->unit ?: 1;
}

/* The first of `id` and its later siblings that is heavy enough, or none. */
static node_id first_kept(const struct encoder *encoder, node_id id)
{
    while (id && call_tree_node(encoder->tree, id)->total < encoder->code.lightest)
        id = call_tree_node(encoder->tree, id)->next_sibling;
    return id;
}

/* Leaves in `own` the time that no kept child has, and returns the number of those. */
static uint64_t subtract_children(const struct encoder *encoder, const struct call_node *node,
                                  struct node_sums *own)
{
    uint64_t children = 0;
    for (node_id id = first_kept(encoder, node->first_child); id;
         id = first_kept(encoder, call_tree_node(encoder->tree, id)->next_sibling)) {
        struct node_sums sums = call_tree_sums(encoder->tree, id);
        for (unsigned state = 0; state < TREE_STATE_COUNT; state++)
            own->time[state] -= sums.time[state];
        children++;
    }
    return children;
}

static void encode_figures(struct encoder *encoder, node_id id, bool has_ratio)
{
    const struct call_node *node = call_tree_node(encoder->tree, id);
    struct node_sums own = call_tree_sums(encoder->tree, id);
    uint64_t children = subtract_children(encoder, node, &own);
    unsigned states = 0;
    for (unsigned state = 0; state < TREE_STATE_COUNT; state++)
        states |= own.time[state] ? 1U << state : 0;

    struct buffer *nodes = &encoder->code.nodes;
    tree_code_append_number(nodes, children * 4 + (states ? 2 : 0) + has_ratio);
    if (states)
        tree_code_append_number(nodes, states);
    for (unsigned state = 0; state < TREE_STATE_COUNT; state++)
        if (own.time[state])
            tree_code_append_number(nodes, in_units(&encoder->code, own.time[state]));
    if (encoder->diff)
        tree_code_append_number(nodes, change_index(encoder, id));
    else if (has_ratio)
        tree_code_append_number(nodes, shade_index(encoder, node->kind, &own.counts));
}

/* Names lie all over their tables, so those of the nodes to come are fetched early. */
static void prefetch_names(const struct encoder *encoder, node_id id)
{
    if (id + PREFETCH_AHEAD >= encoder->tree->nodes.count)
        return;
    __builtin_prefetch(
        &encoder->known[call_tree_node(encoder->tree, id + PREFETCH_AHEAD)->key.name]);
    string_id name = call_tree_node(encoder->tree, id + PREFETCH_AHEAD / 2)->key.name;
    const struct known_name *known = &encoder->known[name];
    __builtin_prefetch(known->kind_plus_one ? (const void *)&encoder->callees.items[known->index]
                                            : profile_text(encoder->profile, name));
}

static void encode_node(struct encoder *encoder, node_id id)
{
    const struct call_tree *tree = encoder->tree;
    const struct call_node *node = call_tree_node(tree, id);
    const struct call_node *child = call_tree_node(tree, node->first_child);
    bool has_ratio =
        tree->counts && !isnan(ratio_estimate(&encoder->profile->ratio, &tree->counts[id]));
    bool only_leads =
        node->first_child && !child->next_sibling && child->total == node->total && !has_ratio;
    tree_code_append_number(&encoder->code.nodes, name_symbol(encoder, id) * 2 + only_leads);
    if (!only_leads)
        encode_figures(encoder, id, has_ratio || encoder->diff);
    encoder->code.node_count++;
}

/* Like call_tree_next, among the nodes that are kept. */
static node_id next_kept(const struct encoder *encoder, node_id id)
{
    node_id next = first_kept(encoder, call_tree_node(encoder->tree, id)->first_child);
    for (; !next && id != NODE_ROOT; id = call_tree_node(encoder->tree, id)->key.parent)
        next = first_kept(encoder, call_tree_node(encoder->tree, id)->next_sibling);
    return next;
}

/* Fails if it does not fit. */
static bool encode_nodes(struct encoder *encoder, size_t budget)
{
    node_id id = NODE_ROOT;
    do {
        prefetch_names(encoder, id);
        encode_node(encoder, id);
        id = next_kept(encoder, id);
    } while (id != NODE_ROOT && encoder->code.node_count < MOST_NODES &&
             encoder->code.nodes.size + encoder->table_bytes <= budget);
    return id == NODE_ROOT;
}

/* Sums each name's time, once for a stack that has it twice. Fails if the names do not fit. */
static bool total_names(struct encoder *encoder, size_t budget)
{
    number_list chain = {0}, uses = {0}; /* the names from the root, and how often each is there */
    node_id id = NODE_ROOT;
    do {
        const struct call_node *node = call_tree_node(encoder->tree, id);
        while (chain.count > node->depth)
            uses.items[chain.items[--chain.count]]--;
        uint32_t name = name_index(encoder, id);
        ARRAY_EXTEND(&uses, (size_t)name + 1);
        ARRAY_PUSH(&chain, name);
        if (!uses.items[name]++)
            ((struct coded_name *)table_at(&encoder->code.names, name))->total +=
                layout_time(encoder->layout, id);
        id = call_tree_next(encoder->tree, id);
    } while (id != NODE_ROOT && encoder->table_bytes <= budget);
    ARRAY_FREE(&chain);
    ARRAY_FREE(&uses);
    for (uint32_t i = 0; i < encoder->code.names.count; i++) {
        struct coded_name *name = table_at(&encoder->code.names, i);
        name->total = in_units(&encoder->code, name->total);
    }
    return id == NODE_ROOT;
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
static uint64_t choose_unit(const struct profile *profile, const struct call_tree *tree)
{
    uint64_t unit = 0;
    for (uint32_t i = 0; i < profile->stacks.count && unit != 1; i++)
        unit = common_divisor(profile_stack_time(profile_stack(profile, i)), unit);
    bool may_round = !profile->is_untimed && tree->nodes.count > MOST_NODES_IN_NANOSECONDS;
    uint64_t least = may_round ? MICROSECOND : 1;
    return unit > least ? unit : least;
}

static void forget_nodes(struct encoder *encoder)
{
    encoder->code.nodes.size = encoder->code.node_count = 0;
    ARRAY_FOR_EACH (callees, &encoder->callees)
        *callees = (struct callees){0};
    table_clear(&encoder->code.shades);
    encoder->code.changes.count = 0;
}

static void forget_names(struct encoder *encoder)
{
    table_clear(&encoder->code.names);
    memset(encoder->known, 0, encoder->profile->catalog->strings.count * sizeof(*encoder->known));
    encoder->table_bytes = 0;
}

static int compare_weights(const void *first, const void *second)
{
    return COMPARE(*(const uint64_t *)second, *(const uint64_t *)first);
}

/* A weight that about `count` nodes exceed, judged by an even sample of them. */
static uint64_t weight_at_rank(const struct call_tree *tree, size_t count)
{
    uint64_t weights[1024];
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        weights[i] = call_tree_node(tree, i * tree->nodes.count / COUNT_OF(weights))->total;
    qsort(weights, COUNT_OF(weights), sizeof(weights[0]), compare_weights);
    return weights[count * (COUNT_OF(weights) - 1) / tree->nodes.count];
}

static void encode_heaviest(struct encoder *encoder, size_t budget)
{
    struct tree_code *code = &encoder->code;
    forget_names(encoder);
    code->has_totals = !encoder->diff && total_names(encoder, budget / 2);
    size_t name_bytes = encoder->table_bytes;
    do {
        uint64_t guess = weight_at_rank(encoder->tree, code->node_count * 2 / 3) + 1;
        guess += code->unit - 1 - (guess - 1) % code->unit; /* a round figure for the reader */
        code->lightest = guess > code->lightest * 2 ? guess : code->lightest * 2;
        forget_nodes(encoder);
        encoder->table_bytes = name_bytes;
        if (!code->has_totals)
            forget_names(encoder);
    } while (!encode_nodes(encoder, budget));
}

struct tree_code tree_code_build(const struct layout *layout, size_t budget)
{
    const struct profile *profile = layout->profile;
    const struct call_tree *tree = layout->tree;
    AUTO_FREE struct known_name *known = allocate(profile->catalog->strings.count, sizeof(*known));
    struct encoder encoder = {
        profile,
        tree,
        layout->diff,
        layout,
        {.names = TABLE_OF(struct coded_name, key),
         .shades = SET_OF(struct coded_shade),
         .unit = choose_unit(profile, tree)},
        .known = known,
        .printed_changes = TABLE_OF(struct printed_change, node),
    };
    if (!encode_nodes(&encoder, budget))
        encode_heaviest(&encoder, budget);
    ARRAY_FREE(&encoder.callees);
    table_free(&encoder.printed_changes);
    return encoder.code;
}

void tree_code_free(struct tree_code *code)
{
    buffer_free(&code->nodes);
    table_free(&code->names);
    table_free(&code->shades);
    ARRAY_FREE(&code->changes);
    buffer_free(&code->change_texts);
}
