#include "lifecycle.h"

#include "names.h"
#include "thread_table.h"

void lifecycle_end(struct ledger *ledger, struct ledger_task *task, uint64_t time)
{
    ledger->backend->close(ledger, task, time);
    thread_table_end(ledger, task, task->counted_to);
}

static bool is_task(const struct event *event)
{
    return event->tid && event->tid != UINT32_MAX && event->pid && event->pid != UINT32_MAX;
}

static bool may_admit(const struct ledger *ledger, const struct event *event)
{
    if (!is_task(event))
        return false;
    /* Clocks and CPU-wide events also see the moments before the exec, which are latmap's own. */
    if (event->tid == ledger->options.launched_pid)
        return (event->is_target && event->kind != EVENT_SAMPLE) ||
               (event->kind == EVENT_COMM && event->comm.is_exec &&
                !ledger->backend->filters_in_kernel);
    return thread_table_find_process(ledger, event->pid) ||
           (event->is_target &&
            (ledger->options.follows_children || ledger->backend->filters_in_kernel));
}

/* The kernel's counts for a new process start at zero. */
static struct process_entry *note_birth(struct ledger *ledger, const struct event *event)
{
    struct process_entry *process = thread_table_find_process(ledger, event->pid);
    process->exits.has_baseline = process->children.has_baseline = true;
    process->children.compared_at = event->time;
    return process;
}

struct ledger_task *lifecycle_admit(struct ledger *ledger, const struct event *event)
{
    if (!may_admit(ledger, event))
        return NULL;
    bool knows_process = thread_table_find_process(ledger, event->pid) != NULL;
    bool is_launched = event->tid == ledger->options.launched_pid;
    struct ledger_task *task = thread_table_add(ledger, event->pid, event->tid, 0, event->time);
    if (is_launched) {
        ledger->options.launched_pid = 0;
        task->cpu_check.has_baseline = task->cpu_check.follows_charges = true;
        note_birth(ledger, event)->is_launched = true;
    } else {
        task->proc_queries = PROC_QUERY_THREAD | PROC_QUERY_CPU_TIME;
        if (!knows_process)
            thread_table_poll_process(ledger, task, PROC_QUERY_TITLE | PROC_QUERY_MAPS);
    }
    return task;
}

void lifecycle_fork(struct ledger *ledger, const struct event *event)
{
    const struct ledger_task *parent = thread_table_find(ledger, event->fork.parent_tid);
    bool is_thread = event->pid != event->tid;
    bool belongs = is_thread ? thread_table_find_process(ledger, event->pid) != NULL
                             : ledger->options.follows_children &&
                                   (event->is_target || (parent && !parent->ended));
    struct ledger_task *task = thread_table_find(ledger, event->tid);
    if (task && !task->ended)
        lifecycle_end(ledger, task, event->time);
    if (!belongs || !is_task(event))
        return;
    task = thread_table_add(ledger, event->pid, event->tid, event->fork.parent_pid, event->time);
    task->cpu_check.has_baseline = true;
    task->cpu_check.follows_charges = event->time >= ledger->charges_since;
    task->cpu_check.asked_at = event->time;
    if (!is_thread)
        note_birth(ledger, event)->fork_time =
            parent && parent->is_on_cpu ? excess(event->time, parent->on_cpu_since) : 0;
    if (ledger->backend->assume_state)
        ledger->backend->assume_state(ledger, task, STATE_RUNNABLE, event->time);
    task->wait.is_birth = true;
    catalog_thread(ledger->catalog, task->thread)->creator_tid = event->fork.parent_tid;
    if (parent) {
        catalog_thread(ledger->catalog, task->thread)->name =
            catalog_thread(ledger->catalog, parent->thread)->name;
        return;
    }
    task->proc_queries = PROC_QUERY_THREAD;
    thread_table_poll_process(ledger, task, PROC_QUERY_TITLE | PROC_QUERY_MAPS);
}

void lifecycle_tell_parent(struct ledger *ledger, const struct ledger_task *task)
{
    if (task->tid != task->pid || task->thread == NO_THREAD)
        return;
    struct ledger_task *parent =
        thread_table_find(ledger, catalog_thread(ledger->catalog, task->thread)->creator_tid);
    if (parent && !parent->is_on_cpu)
        parent->wait.saw_exit = true;
}

void lifecycle_outlive_exit(struct ledger_task *task)
{
    if (task->early_exit)
        task->cpu_check = (struct cpu_check){0};
    task->early_exit = 0;
}

void lifecycle_exec(struct ledger *ledger, struct ledger_task *task, const struct event *event)
{
    /* A thread that calls exec takes its process's number, and the others are gone. */
    if (thread_table_find_process(ledger, event->pid)->live_threads > 1)
        ARRAY_FOR_EACH (other, &ledger->tasks)
            if ((*other)->pid == event->pid && *other != task && !(*other)->ended)
                lifecycle_end(ledger, *other, event->time);
    lifecycle_outlive_exit(task);
    if (ledger->backend->seen_running)
        ledger->backend->seen_running(ledger, task, event, true);
    task->is_unsure &= !task->is_on_cpu;
    names_change(ledger, task, event);
    thread_table_set_title(ledger, event->pid, event->comm.name);
    thread_table_poll_process(ledger, task, PROC_QUERY_TITLE);
}

void lifecycle_thread_seen(struct ledger *ledger, const struct event *event)
{
    struct ledger_task *task = thread_table_find(ledger, event->tid);
    if (task && task->ended)
        return;
    if (!task)
        task = thread_table_add(ledger, event->pid, event->tid, event->thread_seen.parent_pid,
                                event->time);
    if (!task->has_runtimes_name)
        thread_table_name(ledger, task, event->thread_seen.name);
    if (ledger->backend->assume_state)
        ledger->backend->assume_state(ledger, task, event->thread_seen.state, event->time);
    if (event->time < ledger->gap_until)
        task->proc_queries |= PROC_QUERY_THREAD;
}

struct ledger_task *lifecycle_find(const struct ledger *ledger, const struct event *event,
                                   bool *is_new)
{
    *is_new = false;
    if (event->kind == EVENT_WAKE ||
        (event->kind == EVENT_CPU_CHARGE && !(event->charge.is_own && is_task(event)))) {
        struct ledger_task *named = thread_table_find_by_root_tid(
            ledger, event->kind == EVENT_WAKE ? event->wake.root_tid : event->charge.root_tid);
        return named && !named->ended ? named : NULL;
    }
    struct ledger_task *task = thread_table_find(ledger, event->tid);
    /* A process that has been reaped has lost its number, but for that in a tracepoint. */
    bool is_switch =
        event->kind == EVENT_SWITCH_OUT || (event->kind == EVENT_EXIT && !event->is_early);
    if (!is_task(event) && is_switch)
        task = thread_table_find_by_root_tid(ledger, event->switch_out.root_tid);
    if (task && !task->ended)
        return task;
    bool is_exec = event->kind == EVENT_COMM && event->comm.is_exec;
    bool shows_life = event->kind == EVENT_SAMPLE || event->kind == EVENT_SWITCH_IN ||
                      event->kind == EVENT_SWITCH_OUT;
    *is_new = (is_exec || (shows_life && !task)) && may_admit(ledger, event);
    return NULL;
}
