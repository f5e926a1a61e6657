/*
 * Before Go 1.21 on x86-64, the function that moves to the system stack keeps no frame, so nothing
 * there tells its caller. The goroutine's own stack has that on top. The write barrier's entry
 * points keep none either, so the word above each of the next frame records follows. See walk.h.
 */
#pragma once

#include "symbol/runtime/walk_access.h"

#define GO_WALKED_RECORDS 3

WALK_INLINE enum walk_step go_step(struct walk *walk)
{
    enum {
        CURRENT_BELOW_THREAD_POINTER = 8,
        TASK_THREAD = 48,
        TASK_STACK_POINTER = 56,
        TASK_FRAME_POINTER = 104,
        THREAD_USER_TASK = 192,
        RECORD_SIZE = 16,
    };
    uint64_t *steps = &walk->state[0], *record = &walk->state[1];
    if ((*steps)++) {
        if (!walk_read(walk, *record, RECORD_SIZE + sizeof(uint64_t)))
            return WALK_IS_OVER;
        *record = scratch_word(walk, 0);
        walk->frame = (struct walked_frame){scratch_word(walk, RECORD_SIZE)};
        return *steps > GO_WALKED_RECORDS ? WALK_HAS_LAST_FRAME : WALK_HAS_FRAME;
    }
    uint64_t current = walk_word(walk, walk->thread_pointer - CURRENT_BELOW_THREAD_POINTER);
    uint64_t task = walk_word(walk, walk_word(walk, current + TASK_THREAD) + THREAD_USER_TASK);
    if (!task || task == current)
        return WALK_IS_OVER;
    *record = walk_word(walk, task + TASK_FRAME_POINTER);
    walk->frame =
        (struct walked_frame){walk_word(walk, walk_word(walk, task + TASK_STACK_POINTER))};
    return WALK_HAS_FRAME;
}
