/* The count collector: two events, each sampled on its own at a fixed period. */
#include "coverage.h"
#include "perf_open.h"
#include "plan.h"

static void add_counter(struct planning *planning, const struct named_event *event)
{
    struct perf_event_attr attr = perf_attr(event->type, event->config);
    uint64_t period = planning->request.options->period;
    attr.sample_period = period ? period : event->period;
    attr.read_format = COVERAGE_READ_FORMAT;
    plan_add(planning, event->name, attr, ROLE_SAMPLER, CARGO_SAMPLES)->source.counter =
        catalog_add_counter(planning->catalog, event->name);
}

struct error *plan_count(struct planning *planning)
{
    const struct named_event *const *ratio = planning->request.options->ratio;
    const struct named_event *pair[2] = {ratio[0], ratio[1]};
    const struct feature_state *counters = &planning->request.features->state[FEATURE_COUNTERS];
    if (ratio[0]) {
        recording_set_fact(planning->recording, FACT_RATIO, "%s,%s", ratio[0]->name,
                           ratio[1]->name);
    } else if (counters->works) {
        TRY(event_by_name("cycles", &pair[0]));
        TRY(event_by_name("instructions", &pair[1]));
    } else {
        recording_warn(planning->recording, feature_name(FEATURE_COUNTERS),
                       "CPI is unavailable: %s; %s", counters->cause, counters->fix);
        return NULL;
    }
    /* The counters' running times are judged against this event's. */
    planning->plan->events.items[0].source.attr.read_format |= COVERAGE_READ_FORMAT;
    add_counter(planning, pair[0]);
    add_counter(planning, pair[1]);
    return NULL;
}
