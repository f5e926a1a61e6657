/* Notices that a service's cgroup has been made anew, or that its program has been replaced. */
#pragma once

#include "decode/event.h"
#include "target.h"

#define WATCHED_EXECS 1024

struct service_watch {
    struct target *target; /* borrowed; NULL if it is no service */
    int changes;           /* readable when it is worth looking; or -1 */
    uint64_t next_look, next_search, moved_at;
    struct watched_exec {
        uint32_t pid; /* 0 once its program is known */
        char name[16];
    } execs[WATCHED_EXECS]; /* by pid */
};

struct service_watch service_watch_begin(struct target *target);

/* Call it often. If it returns true, the target has moved, and says where it is now. */
bool service_watch_check(struct service_watch *watch, uint64_t now);

/*
 * Tell it of an exec outside the target. Returns whether that may be a restart's, so that
 * service_watch_check is due at once.
 */
bool service_watch_note_exec(struct service_watch *watch, const struct event *exec);

/*
 * The first mapping after an exec is the program's. If that is the target's, this gives the exec
 * again, as an event of the target; its name lasts until the next exec.
 */
bool service_watch_note_map(struct service_watch *watch, const struct event *map,
                            struct event *exec);

void service_watch_free(struct service_watch *watch);
