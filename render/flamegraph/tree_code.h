/*
 * A call tree as short text, for the script in the graph; web/svg/tree.js reads it.
 *
 * Numbers are in base 32, low digits first, a digit from the upper half of the base64 alphabet
 * meaning that more follow. Parents come before their children. Each node is:
 *
 *   its name * 2, + 1 if it only leads to one child, in which case that is all
 *   its number of children * 4, + 2 if it has time of its own, + 1 if it has a ratio
 *   with time of its own: a bit for each state that has any, then each one's weight over `unit`
 *   with a ratio: its index in `shades`; in a differential graph each has one, in `changes`
 *
 * A function calls few others, so each name remembers RECENT_CALLEES names, filling its places in
 * turn. A node's name is its place among those of its parent's name, or else RECENT_CALLEES plus
 * its index in `names`.
 */
#pragma once

#include "layout.h"
#include "render/common/wording.h"

#define RECENT_CALLEES 15

struct coded_name {
    struct coded_name_key {
        string_id text;
        uint32_t kind;
    } key;
    uint64_t
        total; /* if `has_totals`: of all stacks that have it and are first drawn, over `unit` */
};

struct coded_shade {
    struct figure value;
    colour fill;
};

struct tree_code {
    struct buffer nodes;
    uint32_t node_count;
    struct table names, shades;
    /* A differential graph has these in place of shades. */
    ARRAY(size_t) changes; /* where each one's JSON begins */
    struct buffer change_texts;
    uint64_t unit;
    uint64_t lightest; /* lighter nodes are left out, their time going to their parents; or 0 */
    bool has_totals;   /* `names` has those of the nodes that were left out too */
};

/* Leaves out the lightest nodes if the whole would take more than about `budget` bytes of SVG. */
struct tree_code tree_code_build(const struct layout *layout, size_t budget);

void tree_code_append_number(struct buffer *into, uint64_t number);

void tree_code_free(struct tree_code *code);
