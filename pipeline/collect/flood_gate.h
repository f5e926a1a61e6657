/* Decides when the rings of -e take no samples, so that a flood costs bounded CPU and memory. */
#pragma once

#include <stddef.h>

#include "latmap/base/units.h"

#define FLOOD_RATE 20000 /* samples a second, of all events together */
#define FLOOD_BURST 200000
#define FLOOD_BACKLOG (64 * MIB)

/* All zeroes is an open one. */
struct flood_gate {
    uint64_t paid_until; /* when the samples so far would have been taken at FLOOD_RATE */
    bool is_shut;
};

/* Takes note of more samples. `backlog` is the bytes of all that wait to be unwound. */
void flood_gate_pass(struct flood_gate *gate, uint64_t now, size_t samples, size_t backlog);
