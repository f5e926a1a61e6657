#include "tree.h"

#include "analysis/waits/wakings.h"

struct placed_path {
    struct {
        node_id base;
        path_id path;
    } key;
    node_id node;
};

struct grower {
    const struct profile *profile;
    struct page_tree *tree;
    string_id *group_names;
    const struct folding *folding;
    struct table placed;
    ARRAY(path_id) outward;
};

static node_id branch(struct page_tree *tree, node_id parent, string_id name, uint32_t kind)
{
    bool added;
    node_id id = trie_insert(&tree->nodes, parent, name, &added);
    if (added)
        page_tree_node(tree, id)->kind = kind;
    return id;
}

static node_id grow_path(struct grower *grower, node_id base, path_id leaf)
{
    const struct paths *paths = &grower->profile->paths;
    bool added;
    struct placed_path *placed =
        table_insert(&grower->placed, &(struct placed_path){{base, leaf}}, &added);
    if (!added)
        return placed->node;
    for (path_id id = leaf; id != PATH_EMPTY; id = paths_at(paths, id)->key.caller)
        ARRAY_PUSH(&grower->outward, id);
    placed->node = base;
    while (grower->outward.count) {
        path_id id = grower->outward.items[--grower->outward.count];
        const struct path *path = paths_at(paths, id);
        unsigned flags = folding_flags(grower->folding, id);
        if (flags & FOLD_ENTERS_KERNEL)
            placed->node =
                branch(grower->tree, placed->node, grower->folding->kernel_name, NODE_KERNEL);
        if (!(flags & FOLD_IS_STARTUP))
            placed->node = branch(grower->tree, placed->node, path->key.name, node_kind_of(path));
    }
    return placed->node;
}

static node_id grow_stack(struct grower *grower, struct profile_stack_key stack, bool with_waker,
                          bool *is_idle)
{
    const struct profile *profile = grower->profile;
    struct page_tree *tree = grower->tree;
    string_id group = grower->group_names[stack.thread];
    node_id node = group ? branch(tree, NODE_ROOT, group, NODE_GROUP) : NODE_ROOT;
    struct folded_stack folded = folding_apply(grower->folding, stack.state, stack.path);
    *is_idle = folded.state == TREE_IDLE;
    node = grow_path(grower, node, folded.path);
    if (folded.end)
        node = branch(tree, node, folded.end, NODE_STATE);
    /* The root stands for a cell that is left out. */
    if (node == NODE_ROOT)
        node = branch(tree, node, paths_at(&profile->paths, stack.path)->key.name, FRAME_USER);
    if (!with_waker || !stack_has_waker(&stack))
        return node;
    node = branch(tree, node, waker_separator(profile, stack.waker_name), NODE_WAKER);
    for (path_id id = stack.waker_path; id != PATH_EMPTY;
         id = paths_at(&profile->paths, id)->key.caller)
        if (!(folding_flags(grower->folding, id) & (FOLD_IS_STARTUP | FOLD_IN_KERNEL)))
            node = branch(tree, node, paths_at(&profile->paths, id)->key.name, NODE_WAKER_FRAME);
    return node;
}

static void add_weight(struct page_node *node, uint64_t weight)
{
    if (__builtin_add_overflow(node->weight, weight, &node->weight))
        node->weight = UINT64_MAX;
}

static void weigh(struct page_tree *tree, const struct slices *slices, const page_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        add_weight(page_tree_node(tree, tree->part_ends[i]), parts->items[i].weight);
    for (uint32_t i = 0; i < slices->stacks.cells.count; i++) {
        const struct grid_cell *cell = grid_cell(&slices->stacks, i);
        if (cell->key.counter == COUNTER_TIME)
            add_weight(page_tree_node(tree, tree->stack_ends[i]),
                       stalls_at(&slices->stalls, cell->key.stall) ? UINT64_MAX : cell->value);
    }
    for (node_id id = tree->nodes.count - 1; id != NODE_ROOT; id--) {
        const struct page_node *node = page_tree_node(tree, id);
        add_weight(page_tree_node(tree, node->key.parent), node->weight);
    }
}

static int compare_weights(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* At most PAGE_MOST_NODES are heavier than this. */
static uint64_t heaviest_to_fold(const struct page_tree *tree)
{
    AUTO_FREE uint64_t *weights = allocate(tree->nodes.count, sizeof(*weights));
    for (node_id id = 0; id < tree->nodes.count; id++)
        weights[id] = page_tree_node(tree, id)->weight;
    qsort(weights, tree->nodes.count, sizeof(*weights), compare_weights);
    return weights[tree->nodes.count - PAGE_MOST_NODES - 1];
}

static void fold_lightest(struct page_tree *tree, const struct profile *profile,
                          const page_parts *parts)
{
    weigh(tree, profile_slices(profile), parts);
    uint64_t too_light = heaviest_to_fold(tree);
    string_id rare = catalog_add_string(profile->catalog, RARE_STACKS);
    struct page_tree kept = {
        trie_new(sizeof(struct page_node), page_tree_node(tree, NODE_ROOT)->key.name),
        tree->stack_ends, tree->part_ends, tree->is_idle};
    AUTO_FREE node_id *moved_to = allocate(tree->nodes.count, sizeof(*moved_to));
    for (node_id id = NODE_ROOT + 1; id < tree->nodes.count; id++) {
        const struct page_node *node = page_tree_node(tree, id);
        node_id parent = moved_to[node->key.parent];
        const struct page_node *above = page_tree_node(&kept, parent);
        if (node->weight > too_light || node->kind == NODE_STATE) {
            moved_to[id] = branch(&kept, parent, node->key.name, node->kind);
        } else if (above->key.name == rare || above->kind == NODE_STATE) {
            moved_to[id] = parent;
        } else {
            moved_to[id] = branch(&kept, parent, rare,
                                  is_waker_kind(node->kind) ? NODE_WAKER_FRAME : FRAME_MARKER);
        }
    }
    for (node_id *end = kept.stack_ends; end < kept.part_ends + parts->count; end++)
        *end = moved_to[*end];
    trie_free(&tree->nodes);
    *tree = kept;
}

struct page_tree page_tree_build(const struct folding *folding, const page_parts *parts,
                                 const struct output_options *options)
{
    const struct profile *profile = folding->profile;
    const struct grid *grid = &profile_slices(profile)->stacks;
    struct page_tree tree = {
        trie_new(sizeof(struct page_node), catalog_add_string(profile->catalog, "all")),
        allocate(grid->cells.count + parts->count + 1, sizeof(*tree.stack_ends))};
    tree.part_ends = tree.stack_ends + grid->cells.count;
    struct grower grower = {profile, &tree, profile_group_names(profile, picture_grouping(options)),
                            folding, .placed = TABLE_OF(struct placed_path, key)};
    tree.is_idle = allocate(grid->cells.count + 1, sizeof(*tree.is_idle));
    for (uint32_t i = 0; i < grid->cells.count; i++) {
        const struct grid_key *cell = &grid_cell(grid, i)->key;
        if (page_shows_thread(profile, cell->thread))
            tree.stack_ends[i] = grow_stack(
                &grower,
                profile_stack_key(profile, cell->thread, cell->state, cell->stack, cell->waker),
                options->wakers, &tree.is_idle[i]);
    }
    for (size_t i = 0; i < parts->count; i++)
        tree.part_ends[i] =
            grow_stack(&grower, parts->items[i].slice.stack, options->wakers, &(bool){false});
    free(grower.group_names);
    table_free(&grower.placed);
    ARRAY_FREE(&grower.outward);

    if (tree.nodes.count > PAGE_MOST_NODES)
        fold_lightest(&tree, profile, parts);
    page_tree_node(&tree, NODE_ROOT)->kind = NODE_GROUP;
    return tree;
}

void page_tree_free(struct page_tree *tree)
{
    trie_free(&tree->nodes);
    free(tree->stack_ends);
    free(tree->is_idle);
}
