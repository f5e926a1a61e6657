/* The sched collector: chooses a back end, and plans its perf events. */
#include "base/buffer.h"
#include "base/file.h"
#include "collect/host/perf_open.h"
#include "plan.h"

/* Stacks at switches, a second: for all threads together, and the bounds for each. */
#define WAIT_STACK_BUDGET 8000
#define MIN_WAIT_STACK_RATE 100
#define MAX_WAIT_STACK_RATE 1000

#define CAUTIOUS_PERIOD 251

/* The event that reports forks, exits, names and mappings. It must be the plan's first. */
static void carry_sideband(struct planned_event *event, bool with_switches)
{
    struct perf_event_attr *attr = &event->source.attr;
    attr->task = attr->comm = attr->comm_exec = attr->mmap = attr->mmap2 = 1;
    attr->context_switch = with_switches;
}

static struct planned_event *add_tracepoint(struct planning *planning, enum tracepoint_kind kind)
{
    const struct tracepoint *tracepoint = &planning->request.features->tracepoints[kind];
    struct perf_event_attr attr = perf_attr(PERF_TYPE_TRACEPOINT, tracepoint->id);
    /* Without the period in the sample, a long delay would come as a flood of samples. */
    attr.sample_type |=
        PERF_SAMPLE_RAW | (kind >= TRACEPOINT_STAT_RUNTIME ? PERF_SAMPLE_PERIOD : 0);
    attr.sample_period = 1;
    struct planned_event *event =
        plan_add(planning, tracepoint_name(kind), attr, ROLE_TRACEPOINT, RING_TIME);
    event->source.tracepoint = *tracepoint;
    return event;
}

static bool can_filter(const struct planning *planning)
{
    return planning->request.target->pids.count && planning->request.features->in_root_namespace;
}

/* For events that name a thread but fire in another, such as its waker, or in an interrupt. */
static struct planned_event *add_remote(struct planning *planning, enum tracepoint_kind kind)
{
    struct planned_event *event = add_tracepoint(planning, kind);
    event->scope = SCOPE_CPU;
    if (can_filter(planning))
        event->tid_fields[0] = kind == TRACEPOINT_SWITCH ? "prev_pid" : "pid";
    return event;
}

/*
 * A CPU-wide sched_switch tells both sides of a switch in one record. Where its numbers are not
 * ours, or it would fire for all the world, it takes two switch records besides.
 */
static void add_switches(struct planning *planning)
{
    const struct plan_request *request = &planning->request;
    if (!request->features->in_root_namespace || planning->scope == SCOPE_CGROUP) {
        struct planned_event *event = add_tracepoint(planning, TRACEPOINT_SWITCH);
        event->source.tracepoint.next_tid.size = 0;
        carry_sideband(event, true);
        return;
    }
    carry_sideband(plan_add(planning, "dummy", perf_dummy_attr(), ROLE_SIDEBAND, RING_TIME), false);
    add_remote(planning, TRACEPOINT_SWITCH)->tid_fields[1] = "next_pid";
    planning->plan->has_last_switches = true;
}

/* sched_switch does not say whether an uninterruptible wait is for I/O, but its stack does. */
static void add_io_check(struct planning *planning)
{
    struct planned_event *event = add_remote(planning, TRACEPOINT_SWITCH);
    event->source.role = ROLE_IO_CHECK;
    event->source.tracepoint.next_tid.size = 0;
    event->source.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    event->source.attr.exclude_callchain_user = 1;
    event->filter = "prev_state & 2";
}

static void limit_rate(struct perf_event_attr *attr, size_t sharers)
{
    size_t rate = WAIT_STACK_BUDGET / (sharers ? sharers : 1);
    attr->freq = 1;
    attr->sample_freq = rate < MIN_WAIT_STACK_RATE   ? MIN_WAIT_STACK_RATE
                        : rate > MAX_WAIT_STACK_RATE ? MAX_WAIT_STACK_RATE
                                                     : rate;
}

static void add_wait_stacks(struct planning *planning)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    limit_rate(&attr, planning->scope == SCOPE_THREAD ? planning->request.threads
                                                      : planning->request.cpus);
    plan_add(planning, "context-switches", attr, ROLE_WAIT_STACK, RING_WAIT_STACKS);
}

/* A running target may be in a storm already, so until its rate is known few stacks are taken. */
static void adapt_period(const struct planning *planning, struct planned_event *event,
                         enum period_control control)
{
    event->control = control;
    if (planning->request.target->kind != TARGET_LAUNCHED)
        event->source.attr.sample_period = CAUTIOUS_PERIOD;
}

/*
 * These take every stack for as long as the whole target switches rarely enough. The limit for each
 * thread does not: a new thread inherits its parent's, and that of one which mostly sleeps creeps
 * up.
 */
static void add_switch_stacks(struct planning *planning, enum period_control control)
{
    struct planned_event *event = add_remote(planning, TRACEPOINT_SWITCH);
    event->ring_kind = RING_WAIT_STACKS;
    event->filter =
        control == PERIOD_BY_SLEEPS ? "prev_state & 15" : "prev_state == 0 || prev_state == 256";
    event->source.tracepoint.next_tid.size = 0;
    event->source.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    adapt_period(planning, event, control);
}

static void add_waker_stacks(struct planning *planning)
{
    struct planned_event *event = add_remote(planning, TRACEPOINT_WAKING);
    event->ring_kind = RING_WAIT_STACKS;
    event->source.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    adapt_period(planning, event, PERIOD_BY_WAKES);
}

static void plan_bpf(struct planning *planning)
{
    carry_sideband(plan_add(planning, "dummy", perf_dummy_attr(), ROLE_SIDEBAND, RING_TIME), false);
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
    attr.sample_type |= PERF_SAMPLE_RAW;
    attr.sample_period = 1;
    plan_add(planning, "bpf-output", attr, ROLE_BPF_OUTPUT, RING_TIME)->bpf_use =
        BPF_USE_PLAIN_OUTPUT;
    planning->plan->has_wakes = true;
    recording_set_back_end(planning->recording, BACK_END_BPF);
    recording_set_fact(planning->recording, FACT_SCHED_EVENTS, "sched_switch,sched_waking");
}

static void plan_tracepoints(struct planning *planning)
{
    bool has_schedstats = feature_works(planning->request.features, FEATURE_SCHEDSTATS);
    add_switches(planning);
    add_remote(planning, TRACEPOINT_WAKING);
    for (enum tracepoint_kind kind = TRACEPOINT_STAT_SLEEP;
         has_schedstats && kind < TRACEPOINT_KIND_COUNT; kind++)
        add_remote(planning, kind);
    if (planning->request.features->tracepoints[TRACEPOINT_STAT_RUNTIME].id)
        add_remote(planning, TRACEPOINT_STAT_RUNTIME)->control = PAUSED_IN_STORMS;
    add_io_check(planning);
    add_switch_stacks(planning, PERIOD_BY_SLEEPS);
    add_switch_stacks(planning, PERIOD_BY_PREEMPTIONS);
    add_waker_stacks(planning);
    planning->plan->has_wakes = true;
}

static void note_events(const struct planning *planning, enum back_end back_end)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    if (planning->plan->events.items[0].source.attr.context_switch)
        buffer_append_text(&names, "switch records");
    ARRAY_FOR_EACH (event, &planning->plan->events)
        if ((event->source.role == ROLE_TRACEPOINT && event->ring_kind == RING_TIME) ||
            event->source.role == ROLE_WAIT_STACK)
            buffer_printf(&names, "%s%s", names.size ? "," : "", event->name);
    recording_set_back_end(planning->recording, back_end);
    recording_set_fact(planning->recording, FACT_SCHED_EVENTS, "%s", buffer_text(&names));
}

/* `obstacle` is a cause, a semicolon and the fix; or NULL. */
static struct error *plan_requests(struct planning *planning, const char *obstacle)
{
    if (planning->request.options->no_requests)
        obstacle = "they were switched off; record without --no-requests";
    if (obstacle && planning->request.options->needs_requests)
        return error_new(ERROR_FAILED, "--trigger-request cannot time requests: %s", obstacle);
    planning->plan->times_requests = !obstacle;
    recording_set_fact(planning->recording, FACT_REQUESTS, "%s", obstacle ?: REQUESTS_TIMED);
    return NULL;
}

struct error *plan_back_end(struct planning *planning)
{
    const struct plan_request *request = &planning->request;
    enum sched_back_end wanted = request->options->sched;
    if (wanted == SCHED_TRACEPOINTS)
        features_probe_tracepoints(request->features);
    if (wanted != SCHED_AUTO && wanted != SCHED_BPF)
        return plan_requests(planning, "only the bpf back end sees them; record without --sched");
    CLEANUP(sched_bpf_cleanup) struct sched_bpf *ledger = NULL;
    CLEANUP(error_cleanup)
    struct error *failure = sched_bpf_load(&ledger, !request->options->no_requests);
    if (!failure && !descriptors_remain(LEAST_DESCRIPTORS + request->cpus * DESCRIPTORS_PER_CPU))
        failure = error_new(
            ERROR_FAILED,
            "BPF leaves too few file descriptors; run: sudo prlimit --pid $$ --nofile=%zu",
            1024 + request->cpus * DESCRIPTORS_PER_CPU);
    if (!failure)
        sched_bpf_aim(ledger, request->target);
    TRY(plan_requests(planning, failure ? failure->message : sched_bpf_socket_failure(ledger)));
    if (!failure) {
        planning->plan->sched_bpf = TAKE(ledger);
        return NULL;
    }
    if (wanted == SCHED_BPF)
        return error_new(ERROR_FAILED, "--sched bpf: %s", failure->message);
    /* The probe needs the descriptors that it may have taken. */
    sched_bpf_free(TAKE(ledger));
    features_probe_tracepoints(request->features);
    if (feature_works(request->features, FEATURE_TRACEPOINTS)) /* else that lack is told */
        recording_warn(planning->recording, "bpf",
                       "using tracepoints, which cost more at each switch than bpf and cut deep "
                       "stacks: %s",
                       failure->message);
    return NULL;
}

void plan_sched(struct planning *planning)
{
    enum sched_back_end wanted = planning->request.options->sched;
    const struct feature_state *tracepoints =
        &planning->request.features->state[FEATURE_TRACEPOINTS];
    struct plan *plan = planning->plan;
    plan->has_switches = wanted != SCHED_OFF;
    if (plan->sched_bpf) {
        plan_bpf(planning);
        return;
    }
    if (plan->has_switches && tracepoints->works)
        plan_tracepoints(planning);
    else
        carry_sideband(
            plan_add(planning, "switch records", perf_dummy_attr(), ROLE_SIDEBAND, RING_TIME),
            plan->has_switches);
    /* On whole CPUs it would copy the stacks of all processes, unlike the filtered tracepoints. */
    bool has_own_stacks = planning->scope == SCOPE_CPU && plan->has_wakes && can_filter(planning);
    if (plan->has_switches && !plan->user_only && !has_own_stacks)
        add_wait_stacks(planning);
    note_events(planning, plan->has_wakes      ? BACK_END_TRACEPOINTS
                          : plan->has_switches ? BACK_END_SWITCHES
                                               : BACK_END_OFF);
    if (wanted == SCHED_TRACEPOINTS && !tracepoints->works && plan->user_only)
        recording_warn(planning->recording, "sched",
                       "using switch records instead of tracepoints: %s; %s", tracepoints->cause,
                       tracepoints->fix);
    if (!plan->has_switches)
        recording_warn(planning->recording, "sched",
                       "all off-CPU time is unknown, because of --sched off");
}
