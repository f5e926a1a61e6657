/* Headroom, the CPUs, the cost of an operation, and the inputs. */
#include <math.h>

#include "base/units.h"
#include "job_parts.h"
#include "phrases.h"

#define LISTED_LIMITS 5

static void add_factor(struct section *section, double factor)
{
    if (isfinite(factor))
        section_add_number(section, factor, figure_rough(factor));
    else
        section_add_blank(section);
}

static void add_range_end(struct section *section, const struct analysis *analysis,
                          const char *name, double factor, const char *reason)
{
    if (isnan(factor))
        return;
    section_add_text(section, "%s", name);
    if (has_several_inputs(analysis))
        section_add_blank(section);
    add_factor(section, factor);
    section_add_text(section, "%s", reason);
}

void add_headroom(struct document *document, const struct analysis *analysis)
{
    const struct headroom *headroom = analysis->headroom;
    if (!headroom_has_range(headroom) || reported_job(analysis))
        return;
    struct section *section = document_add_section(document, "headroom", "Headroom");
    section_introduce(section,
                      headroom->why_unknown
                          ? "How many times the recorded load it can take is known only within "
                            "these bounds. The assumptions follow the table."
                          : "How many times the recorded load each resource can take. The first "
                            "is the limit. The assumptions follow the table.");
    section_add_column(section, COLUMN_LABEL, "resource");
    if (has_several_inputs(analysis))
        section_add_column(section, COLUMN_NUMBER, "input");
    section_add_column(section, COLUMN_NUMBER, "times the load");
    section_add_column(section, COLUMN_LABEL, "because");
    size_t listed = headroom->why_unknown ? 0 : LISTED_LIMITS;
    for (size_t i = 0; i < headroom->limits.count && i < listed; i++) {
        const struct limit *limit = &headroom->limits.items[i];
        section_add_text(section, "%s", limit->name);
        if (has_several_inputs(analysis))
            section_add_count(section, limit->input + 1);
        add_factor(section, limit->factor);
        section_add_text(section, "%s", limit->evidence);
    }
    const struct limit *ceiling = headroom_ceiling(headroom);
    AUTO_FREE char *reason =
        ceiling ? string_format("%s: %s", ceiling->name, ceiling->evidence) : NULL;
    add_range_end(section, analysis, "in all, at least", headroom->low,
                  "nothing that is seen fills sooner");
    add_range_end(section, analysis, "in all, at most", headroom->high, reason);
    ARRAY_FOR_EACH (assumption, &headroom->assumptions)
        section_add_note(section, "%s", *assumption);
}

static struct section *add_figure_section(struct document *document, const char *key,
                                          const char *heading)
{
    struct section *section = document_add_section(document, key, heading);
    section_add_column(section, COLUMN_LABEL, "figure");
    section_add_column(section, COLUMN_NUMBER, "value");
    section_add_column(section, COLUMN_LABEL, "unit");
    return section;
}

/* What is not known gets no row. */
static void add_figure(struct section *section, const char *name, double value,
                       struct figure (*format)(double), const char *unit)
{
    if (!isfinite(value))
        return;
    section_add_text(section, "%s", name);
    section_add_number(section, value, format(value));
    section_add_text(section, "%s", unit);
}

static void add_chart(struct chart *chart, const struct capacity *capacity)
{
    if (capacity->cores.count < 2)
        return;
    chart->unit = string_copy("cores");
    chart->step = (double)capacity->step / SECOND;
    if (capacity->inputs.count == 1 && capacity->inputs.items->extent >= HOUR)
        chart->start_utc =
            capacity->inputs.items->window_utc / capacity->resolution * capacity->resolution;
    ARRAY_FOR_EACH (cores, &capacity->cores)
        ARRAY_PUSH(&chart->values, *cores);
    if (!isfinite(capacity->total.cores_allowed))
        return;
    chart->limit = capacity->total.cores_allowed;
    chart->limit_label = string_format("%s allowed", figure_setting(chart->limit).text);
}

static void add_contention(struct section *section, const struct usage *usage)
{
    add_figure(section, "waiting for a CPU, mean", usage->run_queue, figure_decimal, "threads");
    add_figure(section, "run-queue delay", usage->run_queue_delay, figure_decimal,
               "ms for each ms run");
    if (usage->periods > 0) {
        add_figure(section, "throttled by the quota", usage->throttled_ms, figure_decimal, "ms");
        add_figure(section, "periods throttled", 100 * usage->throttled_periods / usage->periods,
                   figure_decimal, "%");
    }
    if (usage->steal_ms > 0)
        add_figure(section, "stolen by the hypervisor", usage->steal_ms, figure_decimal, "ms");
}

void add_capacity(struct document *document, const struct analysis *analysis)
{
    const struct capacity *capacity = analysis->capacity;
    if (!capacity || !(capacity->total.cores_mean > 0))
        return;
    const struct usage *usage = &capacity->total;
    struct section *section = add_figure_section(document, "capacity", "CPU capacity");
    add_chart(&section->chart, capacity);
    add_figure(section, "used, mean", usage->cores_mean, figure_decimal, "cores");
    struct figure period = figure_period(capacity->resolution);
    AUTO_FREE char *p95 = capacity->resolution == SECOND
                              ? string_copy("used, p95 of seconds")
                              : string_format("used, p95 of each %s", period.text);
    AUTO_FREE char *peak = string_format("used, peak %s", period.text);
    add_figure(section, p95, usage->cores_p95, figure_decimal, "cores");
    add_figure(section, peak, usage->cores_peak, figure_decimal, "cores");
    add_figure(section, "allowed by affinity", usage->cpus, figure_setting, "cores");
    add_figure(section, "allowed by quota", usage->quota, figure_setting, "cores");
    if (isfinite(usage->quota))
        add_figure(section, "used of the quota, by all in it", usage->quota_used, figure_decimal,
                   "cores");
    add_figure(section, "used by others", usage->cores_others, figure_decimal, "cores");
    add_figure(section, "left idle", usage->cores_idle, figure_decimal, "cores");
    add_contention(section, usage);
    if (isinf(usage->quota))
        section_add_note(section, "No CPU quota applies.");
    if (isnan(usage->cores_allowed))
        section_add_note(section, "The input does not say how many cores were allowed.");
    if (capacity->is_of_some_threads)
        section_add_note(section, "Threads that are not selected count as others.");
    /* Otherwise it is among headroom's assumptions. */
    if (capacity->ignores_selection && !headroom_has_range(analysis->headroom))
        section_add_note(section, "Capacity, operations and pools count all the time of "
                                  "the selected threads, whatever its stack, state or length.");
}

void add_operations(struct document *document, const struct analysis *analysis)
{
    const struct operation_costs *costs = &analysis->costs;
    if (!analysis->capacity || !(analysis->operations > 0))
        return;
    struct section *section = add_figure_section(document, "operations", "Cost of an operation");
    add_figure(section, "operations", analysis->operations,
               analysis->operations < 100 ? figure_setting : figure_decimal,
               analysis->operations_are_requests ? "requests" : "as given by --ops");
    add_figure(section, "recorded rate", costs->rate, figure_decimal, "a second");
    add_figure(section, "highest rate", costs->highest_rate,
               costs->highest_rate < costs->rate * SATURATED_FACTOR ? figure_decimal : figure_rough,
               "a second, predicted");
    add_figure(section, "highest rate, at least", costs->highest_rate_low, figure_rough,
               "a second");
    add_figure(section, "highest rate, at most", costs->highest_rate_high, figure_rough,
               "a second");
    add_figure(section, "CPU time", costs->cpu_ms, figure_decimal, "ms each");
    add_figure(section, "waiting, idleness aside", costs->wait_ms, figure_decimal, "ms each");
    add_figure(section, "cores needed", costs->cores_per_1000, figure_decimal,
               "for 1,000 a second");
}

static void add_input(struct section *section, const struct analysis *analysis, uint32_t index)
{
    const struct capacity_input *input = &analysis->capacity->inputs.items[index];
    const struct limit *limit = first_limit_of(analysis, index);
    const struct headroom *headroom = analysis->headroom_by_input.items[index];
    section_add_count(section, index + 1);
    section_add_text(section, "%s", profile_text(analysis->profile, input->host));
    add_decimal(section, input->usage.window ? (double)input->usage.window / SECOND : NAN);
    add_decimal(section, input->usage.cores_mean);
    add_decimal(section, input->usage.cores_peak);
    add_decimal(section, input->usage.cores_allowed);
    add_factor(section, headroom->factor);
    add_factor(section, headroom->high);
    section_add_text(section, "%s", limit ? limit->name : "");
    section_add_text(section, "%s%s%s%s", profile_text(analysis->profile, input->target),
                     input->target && input->window_utc ? ", " : "",
                     input->window_utc ? figure_date(input->window_utc).text : "",
                     input->window_utc ? " UTC" : "");
}

void add_inputs(struct document *document, const struct analysis *analysis)
{
    if (!has_several_inputs(analysis))
        return;
    struct section *section = document_add_section(document, "inputs", "Inputs");
    static const char *const numbers[] = {"seconds", "mean cores", "peak",
                                          "allowed", "headroom",   "at most"};
    section_add_column(section, COLUMN_NUMBER, "input");
    section_add_column(section, COLUMN_LABEL, "host");
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        section_add_column(section, COLUMN_NUMBER, "%s", numbers[i]);
    section_add_column(section, COLUMN_LABEL, "limit");
    section_add_column(section, COLUMN_CODE, "recording");
    for (uint32_t i = 0; i < analysis->capacity->inputs.count; i++)
        add_input(section, analysis, i);
    for (uint32_t i = 0; i < analysis->capacity->inputs.count; i++)
        if (analysis->headroom_by_input.items[i]->why_unknown)
            section_add_note(section, "Input %u: %s", i + 1,
                             analysis->headroom_by_input.items[i]->why_unknown);
    section_add_note(section, "Cores add up over hosts and over recordings made at the same time. "
                              "Those made one after another on a host are averaged.");
}
