#include "analysis.h"

#include <math.h>

#define KEPT_STRETCHES 20

struct analysis analyse(const struct profile *profile, const struct output_options *options)
{
    struct analysis analysis = {
        .profile = profile,
        .capacity = capacity_new(profile),
        .operations = options->operations,
        .costs = {NAN, NAN, NAN, NAN, NAN},
        .functions = rank_functions(profile),
        .waits = summarize_waits(profile),
        .stretches = rank_stretches(profile, KEPT_STRETCHES),
    };
    if (analysis.capacity)
        analysis.headroom = headroom_new(profile, analysis.capacity);
    if (analysis.capacity && analysis.operations > 0)
        analysis.costs = operation_costs(analysis.capacity, analysis.headroom, analysis.operations);
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        const struct wait_figures *figures = &analysis.waits.by_cause[cause];
        analysis.idle += figures->idle_time;
        analysis.waiting += figures->time - figures->idle_time;
    }
    return analysis;
}

void analysis_free(struct analysis *analysis)
{
    headroom_free(analysis->headroom);
    capacity_free(analysis->capacity);
    ARRAY_FREE(&analysis->functions);
    waits_free(&analysis->waits);
    ARRAY_FREE(&analysis->stretches);
}

const char *why_headroom_is_unknown(const struct analysis *analysis)
{
    if (analysis->headroom)
        return analysis->headroom->why_unknown;
    return analysis->profile->is_untimed ? "The input is weighed in samples, not in time."
                                         : "The input does not say how long it lasted.";
}

bool is_explained(const struct analysis *analysis, const struct wait_site *site)
{
    return site->verdict.is_matched ||
           (site->path != PATH_EMPTY &&
            paths_at(&analysis->profile->paths, site->path)->kind != FRAME_MARKER);
}

uint32_t input_of_thread(const struct profile *profile, thread_id thread)
{
    return catalog_thread(profile->catalog, thread)->key.input + 1;
}

const struct limit *first_limit_of(const struct analysis *analysis, uint32_t input)
{
    if (why_headroom_is_unknown(analysis))
        return NULL;
    ARRAY_FOR_EACH (limit, &analysis->headroom->limits)
        if (limit->input == input)
            return limit;
    return NULL;
}
