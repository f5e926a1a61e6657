#include "query.h"

#include "annotations.h"
#include "attribute/attribution.h"
#include "base/text.h"
#include "completeness.h"
#include "event_choice.h"
#include "event_weights.h"
#include "fan_out.h"
#include "resolution.h"
#include "tally.h"
#include "thread_gc.h"

struct query {
    const struct selection *selection;
    struct profile *profile;
    struct tally *tally;
    struct fan_out consumers; /* the tally, and the analyses */
    bool needs_detail;        /* by an analysis */
    struct attribution *attribution;
    struct consumer *view; /* of the input that is being read, or NULL */
    struct thread_gc *thread_gc;
    const struct recording *recording;
    ARRAY(bool) stand_ins; /* by thread_id, for the inputs that have ended */
    size_t input_count, classic_count;
    size_t with_event_count; /* of the inputs that have samples of the selection's event */
};

struct query *query_new(const struct selection *selection)
{
    struct query *query = NEW(struct query);
    *query = (struct query){selection, NEW(struct profile), tally_new(selection)};
    query->profile->catalog = catalog_new();
    query->profile->view = selection->view;
    fan_out_add(&query->consumers, tally_consumer(query->tally));
    return query;
}

void query_add(struct query *query, const struct analysis_ops *analysis)
{
    if (query->selection->view && analysis->needs_own_time)
        return;
    struct profile *profile = query->profile;
    struct consumer *state =
        analysis->create ? analysis->create(query->selection, profile->catalog) : NULL;
    ARRAY_PUSH(&profile->analyses, {analysis, state});
    if (state)
        fan_out_add(&query->consumers, state);
    query->needs_detail |= analysis->needs_detail;
}

bool query_needs_detail(const struct query *query)
{
    return query->needs_detail || selection_needs_detail(query->selection);
}

const struct selection *query_selection(const struct query *query)
{
    return query->selection;
}

bool query_needs_lengths(const struct query *query)
{
    const struct selection *selection = query->selection;
    return query->needs_detail || selection->min_wait || selection->max_wait || selection->min_busy;
}

bool query_runs(const struct query *query, const struct analysis_ops *analysis)
{
    ARRAY_FOR_EACH (instance, &query->profile->analyses)
        if (instance->analysis == analysis)
            return true;
    return false;
}

bool query_has_time_axis(const struct query *query)
{
    ARRAY_FOR_EACH (instance, &query->profile->analyses)
        if (instance->analysis->has_time_axis)
            return true;
    return false;
}

struct catalog *query_catalog(struct query *query)
{
    return query->profile->catalog;
}

struct sink *query_begin_input(struct query *query, const struct recording *recording)
{
    query->recording = recording;
    struct attribution_options options = selection_attribution(query->selection);
    options.needs_detail |= query->needs_detail;
    struct consumer *consumer = fan_out_consumer(&query->consumers);
    if (query->selection->view)
        consumer = query->view = query->selection->view->create(
            query->selection, query_catalog(query), &query->profile->notes, recording, consumer);
    query->attribution = attribution_new(options, recording, consumer);
    thread_gc_free(query->thread_gc);
    query->thread_gc = thread_gc_new(query->selection, recording, query->attribution, query->tally,
                                     query->profile);
    struct sink *sink = attribution_sink(query->attribution);
    ARRAY_FOR_EACH (instance, &query->profile->analyses) {
        if (instance->analysis->begin_input)
            instance->analysis->begin_input(instance->state, recording);
        if (instance->analysis->intercept)
            sink = instance->analysis->intercept(instance->state, sink);
    }
    return sink;
}

static void merge_fact(struct recording *merged, const struct note *fact)
{
    const char *known = recording_fact(merged, fact->key);
    bool is_listed = !strcmp(fact->key, FACT_TARGET) || !strcmp(fact->key, FACT_HOST) ||
                     !strcmp(fact->key, FACT_SCHED);
    if (!known)
        recording_set_fact(merged, fact->key, "%s", fact->text);
    else if (is_listed && !strstr(known, fact->text))
        recording_set_fact(merged, fact->key, "%s, %s", known, fact->text);
}

/* For several inputs, the highest overhead is reported. */
static void merge_overhead(struct recording *merged, const struct recording *input)
{
    double known, percent;
    uint64_t clock_hz;
    if (!recording_overhead(merged, &known, &clock_hz) ||
        !recording_overhead(input, &percent, &clock_hz) || percent <= known)
        return;
    recording_set_fact(merged, FACT_OVERHEAD, "%s", recording_fact(input, FACT_OVERHEAD));
    recording_set_fact(merged, FACT_CLOCK_RATE, "%s", recording_fact(input, FACT_CLOCK_RATE));
}

static void merge_notes(struct recording *merged, const struct recording *input)
{
    merge_overhead(merged, input);
    ARRAY_FOR_EACH (host, &input->hosts) {
        struct host_figures copy = *host;
        copy.host = string_copy(host->host);
        copy.service = string_copy(host->service);
        ARRAY_PUSH(&merged->hosts, copy);
    }
    ARRAY_FOR_EACH (fact, &input->facts)
        merge_fact(merged, fact);
    /* Keyed by their text, so that one input's warning never replaces another's. */
    ARRAY_FOR_EACH (warning, &input->warnings)
        if (text_starts_with(warning->text, NO_CPI))
            recording_set_fact(merged, FACT_NO_CPI, "%s", warning->text + strlen(NO_CPI));
        else
            recording_warn(merged, warning->text, "%s", warning->text);
    if (!merged->start_utc || (input->start_utc && input->start_utc < merged->start_utc))
        merged->start_utc = input->start_utc;
}

static void note_kind_of_input(struct query *query)
{
    const struct recording *recording = query->recording;
    struct profile *profile = query->profile;
    profile->is_untimed |= recording_fact(recording, FACT_UNTIMED) != NULL;
    profile->is_unordered |= recording_fact(recording, FACT_UNORDERED) != NULL;
    query->input_count++;
    query->classic_count += recording_fact(recording, FACT_CLASSIC_COLOUR) != NULL;
    bool is_threadless = recording_fact(recording, FACT_THREADLESS);
    while (query->stand_ins.count < profile->catalog->threads.count)
        ARRAY_PUSH(&query->stand_ins, is_threadless);
}

/* An event that never fired has no rows, and is known only from the facts. */
static void note_events(struct query *query, const struct attribution *attribution)
{
    struct profile *profile = query->profile;
    struct catalog *catalog = profile->catalog;
    AUTO_FREE char *names = string_copy(recording_fact(query->recording, FACT_EVENTS) ?: "");
    for (char *rest = names; rest && *rest && catalog->counters.count < MAX_COUNTERS;)
        catalog_add_counter(catalog, strsep(&rest, " "));
    ARRAY_EXTEND(&profile->recorded_events, catalog->counters.count);
    for (counter_id id = 0; id < catalog->counters.count; id++)
        event_count_add(&profile->recorded_events.items[id], attribution_recorded(attribution, id));
    query->with_event_count +=
        attribution_recorded(attribution, event_chosen_so_far(catalog, query->selection->event))
            .samples > 0;
}

struct error *query_end_input(struct query *query)
{
    CLEANUP(attribution_cleanup) struct attribution *attribution = TAKE(query->attribution);
    const struct recording *recording = query->recording;
    struct time_range range;
    TRY(attribution_finish(attribution, query_catalog(query)));
    TRY(selection_range(query->selection, recording, &range));
    if (query->view) {
        TRY(query->selection->view->finish(query->view, range));
        query->selection->view->destroy(TAKE(query->view));
    }
    TRY(tally_check(query->tally));

    struct profile *profile = query->profile;
    ARRAY_FOR_EACH (instance, &profile->analyses)
        if (instance->analysis->end_input)
            instance->analysis->end_input(instance->state, profile->catalog, range);
    struct totals_row whole = {recording->begin, excess(recording->end, recording->begin)};
    uint64_t window = clip_totals(&whole, range).span;
    if (whole.span > profile->duration) {
        profile->duration = whole.span;
        profile->notes.begin = whole.start;
    }
    uint64_t start = clip_totals(&whole, range).start;
    profile->window =
        greater(profile->window, window - recording_gap_time(recording, start, start + window));
    uint64_t window_utc = recording->start_utc + start;
    if (window && recording->start_utc &&
        (!profile->window_utc || window_utc < profile->window_utc))
        profile->window_utc = window_utc;
    merge_notes(&profile->notes, recording);
    annotations_note(recording, range, query->input_count == 0, &profile->notes);
    resolution_note(recording, range, &profile->notes);
    note_kind_of_input(query);
    note_events(query, attribution);
    completeness_note(profile, recording, query->selection, range,
                      tally_has_lost_rows(query->tally), tally_take_requests_end(query->tally));
    return NULL;
}

static struct ratio choose_ratio(const struct query *query, struct profile *profile)
{
    if (view_overlaps(profile->view))
        return (struct ratio){RATIO_NONE};
    if (!query->classic_count)
        return ratio_find(profile->catalog, recording_fact(&profile->notes, FACT_RATIO));
    if (query->classic_count == query->input_count)
        return ratio_find_classic(profile->catalog);
    recording_warn(&profile->notes, "colour",
                   "only some inputs are coloured by their share of cycles samples, so no ratio "
                   "is shown; read them apart to see it");
    return (struct ratio){RATIO_NONE};
}

struct profile *query_finish(struct query *query)
{
    struct profile *profile = TAKE(query->profile);
    profile->ratio = choose_ratio(query, profile);
    tally_fill(query->tally, profile);
    for (thread_id id = 0; id < query->stand_ins.count; id++)
        profile->threads.items[id].is_placeholder = query->stand_ins.items[id];
    ARRAY_FOR_EACH (instance, &profile->analyses)
        if (instance->analysis->finish)
            instance->analysis->finish(instance->state, profile);
    counter_id event = event_chosen_so_far(profile->catalog, query->selection->event);
    if (event && query->with_event_count && query->with_event_count < query->input_count)
        recording_warn(&profile->notes, "event", "%s has samples in only %zu of the %zu inputs",
                       catalog_counter_name(profile->catalog, event), query->with_event_count,
                       query->input_count);
    return event ? profile_weigh(profile, event) : profile;
}

struct error *query_check_event(struct query *query)
{
    if (!query->selection->event)
        return NULL;
    struct profile *profile = query->profile;
    /* This names the ratio's events, even those that never fired. */
    profile->ratio = choose_ratio(query, profile);
    counter_id event;
    TRY(event_choose(profile->catalog, query->selection->event, &event));
    struct event_count all = profile_recorded(profile, event);
    if (all.count || !all.samples)
        return NULL;
    return error_new(ERROR_FAILED,
                     "the input does not say how many %s its samples stand for; leave out --event, "
                     "or read the perf.data itself",
                     catalog_counter_name(profile->catalog, event));
}

void query_free(struct query *query)
{
    if (!query)
        return;
    thread_gc_free(query->thread_gc);
    attribution_free(query->attribution);
    if (query->view)
        query->selection->view->destroy(query->view);
    fan_out_free(&query->consumers);
    tally_free(query->tally);
    profile_free(query->profile);
    ARRAY_FREE(&query->stand_ins);
    free(query);
}
