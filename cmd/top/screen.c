#include "screen.h"

#include "base/text.h"
#include "terminal.h"

#define HEADER_LINES 3
#define LONGEST_FILTER 200
#define KEYS "Tab table  Enter callers  s sort  / filter  p pause  w save 30 s  q quit"

void screen_set_profile(struct screen *screen, struct profile *profile, uint64_t elapsed)
{
    board_free(&screen->board);
    profile_free(screen->profile);
    screen->profile = profile;
    screen->board = board_of(profile, elapsed);
    for (enum board_table table = 0; table < BOARD_TABLES; table++)
        board_sort(&screen->board.tables[table], screen->sorted[table]);
}

void screen_set_message(struct screen *screen, const char *message)
{
    free(screen->message);
    screen->message = message ? text_clean_copy(message) : NULL;
}

/* Those that pass the filter. They are borrowed, so the caller frees only the list. */
static board_rows rows_of(const struct screen *screen, enum board_table table)
{
    board_rows rows = {0};
    ARRAY_FOR_EACH (row, &screen->board.tables[table])
        if (!screen->filter.count || patterns_match(&screen->filter, row->words))
            ARRAY_PUSH(&rows, *row);
    return rows;
}

static void set_filter(struct screen *screen)
{
    screen->is_typing = false;
    screen->cursor = 0;
    patterns_free(&screen->filter);
    CLEANUP(error_cleanup)
    struct error *error =
        screen->typed.size ? patterns_add(&screen->filter, buffer_text(&screen->typed)) : NULL;
    if (error)
        screen_set_message(screen, error->message);
}

static void type(struct screen *screen, int key)
{
    struct buffer *typed = &screen->typed;
    if (key == TERMINAL_ESCAPE)
        typed->size = 0;
    if (key == TERMINAL_ESCAPE || key == TERMINAL_ENTER)
        set_filter(screen);
    else if (key == TERMINAL_BACKSPACE)
        while (typed->size && (typed->bytes[--typed->size] & 0xc0) == 0x80)
            continue;
    else if (key >= ' ' && key <= UINT8_MAX && typed->size < LONGEST_FILTER)
        buffer_append(typed, &(char){(char)key}, 1);
}

static void open_callers(struct screen *screen)
{
    board_rows rows = rows_of(screen, screen->table);
    if (screen->cursor < rows.count && rows.items[screen->cursor].function)
        screen->callers_of = string_copy(rows.items[screen->cursor].function);
    else
        screen_set_message(screen, "Only a function, or the place of a wait, has callers.");
    ARRAY_FREE(&rows);
}

/* By each figure in turn, and then by name. */
static void sort_by_next(struct screen *screen)
{
    unsigned *sorted = &screen->sorted[screen->table];
    *sorted =
        *sorted < BOARD_FIGURES && board_headings[screen->table].figures[*sorted] ? *sorted + 1 : 0;
    board_sort(&screen->board.tables[screen->table], *sorted);
}

enum screen_action screen_take_key(struct screen *screen, int key)
{
    if (key != TERMINAL_OTHER)
        screen_set_message(screen, NULL);
    if (screen->is_typing) {
        type(screen, key);
    } else if (screen->callers_of && (key == TERMINAL_ESCAPE || key == TERMINAL_ENTER)) {
        free(TAKE(screen->callers_of));
    } else if (key == TERMINAL_ESCAPE || key == '/') {
        screen->typed.size = 0;
        set_filter(screen);
        screen->is_typing = key == '/';
    } else if (key == TERMINAL_ENTER) {
        open_callers(screen);
    } else if (key == '\t') {
        screen->table = (screen->table + 1) % BOARD_TABLES;
        screen->cursor = 0;
    } else if (key == TERMINAL_UP || key == TERMINAL_DOWN) {
        screen->cursor = key == TERMINAL_UP ? excess(screen->cursor, 1) : screen->cursor + 1;
    } else if (key == 's') {
        sort_by_next(screen);
    } else if (key == 'p' || key == ' ') {
        screen->is_paused = !screen->is_paused;
    } else {
        return key == 'q' ? SCREEN_QUITS : key == 'w' ? SCREEN_SAVES : SCREEN_STAYS;
    }
    return SCREEN_STAYS;
}

struct pane {
    const struct board_headings *headings;
    board_rows rows;
    unsigned sorted, height; /* without the heading */
    size_t cursor;           /* SIZE_MAX for none */
};

static void draw_pane(const struct pane *pane, unsigned line)
{
    AUTO_FREE char *heading = board_heading_text(pane->headings, pane->sorted);
    terminal_put(line, STYLE_HEADING, heading);
    size_t first = pane->cursor == SIZE_MAX ? 0 : excess(pane->cursor + 1, pane->height);
    for (size_t i = first; i < lesser(pane->rows.count, first + pane->height); i++) {
        AUTO_FREE char *text = board_row_text(pane->headings, &pane->rows.items[i]);
        terminal_put(++line, i == pane->cursor ? STYLE_CHOSEN : STYLE_PLAIN, text);
    }
}

/* Each has a third, and what the others do not need of theirs. */
static void draw_tables(struct screen *screen, unsigned room)
{
    struct pane panes[BOARD_TABLES];
    for (enum board_table table = 0; table < BOARD_TABLES; table++)
        panes[table] = (struct pane){&board_headings[table], rows_of(screen, table),
                                     screen->sorted[table], 0, SIZE_MAX};
    screen->cursor = lesser(screen->cursor, excess(panes[screen->table].rows.count, 1));
    panes[screen->table].cursor = screen->cursor;
    room = excess(room, BOARD_TABLES);
    for (unsigned turn = 0, turns = room * BOARD_TABLES; room && turn < turns; turn++) {
        struct pane *pane = &panes[turn % BOARD_TABLES];
        room -= pane->height < pane->rows.count;
        pane->height += pane->height < pane->rows.count;
    }
    for (unsigned table = 0, line = HEADER_LINES; table < BOARD_TABLES; table++) {
        draw_pane(&panes[table], line);
        line += panes[table].height + 1;
        ARRAY_FREE(&panes[table].rows);
    }
}

static void draw_callers(const struct screen *screen, unsigned room)
{
    AUTO_FREE char *title = string_format("Callers of %s", screen->callers_of);
    terminal_put(HEADER_LINES, STYLE_TITLE, title);
    struct pane pane = {&caller_headings, board_callers(screen->profile, screen->callers_of),
                        UINT32_MAX, excess(room, 2), SIZE_MAX};
    draw_pane(&pane, HEADER_LINES + 1);
    board_rows_free(&pane.rows);
}

static char *last_line(struct screen *screen)
{
    AUTO_FREE char *typed = text_clean_copy(buffer_text(&screen->typed));
    if (screen->is_typing)
        return string_format("Filter (regex): %s_", typed);
    if (screen->message)
        return string_copy(screen->message);
    if (screen->callers_of)
        return string_copy("Esc back  p pause  w save 30 s  q quit");
    return screen->filter.count ? string_format("Filter: %s  Esc clears  " KEYS, typed)
                                : string_copy(KEYS);
}

void screen_draw(struct screen *screen)
{
    unsigned lines = terminal_clear(), room = excess(lines, HEADER_LINES + 1);
    AUTO_FREE char *title = string_format("%s%s", screen->is_paused ? "PAUSED  " : "",
                                          screen->board.title ?: "Starting.");
    terminal_put(0, STYLE_TITLE, title);
    if (screen->profile) {
        terminal_put(1, STYLE_PLAIN, screen->board.requests);
        terminal_put(2, STYLE_PLAIN, screen->board.states);
        if (screen->callers_of)
            draw_callers(screen, room);
        else
            draw_tables(screen, room);
    }
    AUTO_FREE char *keys = last_line(screen);
    if (lines > HEADER_LINES + BOARD_TABLES)
        terminal_put(lines - 1, STYLE_TITLE, keys);
    terminal_show();
}

void screen_free(struct screen *screen)
{
    board_free(&screen->board);
    profile_free(screen->profile);
    free(screen->callers_of);
    free(screen->message);
    buffer_free(&screen->typed);
    patterns_free(&screen->filter);
}
