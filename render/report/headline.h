/* The first sentence of a report, which is also the one in a picture's header. */
#pragma once

#include "analysis.h"
#include "query/call_tree.h"

/* What the sentence is about. All zeroes if it is about no frame. */
struct headline {
    char *sentence;   /* NULL if there is too little time to draw a conclusion from */
    string_id name;   /* of a function, or of a job's stage */
    bool is_of_tasks; /* which only --tasks draws */
    bool is_of_waits;
    enum cause cause; /* of those waits, with their label */
    string_id label;
};

struct headline headline_of(const struct analysis *analysis);

/* The same, without working out the rest of a report. */
struct headline picture_headline(const struct profile *profile);

void headline_free(struct headline *headline);

/* The names of the frames that a picture marks for it: a set of string_id. */
struct table headline_marks(const struct headline *headline, const struct folding *folding);
