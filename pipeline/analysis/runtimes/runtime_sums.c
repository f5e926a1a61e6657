#include "runtime_sums.h"

#include "base/ranking.h"

#define MOST_PROCESSES 1024

struct task_stack {
    struct task_stack_key {
        stack_id stack;
        uint32_t state;
    } key;
    uint64_t time;
};

static struct runtime_sums *sums_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct runtime_sums, consumer);
}

/* A caller's id is lower than its callee's. */
static unsigned marks_of(struct runtime_sums *sums, stack_id stack)
{
    ARRAY_EXTEND(&sums->marks, STACK_EMPTY + 1);
    while (sums->marks.count <= stack) {
        const struct stack_node *node = catalog_stack(sums->catalog, (stack_id)sums->marks.count);
        const struct frame *frame = catalog_frame(sums->catalog, node->frame);
        uint8_t marks = frame->kind == FRAME_JIT ? (uint8_t)frame_marks(frame)
                                                 : sums->marks.items[node->caller];
        ARRAY_PUSH(&sums->marks, marks);
    }
    return sums->marks.items[stack];
}

static int compare_gils(const void *a, const void *b)
{
    const struct gil_use *one = a, *other = b;
    return COMPARE(other->held, one->held) ?: COMPARE(one->key.pid, other->key.pid);
}

/* A build may run Python a million times, and only the busiest matter. */
static void keep_busiest(struct runtime_sums *sums)
{
    RANK_TABLE(&sums->gils, &sums->by_process, compare_gils, MOST_PROCESSES / 2);
    table_clear(&sums->by_process);
    ARRAY_FOR_EACH (gil, &sums->gils)
        *(struct gil_use *)table_insert(&sums->by_process, gil, NULL) = *gil;
    ARRAY_FREE(&sums->gils);
}

static void take_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct runtime_sums *sums = sums_of(consumer);
    unsigned marks = row->counter == COUNTER_TIME ? marks_of(sums, row->stack) : 0;
    if (!marks || !selection_keeps_thread(sums->selection, sums->catalog, row->thread))
        return;
    if (sums->by_process.count == MOST_PROCESSES)
        keep_busiest(sums);
    struct task_key process =
        catalog_process(sums->catalog, catalog_thread(sums->catalog, row->thread)->process)->key;
    /* Ended processes that have been merged had a GIL each. */
    if (catalog_thread(sums->catalog, row->thread)->key.birth & BIRTH_OF_MERGED && !process.number)
        return;
    struct gil_use *gil =
        table_insert(&sums->by_process, &(struct gil_key){process.number, process.input}, NULL);
    *(marks & FRAME_HOLDS_GIL ? &gil->held : &gil->awaited) += row->value;
}

static void take_tasks(struct consumer *consumer, const struct sample_row *row)
{
    struct runtime_sums *sums = sums_of(consumer);
    if (!selection_keeps_thread(sums->selection, sums->catalog, row->thread))
        return;
    struct task_stack *sum =
        table_insert(&sums->task_stacks, &(struct task_stack_key){row->stack, row->state}, NULL);
    sum->time = lesser(sum->time + row->value, INT64_MAX);
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    struct runtime_sums *sums = NEW(struct runtime_sums);
    *sums = (struct runtime_sums){{.sample = take_sample, .tasks = take_tasks},
                                  .by_process = TABLE_OF(struct gil_use, key),
                                  .task_stacks = TABLE_OF(struct task_stack, key),
                                  .selection = selection,
                                  .catalog = catalog};
    return &sums->consumer;
}

static void retire(struct consumer *consumer, const struct retirement *retirement)
{
    (void)consumer, (void)retirement;
}

static int compare_waits(const void *a, const void *b)
{
    const struct task_wait *one = a, *other = b;
    return COMPARE(other->time, one->time) ?: COMPARE(one->key.site, other->key.site);
}

static void sum_task_waits(struct runtime_sums *sums, const struct profile *profile)
{
    CLEANUP(table_free) struct table waits = TABLE_OF(struct task_wait, key);
    for (uint32_t i = 0; i < sums->task_stacks.count; i++) {
        const struct task_stack *sum = table_at(&sums->task_stacks, i);
        uint64_t *total = &sums->task_time[sum->key.state];
        *total = lesser(*total + sum->time, INT64_MAX / STATE_COUNT);
        if (!state_awaits_waker(sum->key.state))
            continue;
        struct verdict verdict =
            profile_verdict(profile, sum->key.state, profile->paths.of_stack[sum->key.stack]);
        if (verdict.is_idle)
            continue;
        struct task_wait *wait =
            table_insert(&waits, &(struct task_wait_key){verdict.site, verdict.label}, NULL);
        wait->verdict = verdict;
        wait->time = lesser(wait->time + sum->time, INT64_MAX);
    }
    RANK_TABLE(&sums->task_waits, &waits, compare_waits, RANK_ALL);
}

static void finish(struct consumer *consumer, struct profile *profile)
{
    struct runtime_sums *sums = sums_of(consumer);
    RANK_TABLE(&sums->gils, &sums->by_process, compare_gils, RANK_ALL);
    sum_task_waits(sums, profile);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = profile_stack(profile, i);
        struct runtime_work work = runtime_work_in(profile, stack->key.path);
        uint64_t time = profile_stack_time(stack);
        sums->collecting += work.collects && stack->key.state == STATE_RUNNING ? time : 0;
        sums->paused += work.pauses ? time : 0;
        sums->paused_to_collect += work.pauses && work.collects ? time : 0;
    }
}

static void destroy(struct consumer *consumer)
{
    struct runtime_sums *sums = sums_of(consumer);
    ARRAY_FREE(&sums->gils);
    ARRAY_FREE(&sums->task_waits);
    ARRAY_FREE(&sums->marks);
    table_free(&sums->by_process);
    table_free(&sums->task_stacks);
    free(sums);
}

const struct analysis_ops runtime_sums_analysis = {.create = create,
                                                   .retire = retire,
                                                   .finish = finish,
                                                   .destroy = destroy,
                                                   .needs_own_time = true};
