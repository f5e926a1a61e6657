/* Notices that a service's cgroup has been made anew, or that its program has been replaced. */
#pragma once

#include "target.h"

struct service_watch {
    struct target *target; /* borrowed; NULL if it is no service */
    int changes;           /* readable when it is worth looking; or -1 */
    uint64_t next_look, next_search;
};

struct service_watch service_watch_begin(struct target *target);

/* Call it often. If it returns true, the target has moved, and says where it is now. */
bool service_watch_check(struct service_watch *watch, uint64_t now);

void service_watch_free(struct service_watch *watch);
