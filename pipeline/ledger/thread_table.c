#include "thread_table.h"

#include "model/alias.h"
#include "model/survivor.h"

struct index_entry {
    uint32_t number;
    struct ledger_task *task;
};

void thread_table_init(struct ledger *ledger)
{
    ledger->by_tid = ledger->by_root_tid = TABLE_OF(struct index_entry, number);
    ledger->processes = TABLE_OF(struct process_entry, pid);
}

static void task_free(struct ledger_task *task)
{
    ARRAY_FREE(&task->stretch.samples);
    ARRAY_FREE(&task->strata);
    ARRAY_FREE(&task->names);
    ARRAY_FREE(&task->running_stacks);
    ARRAY_FREE(&task->timeline.ticks);
    free(task->applied);
    free(task->histograms);
    free(task);
}

void thread_table_free(struct ledger *ledger)
{
    ARRAY_FOR_EACH (task, &ledger->tasks)
        task_free(*task);
    ARRAY_FREE(&ledger->tasks);
    ARRAY_FREE(&ledger->ended_pids);
    table_free(&ledger->by_tid);
    table_free(&ledger->by_root_tid);
    table_free(&ledger->processes);
}

static struct ledger_task *find(const struct table *index, uint32_t number)
{
    const struct index_entry *entry = table_find(index, &number);
    return entry ? entry->task : NULL;
}

static void index_add(struct table *index, uint32_t number, struct ledger_task *task)
{
    ((struct index_entry *)table_insert(index, &number, NULL))->task = task;
}

static void index_remove(struct table *index, uint32_t number, const struct ledger_task *task)
{
    if (find(index, number) == task)
        table_remove(index, &number);
}

struct ledger_task *thread_table_find(const struct ledger *ledger, uint32_t tid)
{
    return find(&ledger->by_tid, tid);
}

struct ledger_task *thread_table_find_by_root_tid(const struct ledger *ledger, uint32_t root_tid)
{
    return find(ledger->options.in_root_namespace ? &ledger->by_tid : &ledger->by_root_tid,
                root_tid);
}

struct process_entry *thread_table_find_process(const struct ledger *ledger, uint32_t pid)
{
    return table_find(&ledger->processes, &pid);
}

struct ledger_task *thread_table_add_task(struct ledger *ledger, uint32_t pid, uint32_t tid,
                                          thread_id thread, uint64_t time)
{
    ((struct process_entry *)table_insert(&ledger->processes, &pid, NULL))->live_threads++;
    ledger->figures.live_threads++;
    ledger->tasks_added++;

    struct ledger_task *task = NEW(struct ledger_task);
    *task = (struct ledger_task){
        .pid = pid,
        .tid = tid,
        .thread = thread,
        .is_unsure = true,
        .first_seen = time,
        .birth = thread_table_birth(ledger, time),
        .counted_to = time,
        .wait = {.start = time, .state = STATE_UNKNOWN, .stack = STACK_UNSEEN},
        .last_wait_stack = STACK_UNSEEN,
    };
    ARRAY_PUSH(&ledger->tasks, task);
    index_add(&ledger->by_tid, tid, task);
    return task;
}

uint64_t thread_table_birth(const struct ledger *ledger, uint64_t time)
{
    const struct ledger_options *options = &ledger->options;
    /* After 52 days a birth would reach into the bits of the alias. */
    return birth_without_alias(excess(time, options->origin) + options->birth_offset);
}

static const struct survivor *find_survivor(const struct ledger *ledger, uint32_t pid, uint32_t tid,
                                            uint64_t time)
{
    const struct ledger_options *options = &ledger->options;
    const struct survivor *survivor = options->survivors && time < options->origin + SECOND
                                          ? table_find(options->survivors, &tid)
                                          : NULL;
    return survivor && survivor->pid == pid ? survivor : NULL;
}

struct ledger_task *thread_table_add(struct ledger *ledger, uint32_t pid, uint32_t tid,
                                     uint32_t parent_pid, uint64_t time)
{
    const struct survivor *survivor = find_survivor(ledger, pid, tid, time);
    uint64_t birth = survivor ? survivor->birth : thread_table_birth(ledger, time);
    uint64_t process_birth = survivor ? survivor->process_birth : birth;
    bool is_new;
    struct process_entry *process = table_insert(&ledger->processes, &pid, &is_new);
    if (is_new) {
        process->parent_pid = parent_pid;
        const struct process_entry *parent = thread_table_find_process(ledger, parent_pid);
        string_id title = parent ? catalog_process(ledger->catalog, parent->id)->title : 0;
        process->id = catalog_add_process(
            ledger->catalog, &(struct process){{process_birth, pid}, parent_pid, title});
    }
    thread_id thread =
        catalog_add_thread(ledger->catalog, &(struct thread){{birth, tid}, process->id});
    struct ledger_task *task = thread_table_add_task(ledger, pid, tid, thread, time);
    task->birth = birth_without_alias(birth);
    task->first_alias = (uint32_t)alias_of(birth);
    return task;
}

void thread_table_learn_root_tid(struct ledger *ledger, struct ledger_task *task, uint32_t root_tid)
{
    if (ledger->options.in_root_namespace || !root_tid || task->root_tid == root_tid)
        return;
    index_remove(&ledger->by_root_tid, task->root_tid, task);
    task->root_tid = root_tid;
    index_add(&ledger->by_root_tid, root_tid, task);
}

void thread_table_name(struct ledger *ledger, const struct ledger_task *task, const char *name)
{
    catalog_thread(ledger->catalog, task->thread)->name = catalog_add_string(ledger->catalog, name);
}

void thread_table_set_title(struct ledger *ledger, uint32_t pid, const char *title)
{
    const struct process_entry *process = thread_table_find_process(ledger, pid);
    if (process)
        catalog_process(ledger->catalog, process->id)->title =
            catalog_add_string(ledger->catalog, title);
}

void thread_table_set_file(struct ledger *ledger, uint32_t pid, const char *name)
{
    const struct process_entry *process = thread_table_find_process(ledger, pid);
    if (process)
        catalog_process(ledger->catalog, process->id)->file =
            catalog_add_string(ledger->catalog, name);
}

void thread_table_end(struct ledger *ledger, struct ledger_task *task, uint64_t time)
{
    task->ended = greater(time, 1);
    ledger->figures.live_threads--;
    if (--thread_table_find_process(ledger, task->pid)->live_threads)
        return;
    table_remove(&ledger->processes, &task->pid);
    if (ledger->options.lists_ended_processes)
        ARRAY_PUSH(&ledger->ended_pids, task->pid);
}

void thread_table_forget(struct ledger *ledger, uint64_t time)
{
    size_t kept = 0;
    ARRAY_FOR_EACH (slot, &ledger->tasks) {
        struct ledger_task *task = *slot;
        if (!task->ended || task->ended >= time) {
            ledger->tasks.items[kept++] = task;
            continue;
        }
        index_remove(&ledger->by_tid, task->tid, task);
        index_remove(&ledger->by_root_tid, task->root_tid, task);
        task_free(task);
    }
    ledger->tasks.count = kept;
}

void thread_table_poll_process(struct ledger *ledger, struct ledger_task *task,
                               unsigned proc_queries)
{
    thread_table_find_process(ledger, task->pid)->proc_queries |= proc_queries;
    task->proc_queries |= PROC_QUERY_CPU_TIME;
}
