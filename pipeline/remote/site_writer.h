/* Gives sites and frames ids that every host agrees on, and sends the ones that the store lacks. */
#pragma once

#include "fleet_schema.h"

struct dictionary {
    struct table entries;
    struct buffer rows;
};

struct site_writer {
    uint16_t day; /* since 1970; names are kept by the day, so that they go with its minutes */
    struct dictionary frames, sites;
    const struct catalog *catalog;
    ARRAY(uint64_t) frame_ids; /* by frame_id; 0 until known */
    struct table known;        /* of this catalog's sites */
};

struct site_writer site_writer_new(void);

/* Borrows `catalog` until the next call. Before the day changes, all must have been sent. */
void site_writer_turn_to(struct site_writer *writer, const struct catalog *catalog, uint16_t day);

uint64_t site_writer_id(struct site_writer *writer, struct site site);

MUST_CHECK struct error *site_writer_send(struct site_writer *writer, struct clickhouse *server);

void site_writer_free(struct site_writer *writer);
