/* Turns the ids of a fleet's sites into those of a catalog. */
#pragma once

#include "fleet_schema.h"

struct site_reader {
    struct catalog *catalog; /* borrowed */
    uint32_t input;          /* goes into every task_key */
    struct table sites, threads;
    bool lacks_names; /* the store did not have one */
};

struct site_reader site_reader_new(struct catalog *catalog, uint32_t input);

void site_reader_want(struct site_reader *reader, uint64_t id);

/* Fetches all that are wanted. `utc` is the range whose minutes they are from. */
MUST_CHECK struct error *site_reader_fetch(struct site_reader *reader, struct clickhouse *server,
                                           struct time_range utc);

/* One that the store lacks has the stack [lost]. Its thread is never NO_THREAD. */
struct site site_reader_find(struct site_reader *reader, uint64_t id);

thread_id site_reader_unnamed_thread(struct site_reader *reader);

void site_reader_free(struct site_reader *reader);
