/* A cursor that lays out the captions and boxes of a header. */
#pragma once

#include "geometry.h"

#define SWATCH 11
#define ITEM_GAP 16

/* Things flow from left to right and wrap, like words. */
struct pen {
    struct layout *layout;
    double x, baseline;
};

struct pen pen_at_top(struct layout *layout);

/* The height of everything laid out so far. */
unsigned pen_height(const struct pen *pen);

double text_width(const char *text, size_t length);
double line_width(const struct pen *pen);
void new_line(struct pen *pen);
void make_room(struct pen *pen, double width);
void put_text(struct pen *pen, enum text_style style, const char *text, double gap);
void put_paragraph(struct pen *pen, enum text_style style, const char *text);
/* The same, on a line that has just been begun. */
void continue_paragraph(struct pen *pen, enum text_style style, const char *text);
void put_swatch(struct pen *pen, colour fill, const char *text);
void put_title(struct pen *pen, const char *title);
void put_note(struct pen *pen, const char *text);
