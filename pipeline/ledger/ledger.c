#include "ledger.h"

#include "cpu_check.h"
#include "flush.h"
#include "ledger/bpf/task_stats.h"
#include "ledger/requests/request_log.h"
#include "ledger/switches/child_exits.h"
#include "ledger/switches/switches.h"
#include "lifecycle.h"
#include "names.h"
#include "samples.h"
#include "thread_table.h"
#include "wait_stacks.h"

#define MAX_CPUS 8192

struct ledger *ledger_new(const struct ledger_options *options, struct catalog *catalog,
                          struct sink *sink)
{
    static const struct ledger_backend *const backends[] = {
        [LEDGER_SWITCHES] = &switches_backend,
        [LEDGER_BPF] = &bpf_backend,
    };
    struct ledger *ledger = NEW(struct ledger);
    *ledger = (struct ledger){*options, catalog, backends[options->backend]};
    batch_init(&ledger->batch, sink, options->origin, options->slots);
    thread_table_init(ledger);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    batch_free(&ledger->batch);
    request_log_free(ledger->request_log);
    thread_table_free(ledger);
    ARRAY_FREE(&ledger->gaps);
    free(ledger->limits);
    free(ledger);
}

struct stack_request ledger_stack_request(const struct ledger *ledger, const struct event *event)
{
    if (event->kind == EVENT_COUNT)
        return samples_count_request(ledger, event);
    if (event->kind == EVENT_TASK)
        return (struct stack_request){STACK_PART_ALL, event->pid};
    bool is_new;
    const struct ledger_task *task = lifecycle_find(ledger, event, &is_new);
    struct stack_request request = {STACK_PART_NONE, task ? task->pid : event->pid};
    if (!task && !is_new)
        return request;
    request.wants_thread_name = names_wants_runtimes(task, event);
    if (event->kind == EVENT_SAMPLE) {
        request.part = samples_are_wanted(ledger, task, event) ? STACK_PART_ALL : STACK_PART_NONE;
    } else if (event->kind == EVENT_WAKE) {
        request.pid = event->pid;
        if (event->time >= ledger->gap_until)
            request.part =
                thread_table_find(ledger, event->tid) ? STACK_PART_ALL : STACK_PART_KERNEL;
    } else if (event->kind == EVENT_WAIT_SEEN) {
        request.part = wait_seen_stack_part(ledger, task, event);
    } else {
        request.part = ledger->backend->stack_part(ledger, task, event);
    }
    return request;
}

static void add_gap(struct ledger *ledger, const struct event *event)
{
    enum ring_kind ring_kind = event->gap.ring_kind;
    if (event->cpu >= MAX_CPUS)
        return;
    if (ledger->backend->begin_gap)
        ledger->backend->begin_gap(ledger, event);
    /* Exits, names and mappings may be among what is lost. */
    ARRAY_FOR_EACH (task, &ledger->tasks) {
        if (ring_kind != RING_TIME || (*task)->ended)
            continue;
        (*task)->proc_queries |= PROC_QUERY_THREAD;
        thread_table_poll_process(ledger, *task, PROC_QUERY_MAPS | PROC_QUERY_TITLE);
    }
    ARRAY_EXTEND(&ledger->gaps, (size_t)event->cpu + 1);
    struct cpu_gaps *gaps = &ledger->gaps.items[event->cpu];
    if (event->time > gaps->until[ring_kind])
        gaps->from[ring_kind] = event->time;
    gaps->until[ring_kind] = event->gap.until;
}

static void add_thread_event(struct ledger *ledger, const struct event *event)
{
    bool is_new;
    struct ledger_task *task = lifecycle_find(ledger, event, &is_new);
    if (is_new)
        task = lifecycle_admit(ledger, event);
    if (task) {
        if (event->generation > task->generation)
            task->generation = event->generation;
        if (event->thread_name)
            names_take_runtimes(ledger, task, event);
        if (event->kind == EVENT_SAMPLE)
            samples_add(ledger, task, event);
        else if (event->kind == EVENT_COMM)
            (event->comm.is_exec ? lifecycle_exec : names_change)(ledger, task, event);
        else if (event->kind == EVENT_EXIT)
            lifecycle_tell_parent(ledger, task);
        else if (event->kind == EVENT_WAIT_SEEN)
            wait_seen(ledger, task, event);
        else if (event->kind == EVENT_WAKE && event->stack_id && event->time >= ledger->gap_until)
            task->next_waker = waker_of(ledger, event);
    }
    ledger->backend->add(ledger, task, event);
}

void ledger_add(struct ledger *ledger, const struct event *event)
{
    switch (event->kind) {
    case EVENT_FORK:
        lifecycle_fork(ledger, event);
        break;
    case EVENT_TITLE:
        thread_table_set_title(ledger, event->pid, event->title);
        break;
    case EVENT_FILE:
        thread_table_set_file(ledger, event->pid, event->file);
        break;
    case EVENT_THREAD_SEEN:
        lifecycle_thread_seen(ledger, event);
        break;
    case EVENT_GAP:
        add_gap(ledger, event);
        break;
    case EVENT_COUNT:
        samples_add_count(ledger, event);
        break;
    case EVENT_TASK:
        samples_add_task(ledger, event);
        break;
    case EVENT_MAP:
    case EVENT_LAST_COUNT:
    case EVENT_LOST:
    case EVENT_THROTTLE:
        break;
    default:
        add_thread_event(ledger, event);
    }
}

bool ledger_needs_look_ahead(const struct ledger *ledger, const struct event *event, uint64_t until)
{
    const struct ledger_task *task = thread_table_find(ledger, event->tid);
    return task && !task->ended && ledger->backend->needs_look_ahead &&
           ledger->backend->needs_look_ahead(task, event, until);
}

void ledger_look_ahead(struct ledger *ledger, const struct event *event, uint64_t until)
{
    if (ledger_needs_look_ahead(ledger, event, until))
        ledger->backend->look_ahead(ledger, thread_table_find(ledger, event->tid), event, until);
}

struct error *ledger_flush(struct ledger *ledger, uint64_t until, bool is_last)
{
    const struct ledger_backend *backend = ledger->backend;
    child_exits_share(ledger, until);
    ARRAY_FOR_EACH (task, &ledger->tasks) {
        if (!(*task)->ended && (is_last || (backend->is_gone && backend->is_gone(ledger, *task))))
            lifecycle_end(ledger, *task, until);
        flush_task(ledger, *task, until);
    }
    request_log_flush(ledger, until, is_last);
    ledger->figures.has_requests = ledger->request_log != NULL;
    thread_table_forget(ledger, ledger->batch.start);
    return batch_flush(&ledger->batch, until);
}

void ledger_add_unsampled(struct ledger *ledger, uint64_t time, counter_id counter, uint64_t value,
                          stack_id stack)
{
    samples_add_unsampled(ledger, time, counter, value, stack);
}

void ledger_miss_charges(struct ledger *ledger, uint64_t until)
{
    cpu_check_miss_charges(ledger, until);
}

void ledger_set_interrupt_share(struct ledger *ledger, double share)
{
    ledger->interrupt_share = share;
}

void ledger_set_command_cpu_time(struct ledger *ledger, uint64_t cpu_time)
{
    ledger->child_exits.command_cpu_time = cpu_time;
}

void ledger_scale_counter(struct ledger *ledger, counter_id counter, double factor)
{
    struct counter_scale *scale = &ledger->batch.scales[counter];
    *scale = (struct counter_scale){true, scale->is_set ? factor * scale->factor : factor};
}

const struct ledger_figures *ledger_figures(const struct ledger *ledger)
{
    return &ledger->figures;
}

static unsigned take_proc_queries(struct ledger *ledger, struct ledger_task *task, uint64_t now)
{
    unsigned waiting = 0;
    struct process_entry *process = thread_table_find_process(ledger, task->pid);
    if (now >= ledger->gap_until) {
        waiting = task->proc_queries | process->proc_queries;
        task->proc_queries = process->proc_queries = 0;
    }
    return ledger->backend->proc_queries(ledger, task, now, waiting);
}

void ledger_ask(struct ledger *ledger, uint64_t now, proc_query_handler *handler, void *context)
{
    for (size_t left = ledger->tasks.count; left; left--) {
        if (ledger->next_to_ask >= ledger->tasks.count)
            ledger->next_to_ask = 0;
        struct ledger_task *task = ledger->tasks.items[ledger->next_to_ask++];
        unsigned proc_queries = task->ended ? 0 : take_proc_queries(ledger, task, now);
        if (proc_queries &&
            !handler(context,
                     (struct asked_thread){task->pid, task->tid, task->first_seen, proc_queries}))
            return;
    }
}

bool ledger_knows_thread(const struct ledger *ledger, uint32_t tid)
{
    return thread_table_find(ledger, tid) != NULL;
}

void ledger_visit_threads(const struct ledger *ledger,
                          void (*visit)(void *context, uint32_t pid, uint32_t tid), void *context)
{
    ARRAY_FOR_EACH (task, &ledger->tasks)
        if (!(*task)->ended)
            visit(context, (*task)->pid, (*task)->tid);
}

bool ledger_follows(const struct ledger *ledger, const struct event *event)
{
    if (event->kind == EVENT_MAP)
        return thread_table_find_process(ledger, event->pid) != NULL;
    const struct ledger_task *task = thread_table_find(ledger, event->tid);
    return task && !task->ended;
}

bool ledger_take_ended_process(struct ledger *ledger, uint32_t *pid)
{
    if (!ledger->ended_pids.count)
        return false;
    *pid = ledger->ended_pids.items[--ledger->ended_pids.count];
    return true;
}
