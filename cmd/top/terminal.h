/* The terminal under ncurses. Whatever ends the process, it is left as it was found. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum terminal_style {
    STYLE_PLAIN,
    STYLE_TITLE,
    STYLE_HEADING,
    STYLE_CHOSEN,
};

/* Other keys are their bytes. */
enum terminal_key {
    TERMINAL_NO_KEY = -1,
    TERMINAL_ESCAPE = 27,
    TERMINAL_UP = 0x100,
    TERMINAL_DOWN,
    TERMINAL_ENTER,
    TERMINAL_BACKSPACE,
    TERMINAL_OTHER, /* a resize too */
};

/* Whether both standard input and output are one that can show a screen. */
bool terminal_is_usable(void);

MUST_CHECK struct error *terminal_open(void);
void terminal_close(void);

/* Never waits. */
int terminal_key(void);

/* Begins a screen, and returns its number of lines. */
unsigned terminal_clear(void);

/* Cuts clean text to the width. */
void terminal_put(unsigned line, enum terminal_style style, const char *text);
void terminal_show(void);
