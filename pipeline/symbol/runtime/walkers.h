/* All walkers, behind one step. See walk_access.h for what must be defined. */
#pragma once

#include "symbol/runtime/go/walker.h"
#include "symbol/runtime/python/walker.h"
#include "symbol/runtime/v8/walker.h"

WALK_INLINE enum walk_step walk_step(struct walk *walk)
{
    if (walk->settings.walker == WALKER_PYTHON)
        return python_step(walk);
    if (walk->settings.walker == WALKER_GO)
        return go_step(walk);
    return walk->settings.walker == WALKER_V8 ? v8_step(walk) : WALK_IS_OVER;
}
