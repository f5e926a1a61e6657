/* A thread that ran when a recorder stopped. The next one goes on under the same keys. */
#pragma once

#include <stdint.h>

/* In a table by `tid`. */
struct survivor {
    uint32_t tid, pid;
    uint64_t birth, process_birth; /* of its latest name, so with an alias */
    uint64_t highest_alias, seen_until;
};
