#include "path_view.h"

#include "query/profile.h"
#include "walk.h"

struct path_view {
    struct consumer consumer;
    struct consumer *next;
    const struct recording *recording;
    struct recording *notes;
    struct task_graph graph;
};

static struct path_view *view_of(struct consumer *consumer)
{
    return CONTAINER_OF(consumer, struct path_view, consumer);
}

static void take_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    (void)whole;
    task_graph_add_totals(&view_of(consumer)->graph, inside);
}

static void take_sample(struct consumer *consumer, const struct sample_row *row)
{
    task_graph_add_sample(&view_of(consumer)->graph, row);
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog,
                               struct recording *notes, const struct recording *recording,
                               struct consumer *next)
{
    (void)selection;
    struct path_view *view = NEW(struct path_view);
    *view = (struct path_view){{take_totals, take_sample}, next, recording, notes};
    task_graph_init(&view->graph, catalog, recording);
    return &view->consumer;
}

/* Returns its time in waits whose waker is not known. */
static uint64_t hand_over(const struct path_view *view, const struct critical_path *path,
                          const struct leg *leg)
{
    const task_row_list rows = {path->rows.items + leg->rows.first,
                                leg->rows.end - leg->rows.first};
    struct totals_row totals = {leg->start, leg->span,
                                graph_alias(&view->graph, leg->alias)->thread};
    uint64_t untraced = 0;
    ARRAY_FOR_EACH (row, &rows)
        totals.time[row->state] += row->counter == COUNTER_TIME ? row->value : 0;
    view->next->totals(view->next, &totals, &totals);
    ARRAY_FOR_EACH (row, &rows) {
        view->next->sample(view->next,
                           &(struct sample_row){row->start, row->span, totals.thread, row->state,
                                                row->stack, row->waker, row->counter,
                                                row->is_placed ? SAMPLE_EXACT : 0, row->length,
                                                row->value, row->samples});
        untraced += is_untraced(&view->graph, row) ? row->value : 0;
    }
    return untraced;
}

static struct error *finish(struct consumer *consumer, struct time_range range)
{
    struct path_view *view = view_of(consumer);
    const char *why_not = why_no_critical_path(&view->graph);
    if (why_not)
        return error_new(ERROR_FAILED, "--critical-path: %s", why_not);
    CLEANUP(critical_path_free)
    struct critical_path path = critical_path_walk(&view->graph, range);
    uint64_t length = 0, untraced = 0, batch_start = 0;
    for (size_t i = path.legs.count; i--;) {
        untraced += hand_over(view, &path, &path.legs.items[i]);
        length += path.legs.items[i].span;
        if (view->next->batch_ended && (!i || length >= batch_start + SECOND / 2)) {
            view->next->batch_ended(view->next);
            batch_start = length;
        }
    }
    if (untraced > length / 20)
        recording_warn(view->notes, "critical_path",
                       "%.0f%% of the critical path is time whose end has no known cause, so the "
                       "path may really lie in another thread there%s",
                       100.0 * (double)untraced / (double)length,
                       recording_back_end(view->recording) == BACK_END_SWITCHES
                           ? "; record with sudo to see who wakes whom"
                           : "");
    return NULL;
}

static void destroy(struct consumer *consumer)
{
    task_graph_free(&view_of(consumer)->graph);
    free(view_of(consumer));
}

const struct view_ops critical_path_view = {
    create, finish, destroy, "time on the critical path", "The path", ""};
