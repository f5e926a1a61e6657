/* A store, as the pusher of one recording sees it. All times are nanoseconds since 1970. */
#pragma once

#include "address.h"
#include "model/labels.h"
#include "query/profile.h"

/* A pusher asks for little, and tries again later. */
#define PUSH_PATIENCE 60

/* What is pushed. Everything in it is borrowed. */
struct push_source {
    uint64_t id;                       /* the same for the same recording, wherever it is */
    const struct recording *recording; /* its range, notes and gaps */
    const struct labels *labels;
    const struct labels *given; /* those of them that must be the store's too */
    int directory;              /* the workdir */
    uint64_t from;              /* no earlier time will be asked about */
};

struct destination {
    /* Narrows a period within one minute to what has to be sent now, which may be nothing. */
    void (*narrow)(struct destination *destination, struct time_range *period);
    /* It may hold the period back until `finish`. */
    struct error *(*send)(struct destination *destination, struct profile *profile,
                          struct time_range period);
    struct error *(*finish)(struct destination *destination);
    void (*destroy)(struct destination *destination);
    const struct analysis_ops *const *analyses; /* that `send` needs */
    uint64_t too_old; /* how many periods the store has refused for their age */
};
