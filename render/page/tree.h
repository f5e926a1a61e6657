/* The call tree that a page holds, and the node at which each cell of the slices ends. */
#pragma once

#include "analysis/timeline/slices.h"
#include "query/call_tree.h"
#include "render/writers.h"
#include "request_parts.h"

/* More would make each redraw slow, so the lightest fold into RARE_STACKS. */
#define PAGE_MOST_NODES 80000

struct page_node {
    struct call_key key;
    uint32_t kind;
    uint64_t weight; /* with its descendants'; UINT64_MAX if a stall needs it */
};

struct page_tree {
    struct trie nodes;
    node_id *stack_ends; /* by the index of a cell; NODE_ROOT if the selection drops its thread */
    node_id *part_ends;  /* the end of the same array, for the parts of requests */
    bool *is_idle;       /* by the index of a cell */
};

struct page_tree page_tree_build(const struct folding *folding, const page_parts *parts,
                                 const struct output_options *options);

void page_tree_free(struct page_tree *tree);

static inline struct page_node *page_tree_node(const struct page_tree *tree, node_id id)
{
    return trie_at(&tree->nodes, id);
}

static inline bool page_shows_thread(const struct profile *profile, thread_id id)
{
    return time_sum(profile->threads.items[id].time) > 0;
}
