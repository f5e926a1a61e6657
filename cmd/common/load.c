#include "load.h"

#include "analysis/causes/causes.h"
#include "analysis/causes/held_waits.h"
#include "analysis/causes/idle_filter.h"
#include "analysis/critical_path/path_view.h"
#include "analysis/summary/jit_advice.h"
#include "query/moments.h"

struct query *query_for_output(const struct selection *selection,
                               const struct analysis_ops *const *more)
{
    struct query *query = query_new(selection);
    query_add(query, &causes_analysis);
    query_add(query, &held_waits_analysis);
    if (selection->hide_idle)
        query_add(query, &idle_filter_analysis);
    query_add(query, &jit_advice_analysis);
    for (; more && *more; more++)
        query_add(query, *more);
    return query;
}

static struct error *unlike_units(const char *in_samples, const char *in_time)
{
    return error_new(ERROR_FAILED,
                     "'%s' is weighed in samples and '%s' in time, so they cannot be merged; read "
                     "them apart, or say with --input-unit what a folded weight is",
                     in_samples, in_time);
}

/* Rollups merge threads, and know nothing of the order of waits. */
static struct rollup_policy policy_for(const struct selection *selection)
{
    if (selection->needs_every_row || selection->pids.count || selection->tids.count ||
        selection->view == &critical_path_view)
        return (struct rollup_policy){0};
    return (struct rollup_policy){DETAIL_BUDGET, selection->from, selection->to};
}

struct error *query_read(struct query *query, const char *const *inputs, size_t input_count,
                         const struct import_options *options)
{
    bool was_untimed = false;
    for (uint32_t i = 0; i < input_count; i++) {
        CLEANUP(recording_free) struct recording recording = {0};
        struct input_job job = {.path = inputs[i],
                                .input = i,
                                .summary_suffices = !query_needs_detail(query),
                                .options = options,
                                .catalog = query_catalog(query),
                                .recording = &recording,
                                .sink = query_begin_input(query, &recording),
                                .rollups = policy_for(query_selection(query))};
        TRY(input_read(&job));
        bool is_untimed = recording_fact(&recording, FACT_UNTIMED);
        if (i && is_untimed != was_untimed)
            return is_untimed ? unlike_units(inputs[i], inputs[0])
                              : unlike_units(inputs[0], inputs[i]);
        was_untimed = is_untimed;
        TRY(query_end_input(query));
    }
    return NULL;
}

struct error *profile_load(const char *const *inputs, size_t input_count,
                           const struct import_options *options, const struct selection *selection,
                           const struct analysis_ops *const *analyses, struct profile **profile)
{
    CLEANUP(query_cleanup) struct query *query = query_for_output(selection, analyses);
    TRY(query_read(query, inputs, input_count, options));
    TRY(query_check_event(query));
    *profile = query_finish(query);
    return NULL;
}

struct error *selection_settle_times(struct selection *selection, const char *const *inputs,
                                     size_t input_count, const struct import_options *options)
{
    if (!moment_needs_extent(&selection->from) && !moment_needs_extent(&selection->to))
        return NULL;
    struct extent_in_time in_utc = {UINT64_MAX, 0, true}, since_start = {0};
    for (size_t i = 0; i < input_count; i++) {
        if (!input_can_be_read_again(inputs[i]))
            return error_new(ERROR_USAGE,
                             "a time such as -5m or 10:30 depends on when the input ends, which a "
                             "pipe does not tell in time; save it to a file, or give a date");
        CLEANUP(profile_cleanup) struct profile *profile = NULL;
        CLEANUP(recording_free) struct recording outline = {0};
        if (!store_read_outline(inputs[i], UINT64_MAX, &outline))
            TRY(profile_load(&inputs[i], 1, options, &(struct selection){.merges_threads = true},
                             NULL, &profile));
        const struct recording *notes = profile ? &profile->notes : &outline;
        uint64_t end = profile ? notes->begin + profile->duration : outline.end;
        since_start.end = greater(since_start.end, end);
        in_utc.begin = lesser(in_utc.begin, notes->start_utc + notes->begin);
        in_utc.end = greater(in_utc.end, notes->start_utc + end);
        in_utc.is_utc &= notes->start_utc != 0;
    }
    struct extent_in_time extent = in_utc.is_utc ? in_utc : since_start;
    TRY(moment_settle("--from", extent, &selection->from));
    TRY(moment_settle("--to", extent, &selection->to));
    return extent.is_utc || selection->to.kind != MOMENT_UTC ? selection_check_order(selection)
                                                             : NULL;
}
