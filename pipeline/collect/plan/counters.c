/* The count collector: two events, each sampled on its own at a fixed period. */
#include "collect/host/perf_open.h"
#include "plan.h"

struct error *plan_count(struct planning *planning)
{
    const struct plan *plan = planning->plan;
    const struct feature_state *counters = &planning->request.features->state[FEATURE_COUNTERS];
    if (!plan->pair.count) {
        recording_warn(planning->recording, feature_name(FEATURE_COUNTERS), NO_CPI "%s; %s",
                       counters->cause, counters->fix);
        return NULL;
    }
    if (planning->request.options->ratio)
        recording_set_fact(planning->recording, FACT_RATIO, "%s,%s", plan->pair.items[0].name,
                           plan->pair.items[1].name);
    plan->events.items[plan->clock].source.attr.read_format |= MULTIPLEXING_READ_FORMAT;
    ARRAY_FOR_EACH (spec, &plan->pair) {
        if (plan_has_user_event(plan, spec))
            continue;
        struct planned_event *event;
        TRY(plan_add_counter(planning, spec, ROLE_SAMPLER, &event));
        event->time_reference = plan->clock;
        /* The filter's program cannot go on a breakpoint, and the ledger drops strangers anyway. */
        if (spec->attr.type == PERF_TYPE_BREAKPOINT)
            event->bpf_use = BPF_USE_NONE;
    }
    return NULL;
}
