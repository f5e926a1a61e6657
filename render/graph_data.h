/*
 * The whole call tree as JSON for the script in the graph; web/tree.js reads it.
 *
 * "nodes" is a run of numbers in base 32, low digits first, a digit from the upper half of the
 * base64 alphabet meaning that more follow. Parents come before their children. Each node is:
 *
 *   its index in "names" and "kinds"
 *   its number of children * 4, + 2 if it has time of its own, + 1 if it has a ratio
 *   with time of its own: a bit for each state that has any, then each one's weight over "unit"
 *   with a ratio: its index in "shades"
 */
#pragma once

#include "latmap/render/layout.h"

void graph_data_append(struct buffer *json, const struct layout *layout);
