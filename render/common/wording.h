/* Numbers and phrases for people, the same in every output. */
#pragma once

#include "base/buffer.h"
#include "query/profile.h"

/* Returned by value, so that several can be arguments of one printf. */
struct figure {
    char text[128];
};

/* 12,345 */
struct figure figure_count(uint64_t count);

/* Milliseconds without the unit, to three digits or more: 12,345 or 12.3 or 0.012. */
struct figure figure_ms(uint64_t nanoseconds);

/* A profile's weight without its unit: figure_ms, or else a count of samples or events. */
struct figure figure_amount(const struct profile *profile, uint64_t weight);

/* "ms", "samples" or an event's name, which is as untrusted as any other. */
const char *unit_of(const struct profile *profile);

/* What a width stands for: "time", a view's name for it, "samples" or an event's name. */
const char *measure_of(const struct profile *profile);

/* What a share is of: "threads' time", a view's name for its time, or "samples". */
const char *whole_of(const struct profile *profile);

/* "12.3 ms", "1 sample", "2.5 samples" or "12,345 page-faults". */
struct figure figure_weight(const struct profile *profile, uint64_t weight);

/* 12.3% */
struct figure figure_percent(uint64_t part, uint64_t whole);

/* To three digits: 0.512 or 1.20e-05. */
struct figure figure_ratio(double ratio);

/* "2.00 (95% range 1.73 to 2.31)", or "too few samples". */
struct figure figure_estimate(const struct ratio *ratio, const struct ratio_counts *counts);

/* The caller frees each of these phrases. */

/* "CPI", or "page-faults per task-clock". */
char *phrase_ratio_name(const struct profile *profile);

/* For a legend: why there is no CPI. NULL if the input does not say. */
char *phrase_no_cpi(const struct profile *profile);

/* "10.0 s, 4 threads", or as much of that as is known. */
char *phrase_extent(const struct profile *profile);

/* How much the selection hides, or NULL if it hides nothing. */
char *phrase_left_out(const struct profile *profile);

/* A sentence on what the recording cost and its last rate, or NULL if it does not say. */
char *phrase_overhead(const struct profile *profile);

/* What caused a snapshot, or NULL for any other input. */
char *phrase_trigger(const struct profile *profile);

/* The target of the recording. Borrowed. */
const char *phrase_target(const struct profile *profile);

/* The columns that clean text takes in a fixed-width font. */
size_t text_columns(const char *text);

/* Appends clean text, cut to `columns` with ".." at its end if it is longer. */
void append_fitted(struct buffer *into, const char *text, size_t columns);
