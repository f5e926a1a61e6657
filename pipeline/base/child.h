/* Starts child processes and waits for them. Every fork in latmap is here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* By default a child dies with the thread that started it, and keeps only standard error. */
struct child_options {
    const char *name; /* as ps shows it; NULL keeps ours */
    int kept[2];      /* further descriptors that stay open; 0 for none */
    bool is_low_priority;
    bool is_independent; /* it outlives us, and inherits every descriptor */
    int *output;         /* if given, gets the reading end of a pipe from the child */
};

/* Returns the exit status. `output` is the writing end of the pipe, or -1. */
typedef int child_main(void *argument, int output);

/* The child's pid, or -1 with errno. */
pid_t child_start(child_main *run, void *argument, struct child_options options);

/* Whether the child has ended; if so, `*pid` becomes 0. `status`, as from waitpid, may be NULL. */
bool child_reap(pid_t *pid, bool waits, int *status);

/* The same, for one that did part of our work: its CPU time then counts in the next. */
bool child_reap_worker(pid_t *pid, bool waits, int *status);
uint64_t child_workers_cpu_time(void);

/* Of all that have been reaped. */
uint64_t child_cpu_time(void);

/* Kills and reaps it, unless `*pid` is 0. */
void child_kill(pid_t *pid);

/*
 * Runs a function to its end in a child that shares our memory and descriptors, as vfork does. The
 * kernel clears `*tid_word`, if given, when the child exits. False if it could not be started.
 */
bool child_run_shared(int (*run)(void *), void *argument, void *stack_top, pid_t *tid_word);
