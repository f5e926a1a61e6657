#include "markup.h"

#include "chart.h"
#include "still_graph.h"

/* The page's width, so that the graph's text has its true size. */
#define GRAPH_WIDTH 1072

void markup_write_text(FILE *out, const char *before, const char *text, const char *after)
{
    if (!text)
        return;
    fputs(before, out);
    for (; *text; text++) {
        if (strchr("&<>\"", *text))
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
    fputs(after, out);
}

/* The caller adds attributes and closes it. */
static void begin_rect(FILE *out, const struct box *box)
{
    fprintf(out, "<rect x=\"%.6g\" y=\"%.6g\" width=\"%.5g\" height=\"%.5g\" ", box->x, box->y,
            box->width, box->height);
}

static void write_box(FILE *out, const struct box *box)
{
    begin_rect(out, box);
    fprintf(out, "fill=\"#%06x\"/>", box->fill);
}

static void write_label(FILE *out, double x, double baseline, const char *class, const char *text)
{
    fprintf(out, "<text x=\"%.6g\" y=\"%.6g\" class=\"%s\">", x, baseline, class);
    markup_write_text(out, "", text, "</text>");
}

void markup_write_chart(FILE *out, const struct chart *chart)
{
    static const char *const parts[] = {[CHART_GRID] = "grid",
                                        [CHART_COLUMN] = "column",
                                        [CHART_LIMIT] = "limit",
                                        [CHART_RANGE] = "range",
                                        [CHART_MEAN] = "mean"};
    static const char *const anchors[] = {"start", "middle", "end"};
    CLEANUP(chart_layout_free) struct chart_layout layout = chart_layout_build(chart);
    fprintf(out, "<svg class=\"chart\" viewBox=\"0 0 %d %d\" role=\"img\"", CHART_WIDTH,
            CHART_HEIGHT);
    markup_write_text(out, " aria-label=\"", chart->unit,
                      chart->points.count ? "\"" : " over time\"");
    fputs(">\n", out);
    ARRAY_FOR_EACH (piece, &layout.boxes) {
        begin_rect(out, &piece->box);
        fprintf(out, "class=\"%s\"/>\n", parts[piece->part]);
    }
    ARRAY_FOR_EACH (label, &layout.labels) {
        AUTO_FREE char *class =
            string_format("%s %s", parts[label->part], anchors[(int)(2 * label->anchor)]);
        write_label(out, label->x, label->baseline, class, label->text);
    }
    fputs("</svg>\n", out);
}

static void write_frame(FILE *out, const struct layout *layout, const struct placed_frame *frame)
{
    const struct profile *profile = layout->profile;
    uint64_t time = layout_time(layout, frame->node);
    CLEANUP(buffer_free) struct buffer name = {0};
    layout_name(layout, frame->node, &name);
    markup_write_text(out, "<g><title>", buffer_text(&name), "");
    markup_write_text(out, " (", figure_weight(profile, time).text, ", ");
    markup_write_text(out, "", figure_percent(time, layout_time(layout, NODE_ROOT)).text,
                      ")</title>");
    struct box bands[TREE_STATE_COUNT];
    size_t count = seamless_bands(layout, frame, bands);
    for (size_t i = 0; i < count; i++)
        write_box(out, &bands[i]);
    CLEANUP(buffer_free) struct buffer label = {0};
    bool is_light = layout_label(layout, frame, &label) == COLOUR_PAPER;
    if (label.size)
        write_label(out, frame->x + LABEL_INSET, frame->y + LABEL_BASELINE,
                    is_light ? "light" : "dark", buffer_text(&label));
    fputs("</g>\n", out);
}

void markup_write_graph(FILE *out, const struct profile *profile, enum grouping grouping)
{
    struct output_options options = {.grouping = grouping, .width = GRAPH_WIDTH};
    CLEANUP(graph_free) struct graph graph = graph_build(profile, &options);
    headline_free(&graph.headline); /* the report has just said it */
    CLEANUP(layout_free) struct layout layout = still_graph_layout(&graph, &options);
    /* The page has its own title and margins. */
    unsigned top = (unsigned)layout.captions.items[0].baseline + 6;
    fprintf(out, "<svg class=\"graph\" viewBox=\"%d %u %u %u\">\n", MARGIN, top,
            layout.width - 2 * MARGIN, layout.height - top);
    ARRAY_FOR_EACH (box, &layout.boxes)
        write_box(out, box);
    ARRAY_FOR_EACH (caption, &layout.captions)
        if (caption->style != TEXT_TITLE)
            write_label(out, caption->x, caption->baseline,
                        caption->style == TEXT_PLAIN     ? "plain"
                        : caption->style == TEXT_WARNING ? "warning"
                                                         : "muted",
                        caption->text);
    ARRAY_FOR_EACH (frame, &layout.frames)
        write_frame(out, &layout, frame);
    ARRAY_FOR_EACH (frame, &layout.frames) {
        struct box sides[4];
        for (size_t i = layout_mark(&layout, frame, sides) ? COUNT_OF(sides) : 0; i--;)
            write_box(out, &sides[i]);
    }
    fputs("</svg>\n", out);
}
