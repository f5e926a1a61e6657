#include "event_weights.h"

#include "event_choice.h"

static void copy_events(const struct profile *profile, struct event_count *to,
                        const struct event_count *from)
{
    memcpy(to, from, profile_clock_counter(profile) * sizeof(*to));
    to[profile_clock_counter(profile)] = from[COUNTER_TIME];
    to[COUNTER_TIME] = from[profile->event];
}

/* A stack in which the event never fired still counts towards the ratio of its callers. */
static bool affects_profile(const struct profile *profile, const struct profile_stack *stack)
{
    struct ratio_counts counts = profile_stack_counts(profile->timed, stack);
    return stack->events[profile->event].count || counts.dividend.samples ||
           counts.dividend.count || counts.divisor.samples || counts.divisor.count;
}

static void weigh_stacks(struct profile *profile)
{
    const struct profile *timed = profile->timed;
    profile->stacks = TABLE_OF(struct profile_stack, key);
    profile->stacks.entry_size +=
        (profile_clock_counter(profile) + 1) * (uint32_t)sizeof(struct event_count);
    for (uint32_t i = 0; i < timed->stacks.count; i++) {
        const struct profile_stack *from = profile_stack(timed, i);
        if (!affects_profile(profile, from))
            continue;
        struct profile_stack *stack = table_insert(&profile->stacks, &from->key, NULL);
        copy_events(profile, stack->events, from->events);
        uint64_t weight = profile_stack_time(stack);
        profile->time[from->key.state] += weight;
        profile->threads.items[from->key.thread].time[from->key.state] += weight;
        if (paths_unattributed(&timed->paths, from->key.path, from->key.state))
            profile->unattributed += weight;
    }
}

static void copy_notes(struct recording *to, const struct recording *from)
{
    *to = (struct recording){from->start_utc, from->begin, from->end};
    ARRAY_FOR_EACH (fact, &from->facts)
        if (strcmp(fact->key, FACT_APPROXIMATE) != 0)
            recording_set_fact(to, fact->key, "%s", fact->text);
    ARRAY_FOR_EACH (warning, &from->warnings)
        recording_warn(to, warning->key, "%s", warning->text);
}

struct profile *profile_weigh(struct profile *timed, counter_id event)
{
    struct profile *profile = NEW(struct profile);
    *profile = (struct profile){
        .catalog = timed->catalog,
        .paths = timed->paths,
        .ratio = timed->ratio,
        .threads_merged = timed->threads_merged,
        .timed = timed,
        .event = event,
        .is_untimed = !event_is_clock(catalog_counter_name(timed->catalog, event)),
        .is_unordered = timed->is_unordered,
        .duration = timed->duration,
        .view = timed->view,
        .window = timed->window,
        .window_utc = timed->window_utc,
        .recorded_ratio = timed->recorded_ratio,
    };
    if (profile->ratio.kind == RATIO_CLASSIC)
        profile->ratio.divisor = profile_clock_counter(profile);
    copy_notes(&profile->notes, &timed->notes);
    ARRAY_FOR_EACH (thread, &timed->threads) {
        struct profile_thread copy = *thread;
        memset(copy.time, 0, sizeof(copy.time));
        ARRAY_PUSH(&profile->threads, copy);
    }
    profile->events = allocate(profile_clock_counter(profile) + 1, sizeof(*profile->events));
    copy_events(profile, profile->events, timed->events);
    weigh_stacks(profile);
    profile->left_out = excess(profile_recorded(timed, event).count, time_sum(profile->time));
    ARRAY_FOR_EACH (instance, &timed->analyses)
        if (instance->analysis->weigh)
            instance->analysis->weigh(instance->state, profile);
    return profile;
}

counter_id profile_natural_event(const struct profile *profile)
{
    if (profile->timed || !profile->is_untimed)
        return COUNTER_TIME;
    counter_id found = COUNTER_TIME;
    for (counter_id id = COUNTER_TIME + 1; id < profile->catalog->counters.count; id++) {
        if (found && profile_recorded(profile, id).samples)
            return COUNTER_TIME;
        found = profile_recorded(profile, id).samples ? id : found;
    }
    struct event_count all = profile_recorded(profile, found);
    bool is_same =
        all.count == all.samples &&
        all.count * UNTIMED_SAMPLE_WEIGHT == time_sum(profile->time) + profile->left_out &&
        profile->events[found].count * UNTIMED_SAMPLE_WEIGHT == time_sum(profile->time);
    return is_same ? found : COUNTER_TIME;
}

void profile_offer_events(struct profile *profile)
{
    const char *events = recording_fact(&profile->notes, FACT_EVENTS);
    if (!events || !*events || profile->timed || view_overlaps(profile->view))
        return;
    if (strchr(events, ' '))
        recording_warn(&profile->notes, "events",
                       "the recording also has events; --event NAME sizes this by one of: %s",
                       events);
    else
        recording_warn(&profile->notes, "events",
                       "the recording also has an event; --event %s sizes this by it", events);
}
