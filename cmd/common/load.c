#include "load.h"

#include <unistd.h>

#include "analysis/causes/causes.h"
#include "analysis/causes/held_waits.h"
#include "analysis/causes/idle_filter.h"
#include "analysis/critical_path/path_view.h"
#include "analysis/summary/jit_advice.h"
#include "query/moments.h"
#include "remote/address.h"
#include "store_input.h"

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

static bool has_labels(const char *path, const struct labels *wanted)
{
    if (!wanted->pairs.count || address_recognise(path))
        return true;
    CLEANUP(recording_free) struct recording notes = {0};
    input_read_notes(path, &notes);
    CLEANUP(labels_free) struct labels labels = labels_of(&notes);
    /* Reading it will say what is wrong with it. */
    return labels_include(&labels, wanted) || (strcmp(path, "-") != 0 && access(path, R_OK));
}

static struct error *explain_no_labels(void)
{
    return error_new(ERROR_NO_DATA,
                     "no data: no input has all of these labels; a workdir has its host, its "
                     "service, and those given to 'latmap record --label'");
}

struct error *query_read(struct query *query, const char *const *inputs, size_t input_count,
                         const struct import_options *options)
{
    bool was_untimed = false;
    const char *first = NULL;
    uint32_t count = 0;
    for (size_t i = 0; i < input_count; i++) {
        if (!has_labels(inputs[i], &query_selection(query)->labels))
            continue;
        CLEANUP(recording_free) struct recording recording = {0};
        struct input_job job = {.path = inputs[i],
                                .input = count++,
                                .summary_suffices = !query_needs_detail(query),
                                .options = options,
                                .catalog = query_catalog(query),
                                .recording = &recording,
                                .sink = query_begin_input(query, &recording),
                                .rollups = policy_for(query_selection(query))};
        TRY(address_recognise(job.path) ? store_input_read(query, &job) : input_read(&job));
        bool is_untimed = recording_fact(&recording, FACT_UNTIMED);
        if (first && is_untimed != was_untimed)
            return is_untimed ? unlike_units(inputs[i], first) : unlike_units(first, inputs[i]);
        first = first ?: inputs[i];
        was_untimed = is_untimed;
        TRY(query_end_input(query));
    }
    return first ? NULL : explain_no_labels();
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

static struct error *extent_of(const char *input, const struct labels *labels,
                               const struct import_options *options, struct extent_in_time *extent,
                               uint64_t *start_utc)
{
    if (address_recognise(input)) {
        struct time_range utc;
        TRY(store_input_extent(input, labels, &utc));
        *extent = (struct extent_in_time){0, utc.to - utc.from};
        *start_utc = utc.from;
        return NULL;
    }
    if (!input_can_be_read_again(input))
        return error_new(ERROR_USAGE,
                         "a time such as -5m or 10:30 depends on when the input ends, which a "
                         "pipe does not tell in time; save it to a file, or give a date");
    CLEANUP(recording_free) struct recording outline = {0};
    CLEANUP(error_cleanup)
    struct error *no_outline = store_read_outline(input, UINT64_MAX, &outline);
    *extent = (struct extent_in_time){outline.begin, outline.end};
    *start_utc = outline.start_utc;
    if (!no_outline)
        return NULL;
    CLEANUP(profile_cleanup) struct profile *profile = NULL;
    TRY(profile_load(&input, 1, options, &(struct selection){.merges_threads = true}, NULL,
                     &profile));
    *extent =
        (struct extent_in_time){profile->notes.begin, profile->notes.begin + profile->duration};
    *start_utc = profile->notes.start_utc;
    return NULL;
}

struct error *selection_settle_times(struct selection *selection, const char *const *inputs,
                                     size_t input_count, const struct import_options *options)
{
    if (!moment_needs_extent(&selection->from) && !moment_needs_extent(&selection->to))
        return NULL;
    struct extent_in_time in_utc = {UINT64_MAX, 0, true}, since_start = {0};
    for (size_t i = 0; i < input_count; i++) {
        if (!has_labels(inputs[i], &selection->labels))
            continue;
        struct extent_in_time own = {0};
        uint64_t start_utc = 0;
        TRY(extent_of(inputs[i], &selection->labels, options, &own, &start_utc));
        since_start.end = greater(since_start.end, own.end);
        in_utc.begin = lesser(in_utc.begin, start_utc + own.begin);
        in_utc.end = greater(in_utc.end, start_utc + own.end);
        in_utc.is_utc &= start_utc != 0;
    }
    if (in_utc.begin == UINT64_MAX)
        return explain_no_labels();
    struct extent_in_time extent = in_utc.is_utc ? in_utc : since_start;
    TRY(moment_settle("--from", extent, &selection->from));
    TRY(moment_settle("--to", extent, &selection->to));
    return extent.is_utc || selection->to.kind != MOMENT_UTC ? selection_check_order(selection)
                                                             : NULL;
}
