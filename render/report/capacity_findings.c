/* What limits the service, and how much more it can take. */
#include <math.h>

#include "analysis/capacity/limit_stack.h"
#include "day_parts.h"
#include "job_parts.h"
#include "phrases.h"

#define NOTABLE_THROTTLED_SHARE 0.01
#define NOTABLE_STOLEN_SHARE 0.02
#define NOTABLE_DELAY 0.2
#define NOTABLE_RUN_QUEUE 0.05

/* "the CPUs", or "the thread 'worker' in input 2". The caller frees it. */
static char *phrase_limit(const struct analysis *analysis, const struct limit *limit)
{
    struct buffer text = {0};
    const char *kind = limit_kind_name(limit->kind), *name = limit->name;
    if (limit->kind == LIMIT_THREAD || limit->kind == LIMIT_POOL)
        buffer_printf(&text, "the %s '%s'", kind, name + strlen(kind) + 1);
    else if (limit->kind == LIMIT_QUEUE)
        buffer_append_text(&text, "a queue that no thread shows");
    else
        buffer_printf(&text, "the %s", limit->kind == LIMIT_QUOTA ? "CPU quota" : name);
    if (has_several_inputs(analysis))
        buffer_printf(&text, " %s input %u", limit->kind == LIMIT_QUEUE ? "in" : "of",
                      limit->input + 1);
    return buffer_text(&text);
}

static void add_rate_finding(struct document *document, const struct analysis *analysis)
{
    const struct operation_costs *rates = &analysis->rates;
    if (!isfinite(rates->rate) || !headroom_has_range(analysis->headroom))
        return;
    AUTO_FREE char *range = phrase_range(rates->highest_rate_low, rates->highest_rate_high);
    if (isnan(rates->highest_rate)) {
        document_add_finding(document, "headroom", "That is %s requests a second.", range);
        return;
    }
    struct figure highest = figure_rough(rates->highest_rate);
    document_add_finding(document, "headroom",
                         "It would saturate at about %s requests a second (%s).", highest.text,
                         range);
    document_add_key_figure(document, highest.text, "requests a second at most");
}

static void add_stack_finding(struct document *document, const struct analysis *analysis)
{
    if (why_headroom_is_unknown(analysis) || !analysis->requests)
        return;
    path_id path = limit_stack(analysis->profile, analysis->headroom->limits.items);
    if (path == PATH_EMPTY)
        return;
    CLEANUP(buffer_free) struct buffer stack = {0};
    append_stack(&stack, analysis->profile, path, 70);
    document_add_finding(document, "headroom", "The largest stack at that limit is %s.",
                         buffer_text(&stack));
}

static void add_range_finding(struct document *document, const struct analysis *analysis)
{
    const struct headroom *headroom = analysis->headroom;
    const struct limit *ceiling = headroom_ceiling(headroom);
    AUTO_FREE char *range = phrase_range(headroom->low, headroom->high);
    AUTO_FREE char *name = ceiling ? phrase_limit(analysis, ceiling) : NULL;
    AUTO_FREE char *source = ceiling ? string_format("; by then it would fill %s", name) : NULL;
    document_add_finding(document, "headroom", "At this cost it could take %s times this load%s.",
                         range, source ?: "");
    AUTO_FREE char *factor =
        string_format("%s×", figure_rough(ceiling ? headroom->high : headroom->low).text);
    document_add_key_figure(document, "unknown", "headroom");
    document_add_key_figure(document, factor, ceiling ? "at most" : "at least");
}

static void add_limit_finding(struct document *document, const struct analysis *analysis)
{
    const char *why_unknown = why_headroom_is_unknown(analysis);
    if (analysis->profile->notes.hosts.count)
        return;
    if (why_unknown) {
        bool has_range = headroom_has_range(analysis->headroom);
        document_add_finding(document, has_range ? "headroom" : "states",
                             "How much more load it can take is not known. %s", why_unknown);
        if (has_range)
            add_range_finding(document, analysis);
        return;
    }
    const struct limit *limit = analysis->headroom->limits.items;
    AUTO_FREE char *name = phrase_limit(analysis, limit);
    if (limit->is_queued)
        document_add_finding(document, "headroom",
                             "There is no room for more load: work already queues for %s: %s.",
                             name, limit->evidence);
    else if (limit->factor < SATURATED_FACTOR)
        document_add_finding(document, "headroom",
                             "There is next to no room for more load. The limit is %s: %s.", name,
                             limit->evidence);
    else if (limit->factor > DISTANT_FACTOR)
        document_add_finding(document, "headroom",
                             "The load is too light for a firm limit. At this cost it could grow "
                             "about %s times before it fills %s: %s.",
                             figure_rough(limit->factor).text, name, limit->evidence);
    else
        document_add_finding(document, "headroom",
                             "It can take about %s times this load. The first limit is %s: %s.",
                             figure_rough(limit->factor).text, name, limit->evidence);
    AUTO_FREE char *factor = string_format("%s×", figure_rough(limit->factor).text);
    document_add_key_figure(document, limit->is_queued ? "none" : factor, "headroom");
    document_add_key_figure(
        document, limit->kind == LIMIT_CPUS ? "CPUs" : limit_kind_name(limit->kind), "first limit");
}

static void add_usage_finding(struct document *document, const struct capacity *capacity)
{
    const struct usage *usage = &capacity->total;
    if (!(usage->cores_mean > 0))
        return;
    CLEANUP(buffer_free) struct buffer text = {0}, label = {0};
    buffer_printf(&text, "It used %s cores on average", figure_decimal(usage->cores_mean).text);
    buffer_append_text(&label, "cores used");
    if (usage->cores_peak > usage->cores_mean * 1.05 &&
        strcmp(figure_decimal(usage->cores_peak).text, figure_decimal(usage->cores_mean).text) != 0)
        buffer_printf(&text, " and %s in its busiest %s", figure_decimal(usage->cores_peak).text,
                      figure_period(capacity->resolution).text);
    if (isfinite(usage->cores_allowed)) {
        buffer_printf(&text, ", of %s allowed", figure_setting(usage->cores_allowed).text);
        buffer_printf(&label, ", of %s", figure_setting(usage->cores_allowed).text);
    }
    if (usage->cores_others > usage->cpus / 10 && isfinite(usage->cores_idle))
        buffer_printf(&text, ". Other work took %s cores of the same CPUs, and %s stayed idle",
                      figure_decimal(usage->cores_others).text,
                      usage->cores_idle > 0 ? figure_decimal(usage->cores_idle).text : "none");
    document_add_finding(document, "capacity", "%s.", buffer_text(&text));
    document_add_key_figure(document, figure_decimal(usage->cores_mean).text, buffer_text(&label));
}

static void add_operations_finding(struct document *document, const struct analysis *analysis)
{
    const struct operation_costs *costs = &analysis->costs;
    bool is_of_requests = analysis->operations_are_requests;
    if (!(costs->cpu_ms > 0))
        return;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s costs %s ms of CPU time",
                  is_of_requests ? "A request" : "An operation",
                  figure_decimal(costs->cpu_ms).text);
    if (isfinite(costs->wait_ms))
        buffer_printf(&text, " and %s ms of waiting", figure_decimal(costs->wait_ms).text);
    /* Earlier findings have the rates of requests. */
    if (is_of_requests) {
        document_add_finding(document, "operations", "%s.", buffer_text(&text));
        return;
    }
    if (isfinite(costs->rate)) {
        buffer_printf(&text, ". It did %s a second", figure_decimal(costs->rate).text);
        document_add_key_figure(document, figure_decimal(costs->rate).text, "operations a second");
    }
    if (costs->highest_rate >= costs->rate * SATURATED_FACTOR) {
        buffer_printf(&text, ", and could do about %s", figure_rough(costs->highest_rate).text);
        document_add_key_figure(document, figure_rough(costs->highest_rate).text,
                                "a second at most");
    } else if (isfinite(costs->highest_rate)) {
        buffer_append_text(&text, ", which is about the most that it can");
    } else if (isfinite(costs->rate) && headroom_has_range(analysis->headroom)) {
        AUTO_FREE char *range = phrase_range(costs->highest_rate_low, costs->highest_rate_high);
        buffer_printf(&text, ", and could do %s", range);
    }
    document_add_finding(document, "operations", "%s.", buffer_text(&text));
}

static void add_contention_findings(struct document *document, const struct usage *usage)
{
    if (!(usage->cores_mean > 0))
        return;
    if (usage->throttled_periods > usage->periods * NOTABLE_THROTTLED_SHARE)
        document_add_finding(
            document, "capacity",
            "The CPU quota paused it in %s of the quota's periods, for %s ms in all.",
            figure_share(usage->throttled_periods / usage->periods).text,
            figure_decimal(usage->throttled_ms).text);
    if (usage->cores_stolen > usage->cpus * NOTABLE_STOLEN_SHARE)
        document_add_finding(
            document, "capacity",
            "The hypervisor gave %s of these CPUs' time (%s ms) to other machines.",
            figure_share(usage->cores_stolen / usage->cpus).text,
            figure_decimal(usage->steal_ms).text);
    if (usage->run_queue_delay > NOTABLE_DELAY && usage->run_queue > NOTABLE_RUN_QUEUE)
        document_add_finding(document, "capacity",
                             "Threads queued for a CPU: %s ms of delay for each ms that they ran.",
                             figure_decimal(usage->run_queue_delay).text);
}

void add_capacity_findings(struct document *document, const struct analysis *analysis)
{
    if (!reported_job(analysis) && !analysis->profile->view) {
        add_limit_finding(document, analysis);
        add_rate_finding(document, analysis);
        add_stack_finding(document, analysis);
    }
    if (!analysis->capacity)
        return;
    add_usage_finding(document, analysis->capacity);
    add_day_findings(document, analysis);
    add_operations_finding(document, analysis);
    add_contention_findings(document, &analysis->capacity->total);
}
