/* The requests' rate and latency, what makes the tail, and the slowest of them. */
#include <math.h>

#include "parts.h"
#include "phrases.h"
#include "request_phrases.h"

#define LISTED_SLOWEST 5

static struct figure figure_percentile(const struct listener_sums *listener, double share)
{
    return figure_ms(latency_percentile(&listener->latencies, share));
}

char *phrase_listener(const struct analysis *analysis, const struct listener_sums *listener)
{
    struct buffer text = {0};
    if (listener == &analysis->requests->all)
        buffer_printf(&text, "%s listeners",
                      figure_count(analysis->requests->listeners.count).text);
    else
        append_name(&text, analysis->profile, listener->address);
    uint64_t count = listener->latencies.count;
    double rate = requests_per_second(analysis, count);
    buffer_printf(&text, " answered %s request%s", figure_count(count).text, count == 1 ? "" : "s");
    if (!isnan(rate))
        buffer_printf(&text, ", %s a second", figure_decimal(rate).text);
    buffer_printf(&text, ": p50 %s ms, p99 %s ms", figure_percentile(listener, 0.5).text,
                  figure_percentile(listener, 0.99).text);
    return buffer_text(&text);
}

const struct listener_sums *leading_listener(const struct analysis *analysis)
{
    const struct request_sums *sums = analysis->requests;
    /* In a fleet, the busiest may be on hosts that the rest of the headline is not about. */
    bool is_mixed =
        recording_fact(&analysis->profile->notes, FACT_HOSTS) && sums->listeners.count > 1;
    return is_mixed ? &sums->all : sums->listeners.items;
}

void add_request_findings(struct document *document, const struct analysis *analysis)
{
    const struct request_sums *sums = analysis->requests;
    if (!sums)
        return;
    /* The headline has the busiest. */
    for (uint32_t i = leading_listener(analysis) != &sums->all;
         i < lesser(sums->listeners.count, NAMED_IN_A_SENTENCE); i++) {
        AUTO_FREE char *listener = phrase_listener(analysis, &sums->listeners.items[i]);
        if (sums->listeners.items[i].latencies.count)
            document_add_finding(document, "requests", "%s.", listener);
    }
    if (analysis->tail.share) {
        AUTO_FREE char *tail = phrase_tail(analysis->profile, &analysis->tail);
        document_add_finding(document, "tail", "%s", tail);
    }
    AUTO_FREE char *untimed = phrase_untimed(&sums->all);
    if (untimed)
        document_add_finding(document, "requests", "%s", untimed);
    if (!sums->all.latencies.count)
        return;
    document_add_key_figure(
        document, figure_decimal(requests_per_second(analysis, sums->all.latencies.count)).text,
        "requests a second");
    document_add_key_figure(document, figure_percentile(&sums->all, 0.99).text, "ms at p99");
}

static void add_ms(struct section *section, double nanoseconds)
{
    section_add_number(section, nanoseconds / MILLISECOND,
                       figure_ms((uint64_t)llround(nanoseconds)));
}

static void add_listener(struct section *section, const struct analysis *analysis,
                         const struct listener_sums *listener)
{
    static const double shares[] = {0.5, 0.9, 0.99, 1};
    uint64_t count = listener->latencies.count;
    section_add_count(section, count);
    add_decimal(section, requests_per_second(analysis, count));
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        if (count)
            add_ms(section, (double)latency_percentile(&listener->latencies, shares[i]));
        else
            section_add_blank(section);
    if (analysis->requests->all.untimed_connections)
        section_add_count(section, listener->untimed_connections);
    else
        section_add_blank(section);
    section_add_text(section, "%s", profile_text(analysis->profile, listener->address));
}

void add_requests(struct document *document, const struct analysis *analysis)
{
    static const char *const headings[] = {
        "requests", "a second", "p50 ms", "p90 ms", "p99 ms", "max ms", "untimed connections"};
    const struct request_sums *sums = analysis->requests;
    if (!sums)
        return;
    struct section *section = document_add_section(document, "requests", "Requests");
    section_introduce(section, "From the arrival of a request to the last send of its reply. A "
                               "client also sees the network, and its own delays.");
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        section_add_column(section, COLUMN_NUMBER, "%s", headings[i]);
    section_add_column(section, COLUMN_CODE, "listener");
    for (uint32_t i = 0; i < lesser(sums->listeners.count, LISTED_ROWS); i++)
        add_listener(section, analysis, &sums->listeners.items[i]);
    if (sums->listeners.count > LISTED_ROWS)
        section_add_note(section, "report -f json lists all %s listeners.",
                         figure_count(sums->listeners.count).text);
    section_add_note(
        section, "Commands that are sent in one write and answered in one count as one request.");
    AUTO_FREE char *sampled = phrase_sampled(&sums->all);
    if (sampled)
        section_add_note(section, "%s", sampled);
}

static void add_cause_columns(struct section *section, const char *heading)
{
    section_add_column(section, COLUMN_CODE, "%s", heading);
    section_add_column(section, COLUMN_CODE, "state");
}

static void add_cause(struct section *section, const struct profile *profile,
                      const struct tail_cause *cause)
{
    CLEANUP(buffer_free) struct buffer place = {0};
    CLEANUP(buffer_free) struct buffer state = {0};
    append_cause_place(&place, profile, cause);
    append_cause_state(&state, profile, cause);
    section_add_text(section, "%s", buffer_text(&place));
    section_add_text(section, "%s", buffer_text(&state));
}

static void add_tail_times(struct section *section, const struct tail *tail, double slow,
                           double typical, enum state state)
{
    add_ms(section, slow);
    section_add_share(section, (uint64_t)slow, (uint64_t)tail->slow, colour_of_state(state));
    add_ms(section, typical);
}

void add_tail(struct document *document, const struct analysis *analysis)
{
    const struct tail *tail = &analysis->tail;
    if (!tail->cause_count)
        return;
    struct section *section = document_add_section(document, "tail", "What makes the tail");
    section_introduce(section, "The mean of the slowest %s beside that of the middle half.",
                      tail->share > 0.01 ? "request" : "1%");
    section_add_column(section, COLUMN_NUMBER, "slow ms");
    section_add_column(section, COLUMN_NUMBER, "share");
    section_add_column(section, COLUMN_NUMBER, "typical ms");
    section_add_column(section, COLUMN_NUMBER, "queued ms");
    add_cause_columns(section, "in or behind");
    double slow = tail->slow, typical = tail->typical;
    for (const struct tail_cause *cause = tail->causes; cause < tail->causes + tail->cause_count;
         cause++) {
        add_tail_times(section, tail, cause->slow, cause->typical, cause->state);
        add_ms(section, cause->queued);
        add_cause(section, analysis->profile, cause);
        slow -= cause->slow;
        typical -= cause->typical;
    }
    add_tail_times(section, tail, fmax(slow, 0), fmax(typical, 0), STATE_UNKNOWN);
    section_add_blank(section);
    section_add_text(section, "all else");
    section_add_blank(section);
    section_add_note(section, "Queued is the part of a slow request's time before a thread took "
                              "it. render --slower-than p99 draws their stacks.");
}

void add_slowest(struct document *document, const struct analysis *analysis)
{
    const struct request_sums *sums = analysis->requests;
    if (!sums || !sums->slowest.count)
        return;
    struct section *section = document_add_section(document, "slowest", "The slowest requests");
    section_add_column(section, COLUMN_NUMBER, "ms");
    section_add_column(section, COLUMN_NUMBER, "queued ms");
    section_add_column(section, COLUMN_NUMBER, "input");
    section_add_column(section, COLUMN_NUMBER, "at second");
    section_add_column(section, COLUMN_NUMBER, "tid");
    add_cause_columns(section, "most in or behind");
    for (size_t i = 0; i < lesser(sums->slowest.count, LISTED_SLOWEST); i++) {
        const struct slow_request *request = &sums->slowest.items[i];
        struct tail_cause cause = explain_request(analysis->profile, request);
        double second = (double)request->start / SECOND;
        add_ms(section, (double)request->latency);
        add_ms(section, (double)request->queued);
        if (has_several_inputs(analysis))
            add_identifier(section, request->input + 1);
        else
            section_add_blank(section);
        section_add_text(section, "%.3f", second)->value = second;
        add_task_number(section, analysis->profile, request->tid);
        add_cause(section, analysis->profile, &cause);
    }
}
