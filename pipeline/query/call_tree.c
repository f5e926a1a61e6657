/*
 * Stacks are first merged into a draft, whose nodes lie in the order in which they were met. The
 * tree is that draft in preorder, so that whoever walks it reads memory from start to end.
 */
#include "call_tree.h"

/* A child is always newer than its parent. */
struct draft_node {
    struct call_key key;
    uint32_t kind;
};

/* Where a path was last put. Stacks of one group share most of their frames. */
struct placement {
    node_id base_plus_one, node;
};

struct builder {
    const struct profile *profile;
    const struct folding *folding;
    struct trie draft;
    bool with_wakers, has_wakers, places_paths_once;
    string_id *group_names;       /* by thread_id */
    struct placement *placements; /* by path_id */
    ARRAY(path_id) unplaced;
};

static struct draft_node *draft_at(const struct trie *draft, node_id id)
{
    return (struct draft_node *)draft->entries + id;
}

static node_id child_of(struct builder *builder, node_id parent, string_id name, uint32_t kind)
{
    bool added;
    node_id id = trie_insert(&builder->draft, parent, name, &added);
    if (added)
        draft_at(&builder->draft, id)->kind = kind;
    return id;
}

/* With one group a path is placed only once, and only a state's node can have its name already. */
static node_id place_path(struct builder *builder, node_id parent, path_id id)
{
    const struct path *path = paths_at(&builder->profile->paths, id);
    unsigned flags = folding_flags(builder->folding, id);
    if (flags & FOLD_IS_STARTUP)
        return parent;
    if (flags & FOLD_ENTERS_KERNEL)
        parent = child_of(builder, parent, builder->folding->kernel_name, NODE_KERNEL);
    bool is_new = builder->places_paths_once && !(flags & FOLD_IN_KERNEL);
    for (enum state state = 0; state < STATE_COUNT; state++)
        is_new &= path->key.name != builder->folding->state_names[state];
    if (!is_new)
        return child_of(builder, parent, path->key.name, node_kind_of(path));
    node_id node = trie_append(&builder->draft, parent, path->key.name);
    draft_at(&builder->draft, node)->kind = node_kind_of(path);
    return node;
}

static node_id add_group(struct builder *builder, node_id parent, thread_id thread)
{
    string_id name = builder->group_names[thread];
    return name ? child_of(builder, parent, name, NODE_GROUP) : parent;
}

static node_id add_end(struct builder *builder, node_id parent, struct folded_stack folded)
{
    return folded.end ? child_of(builder, parent, folded.end, NODE_STATE) : parent;
}

static node_id add_waker(struct builder *builder, node_id node,
                         const struct profile_stack_key *stack)
{
    if (!builder->with_wakers || !stack_has_waker(stack))
        return node;
    builder->has_wakers = true;
    node =
        child_of(builder, node, waker_separator(builder->profile, stack->waker_name), NODE_WAKER);
    for (path_id id = stack->waker_path; id != PATH_EMPTY;) {
        const struct path *path = paths_at(&builder->profile->paths, id);
        if (!(folding_flags(builder->folding, id) & (FOLD_IS_STARTUP | FOLD_IN_KERNEL)))
            node = child_of(builder, node, path->key.name, NODE_WAKER_FRAME);
        id = path->key.caller;
    }
    return node;
}

static node_id add_root_first(struct builder *builder, const struct profile_stack_key *stack,
                              struct folded_stack folded)
{
    const struct paths *paths = &builder->profile->paths;
    node_id base = add_group(builder, NODE_ROOT, stack->thread);
    path_id id = folded.path;
    for (; id != PATH_EMPTY && builder->placements[id].base_plus_one != base + 1;
         id = paths_at(paths, id)->key.caller)
        ARRAY_PUSH(&builder->unplaced, id);

    node_id node = id == PATH_EMPTY ? base : builder->placements[id].node;
    while (builder->unplaced.count) {
        id = builder->unplaced.items[--builder->unplaced.count];
        node = place_path(builder, node, id);
        builder->placements[id] = (struct placement){base + 1, node};
    }
    return add_waker(builder, add_end(builder, node, folded), stack);
}

static node_id add_leaf_first(struct builder *builder, const struct profile_stack_key *stack,
                              struct folded_stack folded)
{
    node_id node = add_end(builder, add_waker(builder, NODE_ROOT, stack), folded);
    for (path_id id = folded.path; id != PATH_EMPTY;) {
        const struct path *path = paths_at(&builder->profile->paths, id);
        unsigned flags = folding_flags(builder->folding, id);
        /* Its callees here are not the kernel's, so it is no NODE_KERNEL. */
        if (flags & FOLD_ENTERS_KERNEL)
            node = child_of(builder, node, builder->folding->kernel_name, FRAME_KERNEL);
        else if (!(flags & (FOLD_IS_STARTUP | FOLD_IN_KERNEL)))
            node = child_of(builder, node, path->key.name, node_kind_of(path));
        id = path->key.caller;
    }
    return add_group(builder, node, stack->thread);
}

static void builder_init(struct builder *builder, const struct folding *folding,
                         enum grouping grouping, bool with_wakers)
{
    const struct profile *profile = folding->profile;
    *builder = (struct builder){
        .profile = profile,
        .folding = folding,
        .draft = trie_new(sizeof(struct draft_node), catalog_add_string(profile->catalog, "all")),
        .with_wakers = with_wakers,
        .places_paths_once = !with_wakers && !folding->merges_paths,
        .group_names = profile_group_names(profile, grouping),
        .placements = allocate(profile->paths.trie.count, sizeof(*builder->placements)),
    };
    for (thread_id id = 0; id < profile->threads.count; id++)
        builder->places_paths_once &= builder->group_names[id] == builder->group_names[0];
    draft_at(&builder->draft, NODE_ROOT)->kind = NODE_GROUP;
}

static void builder_free(struct builder *builder)
{
    free(builder->group_names);
    free(builder->placements);
    ARRAY_FREE(&builder->unplaced);
}

static void add_own_sums(struct call_tree *tree, const struct profile *profile,
                         const uint8_t *states)
{
    const node_id *stack_ends = tree->stack_ends;
    if (profile->ratio.kind != RATIO_NONE)
        tree->counts = allocate(tree->nodes.count, sizeof(*tree->counts));
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        call_tree_node(tree, stack_ends[i])->total += profile_stack_time(stack);
        if (states[i] != STATE_RUNNING) {
            uint64_t **waits = &tree->waits[states[i]];
            *waits = *waits ?: allocate(tree->nodes.count, sizeof(**waits));
            (*waits)[stack_ends[i]] += profile_stack_time(stack);
        }
        if (tree->counts)
            ratio_counts_add(&tree->counts[stack_ends[i]], profile_stack_counts(profile, stack));
    }
}

static void sum_upward(struct call_tree *tree)
{
    for (node_id id = (node_id)tree->nodes.count - 1; id != NODE_ROOT; id--) {
        node_id parent = call_tree_node(tree, id)->key.parent;
        call_tree_node(tree, parent)->total += call_tree_node(tree, id)->total;
        for (unsigned state = STATE_RUNNING + 1; state < TREE_STATE_COUNT; state++)
            if (tree->waits[state])
                tree->waits[state][parent] += tree->waits[state][id];
        if (tree->counts)
            ratio_counts_add(&tree->counts[parent], tree->counts[id]);
    }
}

/* Of a draft's node, with its descendants. */
struct subtree {
    uint64_t running, waiting;
    uint32_t size, children;
};

/* By node_id. The caller frees the array. */
static struct subtree *measure_subtrees(const struct trie *draft, const struct profile *profile,
                                        const node_id *stack_ends, const uint8_t *states)
{
    struct subtree *subtrees = allocate(draft->count, sizeof(*subtrees));
    prefer_huge_pages(subtrees, draft->count * sizeof(*subtrees));
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        struct subtree *tip = &subtrees[stack_ends[i]];
        if (states[i] != TREE_IDLE)
            *(states[i] == STATE_RUNNING ? &tip->running : &tip->waiting) +=
                profile_stack_time(stack);
    }
    for (node_id id = draft->count - 1; id != NODE_ROOT; id--) {
        struct subtree *parent = &subtrees[draft_at(draft, id)->key.parent];
        parent->running += subtrees[id].running;
        parent->waiting += subtrees[id].waiting;
        parent->size += ++subtrees[id].size;
        parent->children++;
    }
    return subtrees;
}

struct sibling {
    uint64_t rank;
    const char *name;
    node_id id;
    uint32_t size : 31;
    bool is_last : 1;
};

typedef ARRAY(struct sibling) sibling_list;

static uint64_t rank_of(const struct draft_node *node, const struct subtree *subtree)
{
    if (node->kind >= NODE_GROUP)
        return UINT64_MAX - subtree->running;
    return subtree->running < subtree->waiting;
}

static int compare_siblings(const void *first, const void *second)
{
    const struct sibling *a = first, *b = second;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->name, b->name);
}

/* The nodes that have siblings, grouped by parent. */
static sibling_list list_siblings(const struct trie *draft, const struct profile *profile,
                                  const node_id *stack_ends, const uint8_t *states)
{
    AUTO_FREE struct subtree *subtrees = measure_subtrees(draft, profile, stack_ends, states);
    /* By parent: where its children that are yet to be listed end, or 0. */
    AUTO_FREE uint32_t *ends = allocate(draft->count, sizeof(*ends));
    uint32_t count = 0;
    for (node_id id = NODE_ROOT; id < draft->count; id++)
        if (subtrees[id].children > 1)
            ends[id] = count += subtrees[id].children;
    sibling_list siblings = {0};
    ARRAY_EXTEND(&siblings, count);
    for (node_id id = NODE_ROOT; id < draft->count; id++)
        if (ends[id])
            siblings.items[ends[id] - 1].is_last = true;
    for (node_id id = NODE_ROOT + 1; id < draft->count; id++) {
        const struct draft_node *node = draft_at(draft, id);
        if (!ends[node->key.parent])
            continue;
        struct sibling *sibling = &siblings.items[--ends[node->key.parent]];
        *sibling =
            (struct sibling){rank_of(node, &subtrees[id]), profile_text(profile, node->key.name),
                             id, subtrees[id].size, sibling->is_last};
    }
    return siblings;
}

/* By the draft's node_id, its place in preorder. The caller frees the array. */
static node_id *number_nodes(const struct trie *draft, const struct profile *profile,
                             const node_id *stack_ends, const uint8_t *states)
{
    sibling_list siblings = list_siblings(draft, profile, stack_ends, states);
    /* First, how many nodes stand between each one and its parent. */
    node_id *numbers = allocate(draft->count, sizeof(*numbers));
    for (size_t first = 0, i = 0; i < siblings.count; i++) {
        if (i + PREFETCH_AHEAD < siblings.count)
            __builtin_prefetch(siblings.items[i + PREFETCH_AHEAD].name);
        if (!siblings.items[i].is_last)
            continue;
        qsort(&siblings.items[first], i + 1 - first, sizeof(*siblings.items), compare_siblings);
        for (uint32_t between = 0; first <= i; between += siblings.items[first++].size)
            numbers[siblings.items[first].id] = between;
    }
    ARRAY_FREE(&siblings);
    for (node_id id = NODE_ROOT + 1; id < draft->count; id++)
        numbers[id] += numbers[draft_at(draft, id)->key.parent] + 1;
    return numbers;
}

/* Sets the tree's tips to the draft's nodes, and each stack's state. */
static struct trie draft_build(struct call_tree *tree, const struct folding *folding,
                               enum grouping grouping, unsigned shape, uint8_t *states)
{
    const struct profile *profile = folding->profile;
    CLEANUP(builder_free) struct builder builder;
    builder_init(&builder, folding, grouping, shape & TREE_WITH_WAKERS);
    tree->stack_ends = allocate(profile->stacks.count, sizeof(*tree->stack_ends));
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        if (i + PREFETCH_AHEAD < profile->stacks.count) {
            path_id later = profile_stack(profile, i + PREFETCH_AHEAD)->key.path;
            path_id sooner = profile_stack(profile, i + PREFETCH_AHEAD / 2)->key.path;
            __builtin_prefetch(paths_at(&profile->paths, later));
            __builtin_prefetch(&builder.placements[later]);
            __builtin_prefetch(&builder.placements[paths_at(&profile->paths, sooner)->key.caller]);
        }
        const struct profile_stack_key *stack = &profile_stack(profile, i)->key;
        struct folded_stack folded = folding_apply(folding, stack->state, stack->path);
        if (folding->idle_stacks)
            folded.state = folding->idle_stacks[i] ? TREE_IDLE : stack->state;
        states[i] = (uint8_t)folded.state;
        tree->stack_ends[i] =
            (shape & TREE_REVERSED ? add_leaf_first : add_root_first)(&builder, stack, folded);
    }
    tree->has_wakers = builder.has_wakers;
    trie_seal(&builder.draft);
    return builder.draft;
}

static void copy_in_preorder(struct call_tree *tree, const struct trie *draft,
                             const struct profile *profile, const uint8_t *states)
{
    AUTO_FREE node_id *numbers = number_nodes(draft, profile, tree->stack_ends, states);
    struct call_node *nodes = ARRAY_RESERVE(&tree->nodes, draft->count);
    prefer_huge_pages(nodes, draft->count * sizeof(*nodes));
    tree->nodes.count = draft->count;
    for (node_id id = NODE_ROOT; id < draft->count; id++) {
        const struct draft_node *node = draft_at(draft, id);
        nodes[numbers[id]] =
            (struct call_node){{numbers[node->key.parent], node->key.name}, .kind = node->kind};
    }
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        tree->stack_ends[i] = numbers[tree->stack_ends[i]];
}

static void link_nodes(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes.items;
    for (node_id id = NODE_ROOT + 1; id < tree->nodes.count; id++)
        nodes[id].depth = nodes[nodes[id].key.parent].depth + 1;
    for (node_id id = (node_id)tree->nodes.count - 1; id != NODE_ROOT; id--) {
        nodes[id].next_sibling = nodes[nodes[id].key.parent].first_child;
        nodes[nodes[id].key.parent].first_child = id;
    }
}

struct folding folding_none(const struct profile *profile)
{
    struct folding folding = {profile};
    profile_state_frames(profile, folding.state_names);
    return folding;
}

struct call_tree call_tree_fold(const struct folding *folding, enum grouping grouping,
                                unsigned shape)
{
    const struct profile *profile = folding->profile;
    struct call_tree tree = {.is_reversed = shape & TREE_REVERSED};
    AUTO_FREE uint8_t *states = allocate(profile->stacks.count, sizeof(*states));
    struct trie draft = draft_build(&tree, folding, grouping, shape, states);
    copy_in_preorder(&tree, &draft, profile, states);
    trie_free(&draft);
    link_nodes(&tree);
    add_own_sums(&tree, profile, states);
    sum_upward(&tree);
    return tree;
}

struct call_tree call_tree_build(const struct profile *profile, enum grouping grouping,
                                 unsigned shape)
{
    struct folding folding = folding_none(profile);
    return call_tree_fold(&folding, grouping, shape);
}

void call_tree_free(struct call_tree *tree)
{
    ARRAY_FREE(&tree->nodes);
    for (unsigned state = 0; state < TREE_STATE_COUNT; state++)
        free(tree->waits[state]);
    free(tree->counts);
    free(tree->stack_ends);
}
