/* Stacks as they are shown. A path is a stack of names, so frames of one name merge. */
#pragma once

#include "model/catalog.h"
#include "query/classes/classifier.h"
#include "selection.h"

typedef uint32_t path_id;

#define PATH_EMPTY 0

struct path {
    struct path_key {
        path_id caller; /* less than this path's own id */
        string_id name;
    } key;
    frame_id frame;         /* the first that had this name here */
    uint8_t kind;           /* enum frame_kind */
    uint8_t matches;        /* which of the selection's patterns any of its frames matches */
    bool may_merge;         /* it can stand for several stacks */
    uint8_t class_plus_one; /* on the root of a class; otherwise 0 */
};

/* What --classify makes of a stack while it runs. */
struct cut_stack {
    path_id path;
    bool is_selected, is_doubtful; /* see stack_verdict */
};

struct paths {
    struct trie trie;
    path_id *of_stack;      /* by stack_id */
    uint8_t *hidden_states; /* by path_id, a bit for each; only with --hide-idle */
    /* These are only set with --classify. */
    const struct class_table *classes; /* the selection's */
    struct cut_stack *cut;             /* by stack_id */
    bool has_runtime_frames;
};

typedef ARRAY(string_id) name_list;

/* Covers every stack in the catalog, to which it adds the shortened names. */
void paths_build(struct paths *paths, struct catalog *catalog, const struct selection *selection);

/* Whether --filter, --exclude, --hide and --hide-idle keep it. Patterns see the uncut stack, and
 * its class. */
bool paths_selected(const struct paths *paths, stack_id stack, enum state state,
                    const struct selection *selection);

/* Replaces the content of `names` with the path's, root first. */
void paths_names(const struct paths *paths, path_id id, name_list *names);

/* The same but for --hide-idle, while the catalog still grows. The caller sets the first two.
 */
struct stack_filter {
    struct catalog *catalog;
    const struct selection *selection;
    ARRAY(uint8_t) of_frame, of_stack, of_class;
    struct classifier classifier;
};

bool stack_filter_keeps(struct stack_filter *filter, stack_id stack, enum state state);
void stack_filter_free(struct stack_filter *filter);

void paths_free(struct paths *paths);

/* How a stack is shown. Only a running one is classified. */
static inline path_id paths_of(const struct paths *paths, stack_id stack, enum state state)
{
    return paths->cut && state == STATE_RUNNING ? paths->cut[stack].path : paths->of_stack[stack];
}

static inline const struct path *paths_at(const struct paths *paths, path_id id)
{
    return trie_at(&paths->trie, id);
}

/* Whether it is this marker, alone or under another such as [queued]. */
static inline bool paths_end_in(const struct paths *paths, path_id id, enum state state,
                                stack_id marker)
{
    const struct path *path = paths_at(paths, id);
    return id == paths_of(paths, marker, state) ||
           (path->kind == FRAME_MARKER &&
            path->key.name == paths_at(paths, paths->of_stack[marker])->key.name &&
            paths_at(paths, path->key.caller)->kind == FRAME_MARKER);
}

/* Whether it stands for time with no stack. */
static inline bool paths_unattributed(const struct paths *paths, path_id id, enum state state)
{
    return paths_end_in(paths, id, state, STACK_UNSEEN) ||
           paths_end_in(paths, id, state, STACK_LOST);
}

/* Whether its outer frames are missing. */
static inline bool paths_truncated(const struct paths *paths, path_id id)
{
    string_id marker = paths_at(paths, paths->of_stack[STACK_TRUNCATED])->key.name;
    while (id != PATH_EMPTY && paths_at(paths, id)->key.name != marker)
        id = paths_at(paths, id)->key.caller;
    return id != PATH_EMPTY;
}
