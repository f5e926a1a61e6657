/*
 * Before Go 1.21 on x86-64, the function that moves to the system stack keeps no frame, so nothing
 * there tells its caller. The goroutine's own stack has that on top. See walk.h.
 */
#pragma once

#include "symbol/runtime/walk_access.h"

WALK_INLINE enum walk_step go_step(struct walk *walk)
{
    enum {
        CURRENT_BELOW_THREAD_POINTER = 8,
        TASK_THREAD = 48,
        TASK_STACK_POINTER = 56,
        THREAD_USER_TASK = 192,
    };
    uint64_t current = walk_word(walk, walk->thread_pointer - CURRENT_BELOW_THREAD_POINTER);
    uint64_t task = walk_word(walk, walk_word(walk, current + TASK_THREAD) + THREAD_USER_TASK);
    if (!task || task == current)
        return WALK_IS_OVER;
    walk->frame =
        (struct walked_frame){walk_word(walk, walk_word(walk, task + TASK_STACK_POINTER))};
    return WALK_HAS_LAST_FRAME;
}
