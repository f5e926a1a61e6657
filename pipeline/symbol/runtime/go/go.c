#include "go.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "discovery.h"

#define MOST_TASKS (UINT64_C(1) << 26)
#define LONGEST_COPY (64 * KIB)
#define MOST_ENTRIES 4096
#define OLDEST_MINOR 19
#define FIRST_WITH_SWITCH_FRAMES 21

/* A collector that scans a goroutine's stack adds a bit above these. */
enum go_status {
    STATUS_RUNNABLE = 1,
    STATUS_WAITING = 4,
    STATUS_PREEMPTED = 9,
    STATUS_LEAKED,
    STATUS_MASK = 0xfff,
};

struct entry_point {
    uint64_t address;
    bool is_runtimes;
};

struct go {
    struct runtime runtime;
    bool is_found;
    struct go_layout layout;
    struct table entries;
    uint64_t random;
};

static struct go *go_of(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct go, runtime);
}

/* From Go 1.18 the version follows a head of 32 bytes, after its length. */
static bool inspect(const struct elf_file *file, Elf *elf, struct runtime_facts *facts)
{
    GElf_Shdr header;
    char info[32 + sizeof(facts->version)] = "";
    if (!elf_section_named(elf, ".go.buildinfo", &header) ||
        !runtime_read_file(file, elf, header.sh_addr, info, sizeof(info) - 1))
        return false;
    const char *version = strstr(info + 33, "go1.");
    unsigned long minor = version ? strtoul(version + strlen("go1."), NULL, 10) : 0;
    if (minor)
        snprintf(facts->version, sizeof(facts->version), "1.%lu", minor);
    facts->words[0] = minor;
    facts->is_unsupported = minor < OLDEST_MINOR;
    return true;
}

static void open_go(struct runtime *runtime)
{
    if (runtime->facts.words[0] < FIRST_WITH_SWITCH_FRAMES &&
        runtime->module->file.architecture == ARCH_X86_64)
        runtime->walk.walker = WALKER_GO;
    go_of(runtime)->entries = TABLE_OF(struct entry_point, address);
    go_of(runtime)->random = clock_read(CLOCK_MONOTONIC);
}

static void close_go(struct runtime *runtime)
{
    table_free(&go_of(runtime)->entries);
}

/* Go's own stack dumps leave these out too: they are the collector's, and they mostly sleep. */
static bool is_runtimes_own(struct go *go, uint64_t entry)
{
    const struct entry_point *known = table_find(&go->entries, &entry);
    const struct module *module = go->runtime.module;
    if (known || !module->is_loaded)
        return known && known->is_runtimes;
    const struct symbol *symbol = symbol_table_find(&module->symbols, entry - go->runtime.bias);
    const char *name = symbol ? symbol_name(&module->symbols, symbol) : "";
    if (go->entries.count == MOST_ENTRIES)
        table_clear(&go->entries);
    struct entry_point *added = table_insert(&go->entries, &entry, NULL);
    return added->is_runtimes =
               text_starts_with(name, "runtime.") && strcmp(name, "runtime.main") != 0;
}

struct description {
    uint8_t bytes[GO_TASK_READ];
};

static uint64_t word_of(const struct description *task, uint64_t offset)
{
    uint64_t word;
    memcpy(&word, task->bytes + offset, sizeof(word));
    return word;
}

/* Where a goroutine that is not running stands. */
struct standing {
    uint64_t id, status, stack_pointer, pc, top;
};

static struct standing standing_of(const struct go_layout *layout, const struct description *task)
{
    return (struct standing){word_of(task, layout->id), word_of(task, layout->status) & STATUS_MASK,
                             word_of(task, layout->saved),
                             word_of(task, layout->saved + sizeof(uint64_t)),
                             word_of(task, layout->stack + sizeof(uint64_t))};
}

/* STATE_UNKNOWN for one that has ended, or has a thread: it runs, or is in a system call or in C.
 */
static enum state state_of(uint64_t status)
{
    switch (status) {
    case STATUS_RUNNABLE:
    case STATUS_PREEMPTED:
        return STATE_RUNNABLE;
    case STATUS_WAITING:
    case STATUS_LEAKED:
        return STATE_SLEEPING;
    default:
        return STATE_UNKNOWN;
    }
}

/* It may start to run, or have its stack moved, while that is copied. */
static void copy_stack_of(struct go *go, uint64_t address, struct standing standing,
                          struct runtime_task *task, struct buffer *copies)
{
    struct remote *remote = &go->runtime.remote;
    struct description again;
    size_t size = lesser(excess(standing.top, standing.stack_pointer), LONGEST_COPY);
    if (!size || !remote_read(remote, standing.stack_pointer, buffer_reserve(copies, size), size) ||
        !remote_read(remote, address, &again, sizeof(again)))
        return;
    struct standing later = standing_of(&go->layout, &again);
    if (memcmp(&standing, &later, sizeof(later)) != 0)
        return;
    const struct instruction_set *set = instruction_set_of(ARCH_NATIVE);
    task->registers = (struct registers){ARCH_NATIVE, .pc = standing.pc};
    register_write(&task->registers, set->stack_pointer, standing.stack_pointer);
    register_write(&task->registers, set->frame_pointer, 0);
    task->copy_at = copies->size;
    task->copy_size = size;
    copies->size += size;
}

static void add_task(struct go *go, uint64_t address, uint64_t weight, struct runtime_tasks *tasks)
{
    struct description description;
    if (!remote_read(&go->runtime.remote, address, &description, sizeof(description)))
        return;
    struct standing standing = standing_of(&go->layout, &description);
    uint64_t entry = word_of(&description, go->layout.entry);
    struct runtime_task task = {state_of(standing.status), weight};
    if (task.state == STATE_UNKNOWN || is_runtimes_own(go, entry))
        return;
    copy_stack_of(go, address, standing, &task, &tasks->copies);
    ARRAY_PUSH(&tasks->list, task);
}

/* One from each run of the list: goroutines that began together tend to be alike. */
static void sample_tasks(struct runtime *runtime, size_t most, struct runtime_tasks *tasks)
{
    struct go *go = go_of(runtime);
    if (!go->is_found && runtime->module->is_loaded) {
        enum go_discovery discovery = go_discover(runtime, &go->layout);
        go->is_found = discovery == GO_IS_FOUND;
        runtime->is_unreadable = discovery == GO_IS_UNKNOWN;
    }
    uint64_t slice[2];
    if (!go->is_found || !remote_read(&runtime->remote, go->layout.all_tasks, slice, sizeof(slice)))
        return;
    tasks->are_known = true;
    uint64_t count = lesser(slice[1], MOST_TASKS), run = (count + most - 1) / most;
    for (uint64_t first = 0; first < count; first += run) {
        uint64_t length = lesser(run, count - first);
        go->random = mix_identity(go->random, first + 1);
        uint64_t index = first + go->random % length;
        add_task(go, remote_word(&runtime->remote, slice[0] + index * sizeof(uint64_t)), length,
                 tasks);
    }
}

static bool is_named(const struct runtime *runtime, const struct frame_list *list, size_t index,
                     const char *start)
{
    return text_starts_with(catalog_frame_name(runtime->catalog, list->frames[index]), start);
}

/* The unwinder has left a frame without a name for each caller that it had to skip. */
static bool name_skipped(struct runtime *runtime, struct frame_list *list, size_t index,
                         uint64_t return_address)
{
    uint64_t call = return_address - runtime->bias - 1;
    if (index >= list->count || list->frames[index] != runtime_unknown_frame(runtime) ||
        !symbol_table_find(&runtime->module->symbols, call))
        return false;
    list->frames[index] = module_frame(runtime->module, runtime->catalog, call);
    list->sites[index] = NULL;
    return true;
}

static bool name_frames(struct runtime *runtime, const struct runtime_stack *stack,
                        struct frame_list *named)
{
    const struct frame_list *native = stack->native;
    if (!stack->walked_count || !runtime->module->is_loaded)
        return false;
    frame_id unknown = runtime_unknown_frame(runtime);
    size_t skipped = 1;
    while (skipped < native->count && native->frames[skipped] != unknown)
        skipped++;
    if (skipped >= native->count || !is_named(runtime, native, skipped - 1, "runtime.systemstack"))
        return false;
    for (size_t i = 0; i < native->count; i++)
        frame_list_add(named, native->frames[i], native->sites[i]);
    if (!name_skipped(runtime, named, skipped, stack->walked->object))
        return false;
    for (size_t i = 1; i < stack->walked_count && skipped + i < named->count; i++)
        if (is_named(runtime, named, skipped + i, "runtime.gcWriteBarrier") &&
            name_skipped(runtime, named, skipped + i + 1, stack->walked[i].object))
            break;
    return true;
}

const struct runtime_ops go_ops = {
    .inspect = inspect,
    .open = open_go,
    .close = close_go,
    .size = sizeof(struct go),
    .name = "Go",
    .shortfall = "its goroutines' waits are not seen",
    .supported = "Go 1.19 to 1.26",
    .name_frames = name_frames,
    .sample_tasks = sample_tasks,
};
