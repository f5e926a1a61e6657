/* The names and places of JavaScript functions. */
#pragma once

#include "heap.h"

struct v8_function {
    struct v8_function_key {
        uint64_t isolate, identity;
    } key;
    char *name, *file; /* one allocation; NULL for a built-in function */
    uint32_t line;     /* its first, or 0 */
};

/* All zeroes is an empty one. */
struct v8_functions {
    struct table by_key, scripts;
    size_t size;
    ARRAY(uint32_t) line_ends;
};

/* Of a function's shared description as it is now. 0 if there is none at that reference. */
uint64_t v8_identity_of(const struct v8_heap *heap, uint64_t shared);

/* NULL if `shared` no longer has that identity. It holds until the next call. */
const struct v8_function *v8_function_of(struct v8_functions *functions, const struct v8_heap *heap,
                                         struct v8_function_key key, uint64_t shared);

void v8_functions_free(struct v8_functions *functions);
