/* What writes each output format, and the options that they share. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "query/profile.h"

enum weight_unit {
    UNIT_MICROSECONDS,
    UNIT_MILLISECONDS,
    UNIT_NANOSECONDS,
    UNIT_SAMPLES,
};

/* All zeroes gives the defaults. */
struct output_options {
    enum grouping grouping;
    enum weight_unit unit;
    const char *title;
    unsigned width;
    bool reverse, show_idle, all_frames;
    bool wakers;       /* continue each wait into its waker's stack */
    bool demands_time; /* `unit` was asked for and is one of time */
    double operations; /* done in the selected range; 0 if not given */
    const char *input; /* the first, as it was typed; may be NULL */
};

static inline enum grouping picture_grouping(const struct output_options *options)
{
    return options->grouping == BY_NAME && !options->all_frames ? BY_POOL : options->grouping;
}

/* A writer leaves write errors in `out`, for whoever closes it. */
typedef void format_writer(FILE *out, const struct profile *profile,
                           const struct output_options *options);

/* The same, for a writer that can fail for reasons of its own. Its output is then thrown away. */
typedef struct error *fallible_writer(FILE *out, const struct profile *profile,
                                      const struct output_options *options);

struct diff;
typedef struct error *diff_writer(FILE *out, const struct diff *diff,
                                  const struct output_options *options);

format_writer write_svg;
format_writer write_page;
fallible_writer write_png;
fallible_writer write_pdf;
format_writer write_report_text;
format_writer write_report_json;
format_writer write_report_csv;
format_writer write_report_html;
fallible_writer write_report_pdf;
format_writer write_stacks_json;
format_writer write_folded;
format_writer write_pprof;
format_writer write_speedscope;
format_writer write_trace;
