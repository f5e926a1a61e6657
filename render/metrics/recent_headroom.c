#include "recent_headroom.h"

#include "analysis/capacity/headroom.h"
#include "analysis/capacity/load_log.h"
#include "analysis/causes/causes.h"
#include "analysis/causes/held_waits.h"
#include "analysis/runtimes/runtime_sums.h"
#include "model/catalog_copy.h"
#include "query/query.h"

/* Batches end twice a second, and not quite on time. */
#define WINDOW_LENGTH (9750 * MILLISECOND)

/* A window that gains more than these after its first batch ends early, to bound its memory. */
#define MOST_NEW_THREADS 8192
#define MOST_NEW_STACKS 200000

#define UNKNOWN_HEADROOM ((struct headroom_estimate){NAN, NAN, NAN})

/* A query with a catalog of its own, so it outlasts a catalog_collect. */
struct window {
    struct selection selection;
    struct query *query;
    struct sink *input;
    struct catalog_copy copy;
    number_list threads; /* by the source's thread_id: ours plus one, or 0 */
    uint64_t begin, end;
    uint32_t thread_limit, stack_limit;
};

struct recent_headroom {
    struct sink sink;
    const struct catalog *catalog;
    const struct recording *recording;
    const struct selection *selection;
    struct headroom_estimate *estimate;
    struct window *open;
    struct window *ended; /* it waits for the rows that come late; or NULL */
};

static struct recent_headroom *recent_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct recent_headroom, sink);
}

static struct window *window_new(const struct recent_headroom *recent, uint64_t begin)
{
    struct window *window = NEW(struct window);
    window->begin = begin;
    window->selection =
        (struct selection){.from = {MOMENT_SINCE_START, begin}, .rules = recent->selection->rules};
    window->query = query_new(&window->selection);
    query_add(window->query, &causes_analysis);
    query_add(window->query, &held_waits_analysis);
    query_add(window->query, &load_log_analysis);
    query_add(window->query, &runtime_sums_analysis);
    window->input = query_begin_input(window->query, recent->recording);
    window->copy = (struct catalog_copy){recent->catalog, query_catalog(window->query)};
    return window;
}

static void window_forget_ids(struct window *window)
{
    if (!window)
        return;
    catalog_copy_forget(&window->copy);
    ARRAY_FREE(&window->threads);
}

static void window_free(struct window *window)
{
    if (!window)
        return;
    window_forget_ids(window);
    query_free(window->query);
    free(window);
}

/* A continued recording knows where it begins only once rows arrive. */
static struct window *open_window(struct sink *sink)
{
    struct recent_headroom *recent = recent_of(sink);
    if (!recent->open)
        recent->open = window_new(recent, recent->recording->begin);
    return recent->open;
}

static thread_id thread_in(struct window *window, thread_id id)
{
    ARRAY_EXTEND(&window->threads, (size_t)id + 1);
    if (!window->threads.items[id])
        window->threads.items[id] = copy_thread(&window->copy, id) + 1;
    return window->threads.items[id] - 1;
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    struct window *window = open_window(sink);
    struct totals_row ours = *row;
    /* Each time, since it may have been renamed. */
    ours.thread = copy_thread(&window->copy, row->thread);
    window->input->totals(window->input, &ours);
}

static void take_sample(struct sink *sink, const struct sample_row *row)
{
    if (row->counter != COUNTER_TIME)
        return;
    struct window *window = open_window(sink);
    struct sample_row ours = *row;
    ours.thread = thread_in(window, row->thread);
    ours.stack = copy_stack(&window->copy, row->stack);
    ours.waker = copy_waker(&window->copy, row->waker);
    window->input->sample(window->input, &ours);
}

static void add_episode(struct window *window, const struct episode_row *row)
{
    struct episode_row ours = *row;
    ours.thread = thread_in(window, row->thread);
    ours.stack = copy_stack(&window->copy, row->stack);
    ours.waker = copy_waker(&window->copy, row->waker);
    window->input->episode(window->input, &ours);
}

static void take_episode(struct sink *sink, const struct episode_row *row)
{
    struct window *ended = recent_of(sink)->ended;
    if (ended && row->start < ended->end)
        add_episode(ended, row);
    add_episode(open_window(sink), row);
}

static void take_host_metrics(struct sink *sink, const struct host_metrics_row *row)
{
    if (recent_of(sink)->ended)
        sink_add_host_metrics(recent_of(sink)->ended->input, row);
    sink_add_host_metrics(open_window(sink)->input, row);
}

/* A row's span is that of a batch, so it lies in one window. */
static void take_requests(struct sink *sink, const struct requests_row *row)
{
    struct window *window = open_window(sink);
    if (row->start < window->begin)
        window = recent_of(sink)->ended;
    if (!window || row->start < window->begin)
        return;
    CLEANUP(requests_row_free) struct requests_row ours = {.listener = row->listener};
    requests_row_merge(&ours, row);
    requests_row_copy_ids(&ours, &window->copy);
    sink_add_requests(window->input, &ours);
}

static struct headroom_estimate estimate_of(struct window *window)
{
    ARRAY_FOR_EACH (late, &window->copy.from->late_names)
        catalog_name_later(window->copy.to, late->token,
                           catalog_string(window->copy.from, late->name));
    CLEANUP(error_cleanup) struct error *failure = query_end_input(window->query);
    if (failure)
        return UNKNOWN_HEADROOM;
    CLEANUP(profile_cleanup) struct profile *profile = query_finish(window->query);
    struct capacity *capacity = capacity_new(profile);
    if (!capacity)
        return UNKNOWN_HEADROOM;
    struct headroom *headroom = headroom_new(profile, capacity);
    struct headroom_estimate estimate = {headroom->factor, headroom->low, headroom->high};
    headroom_free(headroom);
    capacity_free(capacity);
    return estimate;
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

static struct error *flush(struct sink *sink, uint64_t until)
{
    struct recent_headroom *recent = recent_of(sink);
    struct window *window = open_window(sink);
    TRY(window->input->flush(window->input, until));
    if (recent->ended && until >= recent->ended->end + REQUESTS_DELAY) {
        *recent->estimate = estimate_of(recent->ended);
        window_free(TAKE(recent->ended));
    }
    if (!is_full(window) && until < window->begin + WINDOW_LENGTH)
        return NULL;
    window->end = until;
    window->selection.to = (struct moment){MOMENT_SINCE_START, until};
    /* One that has filled up this soon is too short to tell. */
    if (until < window->begin + REQUESTS_DELAY) {
        *recent->estimate = UNKNOWN_HEADROOM;
        window_free(window);
    } else {
        recent->ended = window;
    }
    recent->open = window_new(recent, until);
    return NULL;
}

static struct error *forget(struct sink *sink)
{
    window_forget_ids(recent_of(sink)->open);
    window_forget_ids(recent_of(sink)->ended);
    return NULL;
}

struct recent_headroom *recent_headroom_new(const struct catalog *catalog,
                                            const struct recording *recording,
                                            const struct selection *selection,
                                            struct headroom_estimate *estimate)
{
    struct recent_headroom *recent = NEW(struct recent_headroom);
    *recent = (struct recent_headroom){
        .sink = {take_totals, take_sample, take_episode, .flush = flush,
                 .host_metrics = take_host_metrics, .forget = forget, .requests = take_requests},
        .catalog = catalog,
        .recording = recording,
        .selection = selection,
        .estimate = estimate,
    };
    *estimate = UNKNOWN_HEADROOM;
    return recent;
}

struct sink *recent_headroom_sink(struct recent_headroom *recent)
{
    return &recent->sink;
}

void recent_headroom_free(struct recent_headroom *recent)
{
    if (!recent)
        return;
    window_free(recent->open);
    window_free(recent->ended);
    free(recent);
}
