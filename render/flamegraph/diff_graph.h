/*
 * What the differential graph shows of each frame. A stack is as wide as the larger of its two
 * times, so that one which vanished stays; the coloured length of a frame is its change.
 */
#pragma once

#include "render/common/palette.h"
#include "render/diff/diff.h"

/* Orange against blue, and dark against light, which all readers can tell apart. */
#define COLOUR_MORE 0xf7a04b
#define COLOUR_NEW 0xb5430a
#define COLOUR_LESS 0x74b6ee
#define COLOUR_GONE 0x1d5a9e

/* For time that did not change. */
colour colour_of_part(enum part part);

struct diff_node {
    struct paired_sums sums;
    double widths[PART_COUNT]; /* normalised */
};

struct diff_graph {
    const struct diff *diff;
    const struct comparison *comparison;
    struct call_tree tree;
    bool hides_idle;
    /* These are by node_id: see diff_graph_node. A part that no stack has is NULL. */
    struct sums_array sums;
    double *widths[PART_COUNT];
};

/* The merged profile must have the causes. */
struct diff_graph diff_graph_build(const struct diff *diff, const struct output_options *options);
struct diff_node diff_graph_node(const struct diff_graph *graph, node_id id);
void diff_graph_free(struct diff_graph *graph);

struct diff_band {
    double share; /* of the frame */
    enum part part;
    colour fill;
};

/* Changes first. Returns how many. */
size_t diff_bands(const struct comparison *comparison, const struct diff_node *node,
                  struct diff_band bands[TREE_STATE_COUNT]);

/* What follows the name in a label, such as " +45%" or " gone". Empty if nothing changed. */
struct figure diff_tag(const struct comparison *comparison, const struct diff_node *node);

/* Appends what follows the name in a tooltip. */
void diff_append_tooltip(struct buffer *text, const struct comparison *comparison,
                         const struct diff_node *node);

/* Appends all of the above as a Change of web/svg/tree.js. */
void diff_append_change(struct buffer *json, const struct comparison *comparison,
                        const struct diff_node *node);
