/*
 * A report as people read it, whatever prints it: findings first, then sections of tables. All
 * text is clean and owned by the document, and each writer escapes it for its own syntax.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "render/common/palette.h"
#include "render/common/wording.h"

enum column_kind {
    COLUMN_LABEL,  /* a few words */
    COLUMN_NUMBER, /* set to the right */
    COLUMN_CODE,   /* a name or a stack, of any length; a stack's frames are joined by " > " */
};

struct column {
    char *heading;
    enum column_kind kind;
};

struct cell {
    char *text;
    double value; /* unrounded and in the heading's unit, or NAN if the cell is not a number */
    double share; /* from 0 to 1 to draw a bar behind the text, or NAN */
    colour fill;  /* of that bar */
};

typedef ARRAY(struct cell) cell_row;

/* One part of a bar that is split among several things, such as time by state. */
struct portion {
    char *label;
    double value;
    colour fill;
};

struct chart_point {
    enum point_kind {
        POINT_SEEN,
        POINT_MEAN, /* of all that were seen */
        POINT_PREDICTED,
    } kind;
    double x, y;
};

typedef ARRAY(struct chart_point) chart_points;

/* Values at even steps of time, such as cores used in each second; or else points. */
struct chart {
    char *unit;
    double step;          /* in seconds */
    ARRAY(double) values; /* NAN where nothing is known */
    chart_points points;
    double limit;                 /* of the values, or of the points' x. Drawn as a line, or NAN */
    double limit_low, limit_high; /* with points: the range in which it lies; either may be NAN */
    char *limit_label;
    uint64_t start_utc; /* if not 0, the time axis is in UTC */
};

static inline bool chart_is_empty(const struct chart *chart)
{
    return !chart->values.count && !chart->points.count;
}

/* Any part may be empty. Text and CSV leave out the bar and the chart. */
struct section {
    const char *key; /* its name in CSV, and its anchor */
    char *heading, *introduction;
    ARRAY(struct portion) bar;
    struct chart chart;
    ARRAY(struct column) columns;
    ARRAY(cell_row) rows;
    ARRAY(char *) notes; /* under the table */
};

/* A headline number, such as "3.3x" over "headroom". */
struct key_figure {
    char *value, *label;
};

struct finding {
    char *sentence;
    const char *section_key; /* where the figures behind it are */
};

struct document {
    char *title, *subtitle;
    ARRAY(struct finding) findings;
    ARRAY(struct key_figure) key_figures;
    ARRAY(char *) warnings;
    ARRAY(struct section) sections;
    enum grouping graph_grouping; /* of the flame graph in HTML and PDF */
};

#define FORMATS(at) __attribute__((format(printf, at, (at) + 1)))

/* The builders copy and clean their text, and borrow keys. */

void document_set_title(struct document *document, const char *title, const char *subtitle);
void document_add_finding(struct document *document, const char *section_key, const char *format,
                          ...) FORMATS(3);
void document_add_key_figure(struct document *document, const char *value, const char *label);
void document_add_warning(struct document *document, const char *format, ...) FORMATS(2);

/* Valid until the next section is added. */
struct section *document_add_section(struct document *document, const char *key,
                                     const char *heading);

/* NULL if there is none, or if `key` is NULL. */
const struct section *document_find_section(const struct document *document, const char *key);

void section_introduce(struct section *section, const char *format, ...) FORMATS(2);
void section_add_note(struct section *section, const char *format, ...) FORMATS(2);
void section_add_portion(struct section *section, const char *label, double value, colour fill);
void section_add_column(struct section *section, enum column_kind kind, const char *format, ...)
    FORMATS(3);

/*
 * Cells come after all the columns. They fill a row from left to right, then begin the next. The
 * cell that is returned is valid until another is added.
 */
struct cell *section_add_text(struct section *section, const char *format, ...) FORMATS(2);
struct cell *section_add_number(struct section *section, double value, struct figure shown);
struct cell *section_add_count(struct section *section, uint64_t count);
struct cell *section_add_blank(struct section *section);

/* In the profile's unit: see unit_of. */
struct cell *section_add_amount(struct section *section, const struct profile *profile,
                                uint64_t weight);

/* A percentage with a bar behind it. */
struct cell *section_add_share(struct section *section, uint64_t part, uint64_t whole, colour fill);

void document_write_text(FILE *out, const struct document *document);
void document_write_csv(FILE *out, const struct document *document);

/* These two end with the flame graph of `profile`, unless that is NULL. */
void document_write_html(FILE *out, const struct document *document, const struct profile *profile);
MUST_CHECK struct error *document_write_pdf(FILE *out, const struct document *document,
                                            const struct profile *profile);

void document_free(struct document *document);
