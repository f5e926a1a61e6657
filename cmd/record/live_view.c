#include "live_view.h"

#include <unistd.h>

#include "analysis/requests/request_sums.h"
#include "base/line_queue.h"
#include "cmd/common/messages.h"
#include "cmd/top/screen.h"
#include "cmd/top/terminal.h"
#include "live_windows.h"

#define LAST_PATIENCE_MS 1000
#define MOST_MESSAGES 100

struct live_view {
    const struct recording *recording;
    struct flight_recorder *flight;
    bool has_terminal, has_quit;
    struct live_windows *windows;
    struct profile *latest; /* not yet shown; or NULL */
    struct screen screen;
    struct line_queue pipe;
    ARRAY(char *) messages;
    uint64_t shown_until;
};

static void take_message(void *context, const char *line)
{
    struct live_view *view = context;
    if (view->messages.count < MOST_MESSAGES)
        ARRAY_PUSH(&view->messages, string_copy(line));
    screen_set_message(&view->screen, line);
    screen_draw(&view->screen);
}

static void take_window(void *context, struct profile *profile)
{
    struct live_view *view = context;
    profile_free(view->latest);
    view->latest = profile;
    view->shown_until = view->recording->end;
}

struct error *live_view_open(struct record_outputs *outputs, const struct catalog *catalog,
                             struct live_view **result)
{
    static const struct analysis_ops *const analyses[] = {&request_sums_analysis, NULL};
    bool has_terminal = terminal_is_usable();
    if (has_terminal)
        TRY(terminal_open());
    struct live_view *view = *result = NEW(struct live_view);
    *view = (struct live_view){outputs->recording, outputs->flight, has_terminal,
                               .pipe.descriptor = STDOUT_FILENO};
    struct live_window_options options = {&outputs->request->snapshot.selection,
                                          analyses,
                                          SECOND,
                                          .is_prompt = true,
                                          take_window,
                                          view};
    view->windows = live_windows_new(catalog, outputs->recording, options);
    ARRAY_PUSH(&outputs->tee.branches, live_windows_sink(view->windows));
    if (has_terminal) {
        say_to(take_message, view);
        screen_draw(&view->screen);
    }
    return NULL;
}

int live_view_descriptor(const struct live_view *view)
{
    return view && view->has_terminal && !view->has_quit ? STDIN_FILENO : -1;
}

static void show_latest(struct live_view *view)
{
    CLEANUP(profile_cleanup) struct profile *profile = TAKE(view->latest);
    /* A reader that is behind misses a second, and holds nothing up. */
    if (view->screen.is_paused || line_queue_backlog(&view->pipe))
        return;
    screen_set_profile(&view->screen, TAKE(profile), view->shown_until);
    if (view->has_terminal)
        screen_draw(&view->screen);
    else
        board_append(&view->pipe.lines, &view->screen.board);
}

static void take_keys(struct live_view *view)
{
    for (int key; (key = terminal_key()) != TERMINAL_NO_KEY;) {
        enum screen_action action = screen_take_key(&view->screen, key);
        view->has_quit |= action == SCREEN_QUITS;
        if (action == SCREEN_SAVES) {
            burst_add(flight_recorder_triggers(view->flight), TRIGGER_SIGNAL, view->shown_until,
                      "a key");
            screen_set_message(&view->screen, "Saving.");
        }
        screen_draw(&view->screen);
    }
    /* A terminal that has hung up stays readable. */
    view->has_quit |= !isatty(STDIN_FILENO);
}

struct error *live_view_work(struct live_view *view, bool is_last)
{
    if (view->has_terminal)
        take_keys(view);
    if (is_last)
        TRY(live_windows_finish(view->windows));
    if (view->latest)
        show_latest(view);
    return line_queue_send(&view->pipe, is_last ? LAST_PATIENCE_MS : 0);
}

bool live_view_is_over(const struct live_view *view)
{
    return view && (view->has_quit || view->pipe.is_closed);
}

void live_view_close(struct live_view *view)
{
    if (!view)
        return;
    if (view->has_terminal) {
        say_to(NULL, NULL);
        terminal_close();
    }
    CLEANUP(buffer_free) struct buffer text = {0};
    if (view->has_terminal && !view->has_quit && view->screen.profile)
        board_append(&text, &view->screen.board);
    fputs(buffer_text(&text), stdout);
    fflush(stdout);
    ARRAY_FOR_EACH (message, &view->messages) {
        say("%s", *message);
        free(*message);
    }
    ARRAY_FREE(&view->messages);
    live_windows_free(view->windows);
    profile_free(view->latest);
    screen_free(&view->screen);
    buffer_free(&view->pipe.lines);
    free(view);
}
