/* The machine code that V8 has compiled, and which functions it has inlined where. */
#pragma once

#include "heap.h"
#include "symbol/runtime/code_cache.h"

#define V8_NOT_INLINED (-1)

struct v8_inlining {
    uint64_t shared, identity;
    int32_t caller; /* another inlining, or V8_NOT_INLINED */
};

struct v8_compiled {
    struct cached_code cached;
    uint64_t object, read_at;
    bool is_baseline, is_regular_expression;
    struct v8_inlining outer; /* only of optimised code */
    const struct v8_inlining *inlinings;
    const struct v8_stretch {
        uint32_t offset;
        int32_t inlining;
    } * stretches;
    size_t inlining_count, stretch_count;
};

/* All zeroes is an empty one. */
struct v8_code {
    struct code_cache cache;
    uint64_t stream_map;
    ARRAY(struct v8_inlining) inlinings;
    ARRAY(struct v8_stretch) stretches;
    struct buffer positions;
};

/*
 * NULL if no JavaScript's code is found there. One that is not of the function `expected`, if that
 * is given, is read again. It holds until the next call.
 */
const struct v8_compiled *v8_compiled_at(struct v8_code *code, const struct v8_heap *heap,
                                         uint64_t address, uint64_t expected);

/* The innermost one at this address, or V8_NOT_INLINED. */
int32_t v8_inlining_at(const struct v8_compiled *compiled, uint64_t address);

void v8_code_free(struct v8_code *code);
