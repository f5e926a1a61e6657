#include "user_stacks.h"

#include "chain_cache.h"
#include "inliner.h"
#include "site_frames.h"
#include "symbol/unwind/stack_holes.h"
#include "unwind_cache.h"

struct user_stacks {
    struct module_cache *modules;
    struct runtimes *runtimes;
    struct site_frames names;
    struct chain_cache callers;
    struct unwind_cache unwinds;
    struct stack_holes holes;
    stack_use_listener *listener;
    void *listener_context;
    struct inliner *inliner; /* NULL without --inline */

    /* Scratch space for one stack. */
    struct backtrace trace;
    struct frame_list native, named;

    /* The stack before, root first, with which the next mostly shares its outer frames. */
    struct {
        struct stack_node node;
        stack_id stack;
    } previous[MAX_USER_FRAMES];
    struct chain_root {
        frame_id outermost, next;
        stack_id stack;
    } previous_root;
};

struct user_stacks *user_stacks_new(struct catalog *catalog, struct recording *recording,
                                    struct module_cache *modules, struct runtimes *runtimes)
{
    struct user_stacks *stacks = NEW(struct user_stacks);
    stacks->modules = modules;
    stacks->runtimes = runtimes;
    stacks->names = site_frames_of(catalog, recording);
    for (size_t i = 0; i < MAX_USER_FRAMES; i++)
        stacks->native.sites[i] = &stacks->trace.sites[i];
    return stacks;
}

void user_stacks_free(struct user_stacks *stacks)
{
    if (!stacks)
        return;
    inliner_free(stacks->inliner);
    site_frames_free(&stacks->names);
    chain_cache_free(&stacks->callers);
    unwind_cache_free(&stacks->unwinds);
    free(stacks);
}

void user_stacks_show_inlined(struct user_stacks *stacks, const struct naming *naming)
{
    stacks->inliner = inliner_new(stacks->names.catalog, stacks->names.recording, naming);
}

void user_stacks_listen(struct user_stacks *stacks, stack_use_listener *listener, void *context)
{
    stacks->listener = listener;
    stacks->listener_context = context;
}

static void tell_use(const struct user_stacks *stacks, uint32_t pid, const struct raw_stack *raw)
{
    if (!raw->guessed_top || !stacks->listener)
        return;
    uint64_t at = raw->registers.value[dwarf_stack_pointer(raw->registers.architecture)];
    stacks->listener(stacks->listener_context,
                     &(struct stack_use){pid, stacks->trace.is_whole, at, raw->guessed_top,
                                         stacks->trace.read_to});
}

void user_stacks_forget_ids(struct user_stacks *stacks)
{
    if (stacks->inliner)
        inliner_forget_frames(stacks->inliner);
    site_frames_free(&stacks->names);
    stacks->names = site_frames_of(stacks->names.catalog, stacks->names.recording);
    chain_cache_free(&stacks->callers);
    stacks->callers = (struct chain_cache){0};
    unwind_cache_free(&stacks->unwinds);
    memset(stacks->previous, 0, sizeof(stacks->previous));
    stacks->previous_root = (struct chain_root){0};
}

static stack_id intern_with_inlined(struct user_stacks *stacks, stack_id stack,
                                    const struct frame_list *list)
{
    size_t spare = MAX_USER_FRAMES - list->count;
    for (size_t i = list->count; i--;)
        stack = list->sites[i]
                    ? inliner_push(stacks->inliner, stack, list->frames[i], list->sites[i], &spare)
                    : catalog_add_stack(stacks->names.catalog, stack, list->frames[i]);
    return stack;
}

static stack_id intern_frames(struct user_stacks *stacks, stack_id stack,
                              const struct frame_list *list)
{
    size_t count = list->count;
    if (stacks->inliner)
        return intern_with_inlined(stacks, stack, list);
    for (size_t depth = 0; depth < count; depth++) {
        __auto_type known = &stacks->previous[depth];
        frame_id frame = list->frames[count - 1 - depth];
        if (!known->stack || known->node.caller != stack || known->node.frame != frame) {
            known->node = (struct stack_node){stack, frame};
            known->stack = catalog_add_stack(stacks->names.catalog, stack, frame);
        }
        stack = known->stack;
    }
    return stack;
}

static stack_id root_of_cut_chain(struct user_stacks *stacks, size_t count)
{
    const frame_id *frames = stacks->native.frames;
    struct chain_root root = {frames[count - 1], frames[count - 1 - (count > 1)]};
    struct chain_root *previous = &stacks->previous_root;
    if (root.outermost != previous->outermost || root.next != previous->next) {
        root.stack =
            start_frames_root(&(struct start_frames){0}, stacks->names.catalog, frames, count);
        *previous = root;
    }
    return previous->stack;
}

static stack_id intern_chain(struct user_stacks *stacks, const struct raw_stack *raw, size_t count,
                             enum chain_end end)
{
    bool is_cut = end == CHAIN_ENDS_SHORT || (end == CHAIN_ENDS_UNSEEN && raw->user_is_cut);
    stack_id root =
        is_cut && !raw->is_lone_address ? root_of_cut_chain(stacks, count) : STACK_EMPTY;
    stacks->native.count = count;
    return intern_frames(stacks, root, &stacks->native);
}

/* A file holds millions of chains, which differ mostly in their innermost address. */
static stack_id archived_chain(struct user_stacks *stacks, const struct process_code *process,
                               const struct raw_stack *raw)
{
    struct code_map map = {process->space, stacks->modules, process->pid};
    struct call_chain leaf = {raw->user.addresses, 1},
                      callers = {raw->user.addresses + 1, raw->user.count - 1};
    frame_id *frames = stacks->native.frames;
    enum chain_end end;
    if (stacks->inliner) {
        size_t count =
            site_frames_of_chain(&stacks->names, &map, process->layout, &raw->user, frames, &end);
        for (size_t i = 0; i < count; i++)
            locate_frame(&map, raw->user.addresses[i], i > 0 && !raw->user.has_calls,
                         &stacks->trace.sites[i]);
        return intern_chain(stacks, raw, count, end);
    }
    site_frames_of_chain(&stacks->names, &map, process->layout, &leaf, frames, &end);
    if (end == CHAIN_ENDS_AT_ENTRY || !callers.count)
        return intern_chain(stacks, raw, 1, end);
    uint64_t context = (process->layout * 2 + raw->user_is_cut) * 2 + raw->user.has_calls;
    stack_id *known = chain_cache_entry(&stacks->callers, context, callers);
    if (*known)
        return catalog_add_stack(stacks->names.catalog, *known, frames[0]);

    stacks->names.used_jit_names = false;
    size_t count =
        site_frames_of_chain(&stacks->names, &map, process->layout, &raw->user, frames, &end);
    stack_id stack = intern_chain(stacks, raw, count, end);
    /* The root depends on the two outermost frames, so the leaf must be neither. Names from a map
     * or a jitdump depend on more than the layout. */
    if (count > 2 && !(stacks->names.used_jit_names && stacks->modules->archive->symfs))
        *known = catalog_stack(stacks->names.catalog, stack)->caller;
    return stack;
}

/* Fills `native`, with its sites unless `may_use_cache`. */
static void find_native_frames(struct user_stacks *stacks, struct process_code *process,
                               const struct code_map *map, const struct raw_stack *raw,
                               bool may_use_cache)
{
    struct frame_list *native = &stacks->native;
    native->is_cut = false;
    native->count = may_use_cache
                        ? unwind_cache_walk(&stacks->unwinds, &stacks->names, map, process->layout,
                                            raw, native->frames, native->stack_pointers)
                        : 0;
    if (native->count)
        return;
    unwind(map, raw, &stacks->trace);
    tell_use(stacks, process->pid, raw);
    if (!stacks->trace.is_whole && !stacks->modules->archive)
        stack_holes_fill(&stacks->holes, process->pid, raw);
    native->count = stacks->trace.count;
    native->is_cut = !stacks->trace.is_whole;
    for (size_t i = 0; i < native->count; i++) {
        native->frames[i] = site_frame(&stacks->names, &stacks->trace.sites[i]);
        native->stack_pointers[i] = stacks->trace.sites[i].stack_pointer;
    }
}

stack_id user_stacks_add(struct user_stacks *stacks, struct process_code *process,
                         struct runtime *runtime, const struct raw_stack *raw)
{
    stacks->names.jit = process->jit;
    if (stacks->modules->archive && raw->user.count && !raw->copy_size)
        return archived_chain(stacks, process, raw);
    struct catalog *catalog = stacks->names.catalog;
    enum jit_runtime kind = process->jit ? process->jit->runtime : RUNTIME_OTHER;
    if (runtime && runtime->facts.ops->yields_to_perf_map && jit_process_has_names(process->jit))
        runtime = NULL;
    const struct runtime_ops *ops = runtime ? runtime->facts.ops : &(struct runtime_ops){0};
    struct code_map map = {process->space,
                           stacks->modules,
                           process->pid,
                           kind == RUNTIME_PYTHON,
                           kind == RUNTIME_JAVA || kind == RUNTIME_NODE || ops->needs_sites,
                           ops->unwind ? runtimes_unwind : NULL,
                           runtime};
    /* Inlining needs each frame's site, these runtimes' names depend on the time, and a guess must
     * be checked. */
    find_native_frames(stacks, process, &map, raw,
                       !stacks->inliner && !map.has_known_frames && !raw->guessed_top);
    const struct frame_list *native = &stacks->native;
    if (!native->count)
        return STACK_EMPTY;
    stack_id root = STACK_EMPTY;
    if (native->is_cut)
        root = start_frames_root(&process->start_frames, catalog, native->frames, native->count);
    else
        start_frames_learn(&process->start_frames, catalog, native->frames, native->count);
    if (runtime && runtimes_name_frames(stacks->runtimes, runtime, raw, native, &stacks->named))
        return intern_frames(stacks, stacks->named.is_cut ? STACK_TRUNCATED : root, &stacks->named);
    return intern_frames(stacks, root, native);
}
