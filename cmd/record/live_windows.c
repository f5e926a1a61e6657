#include "live_windows.h"

#include "cmd/common/load.h"
#include "model/catalog_copy.h"
#include "model/time_shift.h"

/* Batches end twice a second, and not quite on time. */
#define SLACK (250 * MILLISECOND)
#define FIRST_LOOK (400 * MILLISECOND)

/* A window that gains more than these after its first batch ends early. */
#define MOST_NEW_THREADS 8192
#define MOST_NEW_STACKS 200000

/* A query with a catalog of its own, so it outlasts a catalog_collect. */
struct window {
    struct selection selection;
    struct query *query;
    struct sink *input;
    struct catalog_copy copy;
    number_list threads, wakers; /* by the source's id: ours plus one, or 0 */
    uint64_t begin, end;
    uint64_t requests_begin, requests_end; /* of a prompt one */
    uint32_t thread_limit, stack_limit;
};

struct live_windows {
    struct sink sink;
    const struct catalog *catalog;
    const struct recording *recording;
    struct live_window_options options;
    struct window *open;
    struct window *ended;    /* it waits for the rows that come late; or NULL */
    uint64_t flushed, began; /* the second is when the open window's length began to count */
    bool has_delivered;

    /* For prompt windows: the requests, and the ends of batches, that are not yet old enough. */
    ARRAY(struct requests_row) early;
    ARRAY(uint64_t) batch_ends;
    struct catalog *collected; /* has the ids of the first `collected_count` of those rows */
    size_t collected_count;
};

static struct live_windows *windows_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct live_windows, sink);
}

static struct window *window_new(const struct live_windows *windows, uint64_t begin,
                                 uint64_t requests_begin)
{
    struct window *window = NEW(struct window);
    *window = (struct window){*windows->options.selection, .begin = begin,
                              .requests_begin = requests_begin, .requests_end = requests_begin};
    window->selection.from = (struct moment){MOMENT_SINCE_START, begin};
    window->selection.to = (struct moment){MOMENT_UNSET};
    window->query = query_for_output(&window->selection, windows->options.analyses);
    window->input = query_begin_input(window->query, windows->recording);
    window->copy = (struct catalog_copy){windows->catalog, query_catalog(window->query)};
    return window;
}

/* Threads and generated code may have got other names since they were copied. */
static void window_update_names(struct window *window)
{
    for (thread_id id = 0; id < window->threads.count; id++)
        if (window->threads.items[id])
            copy_thread(&window->copy, id);
    ARRAY_FOR_EACH (late, &window->copy.from->late_names)
        catalog_name_later(window->copy.to, late->token,
                           catalog_string(window->copy.from, late->name));
}

static void window_forget_ids(struct window *window)
{
    catalog_copy_forget(&window->copy);
    ARRAY_FREE(&window->threads);
    ARRAY_FREE(&window->wakers);
}

static void window_free(struct window *window)
{
    if (!window)
        return;
    window_forget_ids(window);
    query_free(window->query);
    free(window);
}
DEFINE_CLEANUP(window)

/* A continued recording knows where it begins only once rows arrive. */
static struct window *open_window(struct live_windows *windows)
{
    if (!windows->open) {
        windows->began = windows->recording->begin;
        windows->open = window_new(windows, windows->began, windows->began);
    }
    return windows->open;
}

/* The batch after a window gives stacks to its time that has found none. NULL after that batch. */
static struct window *just_ended(const struct live_windows *windows)
{
    return windows->ended && windows->ended->end == windows->flushed ? windows->ended : NULL;
}

static uint32_t string_in(void *window, string_id id)
{
    return copy_string(&((struct window *)window)->copy, id);
}

static uint32_t stack_in(void *window, stack_id id)
{
    return copy_stack(&((struct window *)window)->copy, id);
}

static uint32_t thread_in(void *context, thread_id id)
{
    struct window *window = context;
    ARRAY_EXTEND(&window->threads, (size_t)id + 1);
    if (!window->threads.items[id])
        window->threads.items[id] = copy_thread(&window->copy, id) + 1;
    return window->threads.items[id] - 1;
}

static uint32_t waker_in(void *context, waker_id id)
{
    struct window *window = context;
    ARRAY_EXTEND(&window->wakers, (size_t)id + 1);
    if (!window->wakers.items[id])
        window->wakers.items[id] = copy_waker(&window->copy, id) + 1;
    return window->wakers.items[id] - 1;
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    struct window *window = open_window(windows_of(sink));
    struct totals_row ours = *row;
    ours.thread = thread_in(window, row->thread);
    window->input->totals(window->input, &ours);
}

static void add_sample(struct window *window, struct sample_row row)
{
    row.thread = thread_in(window, row.thread);
    row.stack = stack_in(window, row.stack);
    row.waker = waker_in(window, row.waker);
    window->input->sample(window->input, &row);
}

static void add_episode(struct window *window, struct episode_row row)
{
    row.thread = thread_in(window, row.thread);
    row.stack = stack_in(window, row.stack);
    row.waker = waker_in(window, row.waker);
    window->input->episode(window->input, &row);
}

static void take_sample(struct sink *sink, const struct sample_row *row)
{
    if (row->counter != COUNTER_TIME && row->counter != COUNTER_TASKS)
        return;
    add_sample(open_window(windows_of(sink)), *row);
    struct window *ended = just_ended(windows_of(sink));
    if (!ended || row->counter != COUNTER_TIME)
        return;
    if ((row->flags & SAMPLE_OPEN) && row->state != STATE_RUNNING && is_real_stack(row->stack))
        add_episode(ended, (struct episode_row){.length = row->length,
                                                .thread = row->thread,
                                                .kind = EPISODE_WAIT,
                                                .stack = row->stack,
                                                .waker = row->waker});
    else if (!(row->flags & SAMPLE_EXACT) || (row->flags & SAMPLE_OPEN))
        add_sample(ended, *row);
}

static void take_episode(struct sink *sink, const struct episode_row *row)
{
    struct live_windows *windows = windows_of(sink);
    if (windows->ended && row->start < windows->ended->end)
        add_episode(windows->ended, *row);
    add_episode(open_window(windows), *row);
}

static void take_host_metrics(struct sink *sink, const struct host_metrics_row *row)
{
    struct live_windows *windows = windows_of(sink);
    if (windows->ended)
        sink_add_host_metrics(windows->ended->input, row);
    sink_add_host_metrics(open_window(windows)->input, row);
}

static void move_requests_into(struct window *window, struct requests_row *row)
{
    requests_row_map(row, (struct id_map){window, string_in, thread_in, stack_in, waker_in});
}

/* A row's span is that of a batch, so it lies in one window. */
static void take_requests(struct sink *sink, const struct requests_row *row)
{
    struct live_windows *windows = windows_of(sink);
    struct requests_row ours = {0};
    requests_row_merge(&ours, row);
    if (windows->options.is_prompt) {
        ARRAY_PUSH(&windows->early, ours);
        return;
    }
    struct window *window =
        row->start < open_window(windows)->begin ? windows->ended : windows->open;
    if (window && row->start >= window->begin) {
        move_requests_into(window, &ours);
        sink_add_requests(window->input, &ours);
    }
    requests_row_free(&ours);
}

/* Gives the open window the requests of the batches that surely have them all by now. */
static void add_earlier_requests(struct live_windows *windows, uint64_t until)
{
    struct window *window = windows->open;
    ARRAY_PUSH(&windows->batch_ends, until);
    for (uint64_t *ends = windows->batch_ends.items; *ends + REQUESTS_DELAY - SLACK <= until;) {
        window->requests_end = *ends;
        memmove(ends, ends + 1, --windows->batch_ends.count * sizeof(*ends));
    }
    struct time_shift shift = time_shift_to(window->input, window->begin - window->requests_begin);
    CLEANUP(catalog_copy_forget) struct catalog_copy copy = {windows->collected, window->copy.to};
    for (struct requests_row *row = windows->early.items;
         windows->early.count && row->start < window->requests_end;) {
        if (windows->collected_count) {
            windows->collected_count--;
            requests_row_copy_ids(row, &copy);
        } else {
            move_requests_into(window, row);
        }
        sink_add_requests(&shift.forwarder.sink, row);
        requests_row_free(row);
        memmove(row, row + 1, --windows->early.count * sizeof(*row));
    }
}

static struct error *deliver_ended(struct live_windows *windows)
{
    CLEANUP(window_cleanup) struct window *window = TAKE(windows->ended);
    window_update_names(window);
    TRY(query_end_input(window->query));
    struct profile *profile = query_finish(window->query);
    if (windows->options.is_prompt)
        profile->request_window = window->requests_end - window->requests_begin;
    windows->has_delivered = true;
    windows->options.take(windows->options.context, profile);
    return NULL;
}

static bool is_full(struct window *window)
{
    const struct catalog *catalog = window->copy.to;
    if (!window->thread_limit) {
        window->thread_limit = catalog->threads.count + MOST_NEW_THREADS;
        window->stack_limit = catalog->stacks.count + MOST_NEW_STACKS;
    }
    return catalog->threads.count > window->thread_limit ||
           catalog->stacks.count > window->stack_limit;
}

static void end_open_window(struct live_windows *windows, uint64_t until)
{
    struct window *window = windows->open;
    window->end = until;
    window->selection.to = (struct moment){MOMENT_SINCE_START, until};
    windows->open = window_new(windows, until, window->requests_end);
    /* One that has filled up before the last was delivered is dropped. */
    if (windows->ended)
        window_free(window);
    else
        windows->ended = window;
}

static struct error *flush(struct sink *sink, uint64_t until)
{
    struct live_windows *windows = windows_of(sink);
    struct window *window = open_window(windows);
    if (until <= window->begin)
        return NULL;
    bool is_prompt = windows->options.is_prompt;
    bool is_first_look =
        is_prompt && !windows->has_delivered && until >= window->begin + FIRST_LOOK;
    if (is_prompt)
        add_earlier_requests(windows, until);
    TRY(window->input->flush(window->input, until));
    if (just_ended(windows))
        TRY(windows->ended->input->flush(windows->ended->input, until));
    windows->flushed = until;
    if (windows->ended && (is_prompt || until >= windows->ended->end + REQUESTS_DELAY))
        TRY(deliver_ended(windows));
    if (is_full(window) || until + SLACK >= windows->began + windows->options.length) {
        windows->began = until;
        end_open_window(windows, until);
    } else if (is_first_look) {
        end_open_window(windows, until);
    }
    return is_first_look ? deliver_ended(windows) : NULL;
}

static struct error *forget(struct sink *sink)
{
    struct live_windows *windows = windows_of(sink);
    struct window *both[] = {windows->open, windows->ended};
    for (size_t i = 0; i < COUNT_OF(both) && both[i]; i++) {
        window_update_names(both[i]);
        window_forget_ids(both[i]);
    }
    CLEANUP(catalog_cleanup) struct catalog *older = windows->collected;
    windows->collected = catalog_new();
    CLEANUP(catalog_copy_forget) struct catalog_copy old = {older, windows->collected};
    CLEANUP(catalog_copy_forget) struct catalog_copy live = {windows->catalog, windows->collected};
    for (size_t i = 0; i < windows->early.count; i++)
        requests_row_copy_ids(&windows->early.items[i],
                              i < windows->collected_count ? &old : &live);
    windows->collected_count = windows->early.count;
    return NULL;
}

struct live_windows *live_windows_new(const struct catalog *catalog,
                                      const struct recording *recording,
                                      struct live_window_options options)
{
    struct live_windows *windows = NEW(struct live_windows);
    *windows = (struct live_windows){
        .sink = {take_totals, take_sample, take_episode, .flush = flush,
                 .host_metrics = take_host_metrics, .forget = forget, .requests = take_requests},
        .catalog = catalog,
        .recording = recording,
        .options = options,
    };
    return windows;
}

struct sink *live_windows_sink(struct live_windows *windows)
{
    return &windows->sink;
}

struct error *live_windows_finish(struct live_windows *windows)
{
    if (windows->has_delivered || !windows->flushed)
        return NULL;
    end_open_window(windows, windows->flushed);
    return deliver_ended(windows);
}

void live_windows_free(struct live_windows *windows)
{
    if (!windows)
        return;
    window_free(windows->open);
    window_free(windows->ended);
    ARRAY_FOR_EACH (row, &windows->early)
        requests_row_free(row);
    ARRAY_FREE(&windows->early);
    ARRAY_FREE(&windows->batch_ends);
    catalog_free(windows->collected);
    free(windows);
}
