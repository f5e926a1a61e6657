/* One input's explained requests that a selection keeps, with their stacks as they are shown. */
#pragma once

#include "query/selection.h"

struct listener_requests {
    string_id listener;
    struct requests_row row; /* only its requests are filled in */
};

struct selected_requests {
    const struct selection *selection;
    struct catalog *catalog;
    const struct recording *recording;
    struct table listeners;
    size_t parts, most_parts; /* past these, the requests are thinned */
    bool keeps_times;         /* then evenly over time, for a map; its owner may set it */
    size_t quota;             /* the requests that such thinning leaves; 0 before the first */
    uint64_t left_out;        /* the time of the other requests that ended in the range */
    number_list queued;       /* by stack_id: the same stack under [queued], or 0 if not yet made */
};

/* Borrows its arguments. */
struct selected_requests selected_requests_new(const struct selection *selection,
                                               struct catalog *catalog,
                                               const struct recording *recording,
                                               size_t most_parts);

void selected_requests_add(struct selected_requests *selected, const struct requests_row *row);

/* After the last row, so that the latest requests are no denser than those that were thinned. */
void selected_requests_even_out(struct selected_requests *selected);

/*
 * After the last row: drops the requests that are faster than the selection's percentile. Returns
 * the least latency that the selection lets through.
 */
uint64_t selected_requests_cut(struct selected_requests *selected);

static inline struct listener_requests *
selected_requests_at(const struct selected_requests *selected, uint32_t index)
{
    return table_at(&selected->listeners, index);
}

/* Drops all requests. */
void selected_requests_clear(struct selected_requests *selected);
void selected_requests_free(struct selected_requests *selected);
