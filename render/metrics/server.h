/* Answers scrapes on a thread of its own, with bounded connections, memory and CPU time. */
#pragma once

#include "address.h"
#include "metrics.h"
#include "model/labels.h"

struct metrics_server;

/* Takes the port; scrapers wait until the start. */
MUST_CHECK struct error *metrics_server_open(const struct metrics_address *address,
                                             struct metrics_server **server);

/* Copies both. */
MUST_CHECK struct error *metrics_server_start(struct metrics_server *server,
                                              const struct labels *labels,
                                              const struct metrics *metrics);

/* Never waits: if a scrape is copying the earlier ones just now, these are passed over. */
void metrics_server_publish(struct metrics_server *server, const struct metrics *metrics);

void metrics_server_free(struct metrics_server *server);
