/*
 * The sink that turns one recording's totals and samples into rows of real time. account.h has the
 * rules. It keeps one batch, and the latest weights of each thread and state.
 */
#pragma once

#include "latmap/query/consumer.h"
#include "latmap/query/ratio.h"
#include "latmap/query/selection.h"

struct sharing;

/* Borrows its arguments. It applies the selection's range; the rest is for the consumer. */
struct sharing *sharing_new(const struct selection *selection, const struct recording *recording,
                            struct consumer *consumer);

struct sink *sharing_sink(struct sharing *sharing);

/* All that it has received of an event, inside the range or not. */
struct event_count sharing_recorded(const struct sharing *sharing, counter_id event);

/* Hands over everything that was held back. Call it after the last row. */
MUST_CHECK struct error *sharing_finish(struct sharing *sharing, const struct catalog *catalog);

void sharing_free(struct sharing *sharing);
DEFINE_CLEANUP(sharing)
