#include "wording.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analysis/summary/ranking.h"
#include "base/text.h"

#define LONGEST_UNIT 96

struct figure figure_count(uint64_t count)
{
    struct figure figure = {0};
    char digits[24], *at = figure.text;
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return figure;
}

struct figure figure_ms(uint64_t nanoseconds)
{
    double ms = to_milliseconds(nanoseconds);
    if (ms >= 999.95 || !nanoseconds)
        return figure_count((uint64_t)round(ms));
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%.*f", ms >= 10 ? 1 : ms >= 1 ? 2 : 3, ms);
    return figure;
}

struct figure figure_amount(const struct profile *profile, uint64_t weight)
{
    if (!profile->is_untimed)
        return figure_ms(weight);
    if (profile->event)
        return figure_count(weight);
    struct figure figure = figure_count(weight / UNTIMED_SAMPLE_WEIGHT);
    char *end = figure.text + strlen(figure.text);
    if (weight % UNTIMED_SAMPLE_WEIGHT)
        *end++ = '.';
    for (uint64_t rest = weight % UNTIMED_SAMPLE_WEIGHT; rest;
         rest = rest * 10 % UNTIMED_SAMPLE_WEIGHT)
        *end++ = (char)('0' + rest * 10 / UNTIMED_SAMPLE_WEIGHT);
    return figure;
}

const char *unit_of(const struct profile *profile)
{
    return profile->is_untimed ? measure_of(profile) : "ms";
}

const char *measure_of(const struct profile *profile)
{
    return profile_event_name(profile)
               ?: profile->is_untimed ? "samples"
              : profile->view         ? profile->view->time_name
                                      : "time";
}

const char *whole_of(const struct profile *profile)
{
    return profile->is_untimed ? "samples"
           : profile->view     ? profile->view->time_name
                               : "threads' time";
}

struct figure figure_weight(const struct profile *profile, uint64_t weight)
{

    bool is_one_sample = profile->is_untimed && !profile->event && weight == UNTIMED_SAMPLE_WEIGHT;
    const char *unit = is_one_sample ? "sample" : unit_of(profile);
    /* A name too long for a figure is cut between characters. */
    int length = (int)strnlen(unit, LONGEST_UNIT);
    while ((unit[length] & 0xc0) == 0x80)
        length--;
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%.30s %.*s", figure_amount(profile, weight).text,
             length, unit);
    return figure;
}

struct figure figure_percent(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100 * (double)part / (double)whole : 0;
    if (part && percent < 0.05)
        return (struct figure){"<0.1%"};
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%.1f%%", percent);
    return figure;
}

struct figure figure_ratio(double ratio)
{
    if (isinf(ratio))
        return (struct figure){"unbounded"};
    if (ratio >= 99.95 && ratio < 1e9)
        return figure_count((uint64_t)round(ratio));
    struct figure figure = {"0"};
    if (ratio > 0)
        snprintf(figure.text, sizeof(figure.text), "%#.3g", ratio);
    return figure;
}

struct figure figure_estimate(const struct ratio *ratio, const struct ratio_counts *counts)
{
    double value = ratio_estimate(ratio, counts);
    if (isnan(value))
        return (struct figure){"too few samples"};
    struct ratio_range range = ratio_range(counts);
    struct figure figure;
    if (isnan(range.low))
        snprintf(figure.text, sizeof(figure.text), "%.12s (one event has no samples)",
                 figure_ratio(value).text);
    else
        snprintf(figure.text, sizeof(figure.text), "%.12s (%d%% range %.12s to %.12s)",
                 figure_ratio(value).text, RATIO_CONFIDENCE_PERCENT, figure_ratio(range.low).text,
                 figure_ratio(range.high).text);
    return figure;
}

char *phrase_ratio_name(const struct profile *profile)
{
    if (profile->ratio.kind == RATIO_CLASSIC)
        return string_copy("share of cycles samples over share of clock samples");
    if (profile->ratio.kind != RATIO_CHOSEN)
        return string_copy("CPI");
    return string_format("%s per %s",
                         catalog_counter_name(profile->catalog, profile->ratio.dividend),
                         catalog_counter_name(profile->catalog, profile->ratio.divisor));
}

static void append_long_time(struct buffer *text, uint64_t time)
{
    if (time >= 2 * DAY)
        buffer_printf(text, "%.2f days", (double)time / DAY);
    else if (time >= 2 * HOUR)
        buffer_printf(text, "%.2f h", (double)time / HOUR);
    else
        buffer_printf(text, "%.2f s", (double)time / SECOND);
}

static void append_duration(struct buffer *text, const struct profile *profile)
{
    /* In a profile that is not weighed by time, a figure in ms would be taken for a weight. */
    if (profile->is_untimed || profile->event || profile->view) {
        buffer_append_text(text, " in ");
        if (profile->window < profile->duration)
            buffer_printf(text, "%.3f s of ", to_milliseconds(profile->window) / 1000);
        buffer_printf(text, "%.3f s", to_milliseconds(profile->duration) / 1000);
        return;
    }
    if (profile->duration >= 2 * HOUR) {
        if (profile->window < profile->duration) {
            append_long_time(text, profile->window);
            buffer_append_text(text, " of ");
        }
        append_long_time(text, profile->duration);
        return;
    }
    if (profile->window < profile->duration)
        buffer_printf(text, "%s ms of ", figure_ms(profile->window).text);
    if (profile->duration < SECOND)
        buffer_printf(text, "%s ms", figure_ms(profile->duration).text);
    else
        buffer_printf(text, "%.2f s", to_milliseconds(profile->duration) / 1000);
}

/* [unknown] and swapper, which take the events that no thread of the target can be given. */
static bool only_holds_counts(const struct profile_thread *thread)
{
    return !thread->tid && !thread->observed;
}

char *phrase_extent(const struct profile *profile)
{
    struct buffer text = {0};
    if (profile->is_untimed || profile->is_unordered || profile->event || profile->view)
        buffer_append_text(&text, figure_weight(profile, time_sum(profile->time)).text);
    if ((profile->event || profile->view) && !profile->is_untimed)
        buffer_printf(&text, " of %s", measure_of(profile));
    uint64_t least;
    if (text_to_number(recording_fact(&profile->notes, FACT_LEAST_LATENCY) ?: "", &least))
        buffer_printf(&text, " (requests of %s ms or more)", figure_ms(least).text);
    if (profile->is_unordered)
        buffer_append_text(&text, " in all");
    else
        append_duration(&text, profile);
    uint64_t hosts;
    if (text_to_number(recording_fact(&profile->notes, FACT_HOSTS) ?: "", &hosts)) {
        buffer_printf(&text, ", %s host%s", figure_count(hosts).text, hosts == 1 ? "" : "s");
        return buffer_text(&text);
    }
    size_t threads = profile->threads_met;
    thread_ranking ranking = threads ? (thread_ranking){0} : rank_threads(profile);
    ARRAY_FOR_EACH (thread, &ranking)
        threads += !only_holds_counts(thread);
    ARRAY_FREE(&ranking);
    threads += profile->threads_merged;
    if (!recording_fact(&profile->notes, FACT_THREADLESS))
        buffer_printf(&text, ", %s%s thread%s", profile->may_have_more_threads ? "at least " : "",
                      figure_count(threads).text, threads == 1 ? "" : "s");
    return buffer_text(&text);
}

char *phrase_left_out(const struct profile *profile)
{
    if (!profile->left_out)
        return NULL;
    uint64_t recorded = profile->left_out + time_sum(profile->time);
    return string_format(
        "the selection left out %s of %s (%s)", figure_weight(profile, profile->left_out).text,
        figure_weight(profile, recorded).text, figure_percent(profile->left_out, recorded).text);
}

char *phrase_overhead(const struct profile *profile)
{
    double percent;
    uint64_t clock_hz, asked;
    if (!recording_overhead(&profile->notes, &percent, &clock_hz))
        return NULL;
    struct buffer text = {0};
    buffer_printf(&text, "Overhead: %.*f%%, with the clock at %s Hz", percent < 1 ? 2 : 1, percent,
                  figure_count(clock_hz).text);
    if (text_to_number(recording_fact(&profile->notes, FACT_FREQUENCY) ?: "", &asked) &&
        clock_hz < asked)
        buffer_printf(&text, " in the end, down from %s", figure_count(asked).text);
    buffer_append_text(&text, ".");
    return buffer_text(&text);
}

char *phrase_trigger(const struct profile *profile)
{
    const char *trigger = recording_fact(&profile->notes, FACT_TRIGGER);
    return trigger ? string_format("Triggered by %s", trigger) : NULL;
}

const char *phrase_target(const struct profile *profile)
{
    const char *target = recording_fact(&profile->notes, FACT_TARGET);
    return target ? target : "latmap recording";
}

/* By a UTF-8 byte. From U+3000 on, most characters are twice as wide. */
static size_t columns_of(char byte)
{
    unsigned char value = (unsigned char)byte;
    return (value & 0xc0) == 0x80 ? 0 : value >= 0xe3 ? 2 : 1;
}

size_t text_columns(const char *text)
{
    size_t columns = 0;
    while (*text)
        columns += columns_of(*text++);
    return columns;
}

void append_fitted(struct buffer *into, const char *text, size_t columns)
{
    if (text_columns(text) <= columns) {
        buffer_append_text(into, text);
        return;
    }
    size_t length = 0;
    for (size_t used = strlen(".."); (used += columns_of(text[length])) <= columns;)
        length++;
    buffer_append(into, text, length);
    buffer_append_text(into, "..");
}

char *phrase_no_cpi(const struct profile *profile)
{
    const char *reason = recording_fact(&profile->notes, FACT_NO_CPI);
    if (!reason || view_overlaps(profile->view))
        return NULL;
    return string_format("No CPI: %.*s; see 'latmap doctor'.", (int)strcspn(reason, ";"), reason);
}
