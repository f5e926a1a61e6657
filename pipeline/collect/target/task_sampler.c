#include "task_sampler.h"

#include "base/units.h"

#define MOST_TASKS_OF_PROCESS 64
#define SHORTEST_PAUSE (25 * MILLISECOND)
/* What reading and unwinding take, and the share of a CPU that they may have. */
#define PROCESS_COST (50 * MICROSECOND)
#define TASK_COST (6 * MICROSECOND)
#define BYTES_PER_NANOSECOND 2
#define COST_SHARE 200

struct task_event {
    struct event event;
    struct raw_stack stack;
    uint8_t bytes[];
};

struct look {
    struct task_sampler *sampler;
    uint64_t time, length, cost;
};

static void add_task(const struct look *look, uint32_t pid, const struct runtime_task *task)
{
    struct task_event *whole = allocate(1, sizeof(*whole) + task->copy_size);
    whole->event = (struct event){EVENT_TASK,
                                  pid,
                                  pid,
                                  .time = look->time,
                                  .stack = &whole->stack,
                                  .task = {task->state, task->weight, look->length}};
    whole->stack = (struct raw_stack){.registers = task->registers, .copy_size = task->copy_size};
    if (task->copy_size)
        whole->stack.copy = memcpy(whole->bytes, look->sampler->tasks.copies.bytes + task->copy_at,
                                   task->copy_size);
    stream_add(look->sampler->stream, &whole->event);
}

static void look_at_process(void *context, uint32_t pid)
{
    struct look *look = context;
    struct runtime_tasks *tasks = &look->sampler->tasks;
    struct runtime *runtime = runtimes_find(look->sampler->runtimes, pid, look->time);
    if (!runtime)
        return;
    runtimes_sample_tasks(runtime, MOST_TASKS_OF_PROCESS, tasks);
    ARRAY_FOR_EACH (task, &tasks->list)
        add_task(look, pid, task);
    look->cost +=
        PROCESS_COST + tasks->list.count * TASK_COST + tasks->copies.size / BYTES_PER_NANOSECOND;
}

void task_sampler_work(struct task_sampler *sampler, uint64_t end, double slowdown)
{
    uint64_t now = lesser(clock_read(CLOCK_MONOTONIC), end - 1);
    if (now <= sampler->sampled_at || (now < sampler->due && now < end - 1))
        return;
    struct look look = {sampler, now, now - sampler->sampled_at};
    runtimes_visit_with_tasks(sampler->runtimes, look_at_process, &look);
    sampler->sampled_at = now;
    /* At even pauses it could keep step with the program. */
    uint64_t pause = (uint64_t)(slowdown * (double)greater(look.cost * COST_SHARE, SHORTEST_PAUSE));
    sampler->random = mix_identity(sampler->random, now);
    sampler->due = look.cost ? now + pause / 2 + sampler->random % pause : 0;
}

void task_sampler_free(struct task_sampler *sampler)
{
    ARRAY_FREE(&sampler->tasks.list);
    buffer_free(&sampler->tasks.copies);
}
