/* /proc does not tell the frame pointer of a sleeping thread. Its code and its stack often do. */
#pragma once

#include "latmap/symbol/address_space.h"
#include "latmap/symbol/expression.h"

/* Finds the frame pointer of the function at `site`, whose rule has a frame record. */
bool recover_frame_pointer(const struct code_map *map, const struct stack_copy *copy,
                           const struct site *site, uint64_t stack_pointer,
                           uint64_t *frame_pointer);
