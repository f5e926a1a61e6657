/*
 * Notes the function of each JavaScript frame. A frame holds a closure, which the next collection
 * may move, so what it stands for must be read at once. See walk.h.
 */
#pragma once

#include "symbol/runtime/walk_access.h"
#include "walker_settings.h"

/* Around a frame pointer. */
#define V8_FRAME_READ 24
#define V8_FRAME_FUNCTION 16

WALK_INLINE enum walk_step v8_step(struct walk *walk)
{
    const struct v8_walk_settings *settings = (const void *)walk->settings.words;
    uint64_t frame = walk->frame_pointer;
    if (frame < walk->stack_pointer || frame >= walk->stack_top ||
        !walk_read(walk, frame - V8_FRAME_FUNCTION, V8_FRAME_READ))
        return WALK_IS_OVER;
    walk->stack_pointer = frame + 1;
    walk->frame_pointer = scratch_word(walk, V8_FRAME_FUNCTION);
    /* Other frames of V8's have an integer in place of a context. */
    uint64_t function = scratch_word(walk, 0);
    if (!v8_is_object(function) || !v8_is_object(scratch_word(walk, sizeof(uint64_t))))
        return WALK_GOES_ON;
    uint64_t shared = walk_word(walk, function - 1 + settings->function_shared);
    if (!v8_is_object(shared) || !walk_read(walk, shared - 1, 64))
        return WALK_GOES_ON;
    uint64_t id =
        walk_word(walk, scratch_word(walk, settings->shared_script) - 1 + settings->script_id);
    walk->frame = (struct walked_frame){
        shared, v8_identity(id, (uint32_t)scratch_int(walk, settings->shared_literal)), frame};
    return WALK_HAS_FRAME;
}
