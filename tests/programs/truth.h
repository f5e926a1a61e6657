/*
 * Lets a program measure itself, as the reference for what latmap says about it. The figures go to
 * standard output, one JSON object a line; tests/harness/truth.py reads them.
 */
#pragma once

#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/types.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define MAX_TIMED_FUNCTIONS 8

/* The function keeps its own frame and its plain name at -O2. */
#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noipa))
#endif

/* Adds the wall time from here to the return to this function's total. */
#define TIME_THIS_FUNCTION                                                                         \
    struct function_time *timer_ __attribute__((cleanup(function_leave), unused)) =                \
        function_enter(__func__)

struct function_time {
    const char *name;
    int64_t total;
    int64_t entered; /* 0 while the thread is outside the function */
};

struct thread {
    const char *name;
    void (*body)(void);
    pthread_t handle;
    pid_t tid;
    int64_t created, started, ended; /* it came to life between the first two */
    int64_t cpu_before_start, cpu;
    long sleeps, preemptions;
    struct function_time functions[MAX_TIMED_FUNCTIONS];
};

int64_t now(void);
void spin_for(int64_t nanoseconds);
void sleep_for(int64_t nanoseconds);
void pin_to_one_cpu(void);

static inline void require(int condition, const char *what)
{
    if (!condition)
        err(1, "%s", what);
}

/* Starts the main thread's figures. Returns when to stop: argv[1] ms from now, or 1,500. */
int64_t process_begin(int argc, char **argv);
/* Starts the figures again, after a fork or an exec, for a process alive since `started`. */
void process_begin_since(int64_t started);
void process_report_functions(void);
int process_end(void);

/* Tells a test that is waiting to attach that the program is set up. */
void announce_ready(void);

void thread_start(struct thread *thread, const char *name, void (*body)(void));
void thread_join(struct thread *thread);
/* Reports a thread that will never end by itself. */
void thread_abandon(struct thread *thread);

struct function_time *function_enter(const char *name);
void function_leave(struct function_time **timer);
