#include "day_parts.h"

#include <math.h>

#include "phrases.h"

#define LISTED_DAYS 35
#define NOTABLE_COST_CHANGE 1.1

static struct figure figure_day(uint32_t number)
{
    struct figure date = figure_date(number * DAY);
    date.text[strlen("2025-03-01")] = 0;
    return date;
}

static struct figure figure_time_of_day(uint64_t utc)
{
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%02lu:%02lu", utc % DAY / HOUR,
             utc % HOUR / MINUTE);
    return figure;
}

static char *phrase_growth(const struct days *days)
{
    const struct forecast *forecast = &days->forecast;
    struct figure limit = figure_decimal(days->cores_limit);
    struct buffer text = {0};
    buffer_printf(&text, "The daily peak grows by %s cores a week",
                  figure_decimal(7 * days->trend.slope).text);
    if (forecast->kind == FORECAST_NO_LIMIT && forecast->earliest)
        buffer_printf(&text,
                      ". The headroom is known only within bounds, so there is no date, but at "
                      "that rate it lasts at least until %s.",
                      figure_day(forecast->earliest).text);
    else if (forecast->kind == FORECAST_NO_LIMIT)
        buffer_append_text(&text, ". The headroom is not known, so neither is when it runs out.");
    else if (forecast->kind == FORECAST_REACHED)
        buffer_printf(&text, ", and has already reached the limit of about %s cores.", limit.text);
    else if (forecast->kind == FORECAST_DISTANT)
        buffer_printf(&text,
                      ". At that rate it stays under the limit of about %s cores until after %s, "
                      "which is as far as %zu days can tell.",
                      limit.text, figure_day(forecast->horizon).text, days->whole_count);
    else
        buffer_printf(
            &text, ". At that rate headroom runs out, at about %s cores, around %s (%s %s%s%s).",
            limit.text, figure_day(forecast->day).text, forecast->latest ? "between" : "not before",
            figure_day(forecast->earliest).text, forecast->latest ? " and " : "",
            forecast->latest ? figure_day(forecast->latest).text : "");
    return buffer_text(&text);
}

/* The caller frees it. */
static char *phrase_trend(const struct days *days)
{
    const struct trend *trend = &days->trend;
    switch (trend->kind) {
    case TREND_TOO_SHORT:
        return string_format("There is no trend yet: it takes %d whole days to tell growth from a "
                             "weekly cycle, and this has %zu.",
                             TREND_LEAST_DAYS, days->whole_count);
    case TREND_UNCLEAR:
        return string_format("The daily peak shows no growth beyond its scatter and its weekly "
                             "cycle in %zu whole days, so there is no date at which headroom runs "
                             "out.",
                             days->whole_count);
    case TREND_STEP:
        return string_format("The daily peak %s at once, around %s, and not steadily, so there is "
                             "no date at which headroom runs out; for the trend since, give --from "
                             "%sT00:00Z.",
                             trend->slope > 0 ? "rose" : "fell", figure_day(trend->step_day).text,
                             figure_day(trend->step_day).text);
    case TREND_FALLING:
        return string_format("The daily peak falls by %s cores a week, so headroom is not running "
                             "out.",
                             figure_decimal(-7 * trend->slope).text);
    default:
        return phrase_growth(days);
    }
}

static void add_cost_finding(struct document *document, const struct days *days)
{
    const struct day *first = NULL, *last = NULL;
    ARRAY_FOR_EACH (day, &days->days) {
        last = day->is_whole && day->cpu_ms > 0 ? day : last;
        first = first ?: last;
    }
    if (first && fabs(log(last->cpu_ms / first->cpu_ms)) > log(NOTABLE_COST_CHANGE))
        document_add_finding(document, "daily_costs",
                             "A request cost %s ms of CPU time on %s, and %s ms on %s.",
                             figure_decimal(first->cpu_ms).text, figure_day(first->number).text,
                             figure_decimal(last->cpu_ms).text, figure_day(last->number).text);
}

void add_day_findings(struct document *document, const struct analysis *analysis)
{
    const struct days *days = &analysis->days;
    const struct day *busiest = NULL;
    ARRAY_FOR_EACH (day, &days->days)
        if (day->cores_peak > (busiest ? busiest->cores_peak : 0))
            busiest = day;
    if (!busiest)
        return;
    document_add_finding(
        document, "daily_peaks", "Its busiest %s began on %s at %s UTC, and took %s cores%s.",
        figure_period(days->period).text, figure_day(busiest->number).text,
        figure_time_of_day(busiest->peak_utc).text, figure_decimal(busiest->cores_peak).text,
        busiest->cores_peak * SATURATED_FACTOR > days->cores_limit
            ? ", which left next to no headroom"
            : "");
    AUTO_FREE char *trend = phrase_trend(days);
    document_add_finding(document, "daily_peaks", "%s", trend);
    if (days->forecast.kind == FORECAST_DATE)
        document_add_key_figure(document, figure_day(days->forecast.day).text, "headroom runs out");
    add_cost_finding(document, days);
}

/* The latest ones. */
static const struct day *first_listed(struct section *section, const struct days *days)
{
    if (days->days.count > LISTED_DAYS)
        section_add_note(section, "These are the last %d days; -f json has all %zu.", LISTED_DAYS,
                         days->days.count);
    return days->days.items + excess(days->days.count, LISTED_DAYS);
}

static void add_day_name(struct section *section, const struct day *day)
{
    static const char *const names[] = {"Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"};
    section_add_text(section, "%s %s", names[day->number % 7], figure_day(day->number).text);
}

static void chart_peaks(struct chart *chart, const struct days *days)
{
    *chart = (struct chart){
        string_format("cores, in each day's busiest %s", figure_period(days->period).text),
        (double)DAY / SECOND, .start_utc = days->days.items->number * DAY,
        .limit = days->cores_limit};
    ARRAY_FOR_EACH (day, &days->days)
        ARRAY_PUSH(&chart->values, day->cores_peak);
    if (isfinite(chart->limit))
        chart->limit_label =
            string_format("no headroom at about %s", figure_decimal(chart->limit).text);
}

void add_daily_peaks(struct document *document, const struct analysis *analysis)
{
    const struct days *days = &analysis->days;
    if (!days->days.count || !analysis->profile->time[STATE_RUNNING])
        return;
    struct section *section = document_add_section(document, "daily_peaks", "Day by day");
    section_introduce(section, "A day's peak is its busiest %s. Days and times are in UTC.",
                      figure_period(days->period).text);
    chart_peaks(&section->chart, days);
    section_add_column(section, COLUMN_LABEL, "day");
    static const char *const numbers[] = {"hours recorded", "mean cores", "peak cores", "peak at",
                                          "headroom then"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        section_add_column(section, COLUMN_NUMBER, "%s", numbers[i]);
    const struct day *end = days->days.items + days->days.count;
    for (const struct day *day = first_listed(section, days); day < end; day++) {
        add_day_name(section, day);
        add_decimal(section, (double)day->recorded / HOUR);
        add_decimal(section, day->cores_mean);
        add_decimal(section, day->cores_peak);
        section_add_text(section, "%s",
                         day->peak_utc ? figure_time_of_day(day->peak_utc).text : "");
        double factor = fmax(1, days->cores_limit / day->cores_peak);
        if (isfinite(days->cores_limit / day->cores_peak))
            section_add_number(section, factor, figure_rough(factor));
        else
            section_add_blank(section);
    }
    if (days->forecast.kind == FORECAST_DATE)
        section_add_note(section, "The date is that of the busiest day of the week, if growth goes "
                                  "on in a straight line and the limit stays as it is.");
}

void add_daily_costs(struct document *document, const struct analysis *analysis)
{
    const struct days *days = &analysis->days;
    if (!days->days.count || isnan(days->days.items->requests))
        return;
    struct section *section =
        document_add_section(document, "daily_costs", "Cost of a request, over time");
    section->chart =
        (struct chart){string_copy("ms of CPU time a request"), (double)days->period / SECOND,
                       .start_utc = days->first_utc, .limit = NAN};
    ARRAY_FOR_EACH (cost, &days->cpu_ms)
        ARRAY_PUSH(&section->chart.values, *cost);
    section_add_column(section, COLUMN_LABEL, "day");
    section_add_column(section, COLUMN_NUMBER, "requests");
    section_add_column(section, COLUMN_NUMBER, "a second");
    section_add_column(section, COLUMN_NUMBER, "CPU ms each");
    const struct day *end = days->days.items + days->days.count;
    for (const struct day *day = first_listed(section, days); day < end; day++) {
        if (isnan(day->cores_mean))
            continue;
        add_day_name(section, day);
        section_add_count(section, (uint64_t)round(fmin(fmax(0, day->requests), 1e18)));
        add_decimal(section, day->requests * SECOND / (double)day->recorded);
        add_decimal(section, day->cpu_ms);
    }
}

static json_object *day_json(const struct day *day)
{
    json_object *json = json_new_object();
    json_set(json, "date", json_text(figure_day(day->number).text));
    json_set(json, "recorded_ms", json_rounded(to_milliseconds(day->recorded), "%.0f"));
    json_set(json, "whole", json_flag(day->is_whole));
    json_set(json, "cores_mean", json_number(day->cores_mean));
    json_set(json, "cores_peak", json_number(day->cores_peak));
    json_set(json, "peak_utc",
             json_text(day->peak_utc ? figure_iso_date(day->peak_utc).text : NULL));
    json_set(json, "requests", json_rounded(day->requests, "%.0f"));
    json_set(json, "cpu_ms", json_number(day->cpu_ms));
    return json;
}

static json_object *date_json(uint32_t day)
{
    return json_text(day ? figure_day(day).text : NULL);
}

json_object *days_json(const struct analysis *analysis)
{
    static const char *const kinds[] = {"too short", "none", "step", "falling", "rising"};
    const struct days *days = &analysis->days;
    if (!days->days.count)
        return NULL;
    json_object *json = json_new_object(), *list = json_set_array(json, "days");
    ARRAY_FOR_EACH (day, &days->days)
        json_push_row(list, day_json(day));
    json_set(json, "peak_ms", json_number(to_milliseconds(days->period)));
    json_set(json, "cores_limit", json_number(days->cores_limit));
    json_set(json, "trend", json_text(kinds[days->trend.kind]));
    json_set(json, "cores_per_day", json_number(days->trend.slope));
    json_set(json, "cores_per_day_range",
             json_range(days->trend.slope_low, days->trend.slope_high));
    json_set(json, "runs_out", date_json(days->forecast.day));
    json_object *range = json_set_array(json, "runs_out_range");
    json_push(range, date_json(days->forecast.earliest));
    json_push(range, date_json(days->forecast.latest));
    AUTO_FREE char *why = days->forecast.kind == FORECAST_DATE ? NULL : phrase_trend(days);
    json_set(json, "why_no_date", json_text(why));
    return json;
}
