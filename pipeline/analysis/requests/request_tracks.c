#include "request_tracks.h"

#include "query/retirement.h"
#include "selected_requests.h"

#define MOST_SAMPLED_PARTS 200000

struct request_tracks {
    struct consumer consumer;
    struct selected_requests selected;
    tracked_request_list requests;
    uint32_t input;
};

static struct request_tracks *tracks_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct request_tracks, consumer);
}

static void take_requests(struct consumer *consumer, const struct requests_row *row)
{
    selected_requests_add(&tracks_of(consumer)->selected, row);
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    struct request_tracks *tracks = NEW(struct request_tracks);
    tracks->consumer.requests = take_requests;
    tracks->selected = selected_requests_new(selection, catalog, NULL, SIZE_MAX);
    return &tracks->consumer;
}

static struct consumer *create_sample(const struct selection *selection, struct catalog *catalog)
{
    struct consumer *consumer = create(selection, catalog);
    tracks_of(consumer)->selected.most_parts = MOST_SAMPLED_PARTS;
    tracks_of(consumer)->selected.keeps_times = true;
    return consumer;
}

static void retire(struct consumer *consumer, const struct retirement *retirement)
{
    struct request_tracks *tracks = tracks_of(consumer);
    for (uint32_t i = 0; i < tracks->selected.listeners.count; i++)
        requests_row_renumber(&selected_requests_at(&tracks->selected, i)->row, &retirement->ids);
    ARRAY_FOR_EACH (tracked, &tracks->requests)
        requests_row_renumber(&(struct requests_row){.requests = {&tracked->request, 1}},
                              &retirement->ids);
}

static void begin_input(struct consumer *consumer, const struct recording *recording)
{
    tracks_of(consumer)->selected.recording = recording;
}

static void end_input(struct consumer *consumer, struct catalog *catalog, struct time_range range)
{
    (void)catalog, (void)range;
    struct request_tracks *tracks = tracks_of(consumer);
    selected_requests_even_out(&tracks->selected);
    selected_requests_cut(&tracks->selected);
    for (uint32_t i = 0; i < tracks->selected.listeners.count; i++) {
        struct listener_requests *kept = selected_requests_at(&tracks->selected, i);
        ARRAY_FOR_EACH (request, &kept->row.requests)
            ARRAY_PUSH(&tracks->requests, {tracks->input, kept->listener, 0, *request});
        kept->row.requests.count = 0;
    }
    selected_requests_clear(&tracks->selected);
    tracks->input++;
}

static bool is_selected(const struct request_tracks *tracks, const struct profile *profile,
                        const struct request_part *part)
{
    const struct selection *selection = tracks->selected.selection;
    return part->length && selection_keeps_time(selection, part->state, part->length) &&
           selection_keeps_thread(selection, profile->catalog, part->thread) &&
           paths_selected(&profile->paths, part->stack, part->state, selection);
}

static void drop_unselected(struct request_tracks *tracks, const struct profile *profile)
{
    size_t count = 0;
    ARRAY_FOR_EACH (tracked, &tracks->requests) {
        bool is_kept = false;
        ARRAY_FOR_EACH (part, &tracked->request.parts)
            is_kept = is_kept || is_selected(tracks, profile, part);
        if (is_kept)
            tracks->requests.items[count++] = *tracked;
        else
            ARRAY_FREE(&tracked->request.parts);
    }
    tracks->requests.count = count;
}

static int compare_listeners(const struct tracked_request *a, const struct tracked_request *b)
{
    return COMPARE(a->input, b->input) ?: COMPARE(a->listener, b->listener);
}

static int compare_requests(const void *left, const void *right)
{
    const struct tracked_request *a = left, *b = right;
    return compare_listeners(a, b)
               ?: COMPARE(a->track, b->track) ?: COMPARE(a->request.start, b->request.start);
}

/* Each request takes the first of its listener's tracks that is free. */
static void finish(struct consumer *consumer, struct profile *profile)
{
    struct request_tracks *tracks = tracks_of(consumer);
    drop_unselected(tracks, profile);
    ARRAY_SORT(&tracks->requests, compare_requests);
    ARRAY(uint64_t) ends = {0};
    ARRAY_FOR_EACH (tracked, &tracks->requests) {
        if (tracked > tracks->requests.items && compare_listeners(tracked - 1, tracked))
            ends.count = 0;
        while (tracked->track < ends.count && ends.items[tracked->track] > tracked->request.start)
            tracked->track++;
        ARRAY_EXTEND(&ends, (size_t)tracked->track + 1);
        ends.items[tracked->track] = tracked->request.start + tracked->request.latency;
    }
    ARRAY_FREE(&ends);
    ARRAY_SORT(&tracks->requests, compare_requests);
}

static void destroy(struct consumer *consumer)
{
    struct request_tracks *tracks = tracks_of(consumer);
    selected_requests_free(&tracks->selected);
    ARRAY_FOR_EACH (tracked, &tracks->requests)
        ARRAY_FREE(&tracked->request.parts);
    ARRAY_FREE(&tracks->requests);
    free(tracks);
}

const struct analysis_ops request_tracks_analysis = {.create = create,
                                                     .begin_input = begin_input,
                                                     .end_input = end_input,
                                                     .finish = finish,
                                                     .destroy = destroy,
                                                     .needs_detail = true};

const struct analysis_ops request_sample_analysis = {.create = create_sample,
                                                     .begin_input = begin_input,
                                                     .end_input = end_input,
                                                     .retire = retire,
                                                     .finish = finish,
                                                     .destroy = destroy,
                                                     .needs_detail = true};

static const struct request_tracks *profile_tracks(const struct profile *profile)
{
    return PROFILE_ANALYSIS(profile, &request_tracks_analysis, struct request_tracks)
               ?: PROFILE_ANALYSIS(profile, &request_sample_analysis, struct request_tracks);
}

const tracked_request_list *profile_tracked_requests(const struct profile *profile)
{
    static const tracked_request_list none;
    const struct request_tracks *tracks = profile_tracks(profile);
    return tracks ? &tracks->requests : &none;
}

void request_tracks_walk(const struct profile *profile, const struct request *request,
                         struct slice_visitor *visitor)
{
    uint64_t start = request->start;
    ARRAY_FOR_EACH (part, &request->parts) {
        waker_id waker = part->state == STATE_RUNNING ? NO_WAKER : part->waker;
        struct slice slice = {
            start, part->length,
            profile_stack_key(profile, part->thread, part->state, part->stack, waker),
            .is_exact = !part->is_imputed};
        if (is_selected(profile_tracks(profile), profile, part))
            visitor->visit(visitor, &slice);
        start += part->length;
    }
}
