/* The first sections of a report with --event: the event's totals and rates, and its threads. */
#include <math.h>

#include "analysis/summary/ranking.h"
#include "parts.h"
#include "phrases.h"

/* With fewer, a share is often off by a fifth of itself or more. */
#define FEW_SAMPLES 100

/* In the profile's unit. Each is NAN where it cannot be told. */
struct rates {
    double per_second, per_operation;
};

static struct rates rates_of(const struct analysis *analysis, uint64_t weight)
{
    const struct profile *profile = analysis->profile;
    double amount = (double)weight / (double)profile_unit_size(profile);
    return (struct rates){
        profile_has_rates(profile) ? amount * SECOND / (double)profile->window : NAN,
        analysis->operations > 0 ? amount / analysis->operations : NAN,
    };
}

static void add_rate(struct document *document, struct buffer *sentence,
                     const struct profile *profile, double rate, const char *per)
{
    if (isnan(rate))
        return;
    AUTO_FREE char *label = string_format("%s per %s", unit_of(profile), per);
    document_add_key_figure(document, figure_decimal(rate).text, label);
    buffer_printf(sentence, ", %s%s per %s", figure_decimal(rate).text,
                  profile->is_untimed ? "" : " ms", per);
}

void add_event_findings(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint64_t total = time_sum(profile->time);
    struct event_count all = profile->events[profile->event];
    struct rates rates = rates_of(analysis, total);
    AUTO_FREE char *label =
        string_format("%s%s", profile->is_untimed ? "" : "ms of ", measure_of(profile));
    CLEANUP(buffer_free) struct buffer text = {0};
    document_add_key_figure(document, figure_amount(profile, total).text, label);
    buffer_printf(&text, "The %s has %s %s", profile->left_out ? "selection" : "recording",
                  figure_amount(profile, total).text, label);
    add_rate(document, &text, profile, rates.per_second, "second");
    add_rate(document, &text, profile, rates.per_operation, "operation");
    document_add_finding(document, "event", "%s.", buffer_text(&text));
    add_cpu_finding(document, analysis);
    if (all.samples < FEW_SAMPLES && all.count > all.samples)
        document_add_finding(document, "event",
                             "These figures are rough: they rest on %s sample%s.",
                             figure_count(all.samples).text, all.samples == 1 ? "" : "s");
    if (is_worth_naming(profile->unattributed, total))
        document_add_finding(document, "event",
                             "For %s of the count there is no stack, so no function is named.",
                             figure_share(share_of(profile->unattributed, total)).text);
}

static void add_amount_columns(struct section *section, const struct profile *profile)
{
    section_add_column(section, COLUMN_NUMBER, "%s", unit_of(profile));
    section_add_column(section, COLUMN_NUMBER, "per second");
    section_add_column(section, COLUMN_NUMBER, "per operation");
}

static void add_amounts(struct section *section, const struct analysis *analysis, uint64_t weight)
{
    struct rates rates = rates_of(analysis, weight);
    section_add_amount(section, analysis->profile, weight);
    add_decimal(section, rates.per_second);
    add_decimal(section, rates.per_operation);
}

void add_event_totals(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    struct event_count all = profile->events[profile->event];
    AUTO_FREE char *heading = string_format("%s: in all", measure_of(profile));
    struct section *section = document_add_section(document, "event", heading);
    add_amount_columns(section, profile);
    section_add_column(section, COLUMN_NUMBER, "samples");
    add_amounts(section, analysis, all.count);
    section_add_count(section, all.samples);
    if (all.samples && all.count > all.samples)
        section_add_note(section, "A sample stands for %s on average.",
                         figure_weight(profile, all.count / all.samples).text);
    if (!profile->timed->is_untimed)
        section_add_note(section, "Time, waits and capacity are in the report without --event.");
}

void add_event_threads(struct document *document, const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    thread_ranking threads = rank_threads(profile);
    if (!threads.count)
        return;
    struct section *section = document_add_section(document, "threads", "Threads");
    section_add_column(section, COLUMN_LABEL, "thread");
    section_add_column(section, COLUMN_NUMBER, "pid");
    section_add_column(section, COLUMN_NUMBER, "tid");
    add_amount_columns(section, profile);
    section_add_column(section, COLUMN_NUMBER, "share");
    for (size_t i = 0; i < threads.count && i < LISTED_THREADS; i++) {
        const struct profile_thread *thread = &threads.items[i];
        section_add_text(section, "%s", profile_text(profile, thread->comm));
        add_task_number(section, profile, thread->pid);
        add_task_number(section, profile, thread->tid);
        add_amounts(section, analysis, time_sum(thread->time));
        section_add_share(section, time_sum(thread->time), time_sum(profile->time),
                          colour_of_state(STATE_RUNNING));
    }
    size_t unlisted = excess(threads.count, LISTED_THREADS) + profile->threads_merged;
    if (unlisted)
        section_add_note(section, "%zu more have less; -f json lists them all.", unlisted);
    ARRAY_FREE(&threads);
}
