/* The screen of `latmap top`, and its keys. All zeroes is one with nothing to show yet. */
#pragma once

#include "query/patterns.h"
#include "render/top/board.h"

struct screen {
    struct profile *profile;
    struct board board;
    enum board_table table; /* that has the cursor */
    size_t cursor;          /* among its rows that pass the filter */
    unsigned sorted[BOARD_TABLES];
    char *callers_of; /* shown in place of the tables, or NULL */
    bool is_paused, is_typing;
    struct buffer typed;
    pattern_list filter;
    char *message; /* in place of the keys, until the next is pressed */
};

enum screen_action {
    SCREEN_STAYS,
    SCREEN_SAVES,
    SCREEN_QUITS,
};

/* Takes the profile. */
void screen_set_profile(struct screen *screen, struct profile *profile, uint64_t elapsed);
void screen_set_message(struct screen *screen, const char *message);
enum screen_action screen_take_key(struct screen *screen, int key);
void screen_draw(struct screen *screen);
void screen_free(struct screen *screen);
