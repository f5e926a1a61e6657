#include <math.h>

#include "latmap/query/load_log.h"
#include "occupancy.h"

/* Of the busiest thread's load. One with less is a helper that happens to share the name. */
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
    if (member->name != pool->name)
        pool->name = member->pattern;

    double share = share_of(occupancy->occupied, thread, window);
    if (share > pool->busiest_share) {
        pool->busiest_share = share;
        pool->busiest = member->name;
        pool->busiest_queued_share = share_of(thread->time[STATE_RUNNABLE], thread, window);
        pool->presumed_site = occupancy->presumed_site;
        pool->presumed_share = share_of(occupancy->presumed, thread, window);
    }
    double at_most = share_of(occupancy->occupied + occupancy->unexplained, thread, window);
    if (occupancy->unexplained && at_most > pool->doubtful_share) {
        pool->doubtful_share = at_most;
        pool->doubtful_site = occupancy->unexplained_site;
    }
}

static struct pool make_pool(const struct load_log *log, const struct occupancy *threads,
                             const struct member *members, size_t count, struct capacity *capacity)
{
    uint64_t window = log->inputs.items[members->input].span, lasting_running = 0;
    struct pool pool = {members->name, members->input, count};
    for (const struct member *member = members; member < members + count; member++)
        add_member(&pool, member, &log->threads.items[member->thread], &threads[member->thread],
                   window);
    for (const struct member *member = members; member < members + count; member++) {
        const struct logged_thread *thread = &log->threads.items[member->thread];
        const struct occupancy *occupancy = &threads[member->thread];
        double share = share_of(occupancy->occupied, thread, window);
        lasting_running += share > 0 ? thread->time[STATE_RUNNING] : 0;
        if (share <= LEAST_WORKER_LOAD * pool.busiest_share)
            continue;
        pool.worker_count++;
        pool.workers_share += (share - pool.workers_share) / (double)pool.worker_count;
        /* Waits for a lock grow faster than the load, so it fills such a thread in the end. */
        if (occupancy->contended > occupancy->occupied / 5) {
            struct lock_queue *lock = &capacity->locks.items[occupancy->lock];
            lock->waiter_share = fmax(lock->waiter_share, share);
        }
    }
    pool.observed = time_sum(pool.time);
    pool.mean_threads = window ? (double)pool.observed / (double)window : NAN;
    pool.cores = window ? (double)pool.time[STATE_RUNNING] / (double)window : NAN;
    pool.is_transient = lasting_running < pool.time[STATE_RUNNING] / 2;
    if (!window || !capacity->inputs.items[pool.input].has_waits)
        pool.busiest_share = pool.workers_share = NAN;
    return pool;
}

void pools_gather(const struct profile *profile, const struct occupancy *threads,
                  struct capacity *capacity)
{
    const struct load_log *log = profile->load_log;
    ARRAY(struct member) members = {0};
    for (thread_id id = 0; id < log->threads.count; id++) {
        if (!log->is_chosen[id])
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
        ARRAY_PUSH(&capacity->pools,
                   make_pool(log, threads, members.items + first, end - first, capacity));
    }
    ARRAY_FREE(&members);
    ARRAY_SORT(&capacity->pools, compare_running);
}
