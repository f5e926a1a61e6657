/* report -f json. */
#include <math.h>

#include "analysis/summary/ranking.h"
#include "host_parts.h"
#include "job_parts.h"
#include "json_parts.h"
#include "parts.h"
#include "runtime_parts.h"

/* Under `key` and `key`_range, which are null unless it applies. */
static void set_estimate(json_object *report, const char *key, bool applies,
                         const struct profile *profile)
{
    struct ratio_counts counts = ratio_counts_of(&profile->ratio, profile->events);
    struct ratio_range range = ratio_range(&counts);
    AUTO_FREE char *range_key = string_format("%s_range", key);
    json_set(report, key, applies ? json_number(profile_ratio(profile)) : NULL);
    json_set(report, range_key,
             applies && !isnan(range.low) ? json_range(range.low, range.high) : NULL);
}

static void set_ratio(json_object *report, const struct profile *profile)
{
    const struct ratio *ratio = &profile->ratio;
    set_estimate(report, "cpi", ratio->kind == RATIO_CPI, profile);
    set_estimate(report, "ratio", ratio->kind == RATIO_CHOSEN, profile);
    json_set(report, "range_confidence", json_number(RATIO_CONFIDENCE_PERCENT / 100.0));
    json_object *events = json_set_array(report, "ratio_events");
    if (ratio->kind == RATIO_CHOSEN) {
        json_push(events, json_text(catalog_counter_name(profile->catalog, ratio->dividend)));
        json_push(events, json_text(catalog_counter_name(profile->catalog, ratio->divisor)));
    }
}

static json_object *overhead_json(const struct recording *notes)
{
    double percent;
    uint64_t clock_hz;
    if (!recording_overhead(notes, &percent, &clock_hz))
        return NULL;
    json_object *overhead = json_new_object();
    json_set(overhead, "percent", json_number(percent));
    json_set(overhead, "clock_hz", json_integer(clock_hz));
    return overhead;
}

static json_object *annotations_json(const struct profile *profile)
{
    json_object *list = json_new_array();
    ARRAY_FOR_EACH (annotation, &profile->notes.annotations) {
        json_object *row = json_new_object();
        json_set(row, "kind", json_text(annotation_kind_name(annotation->kind)));
        json_set(row, "start_ms", json_time(profile, annotation->start));
        json_set(row, "ms", json_time(profile, annotation->span));
        json_set(row, "build_id", json_text(*annotation->build_id ? annotation->build_id : NULL));
        json_push_row(list, row);
    }
    return list;
}

static void set_sources(json_object *report, const struct recording *notes)
{
    json_set(report, "target", json_text(recording_fact(notes, FACT_TARGET)));
    if (recording_fact(notes, FACT_TRIGGER))
        json_set(report, "trigger", json_text(recording_fact(notes, FACT_TRIGGER)));
    json_set(report, "sched", json_text(recording_fact(notes, FACT_SCHED)));
    json_object *list = json_set_array(report, "sched_events");
    AUTO_FREE char *events = string_copy(recording_fact(notes, FACT_SCHED_EVENTS) ?: "");
    for (char *rest = *events ? events : NULL; rest;)
        json_push(list, json_text(strsep(&rest, ",")));
    json_set(report, "approximate", json_flag(recording_fact(notes, FACT_APPROXIMATE)));
    json_set(report, "overhead", overhead_json(notes));
}

static json_object *event_totals_json(const struct profile *profile)
{
    json_object *events = json_new_object();
    if (view_overlaps(profile->view))
        return events;
    for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++) {
        json_object *event = json_set_object(events, catalog_counter_name(profile->catalog, id));
        json_set(event, "samples", json_integer(profile->events[id].samples));
        json_set(event, "count", json_integer(profile->events[id].count));
    }
    return events;
}

static json_object *threads_json(const struct profile *profile)
{
    thread_ranking threads = rank_threads(profile);
    json_object *list = json_new_array();
    ARRAY_FOR_EACH (thread, &threads) {
        json_object *row = json_new_object();
        json_set(row, "pid", json_integer(thread->pid));
        json_set(row, "tid", json_integer(thread->tid));
        json_set(row, "comm", json_text(profile_text(profile, thread->comm)));
        if (profile->event) {
            json_set(row, "count", json_integer(time_sum(thread->time)));
        } else {
            json_set(row, "observed_ms", json_time(profile, thread->observed));
            json_set_states(row, profile, thread->time);
        }
        json_push_row(list, row);
    }
    ARRAY_FREE(&threads);
    return list;
}

static json_object *findings_json(const struct analysis *analysis)
{
    CLEANUP(document_free) struct document document = {0};
    add_findings(&document, analysis);
    json_object *list = json_new_array();
    ARRAY_FOR_EACH (finding, &document.findings)
        json_push(list, json_text(finding->sentence));
    return list;
}

static json_object *event_count_json(const struct profile *profile,
                                     const struct function_sums *sums)
{
    (void)profile;
    return json_integer(time_sum(sums->time));
}

/* The event that weighs the report has findings, functions and threads of its own. */
static void set_event(json_object *report, const struct profile *profile,
                      const struct output_options *options)
{
    CLEANUP(analysis_free) struct analysis analysis = analyse(profile, options);
    double count = (double)time_sum(profile->time);
    json_object *event = json_set_event(report, profile);
    json_set(event, "per_operation",
             options->operations > 0 ? json_number(count / options->operations) : NULL);
    json_set(event, "findings", findings_json(&analysis));
    json_set(event, "functions", functions_json(&analysis, event_count_json));
    json_set(event, "threads", threads_json(profile));
}

static void set_time_members(json_object *report, const struct profile *profile,
                             const struct output_options *options)
{
    CLEANUP(analysis_free) struct analysis analysis = analyse(profile, options);
    json_set_states(report, profile, profile->time);
    json_set(report, "unattributed_ms", json_time(profile, profile->unattributed));
    set_ratio(report, profile);
    set_sources(report, &profile->notes);
    json_set(report, "annotations", annotations_json(profile));
    json_set(report, "events", event_totals_json(profile));
    json_set(report, "findings", findings_json(&analysis));
    set_host_members(report, profile);
    set_request_members(report, &analysis);
    set_job_members(report, &analysis);
    set_capacity_members(report, &analysis);
    set_runtime_members(report, &analysis);
    set_ranking_members(report, &analysis);
    json_set(report, "threads", threads_json(profile));
    set_waker_members(report, profile);
}

void write_report_json(FILE *out, const struct profile *profile,
                       const struct output_options *options)
{
    AUTO_JSON json_object *report = json_new_object();
    if (profile->event)
        set_event(report, profile, options);
    json_set_notes(report, profile);
    set_class_members(report, profile);
    set_time_members(report, profile_timed(profile), options);
    json_write(out, report, JSON_INDENTED);
}
