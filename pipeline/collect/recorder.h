/* Runs the three collectors on a target and delivers a batch of rows twice a second. */
#pragma once

#include "collect/target/target.h"
#include "collect/trigger/call_watch.h"
#include "ledger/ledger.h"
#include "model/recording.h"
#include "options.h"

struct recorder;

/*
 * Opens the events, without starting them. Borrows `target`, `catalog` and `recording`; the last
 * gets the facts, and a warning for each thing that is missing.
 */
MUST_CHECK struct error *recorder_attach(const struct recorder_options *options,
                                         struct target *target, struct catalog *catalog,
                                         struct recording *recording, struct recorder **recorder);

/* What the user should hear at once: that a trigger symbol has not been found yet. Or NULL. */
const char *recorder_caveat(const struct recorder *recorder);

/*
 * Time 0 is when this returns, unless the recording has a clock: then it goes on after a gap.
 * `survivors` are those of its earlier part, and are borrowed.
 */
MUST_CHECK struct error *recorder_start(struct recorder *recorder, struct sink *sink,
                                        const struct table *survivors);

/* recorder_work has something to do when a descriptor is readable or the timeout has passed. */
struct recorder_wait {
    int records, target, service; /* descriptors, or -1 */
    int timeout_ms;
};
struct recorder_wait recorder_next_wait(const struct recorder *recorder);
MUST_CHECK struct error *recorder_work(struct recorder *recorder);

/*
 * Takes the oldest call that recorder_work has seen and the caller has not; false if there is none.
 * A symbol gives at most ten a second, and a hot one goes unwatched for a second at a time.
 */
bool recorder_take_call(struct recorder *recorder, struct trigger_call *call);

/*
 * Makes this moment the end. Work goes on until the records before it are through, but with
 * `is_urgent` for under two seconds: the rest are then lost.
 */
void recorder_stop(struct recorder *recorder, bool is_urgent);

/* Tells the CPU time of a launched command that has been reaped, or else 0. */
void recorder_set_command_cpu_time(struct recorder *recorder, uint64_t cpu_time);

/* Whether the last batch has been delivered. */
bool recorder_is_done(const struct recorder *recorder);

uint64_t recorder_elapsed(const struct recorder *recorder);
const struct ledger_figures *recorder_figures(const struct recorder *recorder);

void recorder_free(struct recorder *recorder);
DEFINE_CLEANUP(recorder)
