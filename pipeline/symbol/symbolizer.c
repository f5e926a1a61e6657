#include "symbolizer.h"

#include "base/bounded_file.h"
#include "base/file.h"
#include "base/text.h"
#include "symbol/jit/jit_frames.h"
#include "symbol/kernel/kernel_names.h"
#include "symbol/kernel/scheduler_frames.h"
#include "symbol/process/mapped_file.h"
#include "symbol/process/moved_code.h"
#include "user_stacks.h"

#define STACKS_BETWEEN_TRIMS 1024
/* Few processes have this many regions, so most are never searched for unmapped ones. */
#define TOLERATED_DEAD_REGIONS 2048

struct symbolizer {
    struct catalog *catalog;
    struct table processes;
    struct module_cache modules;
    struct jit_context jit;
    struct runtimes *runtimes;
    struct user_stacks *user;
    struct kernel_names *kernel;
    uint64_t stack_count, layout_count;
};

struct symbolizer *symbolizer_new(struct catalog *catalog, struct recording *recording)
{
    struct symbolizer *symbolizer = NEW(struct symbolizer);
    symbolizer->catalog = catalog;
    symbolizer->runtimes = runtimes_new(catalog, recording);
    symbolizer->user =
        user_stacks_new(catalog, recording, &symbolizer->modules, symbolizer->runtimes);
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
        user_stacks_show_inlined(symbolizer->user, naming);
}

struct file_pins *symbolizer_start_pins(struct symbolizer *symbolizer)
{
    return symbolizer->modules.pins = file_pins_new();
}

void symbolizer_listen(struct symbolizer *symbolizer, stack_use_listener *listener, void *context)
{
    user_stacks_listen(symbolizer->user, listener, context);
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
    ARRAY_FREE(&process->live.ranges);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    for (uint32_t i = 0; i < symbolizer->processes.count; i++)
        release_code(process_at(symbolizer, i));
    table_free(&symbolizer->processes);
    module_cache_free(&symbolizer->modules);
    file_pins_free(symbolizer->modules.pins);
    kernel_names_free(symbolizer->kernel);
    user_stacks_free(symbolizer->user);
    runtimes_free(symbolizer->runtimes);
    free(symbolizer);
}

void symbolizer_set_time(struct symbolizer *symbolizer, uint64_t time)
{
    /* What /proc tells while recording may come without a time. */
    if (symbolizer->modules.archive || time > symbolizer->jit.time)
        symbolizer->jit.time = time;
    if (!symbolizer->modules.archive)
        module_cache_set_time(&symbolizer->modules, symbolizer->jit.time);
}

void symbolizer_settle(struct symbolizer *symbolizer, bool is_last)
{
    for (uint32_t i = 0; i < symbolizer->processes.count; i++)
        jit_frames_settle(process_at(symbolizer, i)->jit, is_last);
}

static struct process_code *find_or_add_process(struct symbolizer *symbolizer, uint32_t pid,
                                                bool is_new)
{
    bool added;
    struct process_code *process = table_insert(&symbolizer->processes, &pid, &added);
    if (added)
        file_pins_watch(symbolizer->modules.pins, pid);
    process->jit = process->jit ?: jit_process_new(&symbolizer->jit, pid, is_new);
    return process;
}

/* .NET and others map the code that they generate from a file in memory. */
static bool holds_generated_code(const struct module *module)
{
    return text_starts_with(module->path, module->is_missing ? "/memfd:" : "/memfd:doublemapper");
}

static void read_live_ranges(uint32_t pid, struct live_ranges *live)
{
    CLEANUP(buffer_free) struct buffer maps = {0};
    live->from = clock_read(CLOCK_MONOTONIC);
    struct resource lock = {RESOURCE_MEMORY_MAP, pid};
    char *rest = bounded_file_read(&maps, lock, "/proc/%u/maps", pid) ? buffer_text(&maps) : NULL;
    live->until = clock_read(CLOCK_MONOTONIC);
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
        /* Code may be writable for a moment, and not executable. */
        if (!text_starts_with(line, " ---"))
            ARRAY_PUSH(&live->ranges, {start, end});
    }
}

/*
 * The kernel does not report unmapping, so /proc is asked whenever the regions have doubled. Its
 * answer is for the present: events from before then still need the code that is gone.
 */
static void drop_unmapped(struct process_code *process, uint64_t time)
{
    struct live_ranges *live = &process->live;
    if (!live->until) {
        if (address_space_count(process->space) > 2 * process->live_count + TOLERATED_DEAD_REGIONS)
            read_live_ranges(process->pid, live);
    } else if (time > live->until) {
        if (live->ranges.count)
            address_space_keep_live(&process->space, live);
        process->live_count = address_space_count(process->space);
        ARRAY_FREE(&live->ranges);
        *live = (struct live_ranges){0};
    }
}

void symbolizer_map(struct symbolizer *symbolizer, uint32_t pid, const struct mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return;
    struct mapping renamed;
    if (!symbolizer->modules.archive && mapping_is_32_bit_vdso(mapping)) {
        renamed = *mapping;
        renamed.path = VDSO_32_BIT;
        mapping = &renamed;
    }
    process_roots_add(symbolizer->modules.roots, pid);
    struct process_code *process = find_or_add_process(symbolizer, pid, false);
    if (jit_process_map(process->jit, mapping))
        return;
    struct region region = {
        {mapping->start, mapping->end}, mapping->file_offset, .mapped_at = symbolizer->jit.time};
    if (mapping_has_file(mapping))
        region.module = module_cache_get(&symbolizer->modules, pid, mapping);
    if (region.module && holds_generated_code(region.module))
        region.module = NULL;
    if (!region.module || region.module->is_missing)
        moved_code_identify(&(struct code_map){process->space, &symbolizer->modules, pid}, &region);
    address_space_map(&process->space, &region);
    if (!symbolizer->modules.archive) {
        drop_unmapped(process, symbolizer->jit.time);
        runtimes_map(symbolizer->runtimes, pid, &region);
    }
    process->layout = ++symbolizer->layout_count;
    if (mapping_has_file(mapping))
        module_cache_trim_if_due(&symbolizer->modules);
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
    file_pins_watch(symbolizer->modules.pins, child_pid);
    runtimes_fork(symbolizer->runtimes, parent_pid, child_pid);
    struct process_code child = {
        child_pid,      address_space_share(parent->space),       parent->start_frames,
        parent->layout, jit_process_fork(parent->jit, child_pid), parent->live_count};
    *(struct process_code *)table_insert(&symbolizer->processes, &child_pid, NULL) = child;
}

static void forget_code(struct symbolizer *symbolizer, uint32_t pid)
{
    struct process_code *process = table_find(&symbolizer->processes, &pid);
    if (!process)
        return;
    runtimes_forget(symbolizer->runtimes, pid);
    jit_frames_settle(process->jit, true);
    release_code(process);
    table_remove(&symbolizer->processes, &pid);
}

void symbolizer_exec(struct symbolizer *symbolizer, uint32_t pid)
{
    forget_code(symbolizer, pid);
    process_roots_exec(symbolizer->modules.roots, pid);
    find_or_add_process(symbolizer, pid, true);
}

void symbolizer_exit(struct symbolizer *symbolizer, uint32_t pid)
{
    forget_code(symbolizer, pid);
    process_roots_forget(symbolizer->modules.roots, pid);
    file_pins_unwatch(symbolizer->modules.pins, pid);
}

size_t symbolizer_mapping_count(const struct symbolizer *symbolizer)
{
    size_t count = 0;
    for (uint32_t i = 0; i < symbolizer->processes.count; i++)
        count += address_space_count_per_owner(process_at(symbolizer, i)->space);
    return count;
}

void symbolizer_remap_ids(struct symbolizer *symbolizer, struct catalog_copy *copy)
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
    user_stacks_forget_ids(symbolizer->user);
    runtimes_forget_ids(symbolizer->runtimes);
}

static struct runtime *runtime_of(struct symbolizer *symbolizer, uint32_t pid)
{
    return runtimes_find(symbolizer->runtimes, pid, symbolizer->jit.time);
}

struct runtimes *symbolizer_runtimes(struct symbolizer *symbolizer)
{
    return symbolizer->runtimes;
}

stack_id symbolizer_user_stack(struct symbolizer *symbolizer, uint32_t pid,
                               const struct raw_stack *raw)
{
    if (++symbolizer->stack_count % STACKS_BETWEEN_TRIMS == 0 || symbolizer->modules.has_opened)
        module_cache_trim(&symbolizer->modules);
    struct process_code unknown = {.pid = pid};
    struct process_code *process = table_find(&symbolizer->processes, &pid) ?: &unknown;
    return user_stacks_add(symbolizer->user, process, runtime_of(symbolizer, pid), raw);
}

struct kernel_names *symbolizer_kernel_names(struct symbolizer *symbolizer)
{
    return symbolizer->kernel;
}

stack_id symbolizer_stack(struct symbolizer *symbolizer, uint32_t pid, const struct raw_stack *raw)
{
    stack_id stack = symbolizer_user_stack(symbolizer, pid, raw);
    return kernel_names_extend(symbolizer->kernel, stack, raw) ?: STACK_UNSEEN;
}

void symbolizer_name_stack(struct symbolizer *symbolizer, struct event *event,
                           struct stack_request request)
{
    const struct raw_stack *raw = event->stack;
    if (!raw)
        return;
    event->has_user_stack = raw->user.count || raw->registers.architecture;
    event->stack_id = STACK_UNSEEN;
    struct runtime *runtime = runtime_of(symbolizer, request.pid);
    if (runtime && raw->runtime.size)
        runtimes_learn(symbolizer->runtimes, runtime, raw);
    if (request.part == STACK_PART_NONE)
        return;
    if (runtime && request.wants_thread_name)
        event->thread_name = runtimes_name_thread(symbolizer->runtimes, runtime, raw) ?: "";
    bool is_wake = event->kind == EVENT_WAKE;
    if (is_wake || request.part == STACK_PART_KERNEL)
        event->stack_id = kernel_names_extend(symbolizer->kernel, STACK_EMPTY, raw) ?: STACK_UNSEEN;
    /* A wake-up from an interrupt has nothing to do with the user frames beneath it. */
    if (is_wake)
        event->wake.waker_kind = stack_classify_waker(symbolizer->catalog, &event->stack_id);
    if (request.part == STACK_PART_KERNEL || (is_wake && event->wake.waker_kind != WAKER_THREAD))
        return;
    stack_id stack = symbolizer_stack(symbolizer, request.pid, raw);
    event->stack_id = is_wake ? stack_without_waking(symbolizer->catalog, stack) : stack;
}

void symbolizer_follow(struct symbolizer *symbolizer, const struct event *event)
{
    if (event->kind == EVENT_MAP)
        symbolizer_map(symbolizer, event->pid, &event->map);
    else if (event->kind == EVENT_FORK && event->pid == event->tid)
        symbolizer_fork(symbolizer, event->fork.parent_pid, event->pid);
    else if (event->kind == EVENT_COMM && event->comm.is_exec)
        symbolizer_exec(symbolizer, event->pid);
}
