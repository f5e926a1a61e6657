/* The colours of the graph, as 0xRRGGBB. */
#pragma once

#include "query/call_tree.h"

typedef uint32_t colour;

#define COLOUR_PAPER 0xffffff
#define COLOUR_INK 0x16181d
#define COLOUR_MUTED 0x5b6270
#define COLOUR_WARNING 0x8a4b00

/* The scale runs from its centre divided by this to its centre times this. */
#define SCALE_REACH 4.0

/* For running, the shade of user code. */
/* These two also take TREE_IDLE. */
const char *tree_state_name(unsigned state);
colour colour_of_state(unsigned state);

/* For running time with no ratio, and for wakers. `kind` is a call_node's. */
colour colour_of_kind(uint32_t kind);

/* -1 is red, 0 pale and 1 violet; positions beyond take the colour of the end. */
colour colour_on_scale(double position);

/* 1 for CPI, so that graphs compare, and the recording's own value for a chosen ratio. */
double scale_centre(const struct profile *profile);

/* 1 if low values are red, -1 if high ones are. */
double scale_direction(const struct profile *profile);

colour colour_of_ratio(const struct profile *profile, double ratio);

/* The colour of a node's running time. */
colour colour_of_running(const struct profile *profile, uint32_t kind,
                         const struct ratio_counts *counts);

/* Ink or paper, whichever reads better on it. */
colour colour_of_text_on(colour background);
