#include "live_view.h"

#include <unistd.h>

#include "analysis/requests/request_sums.h"
#include "base/line_queue.h"
#include "cmd/common/load.h"
#include "cmd/common/messages.h"
#include "cmd/top/screen.h"
#include "cmd/top/terminal.h"
#include "model/forwarding_sink.h"
#include "store/snapshot/snapshot.h"

/* Batches come twice a second, and not quite on time. */
#define INTERVAL (900 * MILLISECOND)
#define FIRST_LOOK (400 * MILLISECOND)
#define WINDOW (1400 * MILLISECOND)
#define LAST_PATIENCE_MS 1000
#define MOST_MESSAGES 100

struct live_view {
    struct selection selection; /* it borrows all but its times */
    const struct recording *recording;
    struct flight_recorder *flight;
    bool has_terminal, has_quit, has_requests;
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

struct error *live_view_open(const struct selection *selection, const struct recording *recording,
                             struct flight_recorder *flight, struct live_view **result)
{
    bool has_terminal = terminal_is_usable();
    if (has_terminal)
        TRY(terminal_open());
    struct live_view *view = *result = NEW(struct live_view);
    *view = (struct live_view){*selection, recording, flight, has_terminal,
                               .pipe.descriptor = STDOUT_FILENO};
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

/* Rows of requests come late, so each counts as of the time by which it has surely come. */
struct request_delay {
    struct forwarding_sink forwarder;
    struct sink *next;
};

static void delay_requests(struct sink *sink, const struct requests_row *row)
{
    struct requests_row later = *row;
    later.start += REQUESTS_DELAY;
    memset(&later.requests, 0, sizeof(later.requests));
    ARRAY_FOR_EACH (request, &row->requests) {
        ARRAY_PUSH(&later.requests, *request);
        later.requests.items[later.requests.count - 1].start += REQUESTS_DELAY;
    }
    sink_add_requests(CONTAINER_OF(sink, struct request_delay, forwarder.sink)->next, &later);
    ARRAY_FREE(&later.requests);
}

static struct error *look(struct live_view *view, struct profile **profile)
{
    const struct backlog *backlog = flight_recorder_backlog(view->flight);
    CLEANUP(snapshot_cleanup) struct snapshot *latest = NEW(struct snapshot);
    latest->batches = backlog_excerpt(backlog, excess(backlog_end(backlog), WINDOW));
    snapshot_copy_notes(latest, view->recording);
    /* The last batch only gives stacks to the waits that were open before it. */
    const struct kept_batch *last = latest->batches.items[latest->batches.count - 1];
    uint64_t begin = latest->recording.begin = latest->batches.items[0]->begin;
    uint64_t end = latest->batches.count > 1 ? last->begin : last->until;
    view->selection.from = (struct moment){MOMENT_SINCE_START, begin};
    view->selection.to = (struct moment){MOMENT_SINCE_START, end};
    CLEANUP(query_cleanup)
    struct query *query = query_for_output(&view->selection, ANALYSES(&request_sums_analysis));
    struct sink *sink = query_begin_input(query, &latest->recording);
    struct request_delay delay = {forwarding_sink_to(NULL), sink};
    delay.forwarder.sink.requests = delay_requests;
    CLEANUP(excerpt_free) excerpt all = backlog_excerpt(backlog, excess(begin, REQUESTS_DELAY));
    for (size_t i = 0; view->has_requests && i < all.count && all.items[i]->begin < end; i++)
        kept_batch_replay(all.items[i], query_catalog(query), &delay.forwarder.sink);
    struct forwarding_sink without_requests = forwarding_sink_to(sink);
    without_requests.sink.requests = NULL;
    TRY(snapshot_replay(latest, query_catalog(query), &without_requests.sink));
    TRY(query_end_input(query));
    *profile = query_finish(query);
    (*profile)->request_window = excess(end, greater(begin, REQUESTS_DELAY));
    return NULL;
}

static struct error *show_latest(struct live_view *view, uint64_t end)
{
    view->shown_until = end;
    /* A reader that is behind misses a second, and holds nothing up. */
    if (view->screen.is_paused || line_queue_backlog(&view->pipe))
        return NULL;
    struct profile *profile = NULL;
    TRY(look(view, &profile));
    screen_set_profile(&view->screen, profile, end);
    if (view->has_terminal)
        screen_draw(&view->screen);
    else
        board_append(&view->pipe.lines, &view->screen.board);
    return NULL;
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

struct error *live_view_work(struct live_view *view, bool has_requests, bool is_last)
{
    view->has_requests = has_requests;
    if (view->has_terminal)
        take_keys(view);
    uint64_t end = backlog_end(flight_recorder_backlog(view->flight));
    uint64_t due = view->shown_until ? view->shown_until + INTERVAL : is_last ? 1 : FIRST_LOOK;
    if (end >= due)
        TRY(show_latest(view, end));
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
    screen_free(&view->screen);
    buffer_free(&view->pipe.lines);
    free(view);
}
