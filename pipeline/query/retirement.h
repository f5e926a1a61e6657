/*
 * One round of merging ended threads into groups, as the analyses see it. See thread_gc.h, and the
 * three handlers in analysis.h.
 */
#pragma once

#include <xxhash.h>

#include "model/renumbering.h"
#include "row_sums.h"
#include "selection.h"

struct thread_status {
    bool has_ended;       /* so it is retired in this round, unless it is pinned */
    bool is_pinned;       /* an output may show it by itself */
    bool is_group;        /* of an earlier round. It is always retired again, into a new one */
    bool is_selected;     /* by its names; known only if it has ended */
    uint8_t lacks_stacks; /* a bit for each state whose stacks are yet to be imputed */
    uint64_t kind;        /* only threads of one kind merge */
};

/* All ids are the old ones. */
struct retirement {
    const struct catalog *catalog;
    struct thread_status *threads; /* by thread_id */
    const struct row_sums *rows;   /* all so far, in the selected states and lengths */
    counter_id weight;             /* what the profile will be weighed by */
    struct renumbering ids; /* `is_retired` is known after `pin`, the rest after `classify` */
};

static inline bool is_retired(const struct retirement *retirement, thread_id thread)
{
    return retirement->ids.is_retired.items[thread];
}

static inline thread_id new_thread_id(const struct retirement *retirement, thread_id thread)
{
    return retirement->ids.threads.items[thread];
}

/* False until the selection's event has had rows. */
static inline bool retirement_has_weights(const struct retirement *retirement,
                                          const struct selection *selection)
{
    return retirement->weight < retirement->rows->counters &&
           (retirement->weight || !selection->event);
}

/* The thread then merges only with those that were given the same bytes. */
static inline void retirement_distinguish(struct retirement *retirement, thread_id thread,
                                          const void *bytes, size_t size)
{
    uint64_t *kind = &retirement->threads[thread].kind;
    *kind = XXH3_64bits_withSeed(bytes, size, *kind);
}

/* Returns the table's entries, and leaves it empty, for them to be added again under new keys. */
static inline struct table table_take(struct table *table)
{
    struct table taken = *table;
    *table = (struct table){.key_size = taken.key_size, .entry_size = taken.entry_size};
    return taken;
}
