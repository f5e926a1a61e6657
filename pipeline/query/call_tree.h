/* A profile's stacks merged into the tree that a flame graph draws. */
#pragma once

#include "profile.h"

typedef uint32_t node_id;

/* The root is nobody's child or sibling, so in those links this also means none. */
#define NODE_ROOT 0

/* These continue the numbering of enum frame_kind. */
enum {
    NODE_CLASS = FRAME_KIND_COUNT,         /* the root of a class: one kind for each */
    NODE_STATE = NODE_CLASS + MAX_CLASSES, /* ends a wait: [sleeping], or fsync [disk] */
    NODE_KERNEL, /* its callees are the kernel's, and are drawn only once it is zoomed to */
    NODE_WAKER,  /* between a wait and its waker's stack: woken by NAME */
    NODE_WAKER_FRAME,
    NODE_GROUP, /* threads, or the root */
    NODE_KIND_COUNT,
};

/* In a picture's sums, idle time is one more state. */
#define TREE_IDLE STATE_COUNT
#define TREE_STATE_COUNT (STATE_COUNT + 1)

struct folded_stack {
    path_id path;
    string_id end;  /* the frame that ends a wait */
    uint32_t state; /* or TREE_IDLE */
};

enum fold_flag {
    FOLD_IS_STARTUP = 1,
    FOLD_IN_KERNEL = 2, /* under a frame outside it */
    FOLD_ENTERS_KERNEL = 4,
};

/* How stacks are shortened: see analysis/causes/folding.h. */
struct folding {
    const struct profile *profile;
    string_id state_names[STATE_COUNT], kernel_name;
    struct folded_stack (*fold_wait)(const struct folding *folding, enum state state, path_id path);
    uint8_t *of_path;        /* enum fold_flag; NULL if all frames stay */
    bool merges_paths;       /* two paths differ only in their start-up frames */
    const bool *idle_stacks; /* by index, in place of what `fold_wait` says; may be NULL */
};

/* Leaves every stack as it is. */
struct folding folding_none(const struct profile *profile);

static inline struct folded_stack folding_apply(const struct folding *folding, enum state state,
                                                path_id path)
{
    if (state == STATE_RUNNING)
        return (struct folded_stack){path};
    return folding->fold_wait ? folding->fold_wait(folding, state, path)
                              : (struct folded_stack){path, folding->state_names[state], state};
}

static inline unsigned folding_flags(const struct folding *folding, path_id path)
{
    return folding->of_path ? folding->of_path[path] : 0;
}

struct call_node {
    struct call_key {
        node_id parent;
        string_id name;
    } key;
    node_id first_child, next_sibling;
    uint32_t depth, kind;
    uint64_t total; /* its time in all states, with its descendants' */
};

/* Including those of the node's descendants. */
struct node_sums {
    uint64_t time[TREE_STATE_COUNT];
    struct ratio_counts counts;
};

struct call_tree {
    ARRAY(struct call_node) nodes; /* by node_id, in preorder */
    /* By node_id, and NULL for what the profile lacks. Running time is the rest of a total. */
    uint64_t *waits[TREE_STATE_COUNT];
    struct ratio_counts *counts;
    node_id *stack_ends; /* where each of the profile's stacks ends */
    bool has_wakers, is_reversed;
};

enum tree_shape {
    TREE_REVERSED = 1, /* leaves next to the root, and threads last */
    /* A wait goes on into its waker's stack, leaf first. In a reversed tree that comes before it.
     */
    TREE_WITH_WAKERS = 2,
};

/*
 * Siblings that mostly ran come before those that mostly waited, then by name; threads go by how
 * long they ran. `shape` is a sum of tree_shape.
 */
struct call_tree call_tree_fold(const struct folding *folding, enum grouping grouping,
                                unsigned shape);

/* The same, with every stack as it is. */
struct call_tree call_tree_build(const struct profile *profile, enum grouping grouping,
                                 unsigned shape);

void call_tree_free(struct call_tree *tree);

static inline uint32_t node_kind_of(const struct path *path)
{
    return path->class_plus_one ? NODE_CLASS + path->class_plus_one - 1U : path->kind;
}

static inline bool is_waker_kind(uint32_t kind)
{
    return kind == NODE_WAKER || kind == NODE_WAKER_FRAME;
}

static inline struct call_node *call_tree_node(const struct call_tree *tree, node_id id)
{
    return &tree->nodes.items[id];
}

/* The node after `id` in preorder, or NODE_ROOT at the end. */
static inline node_id call_tree_next(const struct call_tree *tree, node_id id)
{
    return id + 1 < tree->nodes.count ? id + 1 : NODE_ROOT;
}

static inline struct node_sums call_tree_sums(const struct call_tree *tree, node_id id)
{
    struct node_sums sums = {.time[STATE_RUNNING] = call_tree_node(tree, id)->total};
    for (unsigned state = STATE_RUNNING + 1; state < TREE_STATE_COUNT; state++) {
        sums.time[state] = tree->waits[state] ? tree->waits[state][id] : 0;
        sums.time[STATE_RUNNING] -= sums.time[state];
    }
    if (tree->counts)
        sums.counts = tree->counts[id];
    return sums;
}
