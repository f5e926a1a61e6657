#include "latmap/symbol/symbolizer.h"

#include "latmap/symbol/kernel_names.h"
#include "latmap/symbol/mapped_file.h"
#include "latmap/symbol/start_frames.h"
#include "latmap/symbol/unwind.h"

#define STACKS_BETWEEN_TRIMS 1024

struct process_code {
    uint32_t pid;
    struct address_space *space;
    struct start_frames start_frames;
};

struct symbolizer {
    struct catalog *catalog;
    struct recording *recording;
    struct table processes;
    struct module_cache modules;
    struct kernel_names *kernel;
    uint64_t stack_count;
    bool has_warned_of_file;

    /* Scratch space for one stack. */
    struct backtrace trace;
    frame_id frames[MAX_USER_FRAMES];
};

struct symbolizer *symbolizer_new(struct catalog *catalog, struct recording *recording)
{
    struct symbolizer *symbolizer = NEW(struct symbolizer);
    symbolizer->catalog = catalog;
    symbolizer->recording = recording;
    symbolizer->processes = TABLE_OF(struct process_code, pid);
    symbolizer->kernel = kernel_names_new(catalog, recording, "/proc/kallsyms");
    return symbolizer;
}

void symbolizer_load_kernel_names(struct symbolizer *symbolizer)
{
    kernel_names_load(symbolizer->kernel);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    for (uint32_t i = 0; i < symbolizer->processes.count; i++)
        address_space_release(((struct process_code *)table_at(&symbolizer->processes, i))->space);
    table_free(&symbolizer->processes);
    module_cache_free(&symbolizer->modules);
    kernel_names_free(symbolizer->kernel);
    free(symbolizer);
}

void symbolizer_map(struct symbolizer *symbolizer, uint32_t pid, const struct mapping *mapping)
{
    if (mapping->start >= mapping->end)
        return;
    struct region region = {{mapping->start, mapping->end}, mapping->file_offset, NULL};
    if (mapping_has_file(mapping))
        region.module = module_cache_get(&symbolizer->modules, pid, mapping);
    struct process_code *process = table_insert(&symbolizer->processes, &pid, NULL);
    address_space_map(&process->space, &region);
    module_cache_trim(&symbolizer->modules);
}

void symbolizer_fork(struct symbolizer *symbolizer, uint32_t parent_pid, uint32_t child_pid)
{
    if (parent_pid == child_pid)
        return;
    symbolizer_exit(symbolizer, child_pid);
    const struct process_code *parent = table_find(&symbolizer->processes, &parent_pid);
    if (!parent)
        return;
    struct process_code child = {child_pid, address_space_share(parent->space),
                                 parent->start_frames};
    *(struct process_code *)table_insert(&symbolizer->processes, &child_pid, NULL) = child;
}

void symbolizer_exec(struct symbolizer *symbolizer, uint32_t pid)
{
    symbolizer_exit(symbolizer, pid);
}

void symbolizer_exit(struct symbolizer *symbolizer, uint32_t pid)
{
    struct process_code *process = table_find(&symbolizer->processes, &pid);
    if (!process)
        return;
    address_space_release(process->space);
    table_remove(&symbolizer->processes, &pid);
}

static void warn_of_missing_file(struct symbolizer *symbolizer, const struct module *module)
{
    /* Generated code may be mapped from a file in memory, which is not ELF. */
    if (symbolizer->has_warned_of_file || !module->is_missing || strstr(module->path, "/memfd:"))
        return;
    symbolizer->has_warned_of_file = true;
    recording_warn(symbolizer->recording, "missing_file",
                   "functions in %s have no names because the file was replaced, deleted or not "
                   "readable; root can read it for as long as the process runs",
                   module->path);
}

static frame_id frame_at(struct symbolizer *symbolizer, const struct site *site)
{
    struct catalog *catalog = symbolizer->catalog;
    if (site->kind == SITE_IN_MODULE)
        return module_frame(site->module, catalog, site->address);
    if (site->kind == SITE_UNREADABLE) {
        warn_of_missing_file(symbolizer, site->module);
        return module_anonymous_frame(site->module, catalog);
    }
    struct frame unknown = {.name = catalog_add_string(catalog, "[unknown]"),
                            .kind = site->kind == SITE_GENERATED ? FRAME_JIT : FRAME_USER};
    return catalog_add_frame(catalog, &unknown);
}

static stack_id user_stack(struct symbolizer *symbolizer, struct process_code *process,
                           const struct raw_stack *raw)
{
    struct catalog *catalog = symbolizer->catalog;
    struct code_map map = {process->space, &symbolizer->modules, process->pid};
    unwind(&map, raw, &symbolizer->trace);
    size_t count = symbolizer->trace.count;
    if (!count)
        return STACK_EMPTY;
    frame_id *frames = symbolizer->frames;
    for (size_t i = 0; i < count; i++)
        frames[i] = frame_at(symbolizer, &symbolizer->trace.sites[i]);

    stack_id stack = STACK_EMPTY;
    if (symbolizer->trace.is_whole)
        start_frames_learn(&process->start_frames, catalog, frames, count);
    else
        stack = start_frames_root(&process->start_frames, catalog, frames, count);
    while (count > 0)
        stack = catalog_add_stack(catalog, stack, frames[--count]);
    return stack;
}

stack_id symbolizer_stack(struct symbolizer *symbolizer, uint32_t pid, const struct raw_stack *raw)
{
    if (++symbolizer->stack_count % STACKS_BETWEEN_TRIMS == 0)
        module_cache_trim(&symbolizer->modules);
    struct process_code stranger = {.pid = pid};
    struct process_code *process = table_find(&symbolizer->processes, &pid) ?: &stranger;
    stack_id stack = user_stack(symbolizer, process, raw);
    return kernel_names_extend(symbolizer->kernel, stack, raw) ?: STACK_UNSEEN;
}
