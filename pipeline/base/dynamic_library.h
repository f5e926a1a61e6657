/* Libraries that are loaded when a command needs them, so that the others start at once and run
 * without them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A function, and where a table of pointers keeps its address. */
struct dynamic_function {
    const char *name;
    size_t offset;
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): this declares a name. */
#define DYNAMIC_POINTER(name) __typeof__(name) *name;

/* Fills `table`. If it fails, dlerror() says why. The library stays loaded. */
bool dynamic_library_load(const char *file, const struct dynamic_function *functions, size_t count,
                          void *table);
