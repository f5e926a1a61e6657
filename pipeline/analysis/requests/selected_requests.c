#include "selected_requests.h"

#include <math.h>

#include "analysis/timeline/grid.h"

#define MOST_PERIODS 200

struct selected_requests selected_requests_new(const struct selection *selection,
                                               struct catalog *catalog,
                                               const struct recording *recording, size_t most_parts)
{
    return (struct selected_requests){selection, catalog, recording,
                                      TABLE_OF(struct listener_requests, listener),
                                      .most_parts = most_parts};
}

static bool is_selected(const struct selected_requests *selected, const struct request *request)
{
    const struct selection *selection = selected->selection;
    if (request->latency <= selection->slower_than)
        return false;
    ARRAY_FOR_EACH (part, &request->parts)
        if (selection_keeps_thread(selection, selected->catalog, part->thread))
            return true;
    return false;
}

static stack_id marker(struct catalog *catalog, const char *name)
{
    struct frame frame = {.name = catalog_add_string(catalog, name), .kind = FRAME_MARKER};
    return catalog_add_stack(catalog, STACK_EMPTY, catalog_add_frame(catalog, &frame));
}

static stack_id under_queued(struct selected_requests *selected, stack_id stack)
{
    struct catalog *catalog = selected->catalog;
    /* A stack is newer than its callers, so this makes room for them too. */
    ARRAY_EXTEND(&selected->queued, (size_t)stack + 1);
    stack_id *queued = selected->queued.items;
    if (!queued[STACK_EMPTY])
        queued[STACK_EMPTY] = marker(catalog, "[queued]");
    number_list missing = {0};
    for (stack_id outer = stack; !queued[outer]; outer = catalog_stack(catalog, outer)->caller)
        ARRAY_PUSH(&missing, outer);
    while (missing.count) {
        stack_id next = missing.items[--missing.count];
        struct stack_node node = *catalog_stack(catalog, next);
        queued[next] = catalog_add_stack(catalog, queued[node.caller], node.frame);
    }
    ARRAY_FREE(&missing);
    return queued[stack];
}

static stack_id shown_stack(struct selected_requests *selected, const struct request_part *part)
{
    stack_id stack = part->stack ?: STACK_UNSEEN;
    if (part->phase == PHASE_IN_PROCESS)
        return marker(selected->catalog, "[in process]");
    return part->phase == PHASE_QUEUED ? under_queued(selected, stack) : stack;
}

static void take_share(struct request *request, double share)
{
    if (share >= 1)
        return;
    request->count = greater(1, (uint64_t)round((double)request->count * share));
    request->time = (uint64_t)((double)request->time * share);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct request *)a)->start, ((const struct request *)b)->start);
}

/* Thins each period by itself, so that none is left without its slow or its quick requests. */
static void thin_by_period(struct requests_row *row, size_t quota)
{
    size_t kept = quota / 4, count = row->requests.count;
    if (count <= kept)
        return;
    requests_row_thin(row, count, 0); /* only sorts */
    struct request *requests = row->requests.items;
    qsort(requests + kept, count - kept, sizeof(*requests), earliest_first);
    uint64_t span = requests[count - 1].start - requests[kept].start, period = SECOND;
    while (span / period > MOST_PERIODS)
        period = grid_wider(period);
    size_t others = quota / 2 / (span / period + 1) + 1;
    for (size_t first = kept, end = kept; first < count; first = end) {
        while (end < count && requests[end].start / period == requests[first].start / period)
            end++;
        struct requests_row part = {.requests = {requests + first, end - first}};
        requests_row_thin(&part, 1, others);
        memmove(requests + kept, requests + first, part.requests.count * sizeof(*requests));
        kept += part.requests.count;
    }
    row->requests.count = kept;
}

static void thin(struct selected_requests *selected)
{
    size_t count = 0;
    for (uint32_t i = 0; i < selected->listeners.count; i++)
        count += selected_requests_at(selected, i)->row.requests.count;
    selected->quota = selected->quota ?: count / 3 + 1;
    selected->parts = 0;
    for (uint32_t i = 0; i < selected->listeners.count; i++) {
        struct requests_row *row = &selected_requests_at(selected, i)->row;
        if (selected->keeps_times)
            thin_by_period(row, selected->quota * row->requests.count / (count ?: 1));
        else
            requests_row_thin(row, row->requests.count / 8, row->requests.count / 6 + 1);
        ARRAY_FOR_EACH (request, &row->requests)
            selected->parts += request->parts.count;
    }
    /* Very many listeners may stay over the limit, and must not be thinned at each row. */
    selected->most_parts = greater(selected->most_parts, selected->parts / 4 * 5);
}

void selected_requests_even_out(struct selected_requests *selected)
{
    if (selected->quota)
        thin(selected);
}

void selected_requests_add(struct selected_requests *selected, const struct requests_row *row)
{
    struct time_range range = {0};
    /* The next flush reports a range that cannot be used. */
    error_free(selection_range(selected->selection, selected->recording, &range));
    ARRAY_FOR_EACH (request, &row->requests) {
        struct request copy = {request->start, request->latency, request->thread, request->count,
                               request->time};
        take_share(&copy, request_share(request, row, range));
        if (!copy.time || !is_selected(selected, request)) {
            selected->left_out += copy.time;
            continue;
        }
        ARRAY_RESERVE(&copy.parts, request->parts.count);
        ARRAY_FOR_EACH (part, &request->parts) {
            ARRAY_PUSH(&copy.parts, *part);
            copy.parts.items[copy.parts.count - 1].stack = shown_stack(selected, part);
        }
        struct listener_requests *kept = table_insert(&selected->listeners, &row->listener, NULL);
        ARRAY_PUSH(&kept->row.requests, copy);
        selected->parts += copy.parts.count;
    }
    if (selected->parts > selected->most_parts)
        thin(selected);
}

static int slowest_first(const void *a, const void *b)
{
    const struct request *one = *(struct request *const *)a, *other = *(struct request *const *)b;
    return COMPARE(other->latency, one->latency) ?: COMPARE(one->start, other->start);
}

static void drop_timeless(struct requests_row *row)
{
    size_t count = 0;
    ARRAY_FOR_EACH (request, &row->requests) {
        if (request->time)
            row->requests.items[count++] = *request;
        else
            ARRAY_FREE(&request->parts);
    }
    row->requests.count = count;
}

/* By rank and not by the histogram, whose bands cannot part requests of nearly equal latency. */
uint64_t selected_requests_cut(struct selected_requests *selected)
{
    uint64_t least = selected->selection->slower_than, count = 0;
    if (!selected->selection->slowest_share)
        return least;
    ARRAY(struct request *) ranking = {0};
    for (uint32_t i = 0; i < selected->listeners.count; i++) {
        ARRAY_FOR_EACH (request, &selected_requests_at(selected, i)->row.requests) {
            ARRAY_PUSH(&ranking, request);
            count += request->count;
        }
    }
    ARRAY_SORT(&ranking, slowest_first);
    uint64_t room = greater(1, (uint64_t)round((double)count * selected->selection->slowest_share));
    ARRAY_FOR_EACH (ranked, &ranking) {
        struct request *request = *ranked;
        uint64_t time = request->time;
        least = room ? request->latency : least;
        take_share(request, (double)room / (double)request->count);
        selected->left_out += time - request->time;
        room = excess(room, request->count);
    }
    ARRAY_FREE(&ranking);
    for (uint32_t i = 0; i < selected->listeners.count; i++)
        drop_timeless(&selected_requests_at(selected, i)->row);
    return least;
}

void selected_requests_clear(struct selected_requests *selected)
{
    for (uint32_t i = 0; i < selected->listeners.count; i++)
        requests_row_free(&selected_requests_at(selected, i)->row);
    table_free(&selected->listeners);
    selected->left_out = selected->parts = selected->quota = 0;
}

void selected_requests_free(struct selected_requests *selected)
{
    selected_requests_clear(selected);
    ARRAY_FREE(&selected->queued);
}
