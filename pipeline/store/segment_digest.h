/*
 * What a reader needs of a segment that lies outside its range: the notes, each thread's totals,
 * and the waits that cross the segment's edges. It has names of its own, so that the rest of the
 * segment can stay unread, and it is the content of the block that ends the segment.
 */
#pragma once

#include "segment_summary.h"

/* Adds it to the rows of the segment's `encoder`, unless it is too large for one block. */
void segment_digest_encode(const struct segment_summary *summary, const struct recording *recording,
                           uint64_t begin, uint64_t until, struct encoder *encoder);
