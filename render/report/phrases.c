#include "phrases.h"

#include <math.h>

#include "base/units.h"

#define NAME_COLUMNS 48
#define LARGEST_COUNT 1e18

struct figure figure_decimal(double value)
{
    if (!isfinite(value))
        return (struct figure){"unknown"};
    if (value > 0 && value < 0.0001)
        return (struct figure){"<0.0001"};
    if (value >= 99.95 && value < LARGEST_COUNT)
        return figure_count((uint64_t)round(value));
    struct figure figure = {"0"};
    int decimals = value >= 9.995 ? 1 : value >= 0.0995 ? 2 : value >= 0.00995 ? 3 : 4;
    if (value > 0)
        snprintf(figure.text, sizeof(figure.text), value < LARGEST_COUNT ? "%.*f" : "%.*e",
                 decimals, value);
    return figure;
}

struct figure figure_setting(double value)
{
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%.4g", value);
    return figure;
}

struct figure figure_rough(double value)
{
    if (!(value >= 1 && value < LARGEST_COUNT))
        return figure_decimal(value);
    if (value >= 9.95) {
        double unit = pow(10, fmax(floor(log10(value)) - 1, 0));
        return figure_count((uint64_t)(round(value / unit) * unit));
    }
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%.1f", value);
    return figure;
}

struct figure figure_share(double share)
{
    if (share > 0 && share < 0.005)
        return (struct figure){"under 1%"};
    struct figure figure;
    snprintf(figure.text, sizeof(figure.text), "%.0f%%", 100 * share);
    return figure;
}

struct figure figure_date(uint64_t utc)
{
    struct figure figure = {0};
    time_t seconds = (time_t)(utc / SECOND);
    struct tm calendar;
    if (gmtime_r(&seconds, &calendar))
        strftime(figure.text, sizeof(figure.text), "%F %T", &calendar);
    return figure;
}

struct figure figure_iso_date(uint64_t utc)
{
    struct figure date = figure_date(utc), iso;
    snprintf(iso.text, sizeof(iso.text), "%.10sT%.8sZ", date.text,
             date.text + strlen("2025-03-01 "));
    return iso;
}

struct figure figure_period(uint64_t length)
{
    uint64_t unit = length >= DAY      ? DAY
                    : length >= HOUR   ? HOUR
                    : length >= MINUTE ? MINUTE
                                       : SECOND;
    const char *name = unit == DAY      ? "day"
                       : unit == HOUR   ? "hour"
                       : unit == MINUTE ? "minute"
                                        : "second";
    struct figure figure;
    if (length == unit)
        snprintf(figure.text, sizeof(figure.text), "%s", name);
    else
        snprintf(figure.text, sizeof(figure.text), "%.3g %ss", (double)length / (double)unit, name);
    return figure;
}

const char *list_joint(size_t index, size_t count)
{
    return !index ? "" : index + 1 < count ? ", " : " and ";
}

struct cell *add_decimal(struct section *section, double value)
{
    return isfinite(value) ? section_add_number(section, value, figure_decimal(value))
                           : section_add_blank(section);
}

void append_name(struct buffer *into, const struct profile *profile, string_id name)
{
    append_fitted(into, name ? profile_text(profile, name) : "[unnamed]", NAME_COLUMNS);
}

void append_stack(struct buffer *into, const struct profile *profile, path_id path, size_t columns)
{
    name_list names = {0};
    paths_names(&profile->paths, path, &names);
    size_t first = names.count;
    for (size_t used = strlen(".."); first; first--) {
        size_t width = text_columns(profile_text(profile, names.items[first - 1]));
        used += strlen(" > ") + (width < NAME_COLUMNS ? width : NAME_COLUMNS);
        if (used > columns && first < names.count)
            break;
    }
    buffer_append_text(into, first ? ".." : "");
    for (size_t i = first; i < names.count; i++) {
        buffer_append_text(into, i ? " > " : "");
        append_name(into, profile, names.items[i]);
    }
    ARRAY_FREE(&names);
}

void append_kernel_share(struct buffer *into, const struct analysis *analysis)
{
    uint64_t running = analysis->profile->time[STATE_RUNNING];
    const struct kernel_entry *entries = analysis->kernel_entries.items;
    size_t count = 0;
    while (count < analysis->kernel_entries.count && count < NAMED_IN_A_SENTENCE &&
           is_worth_naming(entries[count].time, running))
        count++;
    buffer_printf(into, "The kernel takes %s of %s%s",
                  figure_share(share_of(analysis->in_kernel, running)).text,
                  profile_event_name(analysis->profile)
                      ?: analysis->profile->is_untimed ? "the samples on the CPU"
                                                       : "CPU time",
                  count ? ", led by calls from " : "");
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(into, list_joint(i, count));
        append_name(into, analysis->profile, entries[i].name);
        buffer_printf(into, " (%s)", figure_share(share_of(entries[i].time, running)).text);
    }
    buffer_append_text(into, ".");
}

const char *label_of(const struct profile *profile, const struct verdict *verdict)
{
    return verdict->label ? profile_text(profile, verdict->label) : cause_name(verdict->cause);
}

char *phrase_range(double low, double high)
{
    if (isnan(low) || isnan(high))
        return string_format("at %s %s", isnan(low) ? "most" : "least",
                             figure_rough(isnan(low) ? high : low).text);
    return string_format("between %s and %s", figure_rough(low).text, figure_rough(high).text);
}
