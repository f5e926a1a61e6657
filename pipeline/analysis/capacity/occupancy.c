#include "occupancy.h"

#include <math.h>

#include "load_log.h"

struct lock_sum {
    struct lock_key {
        uint32_t input;
        string_id label, site;
    } key;
    uint64_t time;
    size_t thread_count;
    double slices[WAIT_SLICES];
};

static void add_wait(const struct profile *profile, const struct logged_wait *wait,
                     struct table *sites, struct table *locks)
{
    bool is_new;
    struct site_time *site =
        site_times_add(sites, profile, wait, profile->paths.of_stack[wait->key.stack], &is_new);
    if (site->key.kind != WAIT_CONTENDED)
        return;
    const struct logged_thread *thread =
        &profile_load_log(profile)->threads.items[wait->key.thread];
    struct lock_sum *lock = table_insert(
        locks, &(struct lock_key){thread->input, site->key.lock_label, site->key.site}, NULL);
    site->lock = table_index(locks, lock);
    lock->time += wait->time;
    lock->thread_count += is_new ? logged_thread_count(thread) : 0;
    for (size_t slice = 0; slice < WAIT_SLICES; slice++)
        lock->slices[slice] += wait->slices[slice];
}

static struct lock_queue describe_lock(const struct lock_sum *sum, const struct logged_input *input)
{
    struct lock_queue lock = {
        sum->key.input, sum->key.label, sum->key.site, sum->time, NAN, sum->thread_count, NAN};
    if (!input->span)
        return lock;
    uint64_t queued = 0;
    for (uint64_t slice = 0; slice < WAIT_SLICES; slice++) {
        uint64_t from = input->from + slice * input->slice_length;
        uint64_t length = logged_time_between(input, from, from + input->slice_length);
        queued += sum->slices[slice] >= QUEUE_LENGTH * (double)length ? length : 0;
    }
    lock.mean_waiters = (double)sum->time / (double)input->span;
    lock.queued_share = (double)queued / (double)input->span;
    return lock;
}

static struct occupancy weigh(const struct thread_waits *waits, const struct logged_thread *thread,
                              bool is_helper)
{
    const uint64_t *time = waits->time;
    const struct site_time *idle_site = idle_site_of(waits, thread);
    struct occupancy result = {.occupied = thread->time[STATE_RUNNING] + time[WAIT_CONTENDED] +
                                           time[WAIT_STORAGE],
                               .contended = time[WAIT_CONTENDED],
                               .idle_site = idle_site->key.site,
                               .role = idle_site->role,
                               .lock = waits->longest[WAIT_CONTENDED].lock};
    if (is_helper || result.role == THREAD_HOUSEKEEPER)
        return result;
    bool has_idle = has_idle_wait(waits, thread);
    *(has_idle ? &result.occupied : &result.unsettled) += time[WAIT_AMBIGUOUS];
    result.occupied += time[WAIT_WORK] + waits->held_while_idle;
    result.for_clients = waits->for_clients;
    result.unsettled += time[WAIT_UNEXPLAINED];
    result.unsettled_site = longest_unsettled(waits, has_idle)->key.site;
    result.runtime = idle_site->runtime;
    return result;
}

/* The running time of an input's threads that have something in common. */
struct running_sum {
    struct running_key {
        uint32_t input, shared;
    } key;
    uint64_t time;
};

static uint64_t *running_of(struct table *sums, const struct logged_thread *thread, uint32_t shared)
{
    struct running_key key = {thread->input, shared};
    return &((struct running_sum *)table_insert(sums, &key, NULL))->time;
}

/*
 * A thread that hardly runs is a helper, whose sleeps and reads hold up no work. Threads that wait
 * in one place are judged together, since each of a large pool runs little.
 */
static void weigh_threads(const struct profile *profile, const struct capacity *capacity,
                          const struct thread_waits *waits, struct occupancy *result)
{
    const struct load_log *log = profile_load_log(profile);
    CLEANUP(table_free) struct table by_site = TABLE_OF(struct running_sum, key);
    CLEANUP(table_free) struct table by_process = TABLE_OF(struct running_sum, key);
    for (thread_id id = 0; id < log->threads.count; id++) {
        const struct logged_thread *thread = &log->threads.items[id];
        if (!log->is_chosen[id])
            continue;
        uint64_t running = thread->time[STATE_RUNNING];
        *running_of(&by_site, thread, idle_site_of(&waits[id], thread)->key.site) += running;
        if (!thread->retired_count || thread->pid)
            *running_of(&by_process, thread, thread->pid ?: profile->threads.items[id].pid) +=
                running;
    }
    for (thread_id id = 0; id < log->threads.count; id++) {
        const struct logged_thread *thread = &log->threads.items[id];
        if (!log->is_chosen[id])
            continue;
        uint64_t all = capacity->inputs.items[thread->input].usage.time[STATE_RUNNING];
        uint64_t alike = *running_of(&by_site, thread, idle_site_of(&waits[id], thread)->key.site);
        bool is_helper =
            alike <= all / 20 && hardly_runs(thread) && !waits[id].longest[WAIT_WORK].is_observed;
        result[id] = weigh(&waits[id], thread, is_helper);
        result[id].process_running =
            thread->retired_count && !thread->pid
                ? thread->process_running
                : *running_of(&by_process, thread, thread->pid ?: profile->threads.items[id].pid);
    }
}

/* A thread that no explained request met still serves if it waits for work where servers do. */
static bool is_background(const struct profile *profile, const struct capacity_input *input,
                          thread_id id, const struct thread_waits *waits)
{
    struct serving_thread thread = serving_thread(profile, id);
    return input->held.all > 0 && !input->held.has_untimed && !thread.serves && !thread.helps &&
           !waits->longest[WAIT_IDLE].is_observed && !waits->longest[WAIT_WORK].is_observed;
}

struct occupancy *occupancy_find(const struct profile *profile, struct capacity *capacity)
{
    const struct load_log *log = profile_load_log(profile);
    CLEANUP(table_free) struct table sites = TABLE_OF(struct site_time, key);
    CLEANUP(table_free) struct table locks = TABLE_OF(struct lock_sum, key);
    for (uint32_t i = 0; i < log->waits.count; i++) {
        const struct logged_wait *wait = table_at(&log->waits, i);
        if (log->is_chosen[wait->key.thread])
            add_wait(profile, wait, &sites, &locks);
    }
    for (uint32_t i = 0; i < locks.count; i++) {
        const struct lock_sum *lock = table_at(&locks, i);
        ARRAY_PUSH(&capacity->locks, describe_lock(lock, &log->inputs.items[lock->key.input]));
    }

    AUTO_FREE struct thread_waits *waits = sum_by_thread(&sites, log->threads.count);
    struct occupancy *result = allocate(log->threads.count + 1, sizeof(*result));
    weigh_threads(profile, capacity, waits, result);
    for (thread_id id = 0; id < log->threads.count; id++) {
        const struct logged_thread *thread = &log->threads.items[id];
        if (!log->is_chosen[id])
            continue;
        struct capacity_input *input = &capacity->inputs.items[thread->input];
        input->waited +=
            result[id].occupied - thread->time[STATE_RUNNING] + thread->time[STATE_RUNNABLE];
        input->unsettled += result[id].unsettled;
        result[id].held = serving_thread(profile, id).held;
        result[id].is_background = is_background(profile, input, id, &waits[id]);
        if (result[id].is_background)
            input->cores_background +=
                (double)thread->time[STATE_RUNNING] / (double)input->usage.window;
    }
    return result;
}
