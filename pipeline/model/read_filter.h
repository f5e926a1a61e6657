/* How a sink that wants only part of a recording tells the reader what it may leave unread. */
#pragma once

#include "rows.h"

enum need {
    NEED_ROWS,
    NEED_SUMS,      /* a summary will do */
    NEED_WAIT_ENDS, /* as NEED_TOTALS, and how the waits that are open go on */
    NEED_TOTALS,    /* only the sums of each thread and event, and the latest names */
};

struct segment_listener {
    /* A segment was read without damage. The reader holds no ids now, so they may be changed. */
    void (*segment_ended)(struct segment_listener *listener);
};

struct read_filter {
    /* Of a segment or a batch that is about to be read. The answer may depend on earlier rows. */
    enum need (*need)(struct read_filter *read_filter, uint64_t begin, uint64_t until);
    /* What was in the batches that were not read: a thread's time, and an event's samples. Both may
     * be NULL. */
    void (*unread_time)(struct read_filter *read_filter, thread_id thread,
                        const uint64_t time[STATE_COUNT]);
    void (*unread_events)(struct read_filter *read_filter, counter_id counter, uint64_t samples,
                          uint64_t value);
    struct segment_listener *listener; /* may be NULL */
};
