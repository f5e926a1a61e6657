#include "report.h"

#include "base/units.h"
#include "day_parts.h"
#include "headline.h"
#include "host_parts.h"
#include "job_parts.h"
#include "latency_curve.h"
#include "parts.h"
#include "phrases.h"
#include "runtime_parts.h"

/* Inputs that follow each other last as long as the chart shows, not as long as the longest. */
static char *phrase_span(const struct analysis *analysis)
{
    if (!has_several_inputs(analysis) || analysis->profile->is_unordered ||
        analysis->profile->event)
        return phrase_extent(analysis->profile);
    const struct capacity *capacity = analysis->capacity;
    size_t threads = 0;
    ARRAY_FOR_EACH (pool, &capacity->pools)
        threads += pool->thread_count;
    return string_format("%zu inputs over %.2f s, %s thread%s", capacity->inputs.count,
                         to_milliseconds(capacity->total.window) / 1000, figure_count(threads).text,
                         threads == 1 ? "" : "s");
}

static void add_title(struct document *document, const struct analysis *analysis, const char *title)
{
    const struct profile *profile = analysis->profile;
    const char *host = recording_fact(&profile->notes, FACT_HOST);
    AUTO_FREE char *extent = phrase_span(analysis);
    CLEANUP(buffer_free) struct buffer subtitle = {0};
    if (title)
        buffer_printf(&subtitle, "%s: ", phrase_target(profile));
    buffer_append_text(&subtitle, extent);
    if (host)
        buffer_printf(&subtitle, ", on %s", host);
    if (profile->window_utc)
        buffer_printf(&subtitle, ", from %s UTC", figure_date(profile->window_utc).text);
    AUTO_FREE char *trigger = phrase_trigger(profile);
    if (trigger)
        buffer_printf(&subtitle, ". %s", trigger);
    document_set_title(document, title ?: phrase_target(profile), buffer_text(&subtitle));
}

static void add_headline(struct document *document, const struct analysis *analysis)
{
    CLEANUP(headline_free) struct headline headline = headline_of(analysis);
    const char *section = reported_job(analysis) ? "critical_path"
                          : headline.is_of_tasks ? "goroutines"
                          : analysis->requests   ? "requests"
                          : headline.is_of_waits ? "waits"
                          : headline.name        ? "own_functions"
                                                 : "states";
    if (headline.sentence)
        document_add_finding(document, section, "%s", headline.sentence);
}

void add_findings(struct document *document, const struct analysis *analysis)
{
    add_headline(document, analysis);
    if (analysis->profile->event) {
        add_event_findings(document, analysis);
        return;
    }
    add_host_findings(document, analysis);
    add_request_findings(document, analysis);
    add_job_findings(document, analysis);
    add_capacity_findings(document, analysis);
    add_runtime_findings(document, analysis);
    add_time_findings(document, analysis);
}

static void add_warnings(struct document *document, const struct analysis *analysis)
{
    AUTO_FREE char *left_out = phrase_left_out(analysis->profile);
    if (left_out)
        document_add_warning(document, "%s", left_out);
    if (analysis->operations > 0 && !analysis->capacity && !analysis->profile->event)
        document_add_warning(document, "--ops has no effect: %s",
                             analysis->profile->view         ? "it needs the threads' own time"
                             : analysis->profile->is_untimed ? "the input has no time base"
                                                             : "the input lacks some running time");
    ARRAY_FOR_EACH (warning, &analysis->profile->notes.warnings)
        document_add_warning(document, "%s", warning->text);
}

static bool is_blank(const struct section *section, size_t column)
{
    ARRAY_FOR_EACH (row, &section->rows)
        if (*row->items[column].text)
            return false;
    return true;
}

static void remove_item(void *items, size_t *count, size_t size, size_t index)
{
    char *item = (char *)items + index * size;
    memmove(item, item + size, (--*count - index) * size);
}

static void drop_blank_columns(struct section *section)
{
    for (size_t i = section->columns.count; i--;) {
        if (!is_blank(section, i))
            continue;
        free(section->columns.items[i].heading);
        remove_item(section->columns.items, &section->columns.count, sizeof(struct column), i);
        ARRAY_FOR_EACH (row, &section->rows) {
            free(row->items[i].text);
            remove_item(row->items, &row->count, sizeof(struct cell), i);
        }
    }
}

struct document report_document(const struct profile *profile, const struct output_options *options)
{
    static report_part *const parts[] = {
        add_findings,     add_warnings,      add_requests,        add_tail,          add_slowest,
        add_job_sections, add_classes,       add_headroom,        add_latency_curve, add_capacity,
        add_daily_peaks,  add_daily_costs,   add_operations,      add_inputs,        add_states,
        add_pools,        add_own_functions, add_total_functions, add_counters,      add_goroutines,
        add_causes,       add_wait_sites,    add_idle_sites,      add_stretches,     add_wakers,
        add_threads,      add_hosts,
    };
    /* Capacity and waits are matters of time, and so are in the report without --event. */
    static report_part *const event_parts[] = {
        add_findings,      add_warnings,        add_event_totals,  add_classes,
        add_own_functions, add_total_functions, add_event_threads, add_counters,
    };
    CLEANUP(analysis_free) struct analysis analysis = analyse(profile, options);
    struct document document = {0};
    add_title(&document, &analysis, options->title);
    for (size_t i = 0; i < (profile->event ? COUNT_OF(event_parts) : COUNT_OF(parts)); i++)
        (profile->event ? event_parts : parts)[i](&document, &analysis);
    ARRAY_FOR_EACH (section, &document.sections)
        drop_blank_columns(section);
    return document;
}

void write_report_text(FILE *out, const struct profile *profile,
                       const struct output_options *options)
{
    CLEANUP(document_free) struct document document = report_document(profile, options);
    document_write_text(out, &document);
}

void write_report_csv(FILE *out, const struct profile *profile,
                      const struct output_options *options)
{
    CLEANUP(document_free) struct document document = report_document(profile, options);
    document_write_csv(out, &document);
}
