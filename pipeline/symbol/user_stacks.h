/* The user part of a raw stack to an interned one: unwound, named and given its root. */
#pragma once

#include "start_frames.h"
#include "symbol/jit/jit_process.h"
#include "symbol/process/address_space.h"
#include "symbol/runtime/runtimes.h"
#include "symbol/unwind/stack_use.h"

struct process_code {
    uint32_t pid;
    struct address_space *space;
    struct start_frames start_frames;
    uint64_t layout; /* a number that changes with `space` */
    struct jit_process *jit;
    size_t live_count;       /* of regions, when the unmapped ones were last dropped */
    struct live_ranges live; /* from /proc, until the events have reached its time */
};

struct user_stacks;

/* Borrows all four. */
struct user_stacks *user_stacks_new(struct catalog *catalog, struct recording *recording,
                                    struct module_cache *modules, struct runtimes *runtimes);
void user_stacks_free(struct user_stacks *stacks);

/* From now on inlined functions get frames. Borrows `naming`. */
void user_stacks_show_inlined(struct user_stacks *stacks, const struct naming *naming);

void user_stacks_listen(struct user_stacks *stacks, stack_use_listener *listener, void *context);

/* After catalog_collect. */
void user_stacks_forget_ids(struct user_stacks *stacks);

/* STACK_EMPTY if `raw` has no user part. `runtime` is the process's, or NULL. */
stack_id user_stacks_add(struct user_stacks *stacks, struct process_code *process,
                         struct runtime *runtime, const struct raw_stack *raw);
