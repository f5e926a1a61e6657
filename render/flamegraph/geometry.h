/* The boxes, captions and frames of a graph, in pixels from the top left, whatever draws it. */
#pragma once

#include "base/buffer.h"
#include "render/common/palette.h"

#define DEFAULT_WIDTH 1200
#define MIN_WIDTH 360
#define MAX_WIDTH 100000

#define MARGIN 16
#define ROW_HEIGHT 18
#define FRAME_HEIGHT 17
#define FRAME_GAP 1.0          /* taken from the right of a frame that is wide enough to spare it */
#define THINNEST_FRAME 0.5     /* thinner ones are not drawn, but count in their callers */
#define MOST_FRAMES 4000       /* more would slow zooming, so the thinnest are left out */
#define MOST_WIDE_FRAMES 10000 /* of WIDE_FRAME or more; the deepest are left out */
#define MARK_LINE 2            /* around the frames that the finding is about */
#define LEAST_MARKED_WIDTH 6
#define THINNEST_STEP 1.5
#define LABEL_INSET 4
#define LABEL_BASELINE 12.5
#define COLUMN_WIDTH 6.65 /* of the fixed-width font in frames, at 11 pixels */

/*
 * One narrow, deep stack would push the rest of the graph off the screen. So above
 * ALWAYS_DRAWN_DEPTH the graph ends SPARE_ROWS after its last frame of WIDE_FRAME pixels, about a
 * label's width.
 */
#define ALWAYS_DRAWN_DEPTH 36
#define SPARE_ROWS 6
#define WIDE_FRAME 26

enum text_style {
    TEXT_TITLE,
    TEXT_PLAIN,
    TEXT_MUTED,
    TEXT_WARNING,
    TEXT_FINDING,
};

struct box {
    double x, y, width, height;
    colour fill;
};

struct caption {
    double x, baseline;
    enum text_style style;
    char *text;
};

struct placed_frame {
    node_id node;
    double x, y, width;
};

struct diff_graph;
struct diff_node;

struct layout_request {
    const char *title; /* NULL for the recording's target */
    unsigned width;
    unsigned controls_height;
    const struct diff_graph *diff; /* borrowed; paints and labels the tree, which is its own */
    const char *finding;           /* these two may be NULL */
    const struct table *marks;
    bool hides_idle;
};

struct layout {
    const struct profile *profile;
    const struct call_tree *tree;
    unsigned width, height;
    ARRAY(struct box) boxes; /* of the header, like the captions */
    size_t bar_boxes;        /* the first so many are the bar of states */
    ARRAY(struct caption) captions;
    unsigned controls_top, graph_top; /* between them is the room that was asked for */
    ARRAY(struct placed_frame) frames;
    bool is_cut;                   /* narrow stacks go on above the top row */
    bool cuts_names;               /* in tooltips */
    const struct diff_graph *diff; /* NULL unless two runs are compared */
    const struct table *marks;     /* a set of string_id; may be NULL */
    bool hides_idle;
};

static inline double width_of(uint64_t part, uint64_t whole, double whole_width)
{
    return whole ? whole_width * (double)part / (double)whole : 0;
}

/* The boxes that paint a frame, one for each of its states in proportion. Returns how many. */
size_t layout_bands(const struct layout *layout, const struct placed_frame *frame,
                    struct box bands[TREE_STATE_COUNT]);

/* A node's sums, and their total, without idle time if that is hidden. */
struct node_sums layout_sums(const struct layout *layout, node_id id);
uint64_t layout_time(const struct layout *layout, node_id id);

/* The same for a differential graph. */
struct diff_node layout_change(const struct layout *layout, node_id id);

/* The four sides of the line around a frame. False if it has none. */
bool layout_mark(const struct layout *layout, const struct placed_frame *frame,
                 struct box sides[4]);
