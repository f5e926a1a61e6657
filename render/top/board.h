/* What `latmap top` shows of a profile, as rows of text that a screen or a pipe then takes. */
#pragma once

#include "query/profile.h"

enum board_table {
    TABLE_FUNCTIONS,
    TABLE_WAITS,
    TABLE_THREADS,
    BOARD_TABLES,
};

#define BOARD_FIGURES 3

struct board_row {
    double figures[BOARD_FIGURES]; /* NAN where its table has none */
    char *words;
    char *function; /* whose callers can be shown, or NULL */
};

typedef ARRAY(struct board_row) board_rows;

struct board {
    char *title, *requests, *states;
    board_rows tables[BOARD_TABLES];
};

/* Of each table: the headings of its figures, NULL past the last, and then that of its words. */
struct board_headings {
    const char *figures[BOARD_FIGURES], *words;
};

extern const struct board_headings board_headings[BOARD_TABLES], caller_headings;

/* `elapsed` is the age of the recording. The profile must have the causes and the requests. */
struct board board_of(const struct profile *profile, uint64_t elapsed);
void board_free(struct board *board);

/* Largest first; or by their words, if `column` is no figure. */
void board_sort(board_rows *rows, unsigned column);

/* The chains of callers that lead to a function, largest first. */
board_rows board_callers(const struct profile *profile, const char *function);
void board_rows_free(board_rows *rows);

/* The caller frees these two. A sorted column is marked, unless `sorted` is past the last. */
char *board_heading_text(const struct board_headings *headings, unsigned sorted);
char *board_row_text(const struct board_headings *headings, const struct board_row *row);

/* As plain text, with the first rows of each table. */
void board_append(struct buffer *text, const struct board *board);
