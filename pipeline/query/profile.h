/* The selected part of one or more recordings, summed over time. Every output is made from it. */
#pragma once

#include "analysis.h"
#include "attribute/clip.h"
#include "paths.h"
#include "ratio.h"

/* How many of the busiest threads a table shows. They never merge into groups. */
#define LISTED_THREADS 15

struct profile_thread {
    uint32_t pid, tid;
    string_id comm, title;
    uint64_t observed, ran;     /* all its time in the selected range, and the running part */
    uint64_t time[STATE_COUNT]; /* what the selection keeps */
    bool is_group;              /* of ended threads, which `threads_merged` counts */
    bool is_main;               /* of its process; a group is, if its threads were */
    bool is_placeholder;        /* it only holds the stacks of a FACT_THREADLESS input */
};

struct profile_stack {
    struct profile_stack_key {
        thread_id thread;
        uint32_t state;
        path_id path;
        string_id waker_name; /* 0 if the waker is not known */
        path_id waker_path;
    } key;
    /* By counter_id. For COUNTER_TIME the count is nanoseconds. */
    struct event_count events[];
};

struct profile {
    struct catalog *catalog;
    struct recording notes;      /* the facts, warnings and start of all inputs together */
    const struct view_ops *view; /* the selection's; NULL if all time is the threads' own */
    struct paths paths;
    ARRAY(struct profile_thread) threads; /* by thread_id, with those that were left out */
    size_t threads_met;                   /* by a live summary, which merges some; otherwise 0 */
    size_t threads_merged;      /* with selected time, and now in groups: see thread_gc.h */
    bool may_have_more_threads; /* the selection may keep time that was imputed to groups */
    struct table stacks;
    struct ratio ratio;
    ARRAY(struct analysis_instance) analyses; /* see profile_analysis */

    /* Set by profile_weigh: every weight below is then the count of `event`. */
    struct profile *timed;
    counter_id event;

    bool is_untimed;   /* every "time" but the next two is a weight: see profile_unit_size */
    bool is_unordered; /* an input does not say when its rows were, so these two mean nothing */
    uint64_t duration; /* of the longest input */
    uint64_t window;   /* the part of it in the selected range, without gaps */
    uint64_t request_window; /* the same, less an end whose requests were not yet written */
    uint64_t window_utc;     /* when that part begins, in nanoseconds since 1970; 0 if not known */
    uint64_t time[STATE_COUNT];
    uint64_t unattributed;                     /* the part of `time` under [no stack] and [lost] */
    uint64_t dropped_truncated[STATE_COUNT];   /* in truncated stacks that a live summary dropped */
    uint64_t left_out;                         /* recorded, but hidden by the selection */
    struct event_count *events;                /* by counter_id */
    ARRAY(struct event_count) recorded_events; /* likewise, before any selection */
    double recorded_ratio; /* over all threads and stacks, so that selecting keeps the colours */
};

/* What the root row of a graph, or the first frame of a folded line, stands for. */
enum grouping {
    BY_NAME,
    BY_THREAD,
    BY_PROCESS,
    BY_NONE,
    BY_POOL, /* as BY_NAME, but names that differ only in a number are one */
};

/* The name of each thread's group, by thread_id; 0 if it has none. The caller frees the array. */
string_id *profile_group_names(const struct profile *profile, enum grouping grouping);

/* Within the same program: what a thread did before an exec was another's work. */
string_id thread_newest_name(const struct catalog *catalog, thread_id id);

/* A thread's newest name, or else the kind of waker. 0 for NO_WAKER. */
string_id waker_name(struct catalog *catalog, waker_id id);

/* "worker-N" for "worker-12". */
string_id name_without_numbers(struct catalog *catalog, const char *name);

/* The name of the frame that ends a wait, such as [sleeping], for each state. */
void profile_state_frames(const struct profile *profile, string_id names[STATE_COUNT]);

/* Where rows with these ids are summed, if the selection keeps them. */
struct profile_stack_key profile_stack_key(const struct profile *profile, thread_id thread,
                                           enum state state, stack_id stack, waker_id woken_by);

/* A runnable thread has been woken already: it waits for a CPU, not for its waker. */
static inline bool state_awaits_waker(enum state state)
{
    return state != STATE_RUNNING && state != STATE_RUNNABLE;
}

/* Whether --wakers continues this stack. */
static inline bool stack_has_waker(const struct profile_stack_key *stack)
{
    return stack->waker_name && state_awaits_waker(stack->state);
}

/* The frame that stands between a wait and its waker's stack. */
string_id waker_separator(const struct profile *profile, string_id waker_name);

/* What a stack adds to the ratio that colours it. */
struct ratio_counts profile_stack_counts(const struct profile *profile,
                                         const struct profile_stack *stack);

/* Running time by path_id, including the path's callees. The caller frees the array. */
struct event_count *profile_running_by_path(const struct profile *profile);

/* CPI or the chosen ratio over the whole profile, or NAN. */
double profile_ratio(const struct profile *profile);

/* The profile as it was before any event was chosen to weigh it. */
static inline const struct profile *profile_timed(const struct profile *profile)
{
    return profile->timed ?: profile;
}

/* The state of an analysis that the query ran, or NULL. */
static inline struct consumer *profile_analysis(const struct profile *profile,
                                                const struct analysis_ops *analysis)
{
    ARRAY_FOR_EACH (instance, &profile_timed(profile)->analyses)
        if (instance->analysis == analysis)
            return !profile->timed || analysis->applies_to_events ? instance->state : NULL;
    return NULL;
}

/* The same, as the `type` that holds it in a member named `consumer`. */
#define PROFILE_ANALYSIS(profile, analysis, type)                                                  \
    ((type *)profile_analysis_owner(profile, analysis, offsetof(type, consumer)))
void *profile_analysis_owner(const struct profile *profile, const struct analysis_ops *analysis,
                             size_t offset);

/* The name of the event that weighs it, or NULL. */
static inline const char *profile_event_name(const struct profile *profile)
{
    return profile->event ? catalog_counter_name(profile->catalog, profile->event) : NULL;
}

/* The weight of what outputs count in: a millisecond, a sample, or one occurrence of an event. */
static inline uint64_t profile_unit_size(const struct profile *profile)
{
    return !profile->is_untimed ? MILLISECOND : profile->event ? 1 : UNTIMED_SAMPLE_WEIGHT;
}

/* All that the inputs hold of an event. */
static inline struct event_count profile_recorded(const struct profile *profile, counter_id event)
{
    profile = profile_timed(profile);
    return event < profile->recorded_events.count ? profile->recorded_events.items[event]
                                                  : (struct event_count){0};
}

/* Whether every input says when its rows were. */
static inline bool profile_has_time_axis(const struct profile *profile)
{
    return !profile_timed(profile)->is_untimed && !profile->is_unordered;
}

/* Whether its weights can be given per second. */
static inline bool profile_has_rates(const struct profile *profile)
{
    return (profile->event || !profile->is_untimed) && !profile->is_unordered && profile->window;
}

void profile_free(struct profile *profile);
DEFINE_CLEANUP(profile)

static inline const struct profile_stack *profile_stack(const struct profile *profile,
                                                        uint32_t index)
{
    return table_at(&profile->stacks, index);
}

static inline uint64_t profile_stack_time(const struct profile_stack *stack)
{
    return stack->events[COUNTER_TIME].count;
}

static inline const char *profile_text(const struct profile *profile, string_id id)
{
    return catalog_string(profile->catalog, id);
}
