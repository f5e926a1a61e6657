/* Looks at the tasks that runtimes schedule by themselves, at random moments and within a budget.
 */
#pragma once

#include "collect/rings/stream.h"
#include "symbol/runtime/runtimes.h"

/* The caller sets the first three. */
struct task_sampler {
    struct stream *stream;
    struct runtimes *runtimes;
    uint64_t sampled_at;
    uint64_t due; /* 0 while no runtime has tasks */
    uint64_t random;
    struct runtime_tasks tasks;
};

/*
 * Adds an EVENT_TASK for each one that it takes, at no later time than `end`. The pauses between
 * looks grow by `slowdown`.
 */
void task_sampler_work(struct task_sampler *sampler, uint64_t end, double slowdown);

void task_sampler_free(struct task_sampler *sampler);
