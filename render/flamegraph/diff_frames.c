/* The colours, label and tooltip of one frame of the differential graph. */
#include <math.h>

#include "diff_graph.h"
#include "render/json/profile_parts.h"

#define NO_FILL UINT32_MAX

colour colour_of_part(enum part part)
{
    static const colour colours[PART_COUNT] = {0xc6c6c6, 0xdedede, 0xdedede, 0xf2f2f2};
    return colours[part];
}

static double side_total(const struct comparison *comparison, const struct diff_node *node,
                         enum side side)
{
    double time = 0;
    for (enum part part = 0; part < PART_COUNT; part++)
        time += node->sums.parts[side][part].time;
    return time * comparison->scales[side];
}

/* Idle time only mirrors the other changes, so it gets no colour. */
static colour fill_of(const struct comparison *comparison, const struct diff_node *node,
                      enum part part, struct change change)
{
    if (!change.direction || part == PART_IDLE)
        return colour_of_part(part);
    if (change.direction > 0)
        return side_total(comparison, node, BEFORE) > 0 ? COLOUR_MORE : COLOUR_NEW;
    return side_total(comparison, node, AFTER) > 0 ? COLOUR_LESS : COLOUR_GONE;
}

size_t diff_bands(const struct comparison *comparison, const struct diff_node *node,
                  struct diff_band bands[TREE_STATE_COUNT])
{
    double whole = 0, rest[PART_COUNT];
    for (enum part part = 0; part < PART_COUNT; part++)
        whole += rest[part] = node->widths[part];
    size_t count = 0;
    for (enum part part = 0; part < PART_IDLE; part++) {
        struct change change = comparison_change(comparison, &node->sums, part);
        if (!change.direction)
            continue;
        double width = fabs(change.after - change.before);
        bands[count++] =
            (struct diff_band){width / whole, part, fill_of(comparison, node, part, change)};
        rest[part] -= width;
    }
    for (enum part part = 0; part < PART_COUNT; part++)
        if (rest[part] > whole * 1e-9)
            bands[count++] = (struct diff_band){rest[part] / whole, part, colour_of_part(part)};
    return count;
}

static struct figure tag_of(const struct comparison *comparison, struct change work,
                            struct change ratio)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (work.direction)
        buffer_printf(&text, " %s", figure_growth(work).text);
    if (ratio.direction)
        buffer_printf(&text, " %s %s",
                      comparison->runs[BEFORE].profile->ratio.kind == RATIO_CPI ? "CPI" : "ratio",
                      figure_growth(ratio).text);
    struct figure tag;
    snprintf(tag.text, sizeof(tag.text), "%s", buffer_text(&text));
    return tag;
}

struct figure diff_tag(const struct comparison *comparison, const struct diff_node *node)
{
    return tag_of(comparison, comparison_work(comparison, &node->sums),
                  comparison_ratio(comparison, &node->sums));
}

struct description {
    struct line {
        char *text;
        enum part part;
        colour fill;
    } lines[PART_COUNT + 1];
    size_t line_count;
};

static struct description describe(const struct comparison *comparison,
                                   const struct diff_node *node)
{
    const char *unit = diff_unit(comparison);
    struct description description = {0};
    for (enum part part = 0; part < PART_COUNT; part++) {
        if (node->widths[part] <= 0)
            continue;
        struct change change = comparison_change(comparison, &node->sums, part);
        AUTO_FREE char *text = phrase_change(change, unit);
        description.lines[description.line_count++] =
            (struct line){string_format("%s %s", part_name(part), text), part,
                          fill_of(comparison, node, part, change)};
    }
    if (comparison->has_ratio && node->widths[PART_ON_CPU] > 0) {
        AUTO_FREE char *name = phrase_ratio_name(comparison->runs[BEFORE].profile);
        AUTO_FREE char *text = phrase_change(comparison_ratio(comparison, &node->sums), "");
        description.lines[description.line_count++] =
            (struct line){string_format("%s %s", name, text), PART_ON_CPU, NO_FILL};
    }
    return description;
}

static void description_free(struct description *description)
{
    for (size_t i = 0; i < description->line_count; i++)
        free(description->lines[i].text);
}

void diff_append_tooltip(struct buffer *text, const struct comparison *comparison,
                         const struct diff_node *node)
{
    CLEANUP(description_free) struct description description = describe(comparison, node);
    buffer_printf(text, " (%s before, %s after, in %s)",
                  figure_normalised(side_total(comparison, node, BEFORE)).text,
                  figure_normalised(side_total(comparison, node, AFTER)).text,
                  diff_unit(comparison));
    for (size_t i = 0; i < description.line_count; i++)
        buffer_printf(text, "\n%s", description.lines[i].text);
}

static void set_tags(json_object *change, const struct comparison *comparison,
                     const struct diff_node *node)
{
    struct change on_cpu = comparison_change(comparison, &node->sums, PART_ON_CPU);
    struct change waiting = comparison_change(comparison, &node->sums, PART_WAITING);
    struct change ratio = comparison_ratio(comparison, &node->sums);
    json_object *tags = json_set_array(change, "tags");
    json_push(tags, json_text(diff_tag(comparison, node).text));
    json_push(tags, json_text(tag_of(comparison, on_cpu, ratio).text));
    json_push(tags, json_text(tag_of(comparison, waiting, (struct change){0}).text));
}

static void set_lines(json_object *change, const struct comparison *comparison,
                      const struct diff_node *node)
{
    CLEANUP(description_free) struct description description = describe(comparison, node);
    json_object *lines = json_set_array(change, "lines");
    for (size_t i = 0; i < description.line_count; i++) {
        json_object *line = json_new_object();
        json_set(line, "part", json_integer(description.lines[i].part));
        json_set(line, "text", json_text(description.lines[i].text));
        if (description.lines[i].fill != NO_FILL)
            json_set(line, "fill", json_colour(description.lines[i].fill));
        json_push(lines, line);
    }
}

static void set_bands(json_object *change, const struct comparison *comparison,
                      const struct diff_node *node)
{
    json_object *list = json_set_array(change, "bands");
    struct diff_band bands[TREE_STATE_COUNT];
    for (size_t i = 0, count = diff_bands(comparison, node, bands); i < count; i++) {
        json_object *band = json_new_array();
        json_push(band, json_integer(bands[i].part));
        json_push(band, json_rounded(bands[i].share, "%.5g"));
        json_push(band, json_colour(bands[i].fill));
        json_push(list, band);
    }
}

void diff_append_change(struct buffer *json, const struct comparison *comparison,
                        const struct diff_node *node)
{
    AUTO_JSON json_object *change = json_new_object();
    set_tags(change, comparison, node);
    set_lines(change, comparison, node);
    set_bands(change, comparison, node);
    json_object *sums = json_set_array(change, "sums");
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (enum part part = 0; part < PART_COUNT; part++)
            json_push(
                sums,
                json_rounded(node->sums.parts[side][part].time * comparison->scales[side], "%.5g"));
    json_append(json, change, JSON_COMPACT);
}
