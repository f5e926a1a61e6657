#include "names.h"

#include "base/text.h"
#include "flush.h"
#include "model/alias.h"
#include "stretches.h"
#include "thread_table.h"

/* Until it has run or lived this long, a thread is taken to be still choosing its first name. */
#define NAMING_RUNNING (5 * MILLISECOND)
#define NAMING_AGE (100 * MILLISECOND)

/* A thread that names itself after each request must not flood the recording. */
#define MAX_NAMES 32
#define MAX_RENAMES_PER_BATCH 500
#define OTHER_NAMES "[other names]"

/* A thread has no name in its runtime while it starts. Each try waits twice as long. */
#define NAME_TRIES 8
#define FIRST_NAME_PAUSE (10 * MILLISECOND)

static bool keeps_old_name(const struct ledger *ledger, const struct ledger_task *task,
                           const struct event *event)
{
    /* A waiting thread is being named by another, and that names it as a whole. */
    if (!catalog_thread(ledger->catalog, task->thread)->name ||
        event->time <= ledger->options.origin || (ledger->options.has_switches && !task->is_on_cpu))
        return false;
    uint64_t running = task->cpu_check.measured_running + excess(event->time, task->counted_to);
    return event->comm.is_exec || task->names.count || running >= NAMING_RUNNING ||
           event->time >= task->first_seen + NAMING_AGE;
}

static void close_name(struct ledger *ledger, struct ledger_task *task, uint64_t time)
{
    if (ledger->backend->count_to)
        ledger->backend->count_to(ledger, task, time);
    bool is_busy = task->stretch.start;
    stretch_end(ledger, task, time);
    stretch_write_open(ledger, task, time);
    task->stretch.start = is_busy ? time : 0;
    flush_counted_time(ledger, task, time);
}

/* Its index in the thread's list, which is the list's end if it is new. */
static size_t index_of(const struct ledger_task *task, string_id name)
{
    size_t index = 0;
    while (index < task->names.count && task->names.items[index] != name)
        index++;
    return index;
}

static string_id name_within_limits(struct ledger *ledger, struct ledger_task *task, string_id name)
{
    bool is_too_many = index_of(task, name) >= MAX_NAMES;
    return ++task->renames > MAX_RENAMES_PER_BATCH || is_too_many
               ? catalog_add_string(ledger->catalog, OTHER_NAMES)
               : name;
}

static process_id add_process_after_exec(struct ledger *ledger, uint32_t pid, uint64_t time)
{
    struct process_entry *entry = thread_table_find_process(ledger, pid);
    struct process process = *catalog_process(ledger->catalog, entry->id);
    process.key.birth = thread_table_birth(ledger, time);
    process.file = 0;
    return entry->id = catalog_add_process(ledger->catalog, &process);
}

void names_change(struct ledger *ledger, struct ledger_task *task, const struct event *event)
{
    task->name_tries = 0;
    task->has_runtimes_name = false;
    task->next_name_try = 0;
    if (!keeps_old_name(ledger, task, event)) {
        thread_table_name(ledger, task, event->comm.name);
        return;
    }
    struct thread thread = *catalog_thread(ledger->catalog, task->thread);
    string_id name = catalog_add_string(ledger->catalog, event->comm.name);
    size_t index = 0;
    if (event->comm.is_exec) {
        task->first_alias += (uint32_t)greater(task->names.count, 1);
        task->names.count = 0;
        thread.process = add_process_after_exec(ledger, task->pid, event->time);
    } else {
        if (name == thread.name)
            return;
        if (!task->names.count)
            ARRAY_PUSH(&task->names, thread.name);
        name = name_within_limits(ledger, task, name);
        if (name == thread.name)
            return;
        index = index_of(task, name);
        if (index == task->names.count)
            ARRAY_PUSH(&task->names, name);
    }
    close_name(ledger, task, event->time);
    thread.name = name;
    thread.key.birth = birth_with_alias(task->birth, task->first_alias + index);
    task->thread = catalog_add_thread(ledger->catalog, &thread);
}

bool names_wants_runtimes(const struct ledger_task *task, const struct event *event)
{
    return task && task->name_tries < NAME_TRIES && event->time >= task->next_name_try &&
           event->stack && event->stack->tid == task->tid;
}

void names_take_runtimes(struct ledger *ledger, struct ledger_task *task, const struct event *event)
{
    task->next_name_try = event->time + (FIRST_NAME_PAUSE << task->name_tries++);
    const char *known =
        catalog_string(ledger->catalog, catalog_thread(ledger->catalog, task->thread)->name);
    if (!*event->thread_name)
        return;
    task->name_tries = NAME_TRIES;
    task->has_runtimes_name = true;
    /* One that goes through several has each under an alias, which a later name must not replace.
     */
    if (!task->names.count || text_starts_with(event->thread_name, known))
        thread_table_name(ledger, task, event->thread_name);
}
