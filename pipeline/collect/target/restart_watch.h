/* Annotates a service's recording with its restarts, and with the new builds that it runs. */
#pragma once

#include "ledger/ledger.h"
#include "model/recording.h"
#include "target.h"

/* All zeroes can be freed. Times are the recording's. */
struct restart_watch {
    struct recording *recording;
    const struct target *target;
    struct table processes; /* the live ones, with their starts and builds */
    struct table files, programs;
    uint32_t main_pid;     /* the oldest process, or 0 */
    uint64_t main_started; /* on CLOCK_BOOTTIME */
    uint64_t main_seen_at; /* 0 if there has been none */
    /* annotations are limited, for a service that does nothing but crash */
    uint64_t allowance_at[ANNOTATION_KIND_COUNT];
    uint64_t unwatched_since; /* where an earlier recorder stopped, or 0 */
    uint64_t round;
};

/* Borrows both. If `recording` is continued, its `end` is where the earlier recorder stopped. */
void restart_watch_begin(struct restart_watch *watch, struct recording *recording,
                         const struct target *target, bool is_new_boot);

void restart_watch_note_exec(struct restart_watch *watch, uint32_t pid);

/* Just before a flush, when the ledger has the events up to `until`. `now` is the present. */
void restart_watch_work(struct restart_watch *watch, const struct ledger *ledger, uint64_t until,
                        uint64_t now);

void restart_watch_free(struct restart_watch *watch);
