#include "runtimes.h"

#include <fcntl.h>

#include "base/bounded_call.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "decode/title.h"
#include "sleeper.h"
#include "symbol/jit/jit_runtime.h"
#include "symbol/runtime/go/go.h"
#include "symbol/runtime/hotspot/hotspot.h"
#include "symbol/runtime/python/python.h"
#include "symbol/runtime/v8/v8.h"

#define MOST_INSPECTED_FILES 4096
/* A recorder that has a CPU reads a stack's names much sooner than this. */
#define LATE_READ (250 * MILLISECOND)

static const struct runtime_ops *const all_ops[] = {&hotspot_ops, &python_ops, &v8_ops, &go_ops};

/* Any program may have a runtime linked in, but of libraries only these are worth a look. */
static const char *const libraries[] = {"libjvm.so", "libpython", "libnode.so"};

struct inspected_file {
    struct file_identity {
        uint64_t inode, device, size, written_at;
    } identity;
    struct runtime_facts facts;
};

struct process_runtime {
    uint32_t pid;
    struct runtime *runtime;
};

struct runtimes {
    struct catalog *catalog;
    struct recording *recording;
    walk_listener *listener;
    void *listener_context;
    struct table files, processes;
    uint64_t pressing_at;
    ARRAY(struct walked_frame) walked;
    char thread_name[RUNTIME_NAME_SIZE];
};

struct runtimes *runtimes_new(struct catalog *catalog, struct recording *recording)
{
    struct runtimes *runtimes = NEW(struct runtimes);
    *runtimes =
        (struct runtimes){catalog, recording, .files = TABLE_OF(struct inspected_file, identity),
                          .processes = TABLE_OF(struct process_runtime, pid)};
    return runtimes;
}

static struct process_runtime *process_at(const struct runtimes *runtimes, uint32_t index)
{
    return table_at(&runtimes->processes, index);
}

static void close_runtime(struct runtime *runtime)
{
    if (runtime->facts.ops->close)
        runtime->facts.ops->close(runtime);
    remote_free(&runtime->remote);
    table_free(&runtime->frames);
    free(runtime);
}

void runtimes_free(struct runtimes *runtimes)
{
    if (!runtimes)
        return;
    for (uint32_t i = 0; i < runtimes->processes.count; i++)
        close_runtime(process_at(runtimes, i)->runtime);
    table_free(&runtimes->processes);
    table_free(&runtimes->files);
    ARRAY_FREE(&runtimes->walked);
    free(runtimes);
}

void runtimes_listen(struct runtimes *runtimes, walk_listener *listener, void *context)
{
    runtimes->listener = listener;
    runtimes->listener_context = context;
}

struct inspection {
    struct elf_file file;
    struct runtime_facts facts;
};

static void inspect(void *argument)
{
    struct inspection *call = argument;
    AUTO_ELF_END Elf *elf = elf_file_begin(&call->file);
    for (size_t i = 0; elf && !call->facts.ops && i < COUNT_OF(all_ops); i++)
        if (all_ops[i]->inspect(&call->file, elf, &call->facts))
            call->facts.ops = all_ops[i];
    descriptor_close(&call->file.descriptor);
}

static void clear_inspection(void *argument)
{
    bounded_close(&((struct inspection *)argument)->file.descriptor);
}

bool runtimes_may_be_in(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (text_starts_with(basename(path), libraries[i]))
            return true;
    return !strstr(basename(path), ".so");
}

static bool may_hold_runtime(const struct module *module)
{
    return module && module_is_open(module) && module->file.architecture == ARCH_NATIVE &&
           runtimes_may_be_in(module->path);
}

/* NULL if the file cannot be read now. */
static const struct runtime_facts *facts_of(struct runtimes *runtimes, const struct module *module)
{
    const struct mapping *origin = &module->origin;
    struct file_identity identity = {origin->inode,
                                     (uint64_t)origin->device_major << 32 | origin->device_minor,
                                     module->file.status.size, module->written_at};
    struct inspected_file *known = table_find(&runtimes->files, &identity);
    if (known)
        return &known->facts;
    AUTO_RELEASE_CALL struct inspection *call =
        bounded_call_new(sizeof(*call), inspect, clear_inspection);
    call->file = module->file;
    call->file.descriptor = fcntl(module->file.descriptor, F_DUPFD_CLOEXEC, 0);
    memset(&call->file.segments, 0, sizeof(call->file.segments));
    if (call->file.descriptor < 0 ||
        !bounded_call_run(call, resource_of_file(module->file.descriptor)))
        return NULL;
    if (runtimes->files.count == MOST_INSPECTED_FILES)
        table_clear(&runtimes->files);
    known = table_insert(&runtimes->files, &identity, NULL);
    known->facts = call->facts;
    return &known->facts;
}

static void warn_of_version(const struct runtimes *runtimes, const struct runtime_facts *facts)
{
    AUTO_FREE char *key = string_format("runtime_%s", facts->ops->name);
    recording_warn(runtimes->recording, key, "latmap cannot read this %s%s%s, so %s; it knows %s",
                   facts->ops->name, *facts->version ? " " : "", facts->version,
                   facts->ops->shortfall ?: "it has only native frames, or those of a perf map",
                   facts->ops->supported);
}

void runtimes_forget(struct runtimes *runtimes, uint32_t pid)
{
    const struct process_runtime *process = table_find(&runtimes->processes, &pid);
    if (!process)
        return;
    if (runtimes->listener && process->runtime->walk.walker)
        runtimes->listener(runtimes->listener_context, pid, NULL);
    close_runtime(process->runtime);
    table_remove(&runtimes->processes, &pid);
}

static void add_runtime(struct runtimes *runtimes, uint32_t pid, const struct runtime_facts *facts,
                        struct module *module, uint64_t bias)
{
    struct runtime *runtime = allocate(1, facts->ops->size);
    *runtime = (struct runtime){*facts, bias, module, runtimes->catalog, remote_of(pid)};
    facts->ops->open(runtime);
    if (!runtimes->listener)
        runtime->walk.walker = WALKER_NONE;
    if (facts->ops->needs_walker && !runtime->walk.walker) {
        close_runtime(runtime);
        return;
    }
    runtimes_forget(runtimes, pid);
    ((struct process_runtime *)table_insert(&runtimes->processes, &pid, NULL))->runtime = runtime;
    if (runtime->walk.walker)
        runtimes->listener(runtimes->listener_context, pid, &runtime->walk);
}

static size_t rank_of(const struct runtime_ops *ops)
{
    size_t rank = 0;
    while (all_ops[rank] != ops)
        rank++;
    return rank;
}

void runtimes_map(struct runtimes *runtimes, uint32_t pid, const struct region *region)
{
    const struct runtime_facts *facts =
        may_hold_runtime(region->module) ? facts_of(runtimes, region->module) : NULL;
    if (!facts || !facts->ops)
        return;
    /* Of several in one process, the first in the list wins. V8 maps part of its file twice. */
    const struct process_runtime *known = table_find(&runtimes->processes, &pid);
    uint64_t address;
    if (known && rank_of(known->runtime->facts.ops) <= rank_of(facts->ops))
        return;
    if (facts->is_unsupported)
        warn_of_version(runtimes, facts);
    else if (elf_file_address(&region->module->file, region->file_offset, &address))
        add_runtime(runtimes, pid, facts, region->module, region->range.start - address);
}

void runtimes_fork(struct runtimes *runtimes, uint32_t parent_pid, uint32_t child_pid)
{
    const struct process_runtime *parent = table_find(&runtimes->processes, &parent_pid);
    const struct runtime *runtime = parent ? parent->runtime : NULL;
    if (runtime)
        add_runtime(runtimes, child_pid, &runtime->facts, runtime->module, runtime->bias);
}

void runtimes_forget_ids(struct runtimes *runtimes)
{
    for (uint32_t i = 0; i < runtimes->processes.count; i++)
        table_free(&process_at(runtimes, i)->runtime->frames);
}

struct runtime *runtimes_find(struct runtimes *runtimes, uint32_t pid, uint64_t time)
{
    const struct process_runtime *process = table_find(&runtimes->processes, &pid);
    struct runtime *runtime = process ? process->runtime : NULL;
    if (runtime && runtime->is_unreadable) {
        warn_of_version(runtimes, &runtime->facts);
        runtimes_forget(runtimes, pid);
        return NULL;
    }
    if (runtime)
        runtime->remote.time = time;
    return runtime;
}

bool runtimes_are_pressing(const struct runtimes *runtimes, uint64_t since)
{
    return runtimes->pressing_at > since;
}

void runtimes_visit_with_tasks(struct runtimes *runtimes,
                               void (*visit)(void *context, uint32_t pid), void *context)
{
    /* Backwards, because a visit may remove its process. */
    for (uint32_t i = runtimes->processes.count; i--;)
        if (process_at(runtimes, i)->runtime->facts.ops->sample_tasks)
            visit(context, process_at(runtimes, i)->pid);
}

/* One call of an operation, with whichever arguments it takes. */
struct operation {
    struct runtime *runtime;
    struct runtime_stack stack;
    void *output;
    size_t most;
    bool result;
};

static bool run(void (*work)(void *), struct operation operation)
{
    struct remote *remote = &operation.runtime->remote;
    if (operation.stack.raw)
        remote->copies = operation.stack.raw->runtime;
    remote_run(remote, work, &operation);
    remote->copies = (struct runtime_pieces){0};
    return operation.result;
}

static struct runtime_stack stack_of(struct runtimes *runtimes, const struct raw_stack *raw,
                                     bool *has_copies)
{
    struct runtime_pieces pieces = raw->runtime;
    runtimes->walked.count = 0;
    for (const struct bpf_stack_piece *piece; (piece = runtime_pieces_next(&pieces));) {
        const struct walked_frame *frames = (const void *)(piece + 1);
        if (piece->address == PIECE_OF_FRAMES)
            for (size_t i = 0; i < piece->size / sizeof(*frames); i++)
                ARRAY_PUSH(&runtimes->walked, frames[i]);
        else if (has_copies)
            *has_copies = true;
    }
    return (struct runtime_stack){raw, runtimes->walked.items, runtimes->walked.count};
}

static void learn(void *argument)
{
    struct operation *call = argument;
    call->runtime->facts.ops->learn(call->runtime, &call->stack);
}

void runtimes_learn(struct runtimes *runtimes, struct runtime *runtime, const struct raw_stack *raw)
{
    bool has_copies = false;
    struct runtime_stack stack = stack_of(runtimes, raw, &has_copies);
    if (has_copies && runtime->facts.ops->learn)
        run(learn, (struct operation){runtime, stack});
}

static void unwind_generated(void *argument)
{
    struct operation *call = argument;
    call->result = call->runtime->facts.ops->unwind(call->runtime, call->output);
}

bool runtimes_unwind(void *runtime, struct generated_step *step)
{
    return run(unwind_generated, (struct operation){runtime, .output = step});
}

static void name_frames(void *argument)
{
    struct operation *call = argument;
    struct frame_list *named = call->output;
    named->count = 0;
    named->is_cut = false;
    call->result = call->runtime->facts.ops->name_frames(call->runtime, &call->stack, named);
}

static void warn_if_too_late(const struct runtimes *runtimes, const struct runtime *runtime,
                             const struct frame_list *list)
{
    if (runtime->remote.found_gone_at < runtime->remote.time + LATE_READ)
        return;
    for (size_t i = 0; i < list->count; i++)
        if (!strcmp(catalog_frame_name(runtimes->catalog, list->frames[i]), UNKNOWN_CODE))
            recording_warn(runtimes->recording, "runtime_gone",
                           "a %s process ended before the recorder, which was behind, had read "
                           "its names, so some are " UNKNOWN_CODE "; leave the recorder a free CPU",
                           runtime->facts.ops->name);
}

bool runtimes_name_frames(struct runtimes *runtimes, struct runtime *runtime,
                          const struct raw_stack *raw, const struct frame_list *native,
                          struct frame_list *named)
{
    if (!runtime->facts.ops->name_frames)
        return false;
    if (runtime->facts.ops->reads_code_late)
        runtimes->pressing_at = runtime->remote.time;
    struct runtime_stack stack = stack_of(runtimes, raw, NULL);
    stack.native = native;
    bool is_named = run(name_frames, (struct operation){runtime, stack, named}) && named->count;
    if (runtime->facts.ops->reads_code_late)
        warn_if_too_late(runtimes, runtime, is_named ? named : native);
    return is_named;
}

static void name_thread(void *argument)
{
    struct operation *call = argument;
    call->result = call->runtime->facts.ops->name_thread(call->runtime, &call->stack, call->output);
}

const char *runtimes_name_thread(struct runtimes *runtimes, struct runtime *runtime,
                                 const struct raw_stack *raw)
{
    char *name = runtimes->thread_name;
    if (!runtime->facts.ops->name_thread ||
        !run(name_thread, (struct operation){runtime, stack_of(runtimes, raw, NULL), name}))
        return NULL;
    comm_drop_arguments(name, false);
    return *name ? name : NULL;
}

static void sample_tasks(void *argument)
{
    struct operation *call = argument;
    struct runtime_tasks *tasks = call->output;
    tasks->list.count = tasks->copies.size = 0;
    call->runtime->facts.ops->sample_tasks(call->runtime, call->most, tasks);
}

void runtimes_sample_tasks(struct runtime *runtime, size_t most, struct runtime_tasks *tasks)
{
    /* The first look may come before the first stack. */
    if (!tasks->are_known && module_is_open(runtime->module))
        module_load(runtime->module);
    run(sample_tasks, (struct operation){runtime, .output = tasks, .most = most});
}

static void walk_sleeper(void *argument)
{
    struct operation *call = argument;
    sleeper_walk(call->runtime, call->stack.raw, call->output);
}

void runtimes_walk_sleeper(struct runtime *runtime, const struct raw_stack *raw,
                           struct buffer *pieces)
{
    pieces->size = 0;
    if (runtime->walk.walker && raw->copy_size)
        run(walk_sleeper, (struct operation){runtime, {raw}, pieces});
}
