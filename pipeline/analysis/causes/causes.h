/* Why a thread waited, and whether it was idle, from its requests and from rules for its stack. */
#pragma once

#include "query/profile.h"
#include "rules.h"
#include "user_part.h"

struct verdict {
    enum cause cause;
    bool is_idle;         /* the thread waited for work, and no request waited for it */
    bool is_work;         /* the wait is part of an operation */
    bool is_contention;   /* it queued for a held lock; a condition variable is not one */
    bool is_housekeeping; /* of a thread of the runtime that has nothing to do with the load */
    bool is_matched;      /* by a rule; if not, the cause is CAUSE_OTHER and it is not idle */
    string_id label;      /* the rule's words, such as "row lock"; 0 if it has none */
    string_id site;       /* the program's own function that waited, not libc's or the kernel's */

    bool is_observed;   /* requests, and no rule, decided between idleness and work */
    bool is_event_loop; /* it waits for many things at once */
    double held_share;  /* if observed, of the time in this stack: that which is work */
};

/* For any state but running. The users' rules come first, then requests, then our rules. */
struct verdict profile_verdict(const struct profile *profile, enum state state, path_id path);

struct runtime_work {
    bool collects, pauses;
};

/* By the rules `collector` and `pause`. */
struct runtime_work runtime_work_in(const struct profile *profile, path_id path);

/* The innermost frame of the program's own, and the innermost outside the kernel; or PATH_EMPTY. */
struct path_parts {
    path_id own, user;
};

struct path_parts parts_of_path(const struct profile *profile, path_id path);

/* These two are of the path's last frame. */
bool enters_kernel(const struct profile *profile, path_id id);
bool is_startup(const struct profile *profile, path_id id);

/* The path as far as the last of the program's own functions, as with a verdict's site. */
path_id program_part(const struct profile *profile, path_id path);

/*
 * An empty profile with its own catalog, for verdicts while a recording is still being read. Copy
 * the stacks into it, and build its paths.
 */
struct profile *profile_for_verdicts(const struct selection *selection);

/* For a profile that no query has made. */
void profile_add_causes(struct profile *profile, const struct selection *selection);

/* The rules, and what they have matched so far. */
extern const struct analysis_ops causes_analysis;
