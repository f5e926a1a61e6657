#include "plan.h"

#include "base/file.h"
#include "collect/host/exit_hazard.h"
#include "decode/sample.h"

/* Opening an event takes about 20 microseconds, so beyond this an attach would drag. */
#define MAX_THREAD_EVENTS 16384
#define EVENTS_PER_THREAD_AND_CPU 4
/* A fork clones a thread's events once for each CPU. */
#define MAX_CPUS_FOR_INHERITANCE 8

struct planned_event *plan_add(struct planning *planning, const char *name,
                               struct perf_event_attr attr, enum source_role role,
                               enum ring_kind ring_kind)
{
    struct plan *plan = planning->plan;
    attr.exclude_kernel = attr.exclude_hv = attr.exclude_callchain_kernel = plan->user_only;
    ARRAY_PUSH(&plan->events, {name, {attr, role}, planning->scope, ring_kind});
    struct planned_event *event = &plan->events.items[plan->events.count - 1];
    if (plan->sched_bpf && role == ROLE_SAMPLER)
        event->bpf_use = BPF_USE_COUNTER;
    return event;
}

/* Only kernel code runs in a task that frees its memory, and the BPF program looks for that. */
static bool may_copy_stack(const struct plan *plan, const struct planned_event *event)
{
    return !plan->has_exit_hazard || event->source.attr.exclude_kernel ||
           event->bpf_use != BPF_USE_NONE;
}

void plan_set_stack_copy(struct plan *plan, uint32_t size)
{
    plan->stack_copy = size;
    ARRAY_FOR_EACH (event, &plan->events) {
        if (!planned_event_writes_stacks(event) || !size || !may_copy_stack(plan, event))
            continue;
        event->source.attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        event->source.attr.sample_regs_user = unwinding_register_mask(ARCH_NATIVE);
        event->source.attr.sample_stack_user = size;
    }
}

static struct error *refuse(const char *what, const struct feature_state *state)
{
    return error_new(ERROR_FAILED, "%s: %s; %s", what, state->cause, state->fix);
}

bool plan_is_too_large(const struct planning *planning, size_t events)
{
    const struct plan_request *request = &planning->request;
    size_t needed = request->threads * request->cpus * events;
    return request->target->kind == TARGET_PROCESSES &&
           feature_works(request->features, FEATURE_CPU_WIDE) &&
           (needed > MAX_THREAD_EVENTS || needed > request->descriptors);
}

/* Whether CPU-wide events are the cheaper. Only those with a kernel filter spare other processes.
 */
static bool should_spare_forks(const struct plan_request *request)
{
    return request->cpus > MAX_CPUS_FOR_INHERITANCE && request->options->sched != SCHED_OFF &&
           request->features->in_root_namespace &&
           feature_works(request->features, FEATURE_CPU_WIDE) &&
           feature_works(request->features, FEATURE_TRACEPOINTS);
}

static struct error *choose_scope(struct planning *planning)
{
    const struct plan_request *request = &planning->request;
    const struct feature_state *state = request->features->state;
    enum target_kind kind = request->target->kind;
    if ((kind == TARGET_SYSTEM || target_is_service(request->target)) &&
        !state[FEATURE_CPU_WIDE].works)
        return refuse("no permission to record whole CPUs", &state[FEATURE_CPU_WIDE]);
    for (enum feature needed = FEATURE_PERF_EVENTS; needed <= FEATURE_LOCKED_MEMORY; needed++)
        if (!state[needed].works)
            return refuse("cannot record", &state[needed]);
    TRY(plan_back_end(planning));
    if (planning->plan->sched_bpf) {
        if (planning->plan->has_exit_hazard)
            sched_bpf_guard_exits(planning->plan->sched_bpf);
        planning->scope = SCOPE_CPU;
        return NULL;
    }
    bool is_too_large = should_spare_forks(request) ||
                        plan_is_too_large(planning, EVENTS_PER_THREAD_AND_CPU +
                                                        2 * planning->plan->user_events.count);
    planning->scope = request->target->cgroup.has_events             ? SCOPE_CGROUP
                      : !request->target->pids.count || is_too_large ? SCOPE_CPU
                                                                     : SCOPE_THREAD;
    return NULL;
}

static void warn_of(const struct planning *planning, enum feature feature, const char *loss)
{
    const struct feature_state *state = &planning->request.features->state[feature];
    if (!state->works)
        recording_warn(planning->recording, feature_name(feature), "%s: %s; %s", loss, state->cause,
                       state->fix);
}

static void warn_of_what_is_missing(const struct planning *planning)
{
    const struct plan *plan = planning->plan;
    if (plan->user_only)
        recording_warn(planning->recording, feature_name(FEATURE_KERNEL_STACKS),
                       "no kernel frames, and short waits have no state or stack of their own: "
                       "%s; run latmap with sudo to get them",
                       planning->request.features->state[FEATURE_KERNEL_STACKS].cause);
    else if (plan->has_switches && !plan->has_wakes)
        warn_of(planning, FEATURE_TRACEPOINTS, "short waits have the state unknown");
    if (plan->has_switches && planning->request.target->kind != TARGET_LAUNCHED)
        warn_of(planning, FEATURE_SLEEPER_STACKS, "threads that never wake have no stack");
    if (!plan->sched_bpf)
        warn_of(planning, FEATURE_CPU_TIME, "running time is approximate");
    ARRAY_FOR_EACH (event, &plan->events)
        if (plan->stack_copy && event->ring_kind != RING_TIME && !may_copy_stack(plan, event))
            recording_warn(planning->recording, "stack copies",
                           "%s follow frame pointers, because copying stacks could crash this "
                           "kernel; install one with the fix for CVE-2025-38424",
                           plan->sched_bpf ? "the stacks of the events of -e" : "stacks");
}

static void fit_to_scope(const struct planning *planning, struct planned_event *event)
{
    const struct target *target = planning->request.target;
    bool is_stand_in = event->demand == RUNS_AS_STAND_IN;
    struct perf_event_attr *attr = &event->source.attr;
    event->source.sees_only_target =
        event->scope != SCOPE_CPU || target->kind == TARGET_SYSTEM ||
        (event->bpf_use != BPF_USE_NONE && event->bpf_use != BPF_USE_EVENT);
    if (event->scope != SCOPE_THREAD || (is_stand_in && !planning->plan->inherits_stand_ins))
        return;
    attr->inherit = 1;
    attr->inherit_stat =
        event->source.role == ROLE_USER_EVENT && attr->freq; /* for EVENT_LAST_COUNT */
    attr->inherit_thread = !target->follows_children;
    attr->enable_on_exec = target->kind == TARGET_LAUNCHED && !is_stand_in;
}

/* The kernel would take this by itself, but the decoder needs it to tell a cut chain. */
static uint16_t kernel_chain_limit(void)
{
    long long limit = file_read_number("/proc/sys/kernel/perf_event_max_stack", 0);
    return limit < UINT16_MAX ? (uint16_t)limit : UINT16_MAX;
}

struct error *plan_make(const struct plan_request *request, struct catalog *catalog,
                        struct recording *recording, struct plan *plan)
{
    struct planning planning = {*request, SCOPE_THREAD, catalog, recording, plan};
    plan->user_only = !feature_works(request->features, FEATURE_KERNEL_STACKS);
    plan->has_exit_hazard = !plan->user_only && exit_hazard_exists();
    TRY(plan_read_events(&planning));
    TRY(choose_scope(&planning));
    plan_sched(&planning);
    TRY(plan_freq(&planning));
    TRY(plan_count(&planning));
    plan_demand(&planning);
    TRY(plan_user_events(&planning));
    uint16_t chain_limit = kernel_chain_limit();
    ARRAY_FOR_EACH (event, &plan->events) {
        fit_to_scope(&planning, event);
        /*
         * The kernel would walk it at every interrupt, while the BPF program asks only for those
         * that it keeps. A precise event must have one, or the program is refused.
         */
        if (planned_event_writes_stacks(event) || event->source.attr.precise_ip)
            event->source.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
        event->source.attr.sample_max_stack = chain_limit;
    }
    plan_set_stack_copy(plan, request->options->stack_copy);
    warn_of_what_is_missing(&planning);
    return NULL;
}

void plan_free(struct plan *plan)
{
    ARRAY_FREE(&plan->events);
    event_specs_free(&plan->user_events);
    event_specs_free(&plan->pair);
    sched_bpf_free(plan->sched_bpf);
}
