#include "headroom.h"

#include <math.h>

#include "analysis/runtimes/runtime_sums.h"
#include "assumptions.h"
#include "measured_limits.h"
#include "usage_total.h"

#define PERSISTENT_SHARE 0.5   /* of the time, that a queue must stand */
#define THROTTLED_SHARE 0.1    /* of periods, from which throttling is such a queue */
#define CROWDED_IDLE_SHARE 0.1 /* of the CPUs; with more idle, a run queue is only bursts */
#define NEVER_IDLE_SHARE 0.95
#define TELLING_WAITERS 0.05 /* at a lock; fewer may be one burst, or one preempted holder */
#define SHARE_OF_CONTESTED_CPU 0.5
#define CROWDED_COST 0.25  /* by which a far limit may be off */
#define LARGEST_FACTOR 200 /* beyond it, the load is housekeeping */

const char *limit_kind_name(enum limit_kind kind)
{
    static const char *const names[] = {"cpus", "quota", "thread", "pool", "lock", "queue"};
    return names[kind];
}

static void add_limit(struct headroom *headroom, struct limit limit)
{
    limit.factor = limit.is_queued ? 1 : fmax(1, limit.factor);
    limit.ceiling = isnan(limit.ceiling) ? INFINITY : fmax(limit.factor, limit.ceiling);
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

/* Cores of the allowed CPUs that went neither to the inputs nor to latmap. */
static double cores_of_strangers(const struct capacity *capacity,
                                 const struct capacity_input *input)
{
    return input->usage.cores_others - input->cores_recorder - cores_of_neighbours(capacity, input);
}

static bool has_idle_cpus(const struct usage *usage)
{
    return usage->cores_idle > CROWDED_IDLE_SHARE * usage->cpus;
}

/* Then it is the scheduler's weights that decide what more the target would get. */
static bool is_crowded_out(const struct capacity *capacity, uint32_t index)
{
    const struct capacity_input *input = &capacity->inputs.items[index];
    const struct usage *usage = &input->usage;
    double used = usage->cores_mean + cores_of_neighbours(capacity, input);
    return !is_throttled(usage) && (!has_idle_cpus(usage) || has_starved_thread(capacity, index)) &&
           used + cores_of_strangers(capacity, input) > TOLERATED_DOUBT * used;
}

static char *phrase_batching(double share)
{
    return string_format("%.0f%% of its work lies between requests, and may be done once for many "
                         "of them under load; record at a higher load.",
                         100 * share);
}

/* A request that follows idleness finds the caches cold, and so costs more than it would at the
 * limit. */
static double with_warm_caches(double ceiling)
{
    return ceiling * (1 + 0.3 * fmax(0, 1 - 1 / ceiling));
}

/*
 * Only the work within requests is sure to grow with them. The rest may be done once for a batch
 * of them, or by threads with business of their own.
 */
static void allow_for_fixed_work(struct limit *limit, const struct capacity_input *input,
                                 double used)
{
    if (!(input->held.running > 0) || input->held.has_untimed)
        return;
    double held = input->held.running / (double)input->usage.window;
    double others = fmax(0, used - input->usage.cores_mean);
    limit->ceiling = with_warm_caches(limit->ceiling * fmax(1, used / (held + others)));
    double serving = fmax(held, used - input->cores_background);
    if (!limit->doubt && 1 + (limit->factor - 1) * used / serving > TOLERATED_DOUBT * limit->factor)
        limit->doubt = string_format(
            "Threads with no part in requests use %.2f of its %.2f cores, and the recording does "
            "not say whether their work grows with the load; record at a higher load.",
            input->cores_background, input->usage.cores_mean);
    if (!limit->doubt && limit->factor > 2 && serving - others > 2 * held)
        limit->doubt = phrase_batching(1 - held / (serving - others));
}

static void add_cpus(struct headroom *headroom, const struct capacity *capacity, uint32_t index)
{
    const struct capacity_input *input = &capacity->inputs.items[index];
    const struct usage *usage = &input->usage;
    double spare = usage->cores_idle + input->cores_recorder;
    /* A throttled thread is runnable too. */
    bool is_queued = !is_throttled(usage) &&
                     ((input->run_queued_share >= PERSISTENT_SHARE && !has_idle_cpus(usage)) ||
                      has_starved_thread(capacity, index));
    /* Where others fill the CPUs, requests tell whether the queue for them is the limit. */
    bool has_requests = input->crowding.count > 0;
    is_queued &= !(has_requests && is_crowded_out(capacity, index));
    if (!is_queued && (isnan(spare) || !(usage->cores_mean > 0)))
        return;
    double used = usage->cores_mean + cores_of_neighbours(capacity, input);
    double strangers = cores_of_strangers(capacity, input);
    int digits = used < 0.1 ? 3 : 2;
    struct buffer evidence = {0};
    if (is_queued)
        buffer_printf(&evidence, "%.2f threads waited for a CPU, on average", usage->run_queue);
    else
        buffer_printf(&evidence, "%.*f cores in use, and %.2f of %g free", digits, used, spare,
                      usage->cpus);
    if (strangers > CROWDED_IDLE_SHARE * usage->cpus)
        buffer_printf(&evidence, "; other processes took %.2f", strangers);
    struct limit limit = {LIMIT_CPUS,       index,     string_copy("CPUs"), buffer_text(&evidence),
                          1 + spare / used, is_queued, usage->cpus / used};
    if (is_crowded_out(capacity, index)) {
        /* Even on full CPUs a thread gets its turn, as often as the delays show. */
        double threads = 1;
        ARRAY_FOR_EACH (pool, &capacity->pools)
            if (has_requests && pool->input == index && pool->held_share > 0)
                threads = fmax(threads, (double)pool->worker_count);
        double turns = fmin(SHARE_OF_CONTESTED_CPU * fmin(threads, usage->cpus),
                            threads / (1 + usage->run_queue_delay));
        limit.factor = fmax(limit.factor, turns / used);
        limit.doubt = string_format("Other processes fill the CPUs: they took %.2f of %g cores, "
                                    "and the target %.*f; record it where it has CPUs to spare.",
                                    strangers, usage->cpus, digits, used);
    }
    allow_for_fixed_work(&limit, input, used);
    add_limit(headroom, limit);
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
    struct limit limit = {
        LIMIT_QUOTA, index,      string_copy("quota"), evidence, 1 + (quota - used) / own,
        is_queued,   quota / own};
    if (used > (1 - CROWDED_IDLE_SHARE) * quota && used > TOLERATED_DOUBT * own)
        limit.doubt = string_format("Other processes fill the CPU quota: they took %.2f of %.2f "
                                    "cores, and the target %.2f; give it a quota of its own.",
                                    used - own, quota, own);
    allow_for_fixed_work(&limit, input, own);
    add_limit(headroom, limit);
}

/*
 * A pool that grows on demand is as large as the largest crowd so far. Only a request that found
 * all of it busy shows that it grows no further.
 */
static bool may_have_grown(const struct pool *pool, const struct crowding_figures *crowding)
{
    double threads = (double)pool->worker_count, busy = threads * pool->workers_share;
    if (!(crowding->count > 0) || crowding->most_in_flight >= threads ||
        !(pool->may_grow || pool_mostly_waits(pool)))
        return false;
    return pool->follows_connections ||
           (crowding->most_in_flight + 1 >= 0.8 * threads && threads <= busy + 4 * sqrt(busy) + 2);
}

static void doubt_by_requests(struct limit *limit, const struct pool *pool,
                              const struct capacity_input *input, const char *name)
{
    if (may_have_grown(pool, &input->crowding)) {
        limit->ceiling = INFINITY;
        limit->doubt = limit->doubt
                           ?: string_format("No request had to wait for '%s', so more load or more "
                                            "connections may bring more such "
                                            "threads; record at a higher load.",
                                            name);
    }
    if (!(pool->held_share > 0) || input->held.has_untimed)
        return;
    double held = pool->held_share;
    limit->ceiling =
        fmax(limit->ceiling, pool_mostly_waits(pool) ? 1 / held : with_warm_caches(1 / held));
    if (!limit->doubt && pool->workers_share > TOLERATED_DOUBT * held)
        limit->doubt = phrase_batching(1 - held / pool->workers_share);
}

static void add_pool(struct headroom *headroom, const struct profile *profile,
                     const struct capacity *capacity, const struct pool *pool)
{
    if (!(pool->busiest_share > 1.0 / LARGEST_FACTOR) || pool->is_transient || pool->moves_tasks ||
        pool->is_housekeeping)
        return;
    struct limit limit = {pool_is_even(pool) ? LIMIT_POOL : LIMIT_THREAD, pool->input,
                          .ceiling = pool->may_grow ? INFINITY : 1 / pool->workers_share};
    limit.subject = pool_is_even(pool) ? pool->name : pool->busiest;
    const char *name = profile_text(profile, limit.subject);
    limit.name = string_format("%s %s", limit_kind_name(limit.kind), name);
    /* Waiting for a CPU is no spare time for a thread that has no other. */
    double unrested = pool->busiest_share + pool->busiest_queued_share;
    if (pool_is_even(pool)) {
        /* Where the CPUs are not its limit, the waits for one go on at any load. */
        double share = pool->workers_share;
        share += pool->held_share > 0 && pool_mostly_waits(pool) ? pool->workers_queued_share : 0;
        limit.factor = 1 / share;
        limit.evidence = string_format("%zu threads occupied %.0f%% of the time",
                                       pool->worker_count, 100 * share);
    } else if (unrested >= NEVER_IDLE_SHARE && pool->busiest_share < NEVER_IDLE_SHARE &&
               !is_crowded_out(capacity, pool->input)) {
        limit.factor = 1 / unrested;
        limit.evidence = string_format("occupied %.0f%% of the time, and waiting for a CPU %.0f%%",
                                       100 * pool->busiest_share, 100 * pool->busiest_queued_share);
    } else {
        limit.factor = 1 / pool->busiest_share;
        limit.evidence = string_format("occupied %.0f%% of the time", 100 * pool->busiest_share);
    }
    if (!pool_is_even(pool) && pool->worker_count > 1)
        limit.doubt = string_format(
            "The work is spread unevenly over the %zu threads of '%s', and the recording does not "
            "say whether the others can take over from the busiest; record at a higher load.",
            pool->worker_count, profile_text(profile, pool->name));
    doubt_by_requests(&limit, pool, &capacity->inputs.items[pool->input], name);
    add_limit(headroom, limit);
}

static void add_lock(struct headroom *headroom, const struct profile *profile,
                     const struct capacity *capacity, const struct lock_queue *lock)
{
    /*
     * With random arrivals and a fixed hold, waiters = held^2 / (2 (1 - held)). A thread never
     * waits for itself, so a few threads queue less than a crowd would.
     */
    double waiters = lock->mean_waiters, threads = fmax(2, (double)lock->thread_count);
    double crowd = waiters * threads / (threads - 1), held = sqrt(crowd * (crowd + 2)) - crowd;
    /* On CPUs that others fill, any lock has a few waiters while its holder waits for one. */
    const struct capacity_input *input = &capacity->inputs.items[lock->input];
    if (!(waiters >= 0.001) || (is_crowded_out(capacity, lock->input) &&
                                waiters < 0.03 * input->request_rate * input->crowding.latency))
        return;
    const char *site = lock->site ? profile_text(profile, lock->site) : "an unknown function";
    char *name = lock->label
                     ? string_format("lock in %s (%s)", site, profile_text(profile, lock->label))
                     : string_format("lock in %s", site);
    double factor = 1 / fmax(held, lock->waiter_share);
    add_limit(headroom, (struct limit){
                            LIMIT_LOCK, lock->input, name,
                            string_format("%.3g threads waited for it, on average", waiters),
                            factor, lock->queued_share >= PERSISTENT_SHARE,
                            waiters >= TELLING_WAITERS ? factor : INFINITY, .subject = lock->site});
}

/* Workers that share the load have a GIL each, and the busier half of them stand for all. */
static void add_gil(struct headroom *headroom, const struct profile *profile,
                    const struct capacity *capacity, uint32_t index)
{
    const struct runtime_sums *sums = profile_runtimes(profile);
    const struct capacity_input *input = &capacity->inputs.items[index];
    double held = 0, busiest = 0, count = 0, awaited = 0;
    for (size_t i = 0; sums && i < sums->gils.count; i++) {
        const struct gil_use *gil = &sums->gils.items[i];
        if (gil->key.input != index || (double)gil->held < busiest / 2)
            continue;
        busiest = fmax(busiest, (double)gil->held);
        held += (double)gil->held;
        awaited += (double)gil->awaited;
        count++;
    }
    /* If nobody waits for it, its holder's own limit says the same. */
    if (!(held > 0 && awaited > 0) || !input->usage.window)
        return;
    double busy = fmin(1, held / count / (double)input->usage.window);
    struct limit limit = {LIMIT_LOCK,         index,
                          string_copy("GIL"), string_format("held %.0f%% of the time", 100 * busy),
                          1 / busy,           .ceiling = with_warm_caches(1 / busy)};
    /* Then its waiters keep their pool occupied too, and more threads would not help. */
    limit.is_queued = busy > 0.9 && awaited / count > (double)input->usage.window / 2;
    add_limit(headroom, limit);
}

/* Among equals the cause comes before its effect: a lock before the threads that wait for it. */
static int precedence(const struct limit *limit)
{
    static const int ranks[] = {[LIMIT_QUOTA] = 0, [LIMIT_LOCK] = 1, [LIMIT_THREAD] = 2,
                                [LIMIT_CPUS] = 3,  [LIMIT_POOL] = 4, [LIMIT_QUEUE] = 5};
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

/* The least that the headroom may be, given what the recording does not show, and why. */
struct floor {
    double factor;
    char *reason;
    double proven; /* by the requests of the input at hand */
};

/* Of reasons that are about as grave, the first is kept. */
__attribute__((format(printf, 3, 4))) static void lower(struct floor *floor, double factor,
                                                        const char *format, ...)
{
    factor = fmax(floor->proven, factor);
    if (factor * SATURATED_FACTOR < floor->factor) {
        free(floor->reason);
        floor->reason = FORMAT_ARGUMENTS(format);
    }
    floor->factor = fmin(floor->factor, factor);
}

static void lower_by_input(struct floor *floor, const struct capacity_input *input)
{
    const struct usage *usage = &input->usage;
    if (!time_sum(usage->time))
        return;
    if (!usage->window)
        lower(floor, 1, "The input does not say how long it was recorded for.");
    else if (!input->has_waits)
        lower(floor, 1,
              "The recording has no waits, so a queue would not show; record with --sched auto.");
    /* It had at least one CPU, and as many as it was seen to use. */
    else if (isnan(usage->cpus))
        lower(floor, fmax(1, usage->cores_peak) / usage->cores_mean,
              "The input does not say how many CPUs were free; record with latmap record.");
    const struct held_time *held = &input->held;
    if (held->outside > held->all / 4)
        lower(floor, 1,
              "Requests spend %.0f%% of their time waiting for a service or device that is not "
              "recorded, whose limit shows only when they queue for it; record at a higher load.",
              100 * held->outside / held->all);
    if (held->unseen > held->all / 4)
        lower(floor, 1,
              "No thread shows what requests wait for in %.0f%% of their time, so its limit shows "
              "only when they queue for it; record at a higher load.",
              100 * held->unseen / held->all);
}

static void lower_by_pool(struct floor *floor, const struct profile *profile,
                          const struct pool *pool, bool has_requests)
{
    const char *name = profile_text(profile, pool->name);
    const char *remedy = has_requests ? "record at a higher load" : "only a load test tells";
    if (pool->background_share > 1.0 / 20 && !pool->is_housekeeping)
        lower(floor, 1 / pool->background_share,
              "A thread named '%s' has no part in requests, and the recording does not say whether "
              "its work grows with the load; record at a higher load.",
              name);
    if (pool->clients_share > pool->workers_share / 10)
        lower(floor, 1 / (pool->workers_share + pool->clients_share),
              "The threads of '%s' also wait for clients to send, and the recording does not say "
              "whether that grows with the load; record at a higher load.",
              name);
    if (pool->tasks)
        lower(floor, 1,
              "The recording does not show what %s wait for, so a lock or a queue among them would "
              "not show; %s.",
              pool->tasks, remedy);
    if (pool->is_transient)
        lower(floor, 1,
              "Threads named '%s' come and go, and the recording does not say how many may run at "
              "once, or what they would queue for; %s.",
              name, remedy);
    if (pool->doubtful_share > 0 && pool->doubtful_site)
        lower(floor, 1 / pool->doubtful_share,
              "No rule says whether '%s' is idle or held up when it waits in %s; add one of kind "
              "idle or work with --rules.",
              name, profile_text(profile, pool->doubtful_site));
    else if (pool->doubtful_share > 0)
        lower(floor, 1 / pool->doubtful_share,
              "The recording does not say where '%s' waits, so it may be idle or held up; record "
              "as root with --sched auto.",
              name);
    if (pool->locked_cores > 0)
        lower(floor, 1 / pool->locked_cores,
              "The threads of '%s' share an interpreter's global lock, and the recording does not "
              "say how much of their work needs it; %s.",
              name, remedy);
}

static void weigh_input(struct headroom *headroom, struct floor *floor,
                        const struct profile *profile, const struct capacity *capacity,
                        uint32_t index)
{
    const struct capacity_input *input = &capacity->inputs.items[index];
    floor->proven = measure_limits(headroom, input, index);
    lower_by_input(floor, input);
    ARRAY_FOR_EACH (pool, &capacity->pools)
        if (pool->input == index)
            lower_by_pool(floor, profile, pool, input->crowding.count > 0);
}

/* On crowded CPUs even housekeeping has a modest factor, which means nothing. */
static bool is_at_rest(const struct capacity *capacity)
{
    ARRAY_FOR_EACH (pool, &capacity->pools)
        if (pool->busiest_share > 1.0 / LARGEST_FACTOR)
            return false;
    return capacity->total.cores_mean < 1.0 / LARGEST_FACTOR;
}

/* Sentences, or NULL if the first limit is the headroom. */
static char *find_doubts(const struct capacity *capacity, const struct limit *first,
                         const struct floor *floor)
{
    double factor = first ? first->factor : INFINITY;
    bool is_unseen = floor->reason && factor > TOLERATED_DOUBT * floor->factor;
    if (!is_unseen && !(first && (first->is_queued || first->least > 0)) &&
        (factor > LARGEST_FACTOR || is_at_rest(capacity)))
        return string_copy("The target was all but idle; record it under load.");
    const char *doubt = first ? first->doubt : NULL;
    if (doubt && floor->reason && first->ceiling > TOLERATED_DOUBT * floor->factor)
        return string_format("%s %s", doubt, floor->reason);
    return doubt || is_unseen ? string_copy(doubt ?: floor->reason) : NULL;
}

const struct limit *headroom_ceiling(const struct headroom *headroom)
{
    const struct limit *lowest = NULL;
    ARRAY_FOR_EACH (limit, &headroom->limits)
        if (limit->ceiling <= LARGEST_FACTOR && (!lowest || limit->ceiling < lowest->ceiling))
            lowest = limit;
    return lowest;
}

/* Each end is widened by the error of the prediction. */
static void set_range(struct headroom *headroom, const struct capacity *capacity, double floor)
{
    const struct limit *first = headroom->limits.items, *ceiling = headroom_ceiling(headroom);
    headroom->low = headroom->high = NAN;
    if (!headroom->limits.count || (headroom->why_unknown && is_at_rest(capacity)))
        return;
    if (ceiling)
        headroom->high = ceiling->ceiling * SATURATED_FACTOR;
    double low = fmin(floor, first->least > 0 ? first->least : first->factor) / SATURATED_FACTOR;
    const struct capacity_input *input = &capacity->inputs.items[first->input];
    bool is_contested = first->doubt && (first->kind == LIMIT_QUOTA || first->kind == LIMIT_CPUS);
    /* The cost of a request changes with the load, and the further off the limit, the more. */
    if (ceiling && input->crowding.count > 0 && !(ceiling->least > 0))
        headroom->high *= 1 + CROWDED_COST * (1 - 1 / ceiling->ceiling);
    double proven = proven_factor(input);
    if (input->crowding.count > 0 && low > proven)
        low = fmax(proven, low / (1 + CROWDED_COST * (1 - 1 / low)));
    if (first->kind == LIMIT_LOCK && input->crowding.count > 0 && !(first->least > 0))
        low = fmin(low, fmax(first->factor / LOCK_ERROR, proven / SATURATED_FACTOR));
    if (is_contested && input->crowding.count > 0)
        low = fmin(low, proven / SATURATED_FACTOR);
    if (!headroom->why_unknown || input->crowding.count > 0 ||
        (low > 1 && low <= LARGEST_FACTOR && !is_contested))
        headroom->low = fmax(1, low);
}

struct headroom *headroom_new(const struct profile *profile, const struct capacity *capacity)
{
    struct headroom *headroom = NEW(struct headroom);
    for (uint32_t i = 0; i < capacity->inputs.count; i++) {
        add_cpus(headroom, capacity, i);
        add_quota(headroom, &capacity->inputs.items[i], i);
        add_gil(headroom, profile, capacity, i);
    }
    ARRAY_FOR_EACH (lock, &capacity->locks)
        add_lock(headroom, profile, capacity, lock);
    ARRAY_FOR_EACH (pool, &capacity->pools)
        add_pool(headroom, profile, capacity, pool);
    struct floor floor = {INFINITY};
    for (uint32_t i = 0; i < capacity->inputs.count; i++)
        weigh_input(headroom, &floor, profile, capacity, i);
    sort_limits(headroom);

    const struct limit *first = headroom->limits.count ? headroom->limits.items : NULL;
    headroom->why_unknown = find_doubts(capacity, first, &floor);
    free(floor.reason);
    headroom->factor = first && !headroom->why_unknown ? first->factor : NAN;
    set_range(headroom, capacity, floor.factor);
    if (headroom_has_range(headroom))
        assumptions_add(profile, capacity, headroom);
    return headroom;
}

void headroom_free(struct headroom *headroom)
{
    if (!headroom)
        return;
    ARRAY_FOR_EACH (limit, &headroom->limits) {
        free(limit->name);
        free(limit->evidence);
        free(limit->doubt);
    }
    ARRAY_FOR_EACH (sentence, &headroom->assumptions)
        free(*sentence);
    ARRAY_FREE(&headroom->limits);
    ARRAY_FREE(&headroom->assumptions);
    free(headroom->why_unknown);
    free(headroom);
}

struct operation_costs operation_costs(const struct capacity *capacity,
                                       const struct headroom *headroom, double operations)
{
    const struct usage *total = &capacity->total;
    struct operation_costs costs = {.cpu_ms =
                                        to_milliseconds(total->time[STATE_RUNNING]) / operations};
    ARRAY_FOR_EACH (input, &capacity->inputs) {
        uint64_t busy = input->usage.time[STATE_RUNNING] + input->waited;
        bool is_known = input->has_waits && input->unsettled <= busy / 10;
        if (time_sum(input->usage.time))
            costs.wait_ms += is_known ? to_milliseconds(input->waited) / operations : NAN;
    }
    /* Inputs may differ in length, so the rate is the one at which the cores were used. */
    if (costs.cpu_ms > 0)
        costs.rate = 1000 * total->cores_mean / costs.cpu_ms;
    else
        costs.rate = total->window ? operations * SECOND / (double)total->window : NAN;
    costs.highest_rate = costs.rate * headroom->factor;
    costs.highest_rate_low = costs.rate * headroom->low;
    costs.highest_rate_high = costs.rate * headroom->high;
    costs.cores_per_1000 = costs.cpu_ms; /* a millisecond, a thousand times a second, is a core */
    return costs;
}
