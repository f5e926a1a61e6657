/* The headroom of a live recording's latest ten seconds, as a report of that range gives it. */
#pragma once

#include "metrics.h"

struct recent_headroom;

/* Borrows its arguments. Of `selection` it uses the rules. It keeps `estimate` up to date. */
struct recent_headroom *recent_headroom_new(const struct catalog *catalog,
                                            const struct recording *recording,
                                            const struct selection *selection,
                                            struct headroom_estimate *estimate);

struct sink *recent_headroom_sink(struct recent_headroom *recent);

void recent_headroom_free(struct recent_headroom *recent);
