/* Plans the events that the user names: with -e, and as the two sides of --ratio. */
#include "base/file.h"
#include "collect/events/event_filter.h"
#include "collect/events/event_parser.h"
#include "collect/host/perf_open.h"
#include "collect/host/pmu.h"
#include "collect/host/tracing_formats.h"
#include "plan.h"

/* perf's, for events that come in bursts. Clocks and hardware counters get DEFAULT_FREQUENCY. */
#define SOFTWARE_FREQUENCY 4000
/* The kernel lengthens a clock's period to this, but goes on reporting the shorter one. */
#define SHORTEST_CLOCK_PERIOD (10 * MICROSECOND)

/* Without a flag the list is our own, which needs no tracefs. */
static struct error *parse(event_specs *list, const char *flag, const struct event_option *option)
{
    CLEANUP(tracefs_root_close) struct tracefs_root tracefs = {.own_mount = -1};
    struct event_roots roots = {PMU_DIRECTORY};
    AUTO_FREE char *fix = NULL;
    if (flag) {
        tracefs = tracefs_root_open();
        roots.tracefs = tracefs.path;
        fix = features_explain_tracefs(tracefs.is_mounted);
        roots.tracefs_fix = fix;
    }
    size_t first = list->count;
    CLEANUP(error_cleanup) struct error *error = event_specs_parse(list, option->list, &roots);
    if (error)
        return error_new(error->kind, "%s: %s", flag ?: option->list, error->message);
    for (size_t i = first; i < list->count; i++)
        ARRAY_FOR_EACH (filter, &option->filters)
            if ((error = event_filter_add(&list->items[i], *filter, roots.tracefs)))
                return error_new(error->kind, "--event-filter: %s", error->message);
    return NULL;
}

static struct error *read_ratio(event_specs *pair, const char *text)
{
    TRY(parse(pair, "--ratio", &(struct event_option){text}));
    if (pair->count != 2)
        return error_new(ERROR_USAGE,
                         "--ratio takes two events, such as page-faults,task-clock, not '%s'",
                         text);
    if (event_spec_equals(&pair->items[0], &pair->items[1]))
        return error_new(ERROR_USAGE, "--ratio needs two different events: %s per %s is always 1",
                         pair->items[0].bare, pair->items[1].bare);
    pair->items[1].follows_leader = false;
    TRY(event_specs_name(pair, &(event_specs){0}));
    ARRAY_FOR_EACH (spec, pair)
        if (strchr(spec->name, ','))
            return error_new(ERROR_USAGE,
                             "--ratio: give %s a name without a comma, with the term name=NAME",
                             spec->name);
    return NULL;
}

/* The kernel throttles clocks and hardware. At its own period, a software event is slow enough. */
static bool ratio_may_flood(const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    return attr->type == PERF_TYPE_TRACEPOINT ||
           (attr->type == PERF_TYPE_SOFTWARE && !event_is_clock(attr) && !attr->freq &&
            attr->sample_period < spec->suited_period);
}

static void add_ratio_side(struct plan *plan, const struct event_spec *side)
{
    ARRAY_PUSH(&plan->user_events, {.name = string_copy(side->name),
                                    .bare = string_copy(side->bare),
                                    .attr = side->attr,
                                    .is_only_for_ratio = true});
}

bool plan_has_user_event(const struct plan *plan, const struct event_spec *spec)
{
    ARRAY_FOR_EACH (named, &plan->user_events)
        if (!strcmp(named->name, spec->name))
            return true;
    return false;
}

struct error *plan_read_events(struct planning *planning)
{
    const struct recorder_options *options = planning->request.options;
    struct plan *plan = planning->plan;
    if (options->ratio) {
        TRY(read_ratio(&plan->pair, options->ratio));
    } else if (feature_works(planning->request.features, FEATURE_COUNTERS)) {
        TRY(parse(&plan->pair, NULL, &(struct event_option){"cycles,instructions"}));
        TRY(event_specs_name(&plan->pair, &(event_specs){0}));
    }
    ARRAY_FOR_EACH (option, &options->events)
        TRY(parse(&plan->user_events, "-e", option));
    TRY(event_specs_name(&plan->user_events, &plan->pair));
    ARRAY_FOR_EACH (side, &plan->pair) {
        if (!side->attr.sample_period)
            side->attr.sample_period = options->period ?: side->suited_period;
        if (ratio_may_flood(side) && !plan_has_user_event(plan, side))
            add_ratio_side(plan, side);
    }
    return NULL;
}

static bool needs_kernel_mode(const struct perf_event_attr *attr)
{
    bool is_of_scheduler =
        attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                             attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
                                             attr->config == PERF_COUNT_SW_CGROUP_SWITCHES);
    bool names_modes = attr->exclude_user || attr->exclude_kernel || attr->exclude_hv;
    return names_modes ? !attr->exclude_kernel
                       : is_of_scheduler || attr->type == PERF_TYPE_TRACEPOINT;
}

static void lengthen_clock_period(struct perf_event_attr *attr)
{
    if (event_is_clock(attr) && !attr->freq && attr->sample_period &&
        attr->sample_period < SHORTEST_CLOCK_PERIOD)
        attr->sample_period = SHORTEST_CLOCK_PERIOD;
}

struct error *plan_add_counter(struct planning *planning, const struct event_spec *spec,
                               enum source_role role, struct planned_event **result)
{
    struct planned_event *event = *result =
        plan_add(planning, spec->name, spec->attr, role,
                 role == ROLE_USER_EVENT ? RING_EVENTS : RING_SAMPLES);
    struct perf_event_attr *attr = &event->source.attr;
    attr->exclude_kernel |= spec->attr.exclude_kernel;
    attr->exclude_hv |= spec->attr.exclude_hv;
    attr->read_format = MULTIPLEXING_READ_FORMAT;
    attr->sample_type |= attr->freq ? PERF_SAMPLE_PERIOD : 0;
    lengthen_clock_period(attr);
    event->spec = spec;
    event->filter = spec->filter;
    event->source.counter = catalog_add_counter(planning->catalog, spec->name);
    const struct feature_state *kernel = &planning->request.features->state[FEATURE_KERNEL_STACKS];
    if (planning->plan->user_only && needs_kernel_mode(&spec->attr))
        return error_new(ERROR_FAILED, "no permission to sample %s in the kernel: %s; %s",
                         spec->name, kernel->cause, kernel->fix);
    return NULL;
}

static struct error *set_rate(const struct recorder_options *options, struct planned_event *event)
{
    struct perf_event_attr *attr = &event->source.attr;
    uint64_t limit =
        (uint64_t)file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000);
    if (!attr->sample_period) {
        attr->freq = options->event_frequency != 0;
        attr->sample_period = options->event_frequency ?: options->event_period;
    }
    if (attr->freq && attr->sample_freq > limit)
        return error_new(ERROR_USAGE,
                         "%llu samples a second of %s are above the kernel's limit of %lu; lower "
                         "that, or raise kernel.perf_event_max_sample_rate",
                         attr->sample_freq, event->name, limit);
    if (!attr->sample_period) {
        attr->freq = attr->type == PERF_TYPE_SOFTWARE || event_is_hardware(attr);
        attr->sample_period = !attr->freq ? 1
                              : event_is_hardware(attr) || event_is_clock(attr)
                                  ? DEFAULT_FREQUENCY
                                  : SOFTWARE_FREQUENCY;
    }
    lengthen_clock_period(attr);
    /*
     * With this field a software event ignores a fixed period. But at a period of 1 it is needed:
     * some tracepoints count many at once, such as nanoseconds, and would give as many samples.
     */
    if (attr->freq || attr->sample_period == 1)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    if (attr->freq && !event_is_hardware(attr) && !event_is_clock(attr)) {
        attr->sample_type |= PERF_SAMPLE_READ; /* see true_periods.h */
        attr->read_format |= PERF_FORMAT_ID;
    }
    return NULL;
}

/* Where it can be had, a scope whose counts are the target's alone, so that they prove the total.
 */
static enum scope scope_of_user_events(const struct planning *planning)
{
    const struct target *target = planning->request.target;
    if (target->cgroup.has_events)
        return SCOPE_CGROUP;
    if (planning->scope == SCOPE_THREAD)
        return SCOPE_THREAD;
    return !target->pids.count ||
                   plan_is_too_large(planning, 2 * planning->plan->user_events.count + 1)
               ? SCOPE_CPU
               : SCOPE_THREAD;
}

/* Returns its index, or 0 if no event needs it. */
static uint32_t add_time_reference(struct planning *planning)
{
    ARRAY_FOR_EACH (spec, &planning->plan->user_events) {
        if (!event_is_hardware(&spec->attr))
            continue;
        struct perf_event_attr attr = perf_dummy_attr();
        attr.read_format = MULTIPLEXING_READ_FORMAT;
        plan_add(planning, "dummy", attr, ROLE_SIDEBAND, RING_EVENTS);
        return (uint32_t)planning->plan->events.count - 1;
    }
    return 0;
}

/* Others limit their own rate, are throttled by the kernel, or would stop their group. */
static bool may_flood(const struct plan *plan, const struct planned_event *event)
{
    const struct perf_event_attr *attr = &event->source.attr;
    const struct event_spec *next = event->spec + 1;
    return (attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_SOFTWARE) &&
           !event_is_clock(attr) && !attr->freq &&
           (event->spec->follows_leader ||
            next == plan->user_events.items + plan->user_events.count || !next->follows_leader);
}

/* Counting costs the target a small part of what a sample does, even one that no ring takes. */
static void add_counting_twins(struct plan *plan)
{
    for (size_t i = 0, count = plan->events.count; i < count; i++) {
        struct planned_event *event = &plan->events.items[i];
        if (event->source.role != ROLE_USER_EVENT || !may_flood(plan, event))
            continue;
        struct planned_event twin = *event;
        event->has_counting_twin = twin.is_count_only = true;
        twin.spec = NULL;
        twin.source.role = ROLE_SIDEBAND;
        twin.source.attr.sample_period = 0;
        twin.source.attr.precise_ip = 0;
        ARRAY_PUSH(&plan->events, twin);
    }
}

/* A probe's program would run for all who use it, and only the kernel has precise registers. */
static bool suits_bpf(const struct planning *planning, const struct perf_event_attr *attr)
{
    return planning->plan->sched_bpf && planning->request.options->stack_limit &&
           attr->type <= PERF_TYPE_RAW && attr->type != PERF_TYPE_TRACEPOINT && !attr->precise_ip;
}

struct error *plan_user_events(struct planning *planning)
{
    if (!planning->plan->user_events.count)
        return NULL;
    struct planning own = *planning;
    own.scope = scope_of_user_events(planning);
    uint32_t time_reference = add_time_reference(&own);
    CLEANUP(buffer_free) struct buffer names = {0};
    ARRAY_FOR_EACH (spec, &own.plan->user_events) {
        struct planned_event *event;
        TRY(plan_add_counter(&own, spec, ROLE_USER_EVENT, &event));
        TRY(set_rate(own.request.options, event));
        event->time_reference = time_reference;
        if (suits_bpf(&own, &spec->attr))
            event->bpf_use = BPF_USE_EVENT;
        if (spec->is_only_for_ratio)
            continue;
        buffer_printf(&names, "%s%s", names.size ? " " : "", spec->name);
        if (spec->filter) {
            AUTO_FREE char *key = string_format("filter %s", spec->name);
            recording_warn(own.recording, key, "%s is counted only where %s", spec->name,
                           spec->filter);
        }
        if (own.plan->user_only && !spec->attr.exclude_kernel)
            recording_warn(own.recording, "event modes",
                           "the events of -e are counted in user mode only; run latmap with sudo "
                           "to count them in the kernel too");
    }
    add_counting_twins(own.plan);
    if (!names.size)
        return NULL;
    recording_set_fact(own.recording, FACT_EVENTS, "%s", buffer_text(&names));
    if (own.scope == SCOPE_CPU && target_is_service(own.request.target))
        recording_warn(own.recording, "event totals",
                       "without a cgroup that has the perf_event controller, the totals of -e are "
                       "those of the samples; give its processes with -p for exact ones");
    if (own.scope == SCOPE_CPU && own.request.target->kind == TARGET_PROCESSES)
        recording_warn(own.recording, "event totals",
                       "with %zu threads, the events of -e are sampled on whole CPUs, so their "
                       "totals are those of the samples; name fewer events for exact ones",
                       own.request.threads);
    return NULL;
}
