/* The consumer that keeps, for each stack that waited, how long its waits were and when. */
#pragma once

#include "latmap/query/consumer.h"
#include "latmap/query/profile.h"

struct wait_log;

/* Borrows its arguments. Whatever its consumer receives goes on to `next` too. */
struct wait_log *wait_log_new(const struct selection *selection, struct consumer *next);
struct consumer *wait_log_consumer(struct wait_log *log);
void wait_log_free(struct wait_log *log);
