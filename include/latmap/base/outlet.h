/* Lines on their way to a reader that may be slow or gone, from a writer that cannot wait. */
#pragma once

#include <stdbool.h>

#include "latmap/base/buffer.h"
#include "latmap/base/error.h"

/* The caller sets the descriptor, which stays its own, and appends to `lines`. */
struct outlet {
    int descriptor;
    struct buffer lines;
    size_t sent;
    bool is_closed; /* by its reader; lines are then thrown away */
};

/* Writes what the reader takes within this time. SIGPIPE must be blocked or ignored. */
MUST_CHECK struct error *outlet_send(struct outlet *outlet, int milliseconds);

static inline size_t outlet_backlog(const struct outlet *outlet)
{
    return outlet->lines.size - outlet->sent;
}
