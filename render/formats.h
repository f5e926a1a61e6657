/* The table of output formats. A new one is a writer in writers.h, and a row in formats.c. */
#pragma once

#include "writers.h"

struct format {
    const char *command; /* the subcommand that offers it; its first format is its default */
    const char *name;
    const char *extension;
    format_writer *write;
    const char *other_extension; /* may be NULL */

    fallible_writer *try_write;   /* in place of `write` */
    diff_writer *write_diff;      /* likewise, for the diff command */
    struct error *(*probe)(void); /* refuses before any input is read; may be NULL */

    const struct analysis_ops *const *analyses;     /* beyond those of every output; may be NULL */
    const struct analysis_ops *const *job_analyses; /* in their place for a job; likewise */

    bool has_notes; /* it has room for the warnings, and for how much was left out */
    bool is_binary;
    bool needs_time_axis;
    bool needs_lines;
    bool sums_threads; /* it does not list every thread, unless the grouping does */
};

/* Ends with a row of zeroes. */
extern const struct format formats[];
