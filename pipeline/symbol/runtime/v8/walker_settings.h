/* What the walker and the recorder agree on. Compiled for BPF too. */
#pragma once

#include "symbol/runtime/walk.h"

struct v8_walk_settings {
    uint16_t function_shared, shared_script, shared_literal, script_id;
};

/* A reference to an object has the low bit set, and an integer has not. */
WALK_INLINE bool v8_is_object(uint64_t word)
{
    return (word & 7) == 1;
}

/* Within one isolate, wherever the function's objects are moved to. */
WALK_INLINE uint64_t v8_identity(uint64_t script_id_word, uint32_t literal)
{
    return (script_id_word & ~(uint64_t)UINT32_MAX) | literal;
}
