#include "paths.h"

#include "signature.h"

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

static uint8_t matches_of(const struct selection *selection, const char *name)
{
    return (patterns_match(&selection->filter, name) ? MATCHES_FILTER : 0) |
           (patterns_match(&selection->exclude, name) ? MATCHES_EXCLUDE : 0);
}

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
    shown.matches = matches_of(selection, name);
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
        /* A path counts as inlined only if every call from this caller was. */
        ((struct path *)trie_at(&paths->trie, id))->kind = frame->kind;
    }
    return id;
}

static bool is_kept(const struct selection *selection, unsigned matches)
{
    return matches == (selection->filter.count ? MATCHES_FILTER : 0);
}

static bool is_hidden(const struct selection *selection, unsigned class)
{
    return selection->hidden_classes & 1U << class;
}

static char *root_name(const struct class_table *table, unsigned class)
{
    return string_format("[%s]", table->classes.items[class].name);
}

static frame_id class_frame(struct catalog *catalog, const struct class_table *table,
                            unsigned class)
{
    AUTO_FREE char *name = root_name(table, class);
    return catalog_add_frame(
        catalog, &(struct frame){.name = catalog_add_string(catalog, name), .kind = FRAME_MARKER});
}

struct cutter {
    struct paths *paths;
    const struct shown_frame *frames;
    struct classifier classifier;
    path_id roots[MAX_CLASSES];
    string_id unknown;
    ARRAY(frame_id) pending; /* leaf first */
};

/* Goes on from the nearest caller that is cut in the same way. */
static path_id cut_path(struct cutter *cutter, stack_id id, struct stack_verdict verdict)
{
    path_id path = cutter->roots[verdict.class];
    for (stack_id at = id; at != verdict.cut;) {
        struct stack_verdict known = classifier_verdict(&cutter->classifier, at);
        if (at != id && known.cut == verdict.cut && known.class == verdict.class) {
            path = cutter->paths->cut[at].path;
            break;
        }
        const struct stack_node *node = catalog_stack(cutter->classifier.catalog, at);
        ARRAY_PUSH(&cutter->pending, node->frame);
        at = node->caller;
    }
    while (cutter->pending.count) {
        const struct shown_frame *frame =
            &cutter->frames[cutter->pending.items[--cutter->pending.count]];
        if (frame->name != cutter->unknown ||
            paths_at(cutter->paths, path)->key.name != cutter->unknown)
            path = extend(cutter->paths, path, frame);
    }
    return path;
}

static void cut_stacks(struct paths *paths, struct catalog *catalog,
                       const struct selection *selection, const struct shown_frame *frames)
{
    const struct class_table *table = selection->classes;
    struct cutter cutter = {
        paths, frames, {catalog, table}, .unknown = catalog_add_string(catalog, "[unknown]")};
    for (unsigned i = 0; i < table->classes.count; i++) {
        cutter.roots[i] = extend(paths, PATH_EMPTY, &frames[class_frame(catalog, table, i)]);
        struct path *root = trie_at(&paths->trie, cutter.roots[i]);
        root->may_merge = true;
        root->class_plus_one = (uint8_t)(i + 1);
    }
    paths->classes = table;
    paths->cut = allocate(catalog->stacks.count, sizeof(*paths->cut));
    for (stack_id id = STACK_EMPTY + 1; id < catalog->stacks.count; id++) {
        struct stack_verdict verdict = classifier_verdict(&cutter.classifier, id);
        unsigned matches = paths_at(paths, paths->of_stack[id])->matches |
                           paths_at(paths, cutter.roots[verdict.class])->matches;
        paths->cut[id] =
            (struct cut_stack){cut_path(&cutter, id, verdict),
                               is_kept(selection, matches) && !is_hidden(selection, verdict.class),
                               verdict.is_doubtful};
        paths->has_runtime_frames |= verdict.outer != 0;
    }
    classifier_free(&cutter.classifier);
    ARRAY_FREE(&cutter.pending);
}

void paths_build(struct paths *paths, struct catalog *catalog, const struct selection *selection)
{
    /* First, so that the roots of classes are shown as any other frame is. */
    for (unsigned i = 0; selection->classes && i < selection->classes->classes.count; i++)
        class_frame(catalog, selection->classes, i);
    AUTO_FREE struct shown_frame *frames = show_frames(catalog, selection);
    paths->trie = trie_new(sizeof(struct path), UINT32_MAX);
    paths->of_stack = allocate(catalog->stacks.count, sizeof(*paths->of_stack));
    for (stack_id id = STACK_EMPTY + 1; id < catalog->stacks.count; id++) {
        const struct stack_node *stack = catalog_stack(catalog, id);
        paths->of_stack[id] = extend(paths, paths->of_stack[stack->caller], &frames[stack->frame]);
    }
    if (selection->classes)
        cut_stacks(paths, catalog, selection, frames);
    trie_seal(&paths->trie);
}

bool paths_selected(const struct paths *paths, stack_id stack, enum state state,
                    const struct selection *selection)
{
    if (paths->cut && state == STATE_RUNNING)
        return paths->cut[stack].is_selected;
    if (paths->hidden_states && paths->hidden_states[paths->of_stack[stack]] & 1U << state)
        return false;
    return !selection_picks_stacks(selection) ||
           is_kept(selection, paths_at(paths, paths->of_stack[stack])->matches);
}

static bool filter_keeps_class(struct stack_filter *filter, stack_id stack)
{
    const struct selection *selection = filter->selection;
    filter->classifier.catalog = filter->catalog;
    filter->classifier.table = selection->classes;
    unsigned class = classifier_verdict(&filter->classifier, stack).class;
    for (unsigned i = (unsigned)filter->of_class.count; i <= class; i++) {
        AUTO_FREE char *name = root_name(selection->classes, i);
        ARRAY_PUSH(&filter->of_class, matches_of(selection, name));
    }
    return !is_hidden(selection, class) &&
           is_kept(selection, filter->of_stack.items[stack] | filter->of_class.items[class]);
}

bool stack_filter_keeps(struct stack_filter *filter, stack_id stack, enum state state)
{
    const struct selection *selection = filter->selection;
    if (!selection_picks_stacks(selection))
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
    if (selection->classes && state == STATE_RUNNING)
        return filter_keeps_class(filter, stack);
    return is_kept(selection, filter->of_stack.items[stack]);
}

void stack_filter_free(struct stack_filter *filter)
{
    ARRAY_FREE(&filter->of_frame);
    ARRAY_FREE(&filter->of_stack);
    ARRAY_FREE(&filter->of_class);
    classifier_free(&filter->classifier);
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
    free(paths->cut);
    free(paths->hidden_states);
}
