/* Walks one run of Java frames in a copy of a stack, up to the C++ that called into Java. */
#pragma once

#include "blobs.h"
#include "methods.h"

struct java_stacks {
    struct runtime *runtime;
    struct vm vm;
    struct blobs blobs;
    struct java_methods methods;
    ARRAY(frame_id) frames; /* of the stack in hand, innermost first, with a 0 after each run */
};

/* As `unwind` in runtime.h. Adds to `frames`. */
bool java_unwind(struct java_stacks *stacks, struct generated_step *step);
