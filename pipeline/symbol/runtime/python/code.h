/* What is kept of a code object. */
#pragma once

#include "layout.h"
#include "symbol/runtime/runtime.h"

struct python_code {
    uint64_t identity;
    char *name, *file; /* one allocation, with `lines` */
    const uint8_t *lines;
    uint32_t lines_size;
    int32_t first_line;
    bool is_hidden; /* the interpreter's own, as for the end of __init__ */
};

/* All zeroes is an empty one. */
struct python_codes {
    struct table by_identity;
    size_t size;
    struct buffer lines;
};

/* NULL if the object has gone and was not copied. It holds until the next call. */
const struct python_code *python_code_of(struct python_codes *codes, struct remote *remote,
                                         const struct python_layout *layout,
                                         const struct walked_frame *frame);

/* `position` is in bytes. 0 for an instruction without a line. */
uint32_t python_line_at(const struct python_code *code, unsigned minor, int32_t position);

void python_codes_free(struct python_codes *codes);
