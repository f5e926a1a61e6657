#include "request_view.h"

#include <inttypes.h>

#include "attribute/clip.h"
#include "base/text.h"
#include "selected_requests.h"

/* A percentile is known only at the end. Until then requests are held, and thinned at this size. */
#define MOST_HELD_PARTS 500000

struct request_view {
    struct consumer consumer;
    struct consumer *next;
    struct recording *notes;
    struct selected_requests selected;
    thread_id any_thread;
};

static struct request_view *view_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct request_view, consumer);
}

static void pass_request(struct consumer *next, const struct request *request)
{
    struct division division = {request->time, request->latency};
    uint64_t start = request->start;
    ARRAY_FOR_EACH (part, &request->parts) {
        struct totals_row totals = {start, part->length, part->thread};
        uint64_t time = totals.time[part->state] = division_next(&division, part->length);
        if (!part->length)
            continue;
        next->totals(next, &totals, &totals);
        next->sample(next,
                     &(struct sample_row){start, part->length, part->thread, part->state,
                                          part->stack, part->waker, COUNTER_TIME, SAMPLE_EXACT,
                                          part->length, time, !part->is_imputed});
        start += part->length;
    }
    if (next->batch_ended)
        next->batch_ended(next);
}

static void pass_all(struct request_view *view)
{
    struct selected_requests *selected = &view->selected;
    for (uint32_t i = 0; i < selected->listeners.count; i++)
        ARRAY_FOR_EACH (request, &selected_requests_at(selected, i)->row.requests)
            pass_request(view->next, request);
    struct totals_row hidden = {.thread = view->any_thread, .time = {selected->left_out}};
    if (selected->left_out)
        view->next->totals(view->next, &hidden, &(struct totals_row){.thread = hidden.thread});
    selected_requests_clear(selected);
}

static void take_requests(struct consumer *consumer, const struct requests_row *row)
{
    struct request_view *view = view_of(consumer);
    if (view->next->requests)
        view->next->requests(view->next, row);
    if (row->requests.count)
        view->any_thread = row->requests.items->thread;
    selected_requests_add(&view->selected, row);
    if (!view->selected.selection->slowest_share)
        pass_all(view);
}

static void ignore_totals(struct consumer *consumer, const struct totals_row *whole,
                          const struct totals_row *inside)
{
    (void)consumer, (void)whole, (void)inside;
}

static void ignore_sample(struct consumer *consumer, const struct sample_row *row)
{
    (void)consumer, (void)row;
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog,
                               struct recording *notes, const struct recording *recording,
                               struct consumer *next)
{
    struct request_view *view = NEW(struct request_view);
    *view =
        (struct request_view){{ignore_totals, ignore_sample, .requests = take_requests},
                              next,
                              notes,
                              selected_requests_new(selection, catalog, recording, MOST_HELD_PARTS),
                              .any_thread = NO_THREAD};
    return &view->consumer;
}

static struct error *finish(struct consumer *consumer, struct time_range range)
{
    (void)range;
    struct request_view *view = view_of(consumer);
    const char *fact = recording_fact(view->selected.recording, FACT_REQUESTS);
    if (view->any_thread == NO_THREAD && (!fact || strcmp(fact, REQUESTS_TIMED) != 0))
        return error_new(ERROR_FAILED, "the input has no requests to select: %s",
                         fact
                             ?: "it is from another tool or an older latmap; record the server "
                                "with 'sudo latmap record'");
    uint64_t least = selected_requests_cut(&view->selected), known;
    if (least && (!text_to_number(recording_fact(view->notes, FACT_LEAST_LATENCY) ?: "", &known) ||
                  least < known))
        recording_set_fact(view->notes, FACT_LEAST_LATENCY, "%" PRIu64, least);
    pass_all(view);
    return NULL;
}

static void destroy(struct consumer *consumer)
{
    selected_requests_free(&view_of(consumer)->selected);
    free(view_of(consumer));
}

const struct view_ops request_view = {
    create,
    finish,
    destroy,
    "request time",
    "Requests together",
    " Two requests that wait behind the same work count it twice.",
    .overlaps = true,
    .is_of_requests = true,
};
