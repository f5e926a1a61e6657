#include <math.h>

#include "load_log.h"
#include "successors.h"

/* Of the busiest thread's load. With less, a namesake that waits elsewhere is a helper. */
#define LEAST_WORKER_LOAD 0.1

struct member {
    uint32_t input;
    string_id pattern, name;
    thread_id thread;
};

static int compare_pools_of(const struct member *a, const struct member *b)
{
    return COMPARE(a->input, b->input) ?: COMPARE(a->pattern, b->pattern);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return compare_pools_of(a, b) ?: COMPARE(a->thread, b->thread);
}

static int compare_running(const void *left, const void *right)
{
    const struct pool *a = left, *b = right;
    return COMPARE(b->time[STATE_RUNNING], a->time[STATE_RUNNING])
               ?: COMPARE(a->input, b->input) ?: COMPARE(a->name, b->name);
}

/* The share of its life that `time` is; 0 for a thread too brief to be a limit. */
static double share_of(uint64_t time, const struct logged_thread *thread, uint64_t window)
{
    uint64_t observed = time_sum(thread->time);
    return observed >= window / 2 && !thread->is_merged ? (double)time / (double)observed : 0;
}

static void add_member(struct pool *pool, const struct member *member,
                       const struct logged_thread *thread, const struct occupancy *occupancy,
                       uint64_t window)
{
    for (enum state state = 0; state < STATE_COUNT; state++)
        pool->time[state] += thread->time[state];
    pool->thread_count += logged_thread_count(thread);
    if (member->name != pool->name)
        pool->name = member->pattern;

    if (occupancy->is_background) {
        pool->background_share =
            fmax(pool->background_share, share_of(occupancy->occupied, thread, window));
        return;
    }
    double at_most = share_of(occupancy->occupied + occupancy->unsettled, thread, window);
    if (occupancy->unsettled > occupancy->occupied / 10 && at_most > pool->doubtful_share) {
        pool->doubtful_share = at_most;
        pool->doubtful_site = occupancy->unsettled_site;
    }
    const struct runtime_traits *runtime = occupancy->runtime;
    if (!runtime || !window)
        return;
    pool->tasks = pool->tasks ?: runtime->tasks;
    pool->moves_tasks |= runtime->moves_tasks;
    if (runtime->has_global_lock)
        pool->locked_cores =
            fmax(pool->locked_cores, (double)occupancy->process_running / (double)window);
}

/* A pool's threads, and what is known of each by thread_id. */
struct members {
    const struct member *first, *end;
    const struct logged_thread *threads;
    const struct occupancy *occupancies;
    uint64_t window;
    const struct catalog *catalog;
};

static double occupied_share(const struct members *members, const struct member *member)
{
    if (members->occupancies[member->thread].is_background)
        return 0;
    return share_of(members->occupancies[member->thread].occupied,
                    &members->threads[member->thread], members->window);
}

/* The process that forked the workers may have their name, and wait in the same function. */
static bool is_supervisor(const struct members *members, thread_id id, thread_id worker)
{
    const struct catalog *catalog = members->catalog;
    return members->occupancies[worker].held > 0 && !(members->occupancies[id].held > 0) &&
           catalog_process(catalog, catalog_thread(catalog, id)->process)->key.number ==
               catalog_process(catalog, catalog_thread(catalog, worker)->process)->parent_pid;
}

static void find_workers(struct pool *pool, const struct members *members,
                         struct capacity *capacity)
{
    const struct member *busiest = members->first;
    for (const struct member *member = members->first; member < members->end; member++)
        if (occupied_share(members, member) > occupied_share(members, busiest))
            busiest = member;
    const struct logged_thread *thread = &members->threads[busiest->thread];
    const struct occupancy *model = &members->occupancies[busiest->thread];
    pool->busiest = busiest->name;
    pool->busiest_share = occupied_share(members, busiest);
    pool->busiest_queued_share = share_of(thread->time[STATE_RUNNABLE], thread, members->window);
    for (const struct member *member = members->first; member < members->end; member++) {
        const struct occupancy *occupancy = &members->occupancies[member->thread];
        double share = occupied_share(members, member);
        bool is_loaded = share > LEAST_WORKER_LOAD * pool->busiest_share;
        if (!occupancy->is_background && !is_supervisor(members, member->thread, busiest->thread) &&
            (model->idle_site ? occupancy->idle_site == model->idle_site : is_loaded)) {
            pool->clients_share += (double)occupancy->for_clients / (double)members->window;
            pool->held_share += occupancy->held / (double)members->window;
            pool->workers_queued_share +=
                share_of(members->threads[member->thread].time[STATE_RUNNABLE],
                         &members->threads[member->thread], members->window);
            size_t count = logged_thread_count(&members->threads[member->thread]);
            pool->worker_count += count;
            pool->workers_share +=
                (share - pool->workers_share) * (double)count / (double)pool->worker_count;
        }
        /* Waits for a lock grow faster than the load, so it fills such a thread in the end. */
        if (is_loaded && occupancy->contended > occupancy->occupied / 5) {
            struct lock_queue *lock = &capacity->locks.items[occupancy->lock];
            lock->waiter_share = fmax(lock->waiter_share, share);
        }
    }
    pool->clients_share /= fmax(1, (double)pool->worker_count);
    pool->held_share /= fmax(1, (double)pool->worker_count);
    pool->workers_queued_share /= fmax(1, (double)pool->worker_count);
    pool->follows_connections = model->role == THREAD_OF_CONNECTION;
    pool->is_housekeeping = model->role == THREAD_HOUSEKEEPER;
    pool->may_grow = pool->follows_connections || model->role == THREAD_POOL_MEMBER ||
                     (model->role == THREAD_WORKER && pool->worker_count > 1);
    /* It did not grow for the requests that found all of it busy. */
    if (capacity->inputs.items[pool->input].crowding.most_in_flight > (double)pool->worker_count &&
        pool->held_share > pool->workers_share / 2)
        pool->may_grow = false;
}

/* Whether threads that began or ended during the recording had a real part in the work. */
static bool is_transient(const struct members *members, const struct capacity_input *input)
{
    uint64_t longest = members->window / 2, of_brief = 0;
    for (const struct member *member = members->first; member < members->end; member++) {
        const struct logged_thread *thread = &members->threads[member->thread];
        if (!thread->is_merged && time_sum(thread->time) > longest)
            longest = time_sum(thread->time);
    }
    for (const struct member *member = members->first; member < members->end; member++) {
        const struct logged_thread *thread = &members->threads[member->thread];
        const struct occupancy *occupancy = &members->occupancies[member->thread];
        if (occupancy->role != THREAD_HOUSEKEEPER && !occupancy->is_background &&
            (thread->is_merged || time_sum(thread->time) < longest - longest / 10))
            of_brief += occupancy->occupied + occupancy->unsettled;
    }
    return of_brief > (input->usage.time[STATE_RUNNING] + input->waited) / 20;
}

static struct pool make_pool(const struct profile *profile, const struct logged_thread *logged,
                             const struct occupancy *threads, const struct member *first,
                             size_t count, struct capacity *capacity)
{
    const struct load_log *log = profile_load_log(profile);
    const struct capacity_input *input = &capacity->inputs.items[first->input];
    uint64_t window = log->inputs.items[first->input].span;
    struct members members = {first, first + count, logged, threads, window, profile->catalog};
    struct pool pool = {first->name, first->input};
    for (const struct member *member = first; member < members.end; member++)
        add_member(&pool, member, &logged[member->thread], &threads[member->thread], window);
    find_workers(&pool, &members, capacity);
    pool.observed = time_sum(pool.time);
    pool.mean_threads = window ? (double)pool.observed / (double)window : NAN;
    pool.cores = window ? (double)pool.time[STATE_RUNNING] / (double)window : NAN;
    pool.is_transient = is_transient(&members, input);
    if (!window || !input->has_waits)
        pool.busiest_share = pool.workers_share = NAN;
    return pool;
}

void pools_gather(const struct profile *profile, struct occupancy *threads,
                  struct capacity *capacity)
{
    const struct load_log *log = profile_load_log(profile);
    AUTO_FREE struct logged_thread *logged = allocate(log->threads.count + 1, sizeof(*logged));
    for (thread_id id = 0; id < log->threads.count; id++)
        logged[id] = log->threads.items[id];
    successors_join(profile, logged, threads);
    ARRAY(struct member) members = {0};
    for (thread_id id = 0; id < log->threads.count; id++) {
        if (!log->is_chosen[id] || !time_sum(logged[id].time))
            continue;
        string_id name =
            profile->threads.items[id].comm ?: catalog_add_string(profile->catalog, "[unnamed]");
        ARRAY_PUSH(&members,
                   {log->threads.items[id].input,
                    name_without_numbers(profile->catalog, profile_text(profile, name)), name, id});
    }
    ARRAY_SORT(&members, compare_members);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count && !compare_pools_of(&members.items[first], &members.items[end]))
            end++;
        ARRAY_PUSH(&capacity->pools, make_pool(profile, logged, threads, members.items + first,
                                               end - first, capacity));
    }
    ARRAY_FREE(&members);
    ARRAY_SORT(&capacity->pools, compare_running);
}
