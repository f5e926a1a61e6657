/* What each thread's waits were for: work, a lock, or the lack of anything to do. */
#pragma once

#include "capacity_figures.h"
#include "query/retirement.h"

#define WAIT_SLICES 32

struct logged_thread {
    uint32_t input;
    bool is_merged; /* of several that came and went */
    uint64_t time[STATE_COUNT];
    struct time_range life;
    /* Of a group of retired threads. */
    size_t retired_count;
    uint32_t pid;             /* while their process lives on, or else 0 */
    uint64_t process_running; /* after that: of the busiest of their processes */
};

static inline size_t logged_thread_count(const struct logged_thread *thread)
{
    return thread->retired_count ?: 1;
}

struct logged_wait {
    struct logged_wait_key {
        thread_id thread;
        uint32_t state;
        stack_id stack;
    } key;
    uint64_t time;
    float slices[WAIT_SLICES]; /* its time in each of the input's slices */
};

/* Where a thread waits for work, which tells whether more load could bring more such threads. */
enum thread_role {
    THREAD_WORKER,
    THREAD_EVENT_LOOP,
    THREAD_POOL_MEMBER, /* of an executor */
    THREAD_OF_CONNECTION,
    THREAD_HOUSEKEEPER,
};

/* A thread's waits at one site. */
struct site_time {
    struct site_key {
        thread_id thread;
        string_id site;
        enum wait_kind {
            WAIT_IDLE,
            WAIT_CONTENDED,
            WAIT_STORAGE,
            WAIT_WORK,
            WAIT_AMBIGUOUS, /* a sleep or a read may be part of a request, or a wait for one */
            WAIT_UNEXPLAINED,
            WAIT_KIND_COUNT,
        } kind;
        string_id lock_label; /* for WAIT_CONTENDED */
    } key;
    uint64_t time;
    uint32_t lock; /* for the caller to set */
    enum thread_role role;
    bool is_observed; /* as in struct verdict */
    uint64_t held;    /* of an idle site's time, that for which it held a request after all */
    const struct runtime_traits *runtime;
};

struct thread_waits {
    uint64_t time[WAIT_KIND_COUNT];
    uint64_t held_while_idle;
    uint64_t for_clients; /* idle, but waiting for a client that it has taken on */
    struct site_time longest[WAIT_KIND_COUNT];
};

/* Adds a wait, whose stack is `path`, to a table of struct site_time. */
struct site_time *site_times_add(struct table *sites, const struct profile *profile,
                                 const struct logged_wait *wait, path_id path, bool *is_new);

/* By thread_id; the caller frees the array. */
struct thread_waits *sum_by_thread(const struct table *sites, size_t thread_count);

/* A thread that is seen to wait for work in one place is occupied wherever else it blocks. */
bool has_idle_wait(const struct thread_waits *waits, const struct logged_thread *thread);

const struct site_time *longest_unsettled(const struct thread_waits *waits, bool has_idle);

/* Its longest idle wait, or failing that its longest unsettled one. */
const struct site_time *idle_site_of(const struct thread_waits *waits,
                                     const struct logged_thread *thread);

static inline bool hardly_runs(const struct logged_thread *thread)
{
    return thread->time[STATE_RUNNING] <= time_sum(thread->time) / 50;
}

/*
 * Lets retired threads merge only if all of the above judges them alike, since it then judges their
 * sum alike too. `threads` is by thread_id, and `waits` is a table of struct logged_wait.
 */
void thread_waits_classify(const struct logged_thread *threads, const struct table *waits,
                           const struct selection *selection, struct retirement *retirement);
