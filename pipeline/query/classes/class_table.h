/* Reads the table that sorts a runtime's stacks into classes. docs/v8.md gives the format. */
#pragma once

#include <regex.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"

#define MAX_CLASSES 8
#define CLASS_OTHER 0 /* no frame decides */

/* A bit for each of the table's named sets of frames. */
typedef uint32_t frame_sets;

struct class_pattern {
    regex_t *regex;
    frame_sets set;
    bool is_of_modules;
};

/* When a frame of `set` decides its stack's class. */
struct class_rule {
    unsigned class;
    frame_sets set;
    frame_sets calls, under; /* needed further in, and further out; 0 if nothing is */
    bool needs_leaf;
    bool is_replaced; /* the class's root stands for the frame */
};

struct stack_class {
    const char *name, *about;
};

struct class_table {
    const char *runtime;
    ARRAY(struct stack_class) classes;
    ARRAY(const char *) set_names;
    ARRAY(struct class_pattern) patterns;
    ARRAY(struct class_rule) rules;
    unsigned ranked_class;   /* whose deciding frames a report lists, unless it is CLASS_OTHER */
    const char *ranked_noun; /* for one of those */
    const char *advice;      /* how to get names for the runtime's code; may be NULL */
    char *text;              /* that the others point into */
};

/* The tables that we ship, as one text. */
const char *class_tables_shipped(void);

/* Reads the table of `runtime` out of `tables`. If there is none, the error lists those there are.
 */
MUST_CHECK struct error *class_table_parse(const char *tables, const char *runtime,
                                           struct class_table **table);

/* Adds a bit to `classes` for each of `names`, which commas separate. */
MUST_CHECK struct error *class_table_choose(const struct class_table *table, const char *names,
                                            unsigned *classes);

frame_sets class_table_sets(const struct class_table *table, const char *frame_name,
                            const char *module);

/* The groups of the first pattern that matches, joined by dots; without any, the whole name. */
void class_table_append_label(const struct class_table *table, const char *frame_name,
                              struct buffer *label);

void class_table_free(struct class_table *table);
DEFINE_CLEANUP(class_table)
