/* `record --snapshot`: keeps the latest rows in memory, and saves them when a trigger fires. */
#pragma once

#include "burst.h"
#include "model/tee.h"
#include "options.h"
#include "status_line.h"
#include "store/snapshot/backlog.h"

struct flight_recorder;

/* Borrows its arguments, and adds its sinks to `tee`. */
struct flight_recorder *flight_recorder_new(const struct record_request *request,
                                            struct catalog *catalog,
                                            const struct recording *recording, struct tee *tee);

/* Before the first save. `directory` is the open DIR, and borrowed. */
void flight_recorder_save_in(struct flight_recorder *flight, int directory, uint64_t free_space);

/* Where the caller adds triggers that rows do not show, such as a signal. */
struct burst *flight_recorder_triggers(struct flight_recorder *flight);

/*
 * Starts a save if one is due, and reports one that has finished. Never blocks. If the target
 * `has_requests`, a save waits for their rows.
 */
void flight_recorder_work(struct flight_recorder *flight, bool has_requests,
                          struct status_line *status);

/* Saves the last snapshot. `ending` is its trigger, such as "the end of the recording"; if that is
 * NULL, it saves only for an earlier one. */
MUST_CHECK struct error *flight_recorder_finish(struct flight_recorder *flight, const char *ending);

/* The size of the rows that it holds in memory. */
uint64_t flight_recorder_bytes(const struct flight_recorder *flight);

/* How many snapshots there are, and the next command to type. */
void flight_recorder_say_next(const struct flight_recorder *flight);

void flight_recorder_free(struct flight_recorder *flight);
