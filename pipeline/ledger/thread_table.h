/* Which threads and processes are being recorded, and what they are called. */
#pragma once

#include "state.h"

void thread_table_init(struct ledger *ledger);
void thread_table_free(struct ledger *ledger);

/* For the key of a task that was first seen at `time`. */
uint64_t thread_table_birth(const struct ledger *ledger, uint64_t time);

/* These also find a thread that ended a moment ago, whose last records may still come. */
struct ledger_task *thread_table_find(const struct ledger *ledger, uint32_t tid);
struct ledger_task *thread_table_find_by_root_tid(const struct ledger *ledger, uint32_t root_tid);

/* The pointer holds until a process is added or ends. */
struct process_entry *thread_table_find_process(const struct ledger *ledger, uint32_t pid);

/* The new thread's state is unknown. Its process is added if it is new. */
struct ledger_task *thread_table_add(struct ledger *ledger, uint32_t pid, uint32_t tid,
                                     uint32_t parent_pid, uint64_t time);

/* The same, but adds nothing to the catalog. */
struct ledger_task *thread_table_add_task(struct ledger *ledger, uint32_t pid, uint32_t tid,
                                          thread_id thread, uint64_t time);

void thread_table_learn_root_tid(struct ledger *ledger, struct ledger_task *task,
                                 uint32_t root_tid);
void thread_table_name(struct ledger *ledger, const struct ledger_task *task, const char *name);
void thread_table_set_file(struct ledger *ledger, uint32_t pid, const char *name);
void thread_table_set_title(struct ledger *ledger, uint32_t pid, const char *title);

void thread_table_end(struct ledger *ledger, struct ledger_task *task, uint64_t time);

/* Frees the threads that ended before `time`. */
void thread_table_forget(struct ledger *ledger, uint64_t time);

/* Has /proc polled once for the thread's whole process. */
void thread_table_poll_process(struct ledger *ledger, struct ledger_task *task,
                               unsigned proc_queries);
