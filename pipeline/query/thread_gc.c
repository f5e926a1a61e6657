#include "thread_gc.h"

#include "base/ranking.h"
#include "event_choice.h"
#include "model/alias.h"
#include "model/read_filter.h"

/* A live thread has totals in every batch, so one that has none for this long has ended. */
#define SILENCE (5 * SECOND)

/* They take a few tens of megabytes. */
#define MOST_ENDED_THREADS 16384

/* A round rewrites all of the tally's rows, so it waits for enough ended threads. */
#define MOST_ROWS_PER_ENDED 64

/* A thread, with all the names that it ran under. */
struct task {
    struct task_key key;
    bool is_live, is_pinned;
    bool has_weight;      /* that the selection keeps */
    bool may_have_weight; /* it depends on the stacks that the task is imputed */
    uint64_t running;     /* the part of that weight which ranks it */
};

struct group_key {
    string_id name, title;
    uint32_t is_main;
    uint64_t kind;
};

struct thread_gc {
    struct segment_listener listener;
    const struct selection *selection;
    const struct recording *recording;
    struct attribution *attribution;
    struct tally *tally;
    struct profile *profile;
    struct stack_filter filter;
    thread_id first_thread; /* those before it belong to earlier inputs */
    uint64_t last_look;
    size_t pinned_count; /* in the last round */
};

struct round {
    struct retirement retirement;
    struct catalog old; /* borrows all but the tables of processes, threads and wakers */
    struct table tasks, groups;
    number_list task_of; /* by thread_id */
};

#define CALL_ANALYSES(gc, handler, ...)                                                            \
    ARRAY_FOR_EACH (instance, &(gc)->profile->analyses)                                            \
        if (instance->analysis->handler)                                                           \
    instance->analysis->handler(instance->state, __VA_ARGS__)

static struct task *task_of(const struct round *round, thread_id id)
{
    return table_at(&round->tasks, round->task_of.items[id]);
}

/* Returns how many have ended. Compaction's own groups have tid 0, and may have rows again. */
static size_t find_ended(const struct thread_gc *gc, struct round *round)
{
    const struct catalog *catalog = gc->profile->catalog;
    struct thread_status *threads = round->retirement.threads;
    for (thread_id id = 0; id < catalog->threads.count; id++) {
        struct task_key key = catalog_thread(catalog, id)->key;
        struct thread_sum sum = tally_thread(gc->tally, id);
        threads[id].is_group = sum.is_group;
        if (!sum.is_group)
            key.birth = birth_without_alias(key.birth);
        struct task *task = table_insert(&round->tasks, &key, NULL);
        task->is_live |= id < gc->first_thread || (!key.number && !sum.is_group) || sum.is_recent;
        ARRAY_PUSH(&round->task_of, table_index(&round->tasks, task));
    }
    size_t count = 0;
    for (thread_id id = 0; id < catalog->threads.count; id++) {
        threads[id].has_ended = !task_of(round, id)->is_live;
        count += threads[id].has_ended && !threads[id].is_group;
    }
    return count;
}

/* After this, the tally and the analyses have all the rows of the ended threads. */
static void drain_ended(struct thread_gc *gc, const struct round *round)
{
    const struct catalog *catalog = gc->profile->catalog;
    number_list ended = {0};
    for (thread_id id = 0; id < catalog->threads.count; id++) {
        if (!round->retirement.threads[id].has_ended)
            continue;
        attribution_drain_thread(gc->attribution, id);
        ARRAY_PUSH(&ended, id);
    }
    ARRAY_FOR_EACH (instance, &gc->profile->analyses)
        if (instance->analysis->has_time_axis)
            attribution_end_threads(gc->attribution, catalog, &ended);
    ARRAY_FOR_EACH (instance, &gc->profile->analyses)
        if (instance->state && instance->state->batch_ended)
            instance->state->batch_ended(instance->state);
    ARRAY_FREE(&ended);
}

static bool is_selected(const struct thread_gc *gc, thread_id id)
{
    const struct catalog *catalog = gc->profile->catalog;
    const struct thread *thread = catalog_thread(catalog, id);
    return selection_keeps_task(
        gc->selection, 0, 0, catalog_string(catalog, thread->name),
        catalog_string(catalog, catalog_process(catalog, thread->process)->title));
}

static void add_weight(struct task *task, enum state state, uint64_t weight)
{
    task->has_weight |= weight > 0;
    task->running += state == STATE_RUNNING ? weight : 0;
}

static void weigh_time_without_stacks(const struct thread_gc *gc, struct round *round, thread_id id)
{
    const struct selection *selection = gc->selection;
    struct thread_status *status = &round->retirement.threads[id];
    for (enum state state = 0; state < STATE_COUNT; state++) {
        const struct thread_share *share = attribution_share(gc->attribution, id, state);
        if (!share || !brief_thread_need(share))
            continue;
        status->lacks_stacks |= (uint8_t)(1U << state);
        if (!status->is_selected || selection->event ||
            (selection->states && !(selection->states & 1U << state)))
            continue;
        bool limits_length = state == STATE_RUNNING ? selection->min_busy != 0
                                                    : selection->min_wait || selection->max_wait;
        if (limits_length || selection_picks_stacks(selection))
            task_of(round, id)->may_have_weight = true;
        else
            add_weight(task_of(round, id), state, brief_thread_need(share));
    }
}

/* Works out for each ended thread what tally_fill would. */
static void weigh_ended(struct thread_gc *gc, struct round *round)
{
    struct retirement *retirement = &round->retirement;
    for (thread_id id = 0; id < round->task_of.count; id++) {
        if (!retirement->threads[id].has_ended)
            continue;
        retirement->threads[id].is_selected = is_selected(gc, id);
        weigh_time_without_stacks(gc, round, id);
    }
    if (!retirement_has_weights(retirement, gc->selection))
        return;
    for (uint32_t i = 0; i < retirement->rows->count; i++) {
        const struct row_sum *row = row_sums_at(retirement->rows, i);
        if (retirement->threads[row->key.thread].is_selected &&
            stack_filter_keeps(&gc->filter, row->key.stack, row->key.state))
            add_weight(task_of(round, row->key.thread), row->key.state,
                       row->events[retirement->weight].count);
    }
}

/* In the order of rank_threads. */
static int compare_tasks(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    return COMPARE(b->running, a->running) ?: COMPARE(a->key.number, b->key.number);
}

static void pin_busiest(struct round *round)
{
    ARRAY(struct task) ranking = {0};
    for (uint32_t i = 0; i < round->tasks.count; i++) {
        const struct task *task = table_at(&round->tasks, i);
        if (task->has_weight && task->key.number)
            ARRAY_PUSH(&ranking, *task);
    }
    RANK_ARRAY(&ranking, compare_tasks, LISTED_THREADS);
    ARRAY_FOR_EACH (task, &ranking)
        ((struct task *)table_find(&round->tasks, &task->key))->is_pinned = true;
    ARRAY_FREE(&ranking);
}

/* A task is retired under all of its names, or under none. */
static void choose_retired(struct thread_gc *gc, struct round *round)
{
    struct retirement *retirement = &round->retirement;
    for (thread_id id = 0; id < round->task_of.count; id++)
        task_of(round, id)->is_pinned |=
            retirement->threads[id].is_pinned && !retirement->threads[id].is_group;
    gc->pinned_count = 0;
    for (thread_id id = 0; id < round->task_of.count; id++) {
        bool has_ended = retirement->threads[id].has_ended;
        ARRAY_PUSH(&retirement->ids.is_retired, has_ended && !task_of(round, id)->is_pinned);
        gc->pinned_count += has_ended && task_of(round, id)->is_pinned;
    }
    for (uint32_t i = 0; i < round->tasks.count; i++) {
        const struct task *task = table_at(&round->tasks, i);
        if (task->is_pinned || !task->key.number)
            continue;
        gc->profile->threads_merged += task->has_weight;
        gc->profile->may_have_more_threads |= task->may_have_weight && !task->has_weight;
    }
}

/* A group with the title and the input of the old thread `id`. */
static thread_id add_group(struct catalog *catalog, struct round *round, thread_id id,
                           struct group_key group)
{
    const struct thread *thread = catalog_thread(&round->old, id);
    group.title = catalog_process(&round->old, thread->process)->title;
    uint32_t index = table_index(&round->groups, table_insert(&round->groups, &group, NULL));
    struct task_key key = {BIRTH_OF_MERGED | index, 0, thread->key.input};
    process_id process = catalog_add_process(catalog, &(struct process){key, 0, group.title});
    return catalog_add_thread(catalog, &(struct thread){key, process, group.name});
}

static void renumber_thread(struct thread_gc *gc, struct round *round, thread_id id)
{
    struct catalog *catalog = gc->profile->catalog;
    struct renumbering *ids = &round->retirement.ids;
    struct thread thread = *catalog_thread(&round->old, id);
    if (!ids->is_retired.items[id]) {
        thread.process = catalog_add_process(catalog, catalog_process(&round->old, thread.process));
        ARRAY_PUSH(&ids->threads, catalog_add_thread(catalog, &thread));
        ARRAY_PUSH(&ids->namesakes, NO_THREAD);
        return;
    }
    struct thread_sum sum = tally_thread(gc->tally, id);
    struct group_key group = {thread.name, .is_main = thread_is_main(sum, &round->old, id),
                              .kind = round->retirement.threads[id].kind};
    ARRAY_PUSH(&ids->threads, add_group(catalog, round, id, group));
    ARRAY_PUSH(&ids->namesakes, add_group(catalog, round, id, (struct group_key){thread.name}));
}

static void renumber_catalog(struct thread_gc *gc, struct round *round)
{
    struct catalog *catalog = gc->profile->catalog, *old = &round->old;
    struct renumbering *ids = &round->retirement.ids;
    *old = *catalog;
    round->retirement.catalog = old;
    catalog->processes = TABLE_OF(struct process, key);
    catalog->threads = TABLE_OF(struct thread, key);
    catalog->wakers = SET_OF(struct waker);
    for (thread_id id = 0; id < old->threads.count; id++)
        renumber_thread(gc, round, id);
    for (waker_id id = 0; id < old->wakers.count; id++) {
        struct waker waker = *catalog_waker(old, id);
        if (waker.thread != NO_THREAD && ids->is_retired.items[waker.thread]) {
            struct group_key namesakes = {thread_newest_name(old, waker.thread)};
            waker.thread = add_group(catalog, round, waker.thread, namesakes);
        } else if (waker.thread != NO_THREAD) {
            waker.thread = ids->threads.items[waker.thread];
        }
        ARRAY_PUSH(&ids->wakers, catalog_add_waker(catalog, &waker));
    }
}

/* Lengths are alike if they share a band, and no limit of the selection lies between them. */
static uint32_t class_of_length(const void *context, uint64_t length)
{
    const struct thread_gc *gc = context;
    const struct selection *selection = gc->selection;
    uint32_t sides = (length >= selection->min_busy) + 2U * (length >= selection->min_wait) +
                     4U * (selection->max_wait && length > selection->max_wait);
    ARRAY_FOR_EACH (instance, &gc->profile->analyses)
        if (instance->analysis->needs_detail && length)
            return sides + 8 * (band_of(length) + 1);
    return sides;
}

static void retire_ended(struct thread_gc *gc, struct round *round)
{
    struct retirement *retirement = &round->retirement;
    drain_ended(gc, round);
    retirement->rows = tally_rows(gc->tally);
    retirement->weight = event_chosen_so_far(retirement->catalog, gc->selection->event);
    weigh_ended(gc, round);
    pin_busiest(round);
    CALL_ANALYSES(gc, pin, retirement);
    choose_retired(gc, round);
    CALL_ANALYSES(gc, classify, retirement);
    renumber_catalog(gc, round);
    attribution_renumber(gc->attribution, &retirement->ids, class_of_length, gc);
    CALL_ANALYSES(gc, retire, retirement);
    tally_retire(gc->tally, retirement);
}

static void round_free(struct round *round)
{
    free(round->retirement.threads);
    ARRAY_FREE(&round->retirement.ids.threads);
    ARRAY_FREE(&round->retirement.ids.wakers);
    ARRAY_FREE(&round->retirement.ids.is_retired);
    ARRAY_FREE(&round->retirement.ids.namesakes);
    table_free(&round->old.processes);
    table_free(&round->old.threads);
    table_free(&round->old.wakers);
    table_free(&round->tasks);
    table_free(&round->groups);
    ARRAY_FREE(&round->task_of);
}

static void look_for_ended(struct segment_listener *listener)
{
    struct thread_gc *gc = CONTAINER_OF(listener, struct thread_gc, listener);
    /* Where switches were not followed, a thread that sleeps may have no rows. */
    enum back_end back_end = recording_back_end(gc->recording);
    if (back_end == BACK_END_NONE || back_end == BACK_END_OFF ||
        gc->recording->end < gc->last_look + SILENCE ||
        !attribution_is_between_batches(gc->attribution))
        return;
    const struct catalog *catalog = gc->profile->catalog;
    CLEANUP(round_free)
    struct round round = {
        {catalog, allocate(catalog->threads.count + 1, sizeof(struct thread_status))},
        .tasks = TABLE_OF(struct task, key),
        .groups = SET_OF(struct group_key)};
    size_t ended = excess(find_ended(gc, &round), gc->pinned_count);
    if (ended > (gc->selection->most_ended_threads ?: MOST_ENDED_THREADS) &&
        ended >= tally_rows(gc->tally)->count / MOST_ROWS_PER_ENDED)
        retire_ended(gc, &round);
    tally_clear_recent(gc->tally);
    gc->last_look = gc->recording->end;
}

static bool can_retire(const struct analysis_instance *instance)
{
    const struct consumer *state = instance->state;
    bool takes_rows = instance->analysis->intercept ||
                      (state && (state->totals || state->sample || state->episode ||
                                 state->histogram || state->requests));
    return !takes_rows || instance->analysis->retire;
}

struct thread_gc *thread_gc_new(const struct selection *selection,
                                const struct recording *recording, struct attribution *attribution,
                                struct tally *tally, struct profile *profile)
{
    if (!selection->merges_threads || selection->view || selection->pids.count ||
        selection->tids.count)
        return NULL;
    ARRAY_FOR_EACH (instance, &profile->analyses)
        if (!can_retire(instance))
            return NULL;
    struct thread_gc *gc = NEW(struct thread_gc);
    *gc = (struct thread_gc){.listener = {look_for_ended},
                             .selection = selection,
                             .recording = recording,
                             .attribution = attribution,
                             .tally = tally,
                             .profile = profile,
                             .filter = {profile->catalog, selection},
                             .first_thread = profile->catalog->threads.count};
    attribution_listen(attribution, &gc->listener);
    return gc;
}

void thread_gc_free(struct thread_gc *gc)
{
    if (gc)
        stack_filter_free(&gc->filter);
    free(gc);
}
