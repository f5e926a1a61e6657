/* Which part of a recording to show. All zeroes selects everything. */
#pragma once

#include "attribute/attribution.h"
#include "base/buffer.h"
#include "base/error.h"
#include "model/labels.h"
#include "model/recording.h"
#include "model/state.h"
#include "patterns.h"
#include "query/classes/class_table.h"
#include "view.h"

struct selection {
    pattern_list filter, exclude, comm, cmdline;
    number_list pids, tids;
    unsigned states;             /* a bit for each; 0 for all */
    unsigned hidden_classes;     /* a bit for each */
    const struct view_ops *view; /* see view.h; NULL for the threads' own time */
    struct moment from, to;
    uint64_t min_wait, max_wait, min_busy; /* 0 for no limit */
    uint64_t slower_than;                  /* of requests; 0 for no limit */
    double slowest_share;                  /* of requests: 0.01 for p99; 0 for all */
    struct buffer rules;         /* the users' rules for causes, which rules_add_file has checked */
    const char *event;           /* weigh by this event, named as a user types it; NULL for time */
    struct class_table *classes; /* cut running stacks by this table; may be NULL */
    struct buffer hidden_names;  /* hidden_classes as they were typed, until there is a table */
    ARRAY(const char *) rule_files; /* where `rules` came from */
    struct labels labels;
    size_t most_ended_threads; /* before they merge; 0 for the default */
    bool merges_threads;       /* the output does not list every thread: see thread_gc.h */
    bool needs_every_row;      /* no rollup may stand in for them */
    bool hide_idle;
    bool full_signatures;
    bool keeps_lines;   /* frames of one name at different lines stay apart */
    bool keeps_threads; /* the output shows threads of one name apart, so they must not merge */
    bool keeps_wakers;  /* the output shows who ended each wait */
};

/* As far as that can be told without the inputs. */
MUST_CHECK struct error *selection_check_order(const struct selection *selection);

MUST_CHECK struct error *selection_range(const struct selection *selection,
                                         const struct recording *recording,
                                         struct time_range *range);

struct attribution_options selection_attribution(const struct selection *selection);

/* `length` is that of the wait or busy stretch, or 0 if it is not known. */
bool selection_keeps_time(const struct selection *selection, enum state state, uint64_t length);

bool selection_keeps_task(const struct selection *selection, uint32_t pid, uint32_t tid,
                          const char *comm, const char *title);

/* The same, by the thread's entry in the catalog. */
bool selection_keeps_thread(const struct selection *selection, const struct catalog *catalog,
                            thread_id id);

/* Whether selection_keeps_task can drop a thread. */
bool selection_picks_threads(const struct selection *selection);

/* Whether it keeps some stacks and drops others. */
bool selection_picks_stacks(const struct selection *selection);

/* Whether it needs the times or the lengths of rows, which a summary lacks. */
bool selection_needs_detail(const struct selection *selection);

void selection_free(struct selection *selection);
