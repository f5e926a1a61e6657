/* A plan's events, opened on the target and joined to the rings. */
#pragma once

#include <pthread.h>

#include "collect/host/pmu.h"
#include "collect/plan/plan.h"
#include "collect/rings/ring_set.h"

#define NOT_PLANNED UINT32_MAX

/* The times are 0 unless the event's read format has them. */
struct event_reading {
    uint64_t count, enabled, running;
};

struct open_event {
    int descriptor;   /* -1 once another has taken its place */
    uint32_t planned; /* its index in the plan, or NOT_PLANNED */
    uint32_t tid;     /* 0 if it is not on a thread */
    uint32_t cpu;
    struct event_reading last; /* once it has been closed */
    uint64_t id;               /* in its records, or 0 */
};

/* The caller sets the first six, which are borrowed. */
struct event_list {
    struct plan *plan;
    const struct target *target;
    number_list *cpus;         /* all that have rings; a thread's events wait on offline ones too */
    const number_list *online; /* at the start */
    ring_set *rings;
    struct decoder *decoder;
    struct core_pmus pmus;
    ARRAY(struct open_event) events;
    struct table threads; /* the tids that were given events of their own */
    task_list listed;     /* those that the tid filter names */
    uint32_t last_pid;    /* the tid filter passes all above it; 0 if there is no filter */
    uint32_t pid_horizon; /* from here, pids will soon start again from the bottom */
    bool has_generations; /* threads were born while attaching, and got events of their own */
    pthread_mutex_t lock; /* for `events`, which the thread of samplers.c reads too */
};

/* NULL if it serves none, or has been replaced. */
const struct planned_event *event_list_plan_of(const struct event_list *event_list,
                                               const struct open_event *event);

MUST_CHECK struct error *event_list_open(struct event_list *event_list);

/* Leaves out the events of -e, which the reconciler starts, and those that run on demand. */
void event_list_enable(const struct event_list *event_list);

/* Tell it of pids as they are given out: before they wrap around, the tid filter must go. */
MUST_CHECK struct error *event_list_note_pid(struct event_list *event_list, uint32_t pid);

/* Whether it has events that end when their CPU goes offline. Those of a thread do not. */
bool event_list_is_bound_to_cpus(const struct event_list *event_list);

/* Opens and starts them anew on a CPU that has come online. */
MUST_CHECK struct error *event_list_resume_cpu(struct event_list *event_list, uint32_t cpu);

/* Opens and starts anew those of a cgroup that has been made again. */
MUST_CHECK struct error *event_list_reopen_cgroup(struct event_list *event_list);

/* Opens and starts the events of these threads on a CPU that none of them has had any on. */
MUST_CHECK struct error *event_list_add_cpu(struct event_list *event_list, uint32_t cpu,
                                            const task_list *threads);

struct event_reading open_event_read(const struct open_event *event);

void event_list_close(struct event_list *event_list);
