/* Control groups, in any hierarchy of either version. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/error.h"

struct target_cgroup {
    char *directory;    /* NULL until it has been found */
    uint64_t id;        /* a cgroup that is made anew has another */
    uint32_t hierarchy; /* its number in /proc/PID/cgroup; 0 is version 2 */
    bool has_events;    /* perf events can be opened on it */
};

/* These two fail with ENOENT as the error's number if there is no such cgroup now. */

/* `path` is a cgroup's directory, or its name as /proc/PID/cgroup gives it. */
MUST_CHECK struct error *cgroup_locate(const char *path, struct target_cgroup *cgroup);
MUST_CHECK struct error *cgroup_locate_unit(const char *unit, struct target_cgroup *cgroup);

/* What `has_events` will be for a cgroup that has yet to be made; false if in doubt. */
bool cgroup_expects_events(void);

/* 0 if it is not there. */
uint64_t cgroup_id_of(const char *directory);

/* Appends the processes in it and below it. */
void cgroup_list_processes(const char *directory, number_list *pids);
