#include "task_view.h"

#include "base/text.h"
#include "model/recording.h"

#define TASK_ROOT "runtime.goexit"

struct task_view {
    struct consumer consumer;
    struct consumer *next;
    const struct catalog *catalog;
    ARRAY(bool) is_of_task; /* by stack_id */
    const struct recording *recording;
};

static struct task_view *view_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct task_view, consumer);
}

static void ignore_totals(struct consumer *consumer, const struct totals_row *whole,
                          const struct totals_row *inside)
{
    (void)consumer, (void)whole, (void)inside;
}

static void pass_batch_end(struct consumer *consumer)
{
    struct consumer *next = view_of(consumer)->next;
    if (next->batch_ended)
        next->batch_ended(next);
}

static void take_tasks(struct consumer *consumer, const struct sample_row *row)
{
    struct task_view *view = view_of(consumer);
    struct totals_row totals = {row->start, row->span, row->thread};
    totals.time[row->state] = row->value;
    view->next->totals(view->next, &totals, &totals);
    view->next->sample(view->next, row);
}

/* A caller's id is lower than its callee's. */
static bool is_of_task(struct task_view *view, stack_id stack)
{
    ARRAY_EXTEND(&view->is_of_task, STACK_EMPTY + 1);
    while (view->is_of_task.count <= stack) {
        const struct stack_node *node =
            catalog_stack(view->catalog, (stack_id)view->is_of_task.count);
        bool is_task =
            node->caller == STACK_EMPTY
                ? text_starts_with(catalog_frame_name(view->catalog, node->frame), TASK_ROOT)
                : view->is_of_task.items[node->caller];
        ARRAY_PUSH(&view->is_of_task, is_task);
    }
    return view->is_of_task.items[stack];
}

/* A task that has a thread is not sampled, because the thread's own rows say more. */
static void take_sample(struct consumer *consumer, const struct sample_row *row)
{
    if (row->counter == COUNTER_TIME && is_of_task(view_of(consumer), row->stack))
        take_tasks(consumer, row);
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog,
                               struct recording *notes, const struct recording *recording,
                               struct consumer *next)
{
    (void)selection, (void)notes;
    struct task_view *view = NEW(struct task_view);
    *view = (struct task_view){{ignore_totals, take_sample, pass_batch_end, .tasks = take_tasks},
                               next,
                               catalog,
                               .recording = recording};
    return &view->consumer;
}

static struct error *finish(struct consumer *consumer, struct time_range range)
{
    (void)range;
    struct task_view *view = view_of(consumer);
    if (!recording_fact(view->recording, FACT_TASKS))
        return error_new(ERROR_FAILED, "--tasks: the input has no goroutines; record a Go program "
                                       "with latmap record, or leave out --tasks");
    return NULL;
}

static void destroy(struct consumer *consumer)
{
    ARRAY_FREE(&view_of(consumer)->is_of_task);
    free(view_of(consumer));
}

const struct view_ops task_view = {
    create,           finish,
    destroy,          "sampled goroutine time",
    "goroutines",     " That of goroutines without a thread is estimated from samples.",
    .overlaps = true, .has_idle_time = true,
};
