/* Function names without their parameters. */
#pragma once

#include "base/buffer.h"

/*
 * Appends `name` without its own parameter list and the qualifiers that follow it. Names that are
 * not C++ signatures, such as those of Go, Java and JavaScript, stay whole.
 */
void signature_append_short(struct buffer *into, const char *name);

/* Where a suffix begins that a compiler or a JIT numbers anew each time, or the name's end. */
size_t signature_stable_length(const char *name);
