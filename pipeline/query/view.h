/*
 * A view puts other time in place of the threads' own, such as that of requests. It stands between
 * attribution and all consumers, so it works in every output.
 */
#pragma once

#include "attribute/consumer.h"
#include "model/time_range.h"

struct selection;

/* In a profile's notes, with --slower-than: the nanoseconds that every request took at least. */
#define FACT_LEAST_LATENCY "least_latency"

struct view_ops {
    /* For one input. Returns the consumer inside its new state. All arguments are borrowed. */
    struct consumer *(*create)(const struct selection *selection, struct catalog *catalog,
                               struct recording *notes, const struct recording *recording,
                               struct consumer *next);
    /* After the input's last row: hands over what it has held back, or refuses the input. */
    struct error *(*finish)(struct consumer *view, struct time_range range);
    void (*destroy)(struct consumer *view);
    const char *time_name; /* what widths and sums then are, such as "request time" */
    const char *subject;   /* of a sentence about that time, such as "The path" */
    const char *caveat;    /* sentences to follow its total, each after a space */
    /* A thread's rows then overlap in time, are scaled up from a sample, and count no events. */
    bool overlaps;
    bool is_of_requests;
    bool has_idle_time;
};

static inline bool view_overlaps(const struct view_ops *view)
{
    return view && view->overlaps;
}

static inline bool view_is_of_requests(const struct view_ops *view)
{
    return view && view->is_of_requests;
}
