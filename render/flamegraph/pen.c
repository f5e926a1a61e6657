#include "pen.h"

#include "base/text.h"
#include "render/common/wording.h"

#define LINE_HEIGHT 20
#define TITLE_SIZE 18
#define TEXT_SIZE 12
#define FINDING_WIDENING 1.3 /* it is larger, and bold */

struct pen pen_at_top(struct layout *layout)
{
    return (struct pen){layout, MARGIN, MARGIN + TITLE_SIZE - 2};
}

unsigned pen_height(const struct pen *pen)
{
    return (unsigned)pen->baseline + 12;
}

/* The reader's font is not known. These are the shares of its size that a wide sans face takes. */
double text_width(const char *text, size_t length)
{
    double width = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= 0x80)
            width += byte >= 0xc0 ? 1 : 0;
        else if (strchr(" .,:;'()-/fijlrt", byte))
            width += 0.35;
        else
            width += strchr("mwMW%", byte) ? 0.95 : 0.64;
    }
    return width * TEXT_SIZE;
}

double line_width(const struct pen *pen)
{
    return pen->layout->width - 2 * MARGIN;
}

void new_line(struct pen *pen)
{
    pen->x = MARGIN;
    pen->baseline += LINE_HEIGHT;
}

void make_room(struct pen *pen, double width)
{
    if (pen->x > MARGIN && pen->x + width > MARGIN + line_width(pen))
        new_line(pen);
}

void put_text(struct pen *pen, enum text_style style, const char *text, double gap)
{
    ARRAY_PUSH(&pen->layout->captions, {pen->x, pen->baseline, style, string_copy(text)});
    pen->x += text_width(text, strlen(text)) + gap;
}

/* How many bytes fit on a line, ending between words if it can. */
static size_t line_length(const char *text, double width)
{
    size_t last_space = 0, length = 0;
    for (; text[length]; length++) {
        if (text[length] == ' ')
            last_space = length;
        width -= text_width(text + length, 1);
        if (width < 0)
            return last_space ? last_space : length;
    }
    return length;
}

void continue_paragraph(struct pen *pen, enum text_style style, const char *text)
{
    double width = line_width(pen) / (style == TEXT_FINDING ? FINDING_WIDENING : 1);
    for (bool is_first = true; *text; is_first = false) {
        size_t length = line_length(text, width);
        AUTO_FREE char *line = string_format("%.*s", (int)length, text);
        if (!is_first)
            new_line(pen);
        put_text(pen, style, line, 0);
        text += length + (text[length] == ' ');
    }
}

void put_paragraph(struct pen *pen, enum text_style style, const char *text)
{
    if (*text)
        new_line(pen);
    continue_paragraph(pen, style, text);
}

void put_swatch(struct pen *pen, colour fill, const char *text)
{
    make_room(pen, SWATCH + 5 + text_width(text, strlen(text)));
    ARRAY_PUSH(&pen->layout->boxes, {pen->x, pen->baseline - SWATCH + 1, SWATCH, SWATCH, fill});
    pen->x += SWATCH + 5;
    put_text(pen, TEXT_PLAIN, text, ITEM_GAP);
}

void put_title(struct pen *pen, const char *title)
{
    CLEANUP(buffer_free) struct buffer clean = {0}, fitted = {0};
    text_append_clean(&clean, title, strlen(title));
    append_fitted(&fitted, buffer_text(&clean), (size_t)(line_width(pen) / (TITLE_SIZE * 0.62)));
    put_text(pen, TEXT_TITLE, buffer_text(&fitted), 0);
}

void put_note(struct pen *pen, const char *text)
{
    AUTO_FREE char *note = string_format("Note: %s", text);
    put_paragraph(pen, TEXT_WARNING, note);
}
