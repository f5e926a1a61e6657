#include "pdf_figures.h"

#include <math.h>

#include "drawing.h"
#include "still_graph.h"

#define CARDS_IN_ROW 5
#define CARD_GAP 7.0
#define CARD_PADDING 8.0
#define SWATCH 6.5

/* Points for each of the graph's pixels. At the least its labels are still legible on paper. */
#define GRAPH_SCALE 0.68
#define LEAST_SIDEWAYS_SCALE 0.52

static void draw_cards(struct sheet *sheet, const struct key_figure *figures, size_t count)
{
    double pitch = (SHEET_WIDTH + CARD_GAP) / (double)count;
    double room = pitch - CARD_GAP - 2 * CARD_PADDING, widest = 0, label_height = 0;
    struct font_style value = {16, COLOUR_INK, .is_bold = true};
    struct font_style label = {7.8, COLOUR_MUTED, .width = room, .most_height = 48};
    for (size_t i = 0; i < count; i++) {
        widest = fmax(widest, canvas_measure(sheet->canvas, figures[i].value, value).width);
        label_height =
            fmax(label_height, canvas_measure(sheet->canvas, figures[i].label, label).height);
    }
    if (widest > room)
        value.size = fmax(10, value.size * (room - 1) / widest);
    value.width = room;
    value.most_height = 48;
    double value_height = 0;
    for (size_t i = 0; i < count; i++)
        value_height =
            fmax(value_height, canvas_measure(sheet->canvas, figures[i].value, value).height + 2);
    double height = value_height + label_height + 2 * CARD_PADDING;
    sheet_make_room(sheet, height);
    for (size_t i = 0; i < count; i++) {
        double x = SHEET_MARGIN + pitch * (double)i, top = sheet->y + CARD_PADDING;
        canvas_fill(sheet->canvas,
                    (struct box){x, sheet->y, pitch - CARD_GAP, height, COLOUR_PANEL});
        canvas_write(sheet->canvas, x + CARD_PADDING, top, figures[i].value, value);
        canvas_write(sheet->canvas, x + CARD_PADDING, top + value_height, figures[i].label, label);
    }
    sheet->y += height + CARD_GAP;
}

void draw_key_figures(struct sheet *sheet, const struct document *document)
{
    for (size_t left = document->key_figures.count; left;) {
        size_t rows = (left + CARDS_IN_ROW - 1) / CARDS_IN_ROW, count = (left + rows - 1) / rows;
        draw_cards(sheet, document->key_figures.items + document->key_figures.count - left, count);
        left -= count;
    }
}

void draw_bar(struct sheet *sheet, const struct section *section)
{
    const double line_height = 13, right = SHEET_MARGIN + SHEET_WIDTH;
    sheet_make_room(sheet, SHEET_BAR_HEIGHT);
    double x = SHEET_MARGIN;
    ARRAY_FOR_EACH (portion, &section->bar) {
        canvas_fill(sheet->canvas, (struct box){x, sheet->y, right - x, 12, portion->fill});
        x += SHEET_WIDTH * portion_share(section, portion);
    }
    sheet->y += 17;
    x = SHEET_MARGIN;
    struct font_style style = {7.8, COLOUR_INK, .width = SHEET_WIDTH - 2 * SWATCH};
    ARRAY_FOR_EACH (portion, &section->bar) {
        double width = SWATCH + 3 + canvas_measure(sheet->canvas, portion->label, style).width;
        if (x + width > right) {
            x = SHEET_MARGIN;
            sheet->y += line_height;
            sheet_make_room(sheet, line_height);
        }
        canvas_fill(sheet->canvas, (struct box){x, sheet->y + 1.2, SWATCH, SWATCH, portion->fill});
        canvas_write(sheet->canvas, x + SWATCH + 3, sheet->y, portion->label, style);
        x += width + 12;
    }
    sheet->y += line_height + 3;
}

void draw_chart(struct sheet *sheet, const struct chart *chart)
{
    static const colour fills[] = {[CHART_GRID] = COLOUR_RULE,
                                   [CHART_COLUMN] = COLOUR_COLUMN,
                                   [CHART_LIMIT] = COLOUR_LIMIT,
                                   [CHART_RANGE] = 0xf9e9e8,
                                   [CHART_MEAN] = COLOUR_INK};
    CLEANUP(chart_layout_free) struct chart_layout layout = chart_layout_build(chart);
    sheet_make_room(sheet, SHEET_CHART_HEIGHT);
    canvas_transform(sheet->canvas, SHEET_MARGIN, sheet->y, SHEET_WIDTH / CHART_WIDTH);
    ARRAY_FOR_EACH (piece, &layout.boxes) {
        piece->box.fill = fills[piece->part];
        canvas_fill(sheet->canvas, piece->box);
    }
    ARRAY_FOR_EACH (label, &layout.labels) {
        struct font_style style = {CHART_TEXT_SIZE,
                                   label->part == CHART_LIMIT ? COLOUR_LIMIT : COLOUR_MUTED};
        double width = canvas_measure(sheet->canvas, label->text, style).width;
        canvas_write_on_baseline(sheet->canvas, label->x - label->anchor * width, label->baseline,
                                 label->text, style);
    }
    canvas_restore(sheet->canvas);
    sheet->y += SHEET_CHART_HEIGHT;
}

static double scale_that_fits(const struct layout *layout, struct extent page)
{
    return fmin((page.width - 2 * SHEET_MARGIN) / (layout->width - 2 * MARGIN),
                (page.height - SHEET_MARGIN - FOOTER_HEIGHT) / (layout->height - 2 * MARGIN));
}

static struct layout lay_out_graph(const struct graph *graph, struct extent page, double scale)
{
    double width = fmin(MAX_WIDTH, (page.width - 2 * SHEET_MARGIN) / scale + 2 * MARGIN);
    struct output_options options = {.title = "Flame graph", .width = (unsigned)width};
    return still_graph_layout(graph, &options);
}

void draw_graph_page(struct sheet *sheet, const struct profile *profile, enum grouping grouping)
{
    CLEANUP(graph_free)
    struct graph graph = graph_build(profile, &(struct output_options){grouping});
    struct extent page = {A4_LONG, A4_SHORT};
    CLEANUP(layout_free) struct layout layout = lay_out_graph(&graph, page, GRAPH_SCALE);
    double height = layout.height - 2 * MARGIN;
    if (scale_that_fits(&layout, page) < LEAST_SIDEWAYS_SCALE)
        page = (struct extent){A4_SHORT, A4_LONG};
    /* A graph that has to shrink is laid out wider, so that it still spans the page. */
    double scale = fmin(GRAPH_SCALE, (page.height - SHEET_MARGIN - FOOTER_HEIGHT) / height);
    layout_free(&layout);
    layout = lay_out_graph(&graph, page, scale);
    scale = scale_that_fits(&layout, page);

    sheet_turn(sheet, page);
    canvas_transform(sheet->canvas, SHEET_MARGIN - MARGIN * scale, SHEET_MARGIN - MARGIN * scale,
                     scale);
    draw_layout(sheet->canvas, &layout);
    canvas_restore(sheet->canvas);
}
