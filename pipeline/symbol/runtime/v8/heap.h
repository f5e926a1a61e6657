/* Reads the objects on V8's heap. A reference has its tag, and may lead to anything. */
#pragma once

#include "layout.h"

struct v8_heap {
    struct remote *remote;
    struct v8_layout layout;
};

/* 0 if `object` is none, or cannot be read. */
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);

/* UINT16_MAX if it is no object. */
unsigned v8_type(const struct v8_heap *heap, uint64_t object);

static inline int32_t v8_integer(uint64_t word)
{
    return (int32_t)(word >> 32);
}

/* An array's element, or 0 if it has none such. A weak reference is given as a strong one. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index);

/* Characters that lie together. */
struct v8_characters {
    uint64_t address, length;
    unsigned width;
};

/* False if it is no string, or is in several parts. */
bool v8_flat_string(const struct v8_heap *heap, uint64_t string, struct v8_characters *characters);

/* As UTF-8, into RUNTIME_NAME_SIZE bytes. False, and empty, if it is no string. */
bool v8_read_string(const struct v8_heap *heap, uint64_t string, char *text);
