/* Stacks as they are shown. A path is a stack of names, so frames of one name merge. */
#pragma once

#include "latmap/query/selection.h"
#include "latmap/store/catalog.h"

typedef uint32_t path_id;

#define PATH_EMPTY 0

struct path {
    struct path_key {
        path_id caller; /* less than this path's own id */
        string_id name;
    } key;
    frame_id frame;  /* the first that had this name here */
    uint8_t kind;    /* enum frame_kind */
    uint8_t matches; /* which of the selection's patterns any of its frames matches */
    bool may_merge;  /* it can stand for several stacks */
};

struct paths {
    struct trie trie;
    path_id *of_stack; /* by stack_id */
};

typedef ARRAY(string_id) name_list;

/* Covers every stack in the catalog, to which it adds the shortened names. */
void paths_build(struct paths *paths, struct catalog *catalog, const struct selection *selection);

/* Whether --filter and --exclude keep it. */
bool paths_selected(const struct paths *paths, path_id id, const struct selection *selection);

/* The same for a stack, before there are paths. It runs the patterns on every frame. */
bool stack_is_selected(struct catalog *catalog, stack_id id, const struct selection *selection);

/* Replaces the content of `names` with the path's, root first. */
void paths_names(const struct paths *paths, path_id id, name_list *names);

/* The same answer as paths_selected, while the catalog still grows. The caller sets the first two.
 */
struct stack_filter {
    struct catalog *catalog;
    const struct selection *selection;
    ARRAY(uint8_t) of_frame, of_stack;
};

bool stack_filter_keeps(struct stack_filter *filter, stack_id stack);
void stack_filter_free(struct stack_filter *filter);

void paths_free(struct paths *paths);

static inline const struct path *paths_at(const struct paths *paths, path_id id)
{
    return trie_at(&paths->trie, id);
}
