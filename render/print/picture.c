#include "picture.h"

#include <math.h>

#include "drawing.h"
#include "render/flamegraph/svg.h"

#define LONGEST_PNG_SIDE 32767  /* cairo's limit */
#define MOST_PNG_MEGAPIXELS 100 /* each takes 4 MB while it is drawn */
#define LONGEST_PDF_SIDE 14400  /* in points; readers refuse more */
#define POINTS_PER_PIXEL 0.75

/* As in web/svg/graph.css. */
#define TITLE_SIZE 18
#define FINDING_SIZE 14
#define CAPTION_SIZE 12
#define LABEL_SIZE 11

static void draw_caption(struct canvas *canvas, const struct layout *layout,
                         const struct caption *caption)
{
    bool is_title = caption->style == TEXT_TITLE;
    struct font_style style = {is_title ? TITLE_SIZE : CAPTION_SIZE, COLOUR_INK, is_title};
    if (caption->style == TEXT_FINDING)
        style = (struct font_style){FINDING_SIZE, COLOUR_INK, true};
    if (caption->style == TEXT_MUTED || caption->style == TEXT_WARNING)
        style.ink = caption->style == TEXT_MUTED ? COLOUR_MUTED : COLOUR_WARNING;
    /* The layout only estimated the font's widths. Shrink the text a little rather than cut it. */
    style.width = layout->width - MARGIN / 2.0 - caption->x;
    struct font_style unbounded = style;
    unbounded.width = 0;
    double natural = canvas_measure(canvas, caption->text, unbounded).width;
    if (natural > style.width)
        style.size *= fmax(0.75, 0.99 * style.width / natural);
    canvas_write_on_baseline(canvas, caption->x, caption->baseline, caption->text, style);
}

static void draw_label(struct canvas *canvas, const struct layout *layout,
                       const struct placed_frame *frame)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct font_style style = {LABEL_SIZE, layout_label(layout, frame, &text),
                               .is_fixed_width = true, .width = frame->width - LABEL_INSET};
    if (!text.size)
        return;
    /* Combining marks can stack to any height. */
    canvas_clip(canvas, (struct box){frame->x, frame->y, frame->width, FRAME_HEIGHT});
    canvas_write_on_baseline(canvas, frame->x + LABEL_INSET, frame->y + LABEL_BASELINE,
                             buffer_text(&text), style);
    canvas_restore(canvas);
}

void draw_layout(struct canvas *canvas, const struct layout *layout)
{
    canvas_fill(canvas, (struct box){0, 0, layout->width, layout->height, COLOUR_PAPER});
    ARRAY_FOR_EACH (box, &layout->boxes)
        canvas_fill(canvas, *box);
    ARRAY_FOR_EACH (caption, &layout->captions)
        draw_caption(canvas, layout, caption);
    ARRAY_FOR_EACH (frame, &layout->frames) {
        struct box bands[TREE_STATE_COUNT];
        size_t count = seamless_bands(layout, frame, bands);
        for (size_t i = 0; i < count; i++)
            canvas_fill(canvas, bands[i]);
        draw_label(canvas, layout, frame);
    }
    ARRAY_FOR_EACH (frame, &layout->frames) {
        struct box sides[4];
        for (size_t i = layout_mark(layout, frame, sides) ? COUNT_OF(sides) : 0; i--;)
            canvas_fill(canvas, sides[i]);
    }
}

struct error *picture_probe(void)
{
    CLEANUP(canvas_cleanup) struct canvas *canvas = NULL;
    return canvas_new(&canvas);
}

struct error *picture_write_png(FILE *out, const struct layout *layout)
{
    if (layout->width > LONGEST_PNG_SIDE || layout->height > LONGEST_PNG_SIDE ||
        (double)layout->width * layout->height > MOST_PNG_MEGAPIXELS * 1e6)
        return error_new(ERROR_FAILED,
                         "this PNG would be %u by %u pixels, and the limit is %d a side and %d "
                         "million in all; %swrite SVG or PDF",
                         layout->width, layout->height, LONGEST_PNG_SIDE, MOST_PNG_MEGAPIXELS,
                         layout->height > LONGEST_PNG_SIDE ? "" : "give a smaller --width, or ");
    CLEANUP(canvas_cleanup) struct canvas *canvas = NULL;
    TRY(canvas_new(&canvas));
    canvas_begin_png(canvas, out, layout->width, layout->height);
    draw_layout(canvas, layout);
    return canvas_finish(canvas);
}

static const char *title_of(const struct layout *layout)
{
    ARRAY_FOR_EACH (caption, &layout->captions)
        if (caption->style == TEXT_TITLE)
            return caption->text;
    return "";
}

struct error *picture_write_pdf(FILE *out, const struct layout *layout)
{
    double scale = fmin(POINTS_PER_PIXEL, LONGEST_PDF_SIDE / fmax(layout->width, layout->height));
    CLEANUP(canvas_cleanup) struct canvas *canvas = NULL;
    TRY(canvas_new(&canvas));
    canvas_begin_pdf(canvas, out, (struct extent){layout->width * scale, layout->height * scale},
                     title_of(layout));
    canvas_transform(canvas, 0, 0, scale);
    draw_layout(canvas, layout);
    canvas_restore(canvas);
    return canvas_finish(canvas);
}
