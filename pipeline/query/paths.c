#include "latmap/query/paths.h"

#include "latmap/query/signature.h"

enum {
    MATCHES_FILTER = 1,
    MATCHES_EXCLUDE = 2,
};

struct shown_frame {
    frame_id id;
    string_id name;
    uint8_t kind, matches;
    bool has_namesake, stays_apart;
};

static struct shown_frame show_frame(struct catalog *catalog, frame_id id,
                                     const struct selection *selection)
{
    const struct frame *frame = catalog_frame(catalog, id);
    struct shown_frame shown = {id, frame->name, (uint8_t)frame->kind};
    shown.stays_apart = selection->keeps_lines && frame->line;
    const char *name = catalog_string(catalog, frame->name);
    if (!selection->full_signatures && frame->kind != FRAME_JIT && strchr(name, '(')) {
        CLEANUP(buffer_free) struct buffer text = {0};
        signature_append_short(&text, name);
        shown.name = catalog_add_bytes(catalog, text.bytes, text.size);
        name = catalog_string(catalog, shown.name);
    }
    if (patterns_match(&selection->filter, name))
        shown.matches |= MATCHES_FILTER;
    if (patterns_match(&selection->exclude, name))
        shown.matches |= MATCHES_EXCLUDE;
    return shown;
}

/* By frame_id. The caller frees the array. */
static struct shown_frame *show_frames(struct catalog *catalog, const struct selection *selection)
{
    struct shown_frame *frames = allocate(catalog->frames.count, sizeof(*frames));
    for (frame_id id = 0; id < catalog->frames.count; id++)
        frames[id] = show_frame(catalog, id, selection);
    AUTO_FREE uint32_t *uses = allocate(catalog->strings.count, sizeof(*uses));
    for (frame_id id = 0; id < catalog->frames.count; id++)
        uses[frames[id].name]++;
    for (frame_id id = 0; id < catalog->frames.count; id++)
        frames[id].has_namesake = uses[frames[id].name] > 1;
    return frames;
}

static path_id extend(struct paths *paths, path_id caller, const struct shown_frame *frame)
{
    /* The catalog's stacks all differ, so only frames of one name can bring two to one path. */
    bool may_merge = frame->has_namesake || paths_at(paths, caller)->may_merge, added = true;
    path_id id = may_merge && !frame->stays_apart
                     ? trie_insert(&paths->trie, caller, frame->name, &added)
                     : trie_append(&paths->trie, caller, frame->name);
    if (added) {
        struct path *path = trie_at(&paths->trie, id);
        path->frame = frame->id;
        path->kind = frame->kind;
        path->matches = frame->matches | paths_at(paths, caller)->matches;
        path->may_merge = may_merge;
    } else if (paths_at(paths, id)->kind == FRAME_INLINED) {
        /* The mark is for a function that is inlined wherever this caller calls it. */
        ((struct path *)trie_at(&paths->trie, id))->kind = frame->kind;
    }
    return id;
}

void paths_build(struct paths *paths, struct catalog *catalog, const struct selection *selection)
{
    AUTO_FREE struct shown_frame *frames = show_frames(catalog, selection);
    paths->trie = trie_new(sizeof(struct path), UINT32_MAX);
    paths->of_stack = allocate(catalog->stacks.count, sizeof(*paths->of_stack));
    for (stack_id id = STACK_EMPTY + 1; id < catalog->stacks.count; id++) {
        const struct stack_node *stack = catalog_stack(catalog, id);
        paths->of_stack[id] = extend(paths, paths->of_stack[stack->caller], &frames[stack->frame]);
    }
    trie_seal(&paths->trie);
}

bool paths_selected(const struct paths *paths, path_id id, const struct selection *selection)
{
    return paths_at(paths, id)->matches == (selection->filter.count ? MATCHES_FILTER : 0);
}

bool stack_filter_keeps(struct stack_filter *filter, stack_id stack)
{
    const struct selection *selection = filter->selection;
    if (!selection->filter.count && !selection->exclude.count)
        return true;
    stack = stack == STACK_EMPTY ? STACK_UNSEEN : stack;
    ARRAY_EXTEND(&filter->of_stack, STACK_EMPTY + 1);
    while (filter->of_stack.count <= stack) {
        struct stack_node node = *catalog_stack(filter->catalog, (stack_id)filter->of_stack.count);
        for (frame_id id = (frame_id)filter->of_frame.count; id <= node.frame; id++)
            ARRAY_PUSH(&filter->of_frame, show_frame(filter->catalog, id, selection).matches);
        ARRAY_PUSH(&filter->of_stack,
                   filter->of_stack.items[node.caller] | filter->of_frame.items[node.frame]);
    }
    return filter->of_stack.items[stack] == (selection->filter.count ? MATCHES_FILTER : 0);
}

void stack_filter_free(struct stack_filter *filter)
{
    ARRAY_FREE(&filter->of_frame);
    ARRAY_FREE(&filter->of_stack);
}

bool stack_is_selected(struct catalog *catalog, stack_id id, const struct selection *selection)
{
    unsigned matches = 0;
    for (; id != STACK_EMPTY; id = catalog_stack(catalog, id)->caller)
        matches |= show_frame(catalog, catalog_stack(catalog, id)->frame, selection).matches;
    return matches == (selection->filter.count ? MATCHES_FILTER : 0);
}

void paths_names(const struct paths *paths, path_id id, name_list *names)
{
    size_t depth = 0;
    for (path_id at = id; at != PATH_EMPTY; at = paths_at(paths, at)->key.caller)
        depth++;
    ARRAY_RESERVE(names, depth + 1);
    names->count = depth;
    for (; id != PATH_EMPTY; id = paths_at(paths, id)->key.caller)
        names->items[--depth] = paths_at(paths, id)->key.name;
}

void paths_free(struct paths *paths)
{
    trie_free(&paths->trie);
    free(paths->of_stack);
}
