/*
 * A quick way through ordinary stacks. Most frames need only the stack pointer, the frame pointer
 * and three offsets, which are kept here by address, together with the frame's name.
 */
#pragma once

#include "site_frames.h"

struct cached_site;

/* All zeroes is an empty one. */
struct unwind_cache {
    struct cached_site *sites;
};

/*
 * Writes the frames that `unwind` and `site_frame` would give, innermost first, and returns their
 * number. Returns 0 unless ordinary frames lead all the way to an entry point. Maps with the same
 * `layout` must be equal.
 */
size_t unwind_cache_walk(struct unwind_cache *cache, struct site_frames *names,
                         const struct code_map *map, uint64_t layout, const struct raw_stack *raw,
                         frame_id frames[MAX_USER_FRAMES],
                         uint64_t stack_pointers[MAX_USER_FRAMES]);

void unwind_cache_free(struct unwind_cache *cache);
