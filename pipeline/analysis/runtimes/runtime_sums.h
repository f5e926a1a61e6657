/* What runtimes add to a report: how busy Python's GIL is, collections, and goroutines' waits. */
#pragma once

#include "analysis/causes/causes.h"

/* A process has one. */
struct gil_use {
    struct gil_key {
        uint32_t pid, input;
    } key;
    uint64_t held, awaited;
};

/* Where tasks wait for the same cause. */
struct task_wait {
    struct task_wait_key {
        string_id site, label;
    } key;
    struct verdict verdict;
    uint64_t time;
};

struct runtime_sums {
    struct consumer consumer;
    ARRAY(struct gil_use) gils;         /* the busiest first */
    ARRAY(struct task_wait) task_waits; /* that are not idle, the longest first */
    uint64_t task_time[STATE_COUNT];
    uint64_t collecting;                /* running time */
    uint64_t paused, paused_to_collect; /* for how long a runtime held all its program's threads */

    struct table by_process, task_stacks;
    ARRAY(uint8_t) marks; /* by stack_id */
    const struct selection *selection;
    const struct catalog *catalog;
};

extern const struct analysis_ops runtime_sums_analysis;

static inline const struct runtime_sums *profile_runtimes(const struct profile *profile)
{
    return PROFILE_ANALYSIS(profile, &runtime_sums_analysis, struct runtime_sums);
}
