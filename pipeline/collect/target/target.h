/* What is to be recorded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "collect/host/cgroup.h"
#include "collect/host/program_file.h"
#include "collect/host/task.h"

enum target_kind {
    TARGET_PROCESSES,
    TARGET_LAUNCHED, /* one process that has yet to call exec */
    TARGET_CGROUP,
    TARGET_PROGRAM,
    TARGET_SYSTEM,
};

struct target {
    enum target_kind kind;
    bool follows_children;
    number_list pids;
    ARRAY(uint64_t) starts; /* of each, to tell it from a later process with its number */
    struct target_cgroup cgroup;
    const char *cgroup_name, *unit; /* one of them, as it was given; borrowed */
    struct error *absence;          /* why a service had no process at the start, or NULL */
    struct program_file program;
    char *description;
    char *const *command; /* what is about to be launched, or NULL; borrowed */
    const char *user;     /* as whom, if one was named; borrowed */
};

/* `target` starts as all zeroes. A service need not run yet; processes must. */
MUST_CHECK struct error *target_of_processes(struct target *target, const number_list *pids,
                                             bool follows_children);
MUST_CHECK struct error *target_of_cgroup(struct target *target, const char *path);
MUST_CHECK struct error *target_of_service(struct target *target, const char *unit);
MUST_CHECK struct error *target_of_program(struct target *target, const char *name);
void target_of_system(struct target *target);
void target_of_launch(struct target *target, uint32_t pid, const char *program,
                      bool follows_children);

/* Whether it outlasts its processes. */
static inline bool target_is_service(const struct target *target)
{
    return target->kind == TARGET_CGROUP || target->kind == TARGET_PROGRAM;
}

/*
 * Whether a service's cgroup has been made anew, or its file replaced; if so, the target is now
 * that one. Only with `searches` does it look for a cgroup in other places than the last.
 */
bool target_follow(struct target *target, bool searches);

/* Appends the threads that belong to the target now, each process's together. */
void target_list_threads(const struct target *target, task_list *threads);

/* Whether every process that was named has exited. */
bool target_is_gone(const struct target *target);

void target_free(struct target *target);
