/* Where the totals have time in a state that no row has filled, so that later rows can go there. */
#pragma once

#include "model/renumbering.h"

struct gap {
    uint64_t start, span;
};

/* All zeroes is an empty one. */
struct gaps {
    struct table lists; /* by thread and state */
    size_t count;
    bool has_overflowed; /* then it stays empty */
};

/* Those of one thread and state must come in order of time. */
void gaps_add(struct gaps *gaps, thread_id thread, enum state state, struct gap gap);

/* Takes up to the row's value from the earliest gap in its span. Empty if there is none. */
struct gap gaps_take(struct gaps *gaps, const struct sample_row *row);

void gaps_renumber(struct gaps *gaps, const struct renumbering *ids);

void gaps_free(struct gaps *gaps);
