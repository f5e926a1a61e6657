#include "assumptions.h"

#include <math.h>

#define MOST_POOLS_NAMED 3

__attribute__((format(printf, 2, 3))) static void assume(struct headroom *headroom,
                                                         const char *format, ...)
{
    AUTO_FREE char *sentence = FORMAT_ARGUMENTS(format);
    ARRAY_FOR_EACH (known, &headroom->assumptions)
        if (!strcmp(*known, sentence))
            return;
    ARRAY_PUSH(&headroom->assumptions, TAKE(sentence));
}

static void assume_of_input(const struct capacity_input *input, struct headroom *headroom)
{
    const struct usage *usage = &input->usage;
    if (!usage->window)
        return;
    if (isnan(usage->cpus))
        assume(headroom, "The recording does not say which CPUs were allowed or idle, nor whether "
                         "there was a quota, so these are taken to be no limit.");
    else if (isnan(usage->quota))
        assume(headroom, "The target's cgroups were not read, so a quota is taken to be no limit.");
    if (input->held.has_untimed)
        assume(headroom, "Traffic that could not be timed grows as the requests do.");
    if (input->hides_upper_cgroups)
        assume(headroom, "Cgroups above the container's own cannot be seen from inside it, and are "
                         "taken to have no tighter quota.");
    if (usage->cores_others - input->cores_recorder + usage->cores_stolen >= 0.05 * usage->cpus)
        assume(headroom, "Other processes and the hypervisor go on taking what they took. Clients "
                         "on the same CPUs would take more.");
    if (usage->cores_p95 > 1.5 * usage->cores_mean && usage->cores_p95 > 0.05)
        assume(headroom, "The factor is for the mean load. The load was uneven, and its busy "
                         "times would saturate sooner; select them with --from and --to.");
}

static void assume_of_pool(const struct profile *profile, const struct pool *pool,
                           struct headroom *headroom)
{
    const char *name = profile_text(profile, pool->name);
    if (pool->is_transient || pool->moves_tasks || pool->is_housekeeping)
        return;
    if (pool_is_even(pool))
        assume(headroom, "Work stays evenly spread over the %zu working threads of %s.",
               pool->worker_count, name);
    if (pool->may_grow)
        assume(headroom, "No more threads named %s start. If they can, there is more room.", name);
    else if (pool->worker_count)
        assume(headroom, "The number of threads named %s is fixed.", name);
}

void assumptions_add(const struct profile *profile, const struct capacity *capacity,
                     struct headroom *headroom)
{
    assume(headroom,
           "The mix of work and the cost of each operation stay as recorded. Batching "
           "makes operations cheaper under load; shared caches and cores make them dearer.");
    assume(headroom, "The factor is to saturation. Latency rises well before it.");
    assume(headroom, "Memory, disk and network bandwidth, and other services, do not limit first.");
    size_t named = 0;
    ARRAY_FOR_EACH (pool, &capacity->pools)
        if (pool->cores >= 0.1 * capacity->inputs.items[pool->input].usage.cores_mean &&
            named++ < MOST_POOLS_NAMED)
            assume_of_pool(profile, pool, headroom);
    ARRAY_FOR_EACH (limit, &headroom->limits)
        if (limit->kind == LIMIT_LOCK && !limit->is_queued && !(limit->least > 0))
            assume(headroom, "How long a lock is held is estimated from its waiters, for requests "
                             "that arrive at random. A lock that nobody waited for is not seen.");
    ARRAY_FOR_EACH (input, &capacity->inputs)
        assume_of_input(input, headroom);
    if (capacity->inputs.count > 1)
        assume(headroom, "Each input keeps its share of the load, so the fullest one decides.");
    if (capacity->is_of_some_threads)
        assume(headroom, "Only the selected threads take more load; the others stay as they were.");
    if (capacity->ignores_selection)
        assume(headroom, "Capacity counts all of a thread's time, whichever stacks, states or "
                         "lengths are selected.");
}
