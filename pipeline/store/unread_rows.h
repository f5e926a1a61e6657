/* Finds what is in a segment's unread batches: its summary less the batches that were read. */
#pragma once

#include "model/forwarding_sink.h"
#include "model/read_filter.h"

struct unread_rows {
    struct forwarding_sink rows; /* for the batches that are read */
    struct forwarding_sink
        summary; /* for the summary, after them; it tells the read filter of their sink */
    struct table read;
    struct {
        uint64_t samples, value;
    } counted[COUNTER_ID_COUNT]; /* read, and not yet met in the summary */
};

void unread_rows_begin(struct unread_rows *unread, struct sink *next);
void unread_rows_free(struct unread_rows *unread);
