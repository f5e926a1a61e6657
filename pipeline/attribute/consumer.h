/* What receives the rows of a recording once they are clipped, shared and completed. */
#pragma once

#include "model/rows.h"

struct consumer {
    /* `inside` is the part of `whole` in the selected range, and may be empty. */
    void (*totals)(struct consumer *consumer, const struct totals_row *whole,
                   const struct totals_row *inside);
    /*
     * For COUNTER_TIME, `value` is nanoseconds, and the rows of a thread and state add up to its
     * totals. `start` and `span` say when. Rows that had to wait for a stack or for the end of
     * their episode come late, so the order is not that of time.
     */
    void (*sample)(struct consumer *consumer, const struct sample_row *row);
    /* All that a batch could settle has been handed over. May be NULL. */
    void (*batch_ended)(struct consumer *consumer);
    /* Comes before the rows of its batch. May be NULL. */
    void (*episode)(struct consumer *consumer, const struct episode_row *row);
    /* Likewise. `share` is the part of its span that is in the selected range. */
    void (*histogram)(struct consumer *consumer, const struct histogram_row *row, double share);
    /* These two are unclipped, and may be NULL. */
    void (*host_metrics)(struct consumer *consumer, const struct host_metrics_row *row);
    void (*requests)(struct consumer *consumer, const struct requests_row *row);
    /* A clipped row of COUNTER_TASKS, turned into one of time. May be NULL. */
    void (*tasks)(struct consumer *consumer, const struct sample_row *row);
    /* Tells of a row that will come late, because its episode has not ended. May be NULL. */
    void (*held)(struct consumer *consumer, const struct sample_row *row);
};
