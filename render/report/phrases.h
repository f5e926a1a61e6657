/* The report's own numbers and phrases. */
#pragma once

#include "analysis.h"
#include "render/document/document.h"

/* To two or three digits: 0.031, 0.30, 3.30, 12.5 or 1,250. "unknown" for NAN. */
struct figure figure_decimal(double value);

/* 2 or 0.5, for a configured value such as a quota. */
struct figure figure_setting(double value);

/* Rounded to two digits, for a prediction: 1.4, 3.3, 12 or 1,200. */
struct figure figure_rough(double value);

/* "between 2.0 and 3.5", "at least 2.0" or "at most 3.5". The caller frees it. */
char *phrase_range(double low, double high);

/* 12%, for a sentence. */
struct figure figure_share(double share);

/* 2025-03-01 14:30:00, in UTC. */
struct figure figure_date(uint64_t utc);

/* With its zone, so that --from and --to take it as it is. */
struct figure figure_iso_date(uint64_t utc);

/* "second", "minute" or "10 minutes", as in "its busiest minute". */
struct figure figure_period(uint64_t length);

static inline double share_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

#define NAMED_IN_A_SENTENCE 3

/* Whether a part is at least 5% of its whole. */
static inline bool is_worth_naming(uint64_t part, uint64_t whole)
{
    return part && part >= whole / 20;
}

/* What goes before item `index` of `count` in a sentence: nothing, a comma or "and". */
const char *list_joint(size_t index, size_t count);

/* Blank for NAN. */
struct cell *add_decimal(struct section *section, double value);

/* A pid or a tid, which has no commas. */
static inline void add_identifier(struct section *section, uint32_t number)
{
    section_add_text(section, "%u", number)->value = number;
}

/* A fleet's threads have no pid or tid. */
static inline void add_task_number(struct section *section, const struct profile *profile,
                                   uint32_t number)
{
    if (recording_fact(&profile->notes, FACT_HOSTS))
        section_add_blank(section);
    else
        add_identifier(section, number);
}

/* The last frames of a path that fit in `columns`, root first. */
void append_stack(struct buffer *into, const struct profile *profile, path_id path, size_t columns);

/* A function's or a thread's name, cut to a length that a sentence can hold. */
void append_name(struct buffer *into, const struct profile *profile, string_id name);

/* "The kernel takes 69% of CPU time, led by calls from write (40%) and read (12%)." */
void append_kernel_share(struct buffer *into, const struct analysis *analysis);

/* The rule's words, or else the cause's name. */
const char *label_of(const struct profile *profile, const struct verdict *verdict);
