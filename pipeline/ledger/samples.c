#include "samples.h"

#include "gil.h"
#include "ledger/requests/history.h"
#include "ledger/requests/request_log.h"
#include "placeholders.h"
#include "stretches.h"
#include "thread_table.h"

bool samples_are_wanted(const struct ledger *ledger, const struct ledger_task *task,
                        const struct event *event)
{
    return event->time >= greater(ledger->options.origin, ledger->gap_until) &&
           (!task || !event->is_target || event->generation >= task->generation);
}

void samples_add(struct ledger *ledger, struct ledger_task *task, const struct event *event)
{
    if (!samples_are_wanted(ledger, task, event))
        return;
    bool is_clock = event->sample.counter == COUNTER_TIME;
    /* A counter's interrupt can come in the middle of a switch. The clock's cannot. */
    if (ledger->backend->seen_running)
        ledger->backend->seen_running(ledger, task, event, is_clock);
    task->is_unsure &= !task->is_on_cpu;
    task->cpu = event->cpu;
    stack_id stack = event->stack_id ?: STACK_UNSEEN;
    stretch_add_sample(task, (struct pending_sample){event->time, event->sample.value, stack,
                                                     event->sample.counter});
    ledger->figures.samples++;
    if (!is_clock)
        return;
    gil_note_sample(ledger, task, event);
    history_add_sample(request_log_histories(ledger), task, event);
    ARRAY_PUSH(&task->running_stacks, stack);
    task->unsampled -= (int64_t)event->sample.value;
    if (!ledger->options.has_switches)
        task->cpu_check.measured_running += event->sample.value;
}

/* An idle CPU, a thread that has given up its number, or an outsider that wakes the target. */
static void add_unrecorded(struct ledger *ledger, const struct event *event, struct sample_row row)
{
    /* In a pid namespace, every thread outside it has the number 0 too. */
    bool is_idle = !event->tid && ledger->options.in_root_namespace && !event->has_user_stack;
    row.thread = placeholder(ledger->catalog, is_idle ? PLACEHOLDER_IDLE : PLACEHOLDER_UNKNOWN);
    batch_add_sample(&ledger->batch, row);
}

struct stack_request samples_count_request(const struct ledger *ledger, const struct event *event)
{
    const struct ledger_task *task = thread_table_find(ledger, event->tid);
    if (!task)
        return (struct stack_request){event->is_target ? STACK_PART_KERNEL : STACK_PART_NONE};
    return (struct stack_request){
        event->generation < task->count_generation ? STACK_PART_NONE : STACK_PART_ALL, task->pid};
}

void samples_add_count(struct ledger *ledger, const struct event *event)
{
    struct ledger_task *task = thread_table_find(ledger, event->tid);
    struct sample_row row = {.start = greater(event->time, ledger->options.origin),
                             .state = STATE_RUNNING,
                             .stack = event->stack_id ?: STACK_UNSEEN,
                             .counter = event->sample.counter,
                             .value = event->sample.value,
                             .samples = 1};
    if (!task) {
        if (event->is_target)
            add_unrecorded(ledger, event, row);
        return;
    }
    if (event->generation < task->count_generation)
        return;
    task->count_generation = event->generation;
    ledger->figures.samples++;
    row.thread = task->thread;
    /* One that fires in a switch may come after the end of its busy stretch. */
    if (task->ended || !(task->stretch.start || ledger->backend->reports_stretches))
        batch_add_sample(&ledger->batch, row);
    else
        stretch_add_sample(task,
                           (struct pending_sample){row.start, row.value, row.stack, row.counter});
}

void samples_add_unsampled(struct ledger *ledger, uint64_t time, counter_id counter, uint64_t value,
                           stack_id stack)
{
    if (!value)
        return;
    /* The kernel's count does not say whose they were, unless there only ever was one thread. */
    thread_id thread = ledger->tasks_added == 1 && ledger->tasks.count
                           ? ledger->tasks.items[0]->thread
                           : placeholder(ledger->catalog, PLACEHOLDER_UNKNOWN);
    batch_add_sample(&ledger->batch, (struct sample_row){.start = time,
                                                         .thread = thread,
                                                         .state = STATE_RUNNING,
                                                         .stack = stack,
                                                         .counter = counter,
                                                         .value = value});
}

void samples_add_task(struct ledger *ledger, const struct event *event)
{
    const struct ledger_task *first = thread_table_find(ledger, event->pid);
    if (!first || event->time < ledger->options.origin)
        return;
    /* A new process's tasks are younger than the pause since the last look. */
    uint64_t age =
        event->time - greater(lesser(first->first_seen, event->time), ledger->options.origin);
    batch_add_sample(&ledger->batch,
                     (struct sample_row){.start = event->time,
                                         .thread = first->thread,
                                         .state = event->task.state,
                                         .stack = event->stack_id ?: STACK_UNSEEN,
                                         .counter = COUNTER_TASKS,
                                         .value = event->task.count *
                                                  (lesser(event->task.pause, age) / MICROSECOND),
                                         .samples = 1});
}
