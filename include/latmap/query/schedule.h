/*
 * The consumer that keeps when each row was, so that a thread's time can be laid out along one
 * axis. Exactly timed waits stay where they were. The other rows fill the room between them: each
 * span of totals gets its own time in each state, and a state's stacks follow in the order in which
 * they were sampled.
 */
#pragma once

#include "latmap/query/consumer.h"
#include "latmap/query/profile.h"

struct slice {
    uint64_t start, length;
    struct profile_stack_key stack;
    bool is_exact; /* it began at `start`, and was not just put there */
};

struct slice_visitor {
    void (*visit)(struct slice_visitor *visitor, const struct slice *slice);
};

struct schedule;

/* Borrows its arguments. Whatever its consumer receives goes on to `next` too. */
struct schedule *schedule_new(const struct selection *selection, struct consumer *next);

struct consumer *schedule_consumer(struct schedule *schedule);

/*
 * Visits a thread's selected slices in order. They never overlap, and add up to its time in the
 * profile, which must have been loaded with `keeps_schedule`.
 */
void schedule_walk(const struct profile *profile, thread_id thread, struct slice_visitor *visitor);

void schedule_free(struct schedule *schedule);
