#include "chart.h"

#include <math.h>
#include <time.h>

#define LEFT 44.0
#define TOP 28.0
#define BOTTOM (CHART_HEIGHT - 24.0)
#define PLOT_WIDTH (CHART_WIDTH - LEFT - 24)
#define MOST_COLUMNS 300
#define VALUE_TICKS 4
#define TIME_TICKS 10

/* The least of 1, 2 or 5 times a power of ten that is at least `least`. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    double digit = least / power;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static double height_of(double value, double top_value)
{
    return (BOTTOM - TOP) * value / top_value;
}

/* Returns the value at the top. */
static double put_value_axis(struct chart_layout *layout, double highest)
{
    if (highest <= 0)
        highest = 1;
    double step = round_step(highest / VALUE_TICKS);
    int ticks = (int)ceil(highest / step);
    for (int tick = 0; tick <= ticks; tick++) {
        double y = BOTTOM - height_of(tick, ticks);
        ARRAY_PUSH(&layout->boxes, {CHART_GRID, {LEFT, y, PLOT_WIDTH, 1}});
        ARRAY_PUSH(&layout->labels,
                   {CHART_GRID, LEFT - 6, y + 5, 1, string_format("%g", tick * step)});
    }
    return ticks * step;
}

static void put_clock_axis(struct chart_layout *layout, const struct chart *chart, double span)
{
    static const uint64_t minutes[] = {10, 20, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080};
    uint64_t step = 60 * minutes[0], day = DAY / SECOND, start = chart->start_utc / SECOND;
    for (size_t i = 1; (double)step < fmax(span / TIME_TICKS, chart->step); i++)
        step = i < COUNT_OF(minutes) ? 60 * minutes[i] : 2 * step;
    uint64_t unit = lesser(step, day);
    for (uint64_t at = (start + unit - 1) / unit * unit; (double)(at - start) < span; at += step) {
        double x = LEFT + PLOT_WIDTH * (double)(at - start) / span;
        char text[32] = "";
        struct tm calendar;
        if (gmtime_r(&(time_t){(time_t)at}, &calendar))
            strftime(text, sizeof(text), at % day ? "%H:%M" : "%a %m-%d", &calendar);
        ARRAY_PUSH(&layout->boxes, {CHART_GRID, {x - 0.5, BOTTOM, 1, 5}});
        if (x < CHART_WIDTH - 70)
            ARRAY_PUSH(&layout->labels, {CHART_GRID, x + 3, BOTTOM + 17, 0, string_copy(text)});
    }
    ARRAY_PUSH(&layout->labels, {CHART_GRID, LEFT - 6, BOTTOM + 17, 1, string_copy("UTC")});
}

static void put_time_axis(struct chart_layout *layout, const struct chart *chart)
{
    double span = chart->step * (double)chart->values.count;
    if (span <= 0)
        return;
    if (chart->start_utc) {
        put_clock_axis(layout, chart, span);
        return;
    }
    const char *unit = span > 36000 ? "h" : span > 600 ? "min" : "s";
    double divisor = span > 36000 ? 3600 : span > 600 ? 60 : 1;
    double step = round_step(fmax(span / TIME_TICKS, chart->step) / divisor);
    for (int tick = 0; tick * step * divisor <= span * (1 + 1e-9); tick++) {
        double x = LEFT + PLOT_WIDTH * tick * step * divisor / span;
        ARRAY_PUSH(&layout->boxes, {CHART_GRID, {x - 0.5, BOTTOM, 1, 5}});
        ARRAY_PUSH(&layout->labels,
                   {CHART_GRID, x, BOTTOM + 19, 0.5, string_format("%g %s", tick * step, unit)});
    }
}

/* Where values share a column it shows the highest, because a mean would hide a spike. */
static void put_columns(struct chart_layout *layout, const struct chart *chart, double top_value)
{
    size_t count = chart->values.count, merged = (count + MOST_COLUMNS - 1) / MOST_COLUMNS;
    double pitch = PLOT_WIDTH / (double)count;
    bool has_gaps = false;
    for (size_t first = 0; first < count; first += merged) {
        size_t end = first + merged < count ? first + merged : count;
        double peak = NAN, width = pitch * (double)(end - first);
        for (size_t i = first; i < end; i++)
            if (isfinite(chart->values.items[i]))
                peak = fmax(peak, chart->values.items[i]);
        if (isnan(peak)) {
            ARRAY_PUSH(&layout->boxes,
                       {CHART_RANGE, {LEFT + pitch * (double)first, TOP, width, BOTTOM - TOP}});
            has_gaps = true;
            continue;
        }
        double gap = fmin(width / 6, 4), height = height_of(peak, top_value);
        ARRAY_PUSH(&layout->boxes, {CHART_COLUMN,
                                    {LEFT + pitch * (double)first + gap / 2, BOTTOM - height,
                                     width - gap, height}});
    }
    const char *unit = chart->unit ? chart->unit : "";
    double length = chart->step * (double)merged;
    struct buffer text = {0};
    buffer_append_text(&text, unit);
    if (merged > 1)
        buffer_printf(&text, ", the highest in each %.3g %s",
                      length / (length >= 7200  ? 3600
                                : length >= 120 ? 60
                                                : 1),
                      length >= 7200  ? "h"
                      : length >= 120 ? "min"
                                      : "s");
    if (has_gaps)
        buffer_append_text(&text, "; shaded where it is not known");
    ARRAY_PUSH(&layout->labels, {CHART_COLUMN, LEFT, 14, 0, buffer_text(&text)});
}

static void put_point(struct chart_layout *layout, enum point_kind kind, double x, double y)
{
    static const struct {
        enum chart_part part;
        double size;
    } marks[] = {[POINT_SEEN] = {CHART_COLUMN, 6},
                 [POINT_MEAN] = {CHART_MEAN, 9},
                 [POINT_PREDICTED] = {CHART_LIMIT, 3}};
    double size = marks[kind].size;
    ARRAY_PUSH(&layout->boxes, {marks[kind].part, {x - size / 2, y - size / 2, size, size}});
}

static void put_legend(struct chart_layout *layout, const struct chart *chart)
{
    static const char *const names[] = {[POINT_SEEN] = "seen in a period",
                                        [POINT_MEAN] = "seen in all",
                                        [POINT_PREDICTED] = "predicted"};
    unsigned kinds = 0;
    ARRAY_FOR_EACH (point, &chart->points)
        kinds |= 1U << point->kind;
    for (enum point_kind kind = 0; kind < COUNT_OF(names); kind++) {
        if (!(kinds & 1U << kind))
            continue;
        put_point(layout, kind, LEFT + 14, TOP + 14 + 16 * kind);
        ARRAY_PUSH(&layout->labels,
                   {CHART_GRID, LEFT + 26, TOP + 18 + 16 * kind, 0, string_copy(names[kind])});
    }
    ARRAY_PUSH(&layout->labels, {CHART_COLUMN, LEFT, 14, 0, string_copy(chart->unit)});
    ARRAY_PUSH(&layout->labels,
               {CHART_LIMIT, LEFT + PLOT_WIDTH, 14, 1, string_copy(chart->limit_label)});
}

/* A range that reaches far runs off the edge, so that the points stay apart. */
static struct chart_layout lay_out_points(const struct chart *chart)
{
    struct chart_layout layout = {0};
    double widest = fmax(chart->limit, chart->limit_low), highest = 0;
    ARRAY_FOR_EACH (point, &chart->points) {
        widest = fmax(widest, point->x);
        highest = fmax(highest, point->y);
    }
    widest = fmin(1.6 * widest, fmax(1.1 * widest, chart->limit_high));
    double step = round_step(widest / TIME_TICKS);
    int ticks = (int)ceil(widest / step);
    double pixels = PLOT_WIDTH / (ticks * step);
    double from = pixels * fmax(0, chart->limit_low),
           to = fmin(PLOT_WIDTH, pixels * chart->limit_high);
    ARRAY_PUSH(&layout.boxes, {CHART_RANGE, {LEFT + from, TOP, to - from, BOTTOM - TOP}});
    /* The room at the top is the legend's. */
    double top_value = put_value_axis(&layout, 1.4 * highest);
    for (int tick = 0; tick <= ticks; tick++) {
        double x = LEFT + pixels * tick * step;
        ARRAY_PUSH(&layout.boxes, {CHART_GRID, {x - 0.5, BOTTOM, 1, 5}});
        ARRAY_PUSH(&layout.labels,
                   {CHART_GRID, x, BOTTOM + 19, 0.5, string_format("%.10g", tick * step)});
    }
    if (isfinite(chart->limit))
        ARRAY_PUSH(&layout.boxes,
                   {CHART_LIMIT, {LEFT + pixels * chart->limit - 1, TOP, 2, BOTTOM - TOP}});
    ARRAY_FOR_EACH (point, &chart->points)
        put_point(&layout, point->kind, LEFT + pixels * point->x,
                  BOTTOM - height_of(point->y, top_value));
    put_legend(&layout, chart);
    return layout;
}

struct chart_layout chart_layout_build(const struct chart *chart)
{
    if (chart->points.count)
        return lay_out_points(chart);
    struct chart_layout layout = {0};
    double highest = isfinite(chart->limit) ? chart->limit : 0;
    ARRAY_FOR_EACH (value, &chart->values)
        if (isfinite(*value))
            highest = fmax(highest, *value);
    double top_value = put_value_axis(&layout, highest);
    put_time_axis(&layout, chart);
    put_columns(&layout, chart, top_value);
    if (!isfinite(chart->limit))
        return layout;
    double y = BOTTOM - height_of(chart->limit, top_value);
    ARRAY_PUSH(&layout.boxes, {CHART_LIMIT, {LEFT, y - 0.5, PLOT_WIDTH, 2}});
    if (chart->limit_label)
        ARRAY_PUSH(&layout.labels,
                   {CHART_LIMIT, LEFT + PLOT_WIDTH, y - 7, 1, string_copy(chart->limit_label)});
    return layout;
}

void chart_layout_free(struct chart_layout *layout)
{
    ARRAY_FOR_EACH (label, &layout->labels)
        free(label->text);
    ARRAY_FREE(&layout->labels);
    ARRAY_FREE(&layout->boxes);
}

double portion_share(const struct section *section, const struct portion *portion)
{
    double total = 0;
    ARRAY_FOR_EACH (each, &section->bar)
        total += each->value;
    return total > 0 ? portion->value / total : 0;
}
