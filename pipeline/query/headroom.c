#include "latmap/query/headroom.h"

#include <math.h>

#include "assumptions.h"
#include "usage_total.h"

#define PERSISTENT_SHARE 0.5   /* of the time, that a queue must stand */
#define THROTTLED_SHARE 0.1    /* of periods, from which throttling is such a queue */
#define CROWDED_IDLE_SHARE 0.1 /* of the CPUs; with more idle, a run queue is only bursts */
#define NEVER_IDLE_SHARE 0.95
#define TOLERATED_DOUBT 1.25 /* by which unexplained waits may change the factor */
#define LARGEST_FACTOR 200   /* beyond it, the load is housekeeping */

const char *limit_kind_name(enum limit_kind kind)
{
    static const char *const names[] = {"cpus", "quota", "thread", "pool", "lock"};
    return names[kind];
}

static void add_limit(struct headroom *headroom, struct limit limit)
{
    limit.factor = limit.is_queued ? 1 : fmax(1, limit.factor);
    ARRAY_PUSH(&headroom->limits, limit);
}

static bool is_throttled(const struct usage *usage)
{
    return usage->throttled_periods > 1 &&
           usage->throttled_periods >= THROTTLED_SHARE * usage->periods;
}

/* A pinned thread can starve while other CPUs idle. */
static bool has_starved_thread(const struct capacity *capacity, uint32_t input)
{
    ARRAY_FOR_EACH (pool, &capacity->pools)
        if (pool->input == input && pool->busiest_queued_share >= 0.25 &&
            pool->busiest_share + pool->busiest_queued_share >= NEVER_IDLE_SHARE)
            return true;
    return false;
}

/* Inputs of one host at the same time grow into the same free CPUs. */
static double cores_of_neighbours(const struct capacity *capacity,
                                  const struct capacity_input *input)
{
    double cores = 0;
    ARRAY_FOR_EACH (other, &capacity->inputs)
        if (other != input && inputs_share_host(input, other) && inputs_overlap(input, other))
            cores += fmax(0, other->usage.cores_mean);
    return cores;
}

static void add_cpus(struct headroom *headroom, const struct capacity *capacity, uint32_t index)
{
    const struct capacity_input *input = &capacity->inputs.items[index];
    const struct usage *usage = &input->usage;
    double spare = usage->cores_idle + input->cores_recorder;
    bool has_idle = usage->cores_idle > CROWDED_IDLE_SHARE * usage->cpus;
    /* A throttled thread is runnable too. */
    bool is_queued =
        !is_throttled(usage) && ((input->run_queued_share >= PERSISTENT_SHARE && !has_idle) ||
                                 has_starved_thread(capacity, index));
    if (!is_queued && (isnan(spare) || !(usage->cores_mean > 0)))
        return;
    double used = usage->cores_mean + cores_of_neighbours(capacity, input);
    char *evidence =
        is_queued ? string_format("%.2f threads waited for a CPU, on average", usage->run_queue)
                  : string_format("%.*f cores in use, and %.2f of %g free", used < 0.1 ? 3 : 2,
                                  used, spare, usage->cpus);
    add_limit(headroom, (struct limit){LIMIT_CPUS, index, string_copy("CPUs"), evidence,
                                       1 + spare / used, is_queued});
}

static void add_quota(struct headroom *headroom, const struct capacity_input *input, uint32_t index)
{
    const struct usage *usage = &input->usage;
    bool knows_use = !isnan(input->fullest_quota), is_queued = is_throttled(usage);
    double quota = knows_use ? input->fullest_quota : usage->quota;
    double used = knows_use ? usage->quota_used : usage->cores_mean;
    double own = fmin(usage->cores_mean, input->fullest_own);
    if (!is_queued && !(isfinite(quota) && own > 0))
        return;
    char *evidence = is_queued ? string_format("throttled in %.0f of %.0f periods",
                                               usage->throttled_periods, usage->periods)
                               : string_format("%.2f of %.2f cores in use", used, quota);
    add_limit(headroom, (struct limit){LIMIT_QUOTA, index, string_copy("quota"), evidence,
                                       1 + (quota - used) / own, is_queued});
}

static void add_pool(struct headroom *headroom, const struct profile *profile,
                     const struct pool *pool)
{
    if (!(pool->busiest_share > 1.0 / LARGEST_FACTOR))
        return;
    /* Waiting for a CPU is no spare time for a thread that has no other. */
    double unrested = pool->busiest_share + pool->busiest_queued_share;
    if (unrested >= NEVER_IDLE_SHARE && pool->busiest_share < NEVER_IDLE_SHARE &&
        !pool_is_even(pool))
        add_limit(headroom,
                  (struct limit){
                      LIMIT_THREAD, pool->input,
                      string_format("thread %s", profile_text(profile, pool->busiest)),
                      string_format("occupied %.0f%% of the time, and waiting for a CPU %.0f%%",
                                    100 * pool->busiest_share, 100 * pool->busiest_queued_share),
                      1 / unrested});
    else if (pool_is_even(pool))
        add_limit(headroom,
                  (struct limit){LIMIT_POOL, pool->input,
                                 string_format("pool %s", profile_text(profile, pool->name)),
                                 string_format("%zu threads occupied %.0f%% of the time",
                                               pool->worker_count, 100 * pool->workers_share),
                                 1 / pool->workers_share});
    else
        add_limit(
            headroom,
            (struct limit){LIMIT_THREAD, pool->input,
                           string_format("thread %s", profile_text(profile, pool->busiest)),
                           string_format("occupied %.0f%% of the time", 100 * pool->busiest_share),
                           1 / pool->busiest_share});
}

static void add_lock(struct headroom *headroom, const struct profile *profile,
                     const struct lock_queue *lock)
{
    /*
     * With random arrivals and a fixed hold, waiters = held^2 / (2 (1 - held)). A thread never
     * waits for itself, so a few threads queue less than a crowd would.
     */
    double waiters = lock->mean_waiters, threads = fmax(2, (double)lock->thread_count);
    double crowd = waiters * threads / (threads - 1), held = sqrt(crowd * (crowd + 2)) - crowd;
    if (!(waiters >= 0.001))
        return;
    const char *site = lock->site ? profile_text(profile, lock->site) : "an unknown function";
    char *name = lock->label
                     ? string_format("lock in %s (%s)", site, profile_text(profile, lock->label))
                     : string_format("lock in %s", site);
    add_limit(headroom,
              (struct limit){LIMIT_LOCK, lock->input, name,
                             string_format("%.3g threads waited for it, on average", waiters),
                             1 / fmax(held, lock->waiter_share),
                             lock->queued_share >= PERSISTENT_SHARE});
}

/* Among equals the cause comes before its effect: a lock before the threads that wait for it. */
static int precedence(const struct limit *limit)
{
    static const int ranks[] = {[LIMIT_QUOTA] = 0,
                                [LIMIT_LOCK] = 1,
                                [LIMIT_THREAD] = 2,
                                [LIMIT_CPUS] = 3,
                                [LIMIT_POOL] = 4};
    return ranks[limit->kind];
}

static bool comes_before(const struct limit *a, const struct limit *b)
{
    return (COMPARE(b->is_queued, a->is_queued)
                ?: COMPARE(a->factor, b->factor) ?: COMPARE(precedence(a), precedence(b))) < 0;
}

/* By insertion, so that equal locks keep their order by waiters. */
static void sort_limits(struct headroom *headroom)
{
    struct limit *limits = headroom->limits.items;
    for (size_t i = 1; i < headroom->limits.count; i++) {
        struct limit limit = limits[i];
        size_t at = i;
        for (; at && comes_before(&limit, &limits[at - 1]); at--)
            limits[at] = limits[at - 1];
        limits[at] = limit;
    }
}

static const char *doubt_of_input(const struct capacity_input *input, double factor)
{
    const struct usage *usage = &input->usage;
    if (!time_sum(usage->time))
        return NULL;
    if (!usage->window)
        return "The input does not say how long it was recorded for.";
    if (!input->has_waits)
        return "The recording has no waits, so a queue would not show; record with --sched auto.";
    /* It had at least one CPU, and as many as it was seen to use. */
    if (isnan(usage->cpus) && !(factor * usage->cores_mean <= 1.01 * fmax(1, usage->cores_peak)))
        return "The input does not say how many CPUs were free; record with latmap record.";
    return NULL;
}

/* On crowded CPUs even housekeeping has a modest factor, which means nothing. */
static bool is_at_rest(const struct capacity *capacity)
{
    ARRAY_FOR_EACH (pool, &capacity->pools)
        if (pool->busiest_share > 1.0 / LARGEST_FACTOR)
            return false;
    return capacity->total.cores_mean < 1.0 / LARGEST_FACTOR;
}

static char *doubt_of_pool(const struct profile *profile, const struct pool *pool)
{
    const char *name = profile_text(profile, pool->name);
    const char *site = profile_text(profile, pool->doubtful_site);
    if (!pool->doubtful_site)
        return string_format("The recording does not say where %s waits, so it may be idle or held "
                             "up; record as root with --sched auto.",
                             name);
    return string_format(
        "No rule says whether %s is idle or held up when it waits in %s; add one with --rules.",
        name, site);
}

static char *find_doubt(const struct profile *profile, const struct capacity *capacity,
                        double factor)
{
    ARRAY_FOR_EACH (input, &capacity->inputs)
        if (doubt_of_input(input, factor))
            return string_copy(doubt_of_input(input, factor));
    if (factor > LARGEST_FACTOR || is_at_rest(capacity))
        return string_copy("The target was all but idle; record it under load.");
    ARRAY_FOR_EACH (pool, &capacity->pools)
        if (pool->doubtful_share * factor > TOLERATED_DOUBT)
            return doubt_of_pool(profile, pool);
    return NULL;
}

struct headroom *headroom_new(const struct profile *profile, const struct capacity *capacity)
{
    struct headroom *headroom = NEW(struct headroom);
    for (uint32_t i = 0; i < capacity->inputs.count; i++) {
        add_cpus(headroom, capacity, i);
        add_quota(headroom, &capacity->inputs.items[i], i);
    }
    ARRAY_FOR_EACH (lock, &capacity->locks)
        add_lock(headroom, profile, lock);
    ARRAY_FOR_EACH (pool, &capacity->pools)
        add_pool(headroom, profile, pool);
    sort_limits(headroom);

    const struct limit *first = headroom->limits.count ? headroom->limits.items : NULL;
    if (!first || !first->is_queued)
        headroom->why_unknown = find_doubt(profile, capacity, first ? first->factor : INFINITY);
    headroom->factor = NAN;
    if (first && !headroom->why_unknown) {
        headroom->factor = first->factor;
        assumptions_add(profile, capacity, headroom);
        if (first->factor >= SATURATED_FACTOR)
            headroom->condition = assumptions_condition(profile, capacity);
    }
    return headroom;
}

void headroom_free(struct headroom *headroom)
{
    if (!headroom)
        return;
    ARRAY_FOR_EACH (limit, &headroom->limits) {
        free(limit->name);
        free(limit->evidence);
    }
    ARRAY_FOR_EACH (sentence, &headroom->assumptions)
        free(*sentence);
    ARRAY_FREE(&headroom->limits);
    ARRAY_FREE(&headroom->assumptions);
    free(headroom->why_unknown);
    free(headroom->condition);
    free(headroom);
}

struct operation_costs operation_costs(const struct capacity *capacity,
                                       const struct headroom *headroom, double operations)
{
    const struct usage *total = &capacity->total;
    struct operation_costs costs = {.cpu_ms =
                                        to_milliseconds(total->time[STATE_RUNNING]) / operations};
    ARRAY_FOR_EACH (input, &capacity->inputs)
        if (time_sum(input->usage.time))
            costs.wait_ms += input->has_waits ? to_milliseconds(input->waited) / operations : NAN;
    /* Inputs may differ in length, so the rate is the one at which the cores were used. */
    if (costs.cpu_ms > 0)
        costs.rate = 1000 * total->cores_mean / costs.cpu_ms;
    else
        costs.rate = total->window ? operations * SECOND / (double)total->window : NAN;
    costs.highest_rate = costs.rate * headroom->factor;
    costs.cores_per_1000 = costs.cpu_ms; /* a millisecond, a thousand times a second, is a core */
    return costs;
}
