/* Reads the text of the table that names a wait's cause. docs/reports.md gives the format. */
#pragma once

#include "base/units.h"
#include "query/selection.h"

#define MAX_RULES_SIZE (256 * KIB)
#define MAX_RULE_STEPS 32
#define STEP_FORBIDDEN UINT32_MAX /* the rule fails if the name is anywhere in the stack */

enum cause {
    CAUSE_LOCK,
    CAUSE_NETWORK,
    CAUSE_DISK,
    CAUSE_TIMER,
    CAUSE_PIPE,
    CAUSE_POLL,
    CAUSE_CHILD,
    CAUSE_PAGE_FAULT,
    CAUSE_RUN_QUEUE,
    CAUSE_SAFEPOINT,
    CAUSE_COLLECTION,
    CAUSE_OTHER,
    CAUSE_COUNT,
};

/* As in the JSON report: "lock", "page fault". */
const char *cause_name(enum cause cause);

enum rule_role {
    ROLE_WAIT,
    ROLE_WORK,
    ROLE_IDLE,
    ROLE_CONTENDED,
    ROLE_LIBRARY,   /* its frames are never a wait's site */
    ROLE_KERNEL,    /* nor are these, or any that they call */
    ROLE_COLLECTOR, /* these, and what they call, collect garbage */
    ROLE_PAUSE,     /* while a thread is in these, its program's other threads are held */
    ROLE_STARTUP,   /* pictures leave these out at the root of a stack */
};

struct rule {
    enum rule_role role;
    enum cause cause;
    const char *label;
    uint32_t step_count; /* the frames that it needs, in order */
    bool is_anchored;    /* the last of them must be the site, or inside it */
};

/* One of the names that satisfy a step of a rule. */
struct rule_pattern {
    const char *text;
    uint32_t rule, step; /* step 0 is the outermost */
};

/* All zeroes is an empty table. */
struct rules {
    ARRAY(struct rule) list;
    ARRAY(struct rule_pattern) patterns;
    ARRAY(char *) texts; /* that the others point into */
};

/* Adds to the end of the table. `origin` names the text in an error. */
MUST_CHECK struct error *rules_parse(struct rules *rules, const char *text, const char *origin);

/* Adds the rules that we ship. */
MUST_CHECK struct error *rules_parse_shipped(struct rules *rules);

/* Checks the file, and adds it to the selection's rules. */
MUST_CHECK struct error *rules_add_file(struct selection *selection, const char *path);

/* Only `*` is special. */
bool rule_pattern_matches(const char *pattern, const char *name);

void rules_free(struct rules *rules);
