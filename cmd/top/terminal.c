#include "terminal.h"

#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "render/common/wording.h"

#define ESCAPE_DELAY_MS 25
#define HEADING_PAIR 1

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): a signal handler needs it */
static struct {
    struct termios modes;
    char codes[256];
    size_t size;
} restoration;

/* The recorder blocks those that end it in good order. */
static void restore_and_die(int number)
{
    if (restoration.size && write(STDOUT_FILENO, restoration.codes, restoration.size) >= 0)
        tcsetattr(STDIN_FILENO, TCSANOW, &restoration.modes);
    raise(number);
}

static void restore_on_signals(void)
{
    static const char *const capabilities[] = {"sgr0", "rmkx", "cnorm", "rmcup"};
    CLEANUP(buffer_free) struct buffer codes = {0};
    for (size_t i = 0; i < COUNT_OF(capabilities); i++)
        buffer_append_text(&codes, tigetstr(capabilities[i]) ?: "");
    buffer_append_text(&codes, "\r");
    restoration.size = lesser(codes.size, sizeof(restoration.codes));
    memcpy(restoration.codes, codes.bytes, restoration.size);
    static const int not_fatal[] = {SIGCHLD, SIGCONT, SIGTTIN, SIGTTOU, SIGURG, SIGTSTP, SIGWINCH};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        bool is_fatal = !sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL;
        for (size_t i = 0; i < COUNT_OF(not_fatal); i++)
            is_fatal &= number != not_fatal[i];
        if (is_fatal)
            sigaction(
                number,
                &(struct sigaction){.sa_handler = restore_and_die, .sa_flags = (int)SA_RESETHAND},
                NULL);
    }
}

bool terminal_is_usable(void)
{
    /* In the background, the first change of its modes would stop the recorder. */
    return tcgetpgrp(STDIN_FILENO) == getpgrp() && isatty(STDOUT_FILENO) &&
           strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

struct error *terminal_open(void)
{
    setlocale(LC_CTYPE, "");
    tcgetattr(STDIN_FILENO, &restoration.modes);
    if (!newterm(NULL, stdout, stdin))
        return error_new(ERROR_FAILED,
                         "the terminal '%s' is not known; set TERM=xterm, install its terminfo "
                         "(ncurses-base), or pipe into cat for plain text",
                         getenv("TERM"));
    restore_on_signals();
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (!*(getenv("NO_COLOR") ?: "") && has_colors() && start_color() == OK) {
        use_default_colors();
        init_pair(HEADING_PAIR, COLOR_CYAN, -1);
    }
    return NULL;
}

void terminal_close(void)
{
    endwin();
    restoration.size = 0;
}

int terminal_key(void)
{
    int key = getch();
    switch (key) {
    case ERR:
        return TERMINAL_NO_KEY;
    case KEY_UP:
        return TERMINAL_UP;
    case KEY_DOWN:
        return TERMINAL_DOWN;
    case KEY_ENTER:
    case '\n':
        return TERMINAL_ENTER;
    case KEY_BACKSPACE:
    case '\b':
    case 127:
        return TERMINAL_BACKSPACE;
    default:
        return key > UINT8_MAX ? TERMINAL_OTHER : key;
    }
}

unsigned terminal_clear(void)
{
    erase();
    return (unsigned)LINES;
}

void terminal_put(unsigned line, enum terminal_style style, const char *text)
{
    const attr_t looks[] = {[STYLE_PLAIN] = A_NORMAL,
                            [STYLE_TITLE] = A_BOLD,
                            [STYLE_HEADING] = A_BOLD | (COLORS ? COLOR_PAIR(HEADING_PAIR) : 0),
                            [STYLE_CHOSEN] = A_REVERSE};
    if (line >= (unsigned)LINES || COLS < 3)
        return;
    CLEANUP(buffer_free) struct buffer fitted = {0};
    append_fitted(&fitted, text, (size_t)COLS);
    attrset(looks[style]);
    /* Unlike adding, inserting never runs on into the next line. */
    mvinsstr((int)line, 0, buffer_text(&fitted));
}

void terminal_show(void)
{
    refresh();
}
