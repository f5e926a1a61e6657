/* Finds the runtimes in the files that processes map, and calls on them safely. */
#pragma once

#include "model/recording.h"
#include "runtime.h"

/* Gives the BPF program a process's settings, or with NULL takes them away. */
typedef void walk_listener(void *context, uint32_t pid, const struct walk_settings *settings);

struct runtimes;

/* Borrows both. */
struct runtimes *runtimes_new(struct catalog *catalog, struct recording *recording);
void runtimes_free(struct runtimes *runtimes);

/* Without a listener, runtimes that need a walker are left alone. */
void runtimes_listen(struct runtimes *runtimes, walk_listener *listener, void *context);

/* False for a library that holds none. */
bool runtimes_may_be_in(const char *path);

/* Call these in time order. The region's module must stay while the process maps it. */
void runtimes_map(struct runtimes *runtimes, uint32_t pid, const struct region *region);
void runtimes_fork(struct runtimes *runtimes, uint32_t parent_pid, uint32_t child_pid);
void runtimes_forget(struct runtimes *runtimes, uint32_t pid);

/* After catalog_collect. */
void runtimes_forget_ids(struct runtimes *runtimes);

/* NULL if the process has none. Its memory is then read for a stack of this time. */
struct runtime *runtimes_find(struct runtimes *runtimes, uint32_t pid, uint64_t time);

/* Whether a runtime that `reads_code_late` has had a stack since this time. */
bool runtimes_are_pressing(const struct runtimes *runtimes, uint64_t since);

/* Calls `visit` for each process whose runtime has tasks of its own. */
void runtimes_visit_with_tasks(struct runtimes *runtimes,
                               void (*visit)(void *context, uint32_t pid), void *context);

/* Each of these calls the operation of its name, if the runtime has it. */
void runtimes_learn(struct runtimes *runtimes, struct runtime *runtime,
                    const struct raw_stack *raw);
bool runtimes_unwind(void *runtime, struct generated_step *step);
bool runtimes_name_frames(struct runtimes *runtimes, struct runtime *runtime,
                          const struct raw_stack *raw, const struct frame_list *native,
                          struct frame_list *named);
/* The name, or NULL. It holds until the next call. */
const char *runtimes_name_thread(struct runtimes *runtimes, struct runtime *runtime,
                                 const struct raw_stack *raw);
void runtimes_sample_tasks(struct runtime *runtime, size_t most, struct runtime_tasks *tasks);

/* Replaces `pieces` with the frames of a thread that sleeps. */
void runtimes_walk_sleeper(struct runtime *runtime, const struct raw_stack *raw,
                           struct buffer *pieces);
