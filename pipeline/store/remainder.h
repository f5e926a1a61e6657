/* Finds what is in a segment's unread batches: its summary less the batches that were read. */
#pragma once

#include "latmap/store/guide.h"

struct remainder {
    struct sink rows;    /* for the batches that are read, which go on to `next` */
    struct sink summary; /* for the summary, after them; it tells the guide of `next` */
    struct sink *next;
    struct table read;
    struct {
        uint64_t samples, value;
    } counted[MAX_COUNTERS]; /* read, and not yet met in the summary */
};

void remainder_begin(struct remainder *remainder, struct sink *next);
void remainder_free(struct remainder *remainder);
