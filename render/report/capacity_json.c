/* The members capacity, operations, inputs and pools. */
#include <math.h>

#include "analysis/capacity/limit_stack.h"
#include "base/units.h"
#include "day_parts.h"
#include "json_parts.h"
#include "latency_curve.h"
#include "phrases.h"
#include "render/json/profile_parts.h"

/* `usage` may be NULL, for all null. */
static void set_usage(json_object *json, const struct usage *usage)
{
    static const struct {
        const char *key;
        size_t offset;
    } members[] = {
#define MEMBER(name) {#name, offsetof(struct usage, name)}
        MEMBER(cores_mean),    MEMBER(cores_p95),  MEMBER(cores_peak),
        MEMBER(cores_allowed), MEMBER(cpus),       MEMBER(quota),
        MEMBER(quota_used),    MEMBER(cores_idle), MEMBER(cores_others),
        MEMBER(cores_stolen),  MEMBER(run_queue),  MEMBER(run_queue_delay),
        MEMBER(throttled_ms),  MEMBER(periods),    MEMBER(throttled_periods),
        MEMBER(steal_ms),
#undef MEMBER
    };
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        double value = NAN;
        if (usage)
            memcpy(&value, (const char *)usage + members[i].offset, sizeof(value));
        json_set(json, members[i].key, json_number(value));
    }
}

/* `headroom` may be NULL. */
static void set_headroom(json_object *json, const struct headroom *headroom)
{
    const struct limit *limit = headroom && !headroom->why_unknown ? headroom->limits.items : NULL;
    json_set(json, "headroom", json_number(limit ? limit->factor : NAN));
    json_set(json, "headroom_range",
             json_range(headroom ? headroom->low : NAN, headroom ? headroom->high : NAN));
    json_set(json, "bottleneck", json_text(limit ? limit->name : NULL));
    json_set(json, "bottleneck_kind", json_text(limit ? limit_kind_name(limit->kind) : NULL));
    json_set(json, "condition", json_text(NULL));
}

static json_object *limit_json(const struct profile *profile, const struct limit *limit,
                               bool is_first)
{
    json_object *json = json_new_object();
    json_set(json, "name", json_text(limit->name));
    json_set(json, "kind", json_text(limit_kind_name(limit->kind)));
    json_set(json, "input", json_integer(limit->input + 1));
    json_set(json, "factor", json_number(limit->factor));
    json_set(json, "queued", json_flag(limit->is_queued));
    json_set(json, "evidence", json_text(limit->evidence));
    json_set_frames(json, profile, is_first ? limit_stack(profile, limit) : PATH_EMPTY);
    return json;
}

static json_object *capacity_json(const struct analysis *analysis)
{
    const struct capacity *capacity = analysis->capacity;
    const struct headroom *headroom = analysis->headroom;
    json_object *json = json_new_object();
    set_usage(json, capacity ? &capacity->total : NULL);
    set_headroom(json, headroom);
    json_set(json, "max_per_second", json_number(analysis->rates.highest_rate));
    json_set(json, "max_per_second_range",
             json_range(analysis->rates.highest_rate_low, analysis->rates.highest_rate_high));
    set_latency_curve(json, analysis);
    json_set(json, "why_unknown", json_text(why_headroom_is_unknown(analysis)));
    json_object *limits = json_set_array(json, "limits");
    for (size_t i = 0; headroom && i < headroom->limits.count; i++)
        json_push_row(limits, limit_json(analysis->profile, &headroom->limits.items[i], !i));
    json_object *assumptions = json_set_array(json, "assumptions");
    for (size_t i = 0; headroom && i < headroom->assumptions.count; i++)
        json_push(assumptions, json_text(headroom->assumptions.items[i]));
    json_object *cores = json_set_array(json, "cores");
    for (size_t i = 0; capacity && i < capacity->cores.count; i++)
        json_push(cores, json_number(capacity->cores.items[i]));
    json_set(
        json, "step_ms",
        json_number(capacity && capacity->cores.count ? to_milliseconds(capacity->step) : NAN));
    json_set(json, "peak_ms", json_number(capacity ? to_milliseconds(capacity->resolution) : NAN));
    json_set(json, "history", days_json(analysis));
    return json;
}

static json_object *operations_json(const struct analysis *analysis)
{
    const struct operation_costs *costs = &analysis->costs;
    json_object *json = json_new_object();
    json_set(json, "count", json_rounded(analysis->operations, "%.15g"));
    json_set(json, "rate", json_number(costs->rate));
    json_set(json, "highest_rate", json_number(costs->highest_rate));
    json_set(json, "highest_rate_range",
             json_range(costs->highest_rate_low, costs->highest_rate_high));
    json_set(json, "cpu_ms", json_number(costs->cpu_ms));
    json_set(json, "wait_ms", json_number(costs->wait_ms));
    json_set(json, "cores_per_1000", json_number(costs->cores_per_1000));
    return json;
}

static json_object *input_json(const struct analysis *analysis, uint32_t index)
{
    const struct capacity_input *input = &analysis->capacity->inputs.items[index];
    json_object *json = json_new_object();
    json_set(json, "input", json_number(index + 1));
    json_set(json, "host", json_name(analysis->profile, input->host));
    json_set(json, "target", json_name(analysis->profile, input->target));
    json_set(json, "start_utc",
             json_text(input->window_utc ? figure_iso_date(input->window_utc).text : NULL));
    json_set(json, "window_ms",
             json_number(input->usage.window ? to_milliseconds(input->usage.window) : NAN));
    json_set_states(json, analysis->profile, input->usage.time);
    set_usage(json, &input->usage);
    set_headroom(json, analysis->headroom_by_input.items[index]);
    json_set(json, "why_unknown", json_text(analysis->headroom_by_input.items[index]->why_unknown));
    return json;
}

static json_object *pool_json(const struct profile *profile, const struct pool *pool)
{
    json_object *json = json_new_object();
    json_set(json, "name", json_name(profile, pool->name));
    json_set(json, "input", json_number(pool->input + 1));
    json_set(json, "threads", json_number((double)pool->thread_count));
    json_set(json, "mean_threads", json_number(pool->mean_threads));
    json_set(json, "cores", json_number(pool->cores));
    json_set(json, "busiest_share", json_number(pool->busiest_share));
    json_set_states(json, profile, pool->time);
    return json;
}

void set_capacity_members(json_object *report, const struct analysis *analysis)
{
    const struct capacity *capacity = analysis->capacity;
    json_set(report, "capacity", capacity_json(analysis));
    json_set(report, "operations", analysis->operations > 0 ? operations_json(analysis) : NULL);
    json_object *inputs = json_set_array(report, "inputs");
    for (uint32_t i = 0; capacity && i < capacity->inputs.count; i++)
        json_push_row(inputs, input_json(analysis, i));
    json_object *pools = json_set_array(report, "pools");
    for (size_t i = 0; capacity && i < capacity->pools.count; i++)
        json_push_row(pools, pool_json(analysis->profile, &capacity->pools.items[i]));
}
