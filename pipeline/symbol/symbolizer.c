#include "latmap/symbol/symbolizer.h"

#include "latmap/base/text.h"
#include "latmap/symbol/chain_cache.h"
#include "latmap/symbol/inliner.h"
#include "latmap/symbol/kernel_names.h"
#include "latmap/symbol/mapped_file.h"
#include "latmap/symbol/site_frames.h"
#include "latmap/symbol/stack_holes.h"
#include "latmap/symbol/start_frames.h"
#include "latmap/symbol/unwind.h"

#define STACKS_BETWEEN_TRIMS 1024

struct process_code {
    uint32_t pid;
    struct address_space *space;
    struct start_frames start_frames;
    uint64_t layout; /* a number that changes with `space` */
    struct jit_process *jit;
};

struct symbolizer {
    struct catalog *catalog;
    struct site_frames names;
    struct chain_cache callers;
    struct table processes;
    struct module_cache modules;
    struct kernel_names *kernel;
    struct jit_context jit;
    struct stack_holes holes;
    struct inliner *inliner; /* NULL without --inline */
    uint64_t stack_count, layout_count;

    /* Scratch space for one stack. */
    struct backtrace trace;
    frame_id frames[MAX_USER_FRAMES];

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

struct symbolizer *symbolizer_new(struct catalog *catalog, struct recording *recording)
{
    struct symbolizer *symbolizer = NEW(struct symbolizer);
    symbolizer->catalog = catalog;
    symbolizer->names = site_frames_of(catalog, recording);
    symbolizer->processes = TABLE_OF(struct process_code, pid);
    symbolizer->modules.roots = process_roots_new();
    symbolizer->kernel = kernel_names_new(catalog, recording, "/proc/kallsyms");
    symbolizer->jit = (struct jit_context){catalog, recording, symbolizer->modules.roots,
                                           .began = clock_read(CLOCK_REALTIME)};
    return symbolizer;
}

struct symbolizer *symbolizer_of_archive(struct catalog *catalog, struct recording *recording,
                                         const struct archive *archive)
{
    struct symbolizer *symbolizer = symbolizer_new(catalog, recording);
    symbolizer->modules.archive = archive;
    process_roots_free(TAKE(symbolizer->modules.roots));
    symbolizer->jit.roots = NULL;
    symbolizer->jit.archive = archive;
    kernel_names_use_archive(symbolizer->kernel, archive);
    return symbolizer;
}

void symbolizer_set_naming(struct symbolizer *symbolizer, const struct naming *naming)
{
    symbolizer->modules.naming = naming;
    if (naming->inlines)
        symbolizer->inliner = inliner_new(symbolizer->catalog, symbolizer->names.recording, naming);
}

void symbolizer_load_kernel_names(struct symbolizer *symbolizer)
{
    kernel_names_load(symbolizer->kernel);
}

static struct process_code *process_at(const struct symbolizer *symbolizer, uint32_t index)
{
    return table_at(&symbolizer->processes, index);
}

static void release_code(struct process_code *process)
{
    address_space_release(process->space);
    jit_process_release(process->jit);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    for (uint32_t i = 0; i < symbolizer->processes.count; i++)
        release_code(process_at(symbolizer, i));
    table_free(&symbolizer->processes);
    module_cache_free(&symbolizer->modules);
    kernel_names_free(symbolizer->kernel);
    inliner_free(symbolizer->inliner);
    site_frames_free(&symbolizer->names);
    chain_cache_free(&symbolizer->callers);
    free(symbolizer);
}

void symbolizer_set_time(struct symbolizer *symbolizer, uint64_t time)
{
    /* What /proc tells while recording may come without a time. */
    if (symbolizer->modules.archive || time > symbolizer->jit.time)
        symbolizer->jit.time = time;
}

void symbolizer_settle(struct symbolizer *symbolizer, bool is_last)
{
    for (uint32_t i = 0; i < symbolizer->processes.count; i++)
        jit_frames_settle(process_at(symbolizer, i)->jit, is_last);
}

static struct process_code *meet_process(struct symbolizer *symbolizer, uint32_t pid, bool is_new)
{
    struct process_code *process = table_insert(&symbolizer->processes, &pid, NULL);
    process->jit = process->jit ?: jit_process_new(&symbolizer->jit, pid, is_new);
    return process;
}

/* .NET and others map the code that they generate from a file in memory. */
static bool holds_generated_code(const struct module *module)
{
    return text_starts_with(module->path, module->is_missing ? "/memfd:" : "/memfd:doublemapper");
}

void symbolizer_map(struct symbolizer *symbolizer, uint32_t pid, const struct mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return;
    process_roots_meet(symbolizer->modules.roots, pid);
    struct process_code *process = meet_process(symbolizer, pid, false);
    if (jit_process_map(process->jit, mapping))
        return;
    struct region region = {{mapping->start, mapping->end}, mapping->file_offset, NULL};
    if (mapping_has_file(mapping))
        region.module = module_cache_get(&symbolizer->modules, pid, mapping);
    if (region.module && holds_generated_code(region.module))
        region.module = NULL;
    address_space_map(&process->space, &region);
    process->layout = ++symbolizer->layout_count;
    module_cache_trim(&symbolizer->modules);
}

void symbolizer_fork(struct symbolizer *symbolizer, uint32_t parent_pid, uint32_t child_pid)
{
    if (parent_pid == child_pid)
        return;
    symbolizer_exit(symbolizer, child_pid);
    process_roots_fork(symbolizer->modules.roots, parent_pid, child_pid);
    const struct process_code *parent = table_find(&symbolizer->processes, &parent_pid);
    if (!parent)
        return;
    struct process_code child = {child_pid, address_space_share(parent->space),
                                 parent->start_frames, parent->layout,
                                 jit_process_fork(parent->jit, child_pid)};
    *(struct process_code *)table_insert(&symbolizer->processes, &child_pid, NULL) = child;
}

static void forget_code(struct symbolizer *symbolizer, uint32_t pid)
{
    struct process_code *process = table_find(&symbolizer->processes, &pid);
    if (!process)
        return;
    jit_frames_settle(process->jit, true);
    release_code(process);
    table_remove(&symbolizer->processes, &pid);
}

void symbolizer_exec(struct symbolizer *symbolizer, uint32_t pid)
{
    forget_code(symbolizer, pid);
    process_roots_look(symbolizer->modules.roots, pid);
    meet_process(symbolizer, pid, true);
}

void symbolizer_exit(struct symbolizer *symbolizer, uint32_t pid)
{
    forget_code(symbolizer, pid);
    process_roots_forget(symbolizer->modules.roots, pid);
    module_cache_leave_roots(&symbolizer->modules);
}

void symbolizer_renew_ids(struct symbolizer *symbolizer, struct catalog_copy *copy)
{
    for (uint32_t i = 0; i < symbolizer->processes.count; i++) {
        jit_frames_forget(process_at(symbolizer, i)->jit);
        struct start_frames *start = &process_at(symbolizer, i)->start_frames;
        start->main_thread = copy_stack(copy, start->main_thread);
        start->other_threads = copy_stack(copy, start->other_threads);
    }
    ARRAY_FOR_EACH (module, &symbolizer->modules.modules)
        module_forget_addresses(*module);
    kernel_names_forget_frames(symbolizer->kernel);
    if (symbolizer->inliner)
        inliner_forget_frames(symbolizer->inliner);
    site_frames_free(&symbolizer->names);
    symbolizer->names = site_frames_of(symbolizer->catalog, symbolizer->names.recording);
    chain_cache_free(&symbolizer->callers);
    symbolizer->callers = (struct chain_cache){0};
    memset(symbolizer->previous, 0, sizeof(symbolizer->previous));
    symbolizer->previous_root = (struct chain_root){0};
}

/* Until here there is one frame for each of the trace's sites, as the rules for roots expect. */
static stack_id intern_with_inlined(struct symbolizer *symbolizer, stack_id stack, size_t count)
{
    size_t spare = MAX_USER_FRAMES - count;
    while (count--)
        stack = inliner_push(symbolizer->inliner, stack, symbolizer->frames[count],
                             &symbolizer->trace.sites[count], &spare);
    return stack;
}

static stack_id intern_frames(struct symbolizer *symbolizer, stack_id stack, size_t count)
{
    if (symbolizer->inliner)
        return intern_with_inlined(symbolizer, stack, count);
    for (size_t depth = 0; depth < count; depth++) {
        __auto_type known = &symbolizer->previous[depth];
        frame_id frame = symbolizer->frames[count - 1 - depth];
        if (!known->stack || known->node.caller != stack || known->node.frame != frame) {
            known->node = (struct stack_node){stack, frame};
            known->stack = catalog_add_stack(symbolizer->catalog, stack, frame);
        }
        stack = known->stack;
    }
    return stack;
}

static stack_id root_of_cut_chain(struct symbolizer *symbolizer, size_t count)
{
    const frame_id *frames = symbolizer->frames;
    struct chain_root root = {frames[count - 1], frames[count - 1 - (count > 1)]};
    struct chain_root *previous = &symbolizer->previous_root;
    if (root.outermost != previous->outermost || root.next != previous->next) {
        root.stack =
            start_frames_root(&(struct start_frames){0}, symbolizer->catalog, frames, count);
        *previous = root;
    }
    return previous->stack;
}

static stack_id intern_chain(struct symbolizer *symbolizer, const struct raw_stack *raw,
                             size_t count, enum chain_end end)
{
    bool is_cut = end == CHAIN_ENDS_SHORT || (end == CHAIN_ENDS_UNSEEN && raw->user_is_cut);
    stack_id root =
        is_cut && !raw->is_lone_address ? root_of_cut_chain(symbolizer, count) : STACK_EMPTY;
    return intern_frames(symbolizer, root, count);
}

/* A file holds millions of chains, which differ mostly in their innermost address. */
static stack_id archived_chain(struct symbolizer *symbolizer, const struct process_code *process,
                               const struct raw_stack *raw)
{
    struct code_map map = {process->space, &symbolizer->modules, process->pid};
    struct call_chain leaf = {raw->user.addresses, 1},
                      callers = {raw->user.addresses + 1, raw->user.count - 1};
    frame_id *frames = symbolizer->frames;
    enum chain_end end;
    if (symbolizer->inliner) {
        size_t count = site_frames_of_chain(&symbolizer->names, &map, process->layout, &raw->user,
                                            frames, &end);
        for (size_t i = 0; i < count; i++)
            locate_frame(&map, raw->user.addresses[i], i > 0, &symbolizer->trace.sites[i]);
        return intern_chain(symbolizer, raw, count, end);
    }
    site_frames_of_chain(&symbolizer->names, &map, process->layout, &leaf, frames, &end);
    if (end == CHAIN_ENDS_AT_ENTRY || !callers.count)
        return intern_chain(symbolizer, raw, 1, end);
    stack_id *known =
        chain_cache_entry(&symbolizer->callers, process->layout * 2 + raw->user_is_cut, callers);
    if (*known)
        return catalog_add_stack(symbolizer->catalog, *known, frames[0]);

    symbolizer->names.met_jit = false;
    size_t count =
        site_frames_of_chain(&symbolizer->names, &map, process->layout, &raw->user, frames, &end);
    stack_id stack = intern_chain(symbolizer, raw, count, end);
    /* The root depends on the two outermost frames, so the leaf must be neither. Names from a map
     * or a jitdump depend on more than the layout. */
    if (count > 2 && !(symbolizer->names.met_jit && symbolizer->modules.archive->symfs))
        *known = catalog_stack(symbolizer->catalog, stack)->caller;
    return stack;
}

static stack_id user_stack(struct symbolizer *symbolizer, struct process_code *process,
                           const struct raw_stack *raw)
{
    if (symbolizer->modules.archive && raw->user.count && !raw->copy_size)
        return archived_chain(symbolizer, process, raw);
    struct catalog *catalog = symbolizer->catalog;
    struct code_map map = {process->space, &symbolizer->modules, process->pid,
                           process->jit && process->jit->runtime == RUNTIME_PYTHON};
    unwind(&map, raw, &symbolizer->trace);
    if (!symbolizer->trace.is_whole && !symbolizer->modules.archive)
        stack_holes_fill(&symbolizer->holes, process->pid, raw);
    size_t count = symbolizer->trace.count;
    if (!count)
        return STACK_EMPTY;
    frame_id *frames = symbolizer->frames;
    for (size_t i = 0; i < count; i++)
        frames[i] = site_frame(&symbolizer->names, &symbolizer->trace.sites[i]);

    stack_id root = STACK_EMPTY;
    if (symbolizer->trace.is_whole)
        start_frames_learn(&process->start_frames, catalog, frames, count);
    else
        root = start_frames_root(&process->start_frames, catalog, frames, count);
    return intern_frames(symbolizer, root, count);
}

stack_id symbolizer_stack(struct symbolizer *symbolizer, uint32_t pid, const struct raw_stack *raw)
{
    if (++symbolizer->stack_count % STACKS_BETWEEN_TRIMS == 0)
        module_cache_trim(&symbolizer->modules);
    struct process_code stranger = {.pid = pid};
    struct process_code *process = table_find(&symbolizer->processes, &pid) ?: &stranger;
    symbolizer->names.jit = process->jit;
    stack_id stack = user_stack(symbolizer, process, raw);
    return kernel_names_extend(symbolizer->kernel, stack, raw) ?: STACK_UNSEEN;
}
