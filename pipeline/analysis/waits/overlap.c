#include "overlap.h"

#include "query/retirement.h"

/*
 * The product of links and stacks can be huge. Beyond this many parts, new ones keep only their
 * state.
 */
#define MOST_PARTS 500000
/* A thread that has been gone this long wakes nobody. */
#define FORGET_AFTER (5 * SECOND)

struct seen_thread {
    thread_id thread;
    struct time_range life;
    struct history history;
};

static void take_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    struct overlap *overlap = CONTAINER_OF(consumer, struct overlap, consumer);
    (void)whole;
    if (!inside->span)
        return;
    struct seen_thread *seen = table_insert(&overlap->threads, &inside->thread, NULL);
    uint64_t span = seen->life.to - seen->life.from;
    span_include(&seen->life.from, &span, inside->start, inside->span);
    seen->life.to = seen->life.from + span;
    if (seen->life.to > overlap->now)
        overlap->now = seen->life.to;
}

static void take_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct overlap *overlap = CONTAINER_OF(consumer, struct overlap, consumer);
    if (row->counter != COUNTER_TIME || !row->value)
        return;
    struct seen_thread *seen = table_find(&overlap->threads, &row->thread);
    if (seen)
        history_add(&seen->history, row);
    if (row->waker != NO_WAKER && state_awaits_waker(row->state) &&
        catalog_waker(overlap->catalog, row->waker)->thread != NO_THREAD &&
        selection_keeps_time(overlap->selection, row->state, row->length))
        ARRAY_PUSH(&overlap->batch_waits, *row);
}

static struct overlap_part *part_for(struct overlap *overlap, struct overlap_part_key key)
{
    if (overlap->parts.count >= MOST_PARTS && !table_find(&overlap->parts, &key))
        key.activity.stack = STACK_UNSEEN;
    return table_insert(&overlap->parts, &key, NULL);
}

/* False for a row that merges short waits, or that attribution has given more time. */
static bool fills_its_span(const struct sample_row *wait)
{
    return (wait->flags & SAMPLE_EXACT) && wait->value >= wait->span / 2;
}

/* Short waits are filed under the span in which they began, so on average they lie later. */
static struct time_range window_of(const struct sample_row *wait, struct time_range life)
{
    uint64_t delay = fills_its_span(wait) || wait->length > SAMPLE_SPAN ? 0 : wait->length / 2;
    uint64_t from = wait->start + delay, to = from + wait->span;
    return (struct time_range){from > life.from ? from : life.from, to < life.to ? to : life.to};
}

static void lay_over_waker(struct overlap *overlap, const struct sample_row *wait)
{
    struct overlap_link_key key = {
        wait->thread, {wait->state, wait->stack ?: STACK_UNSEEN}, wait->waker};
    struct overlap_link *link = table_insert(&overlap->links, &key, NULL);
    struct seen_thread *waker =
        table_find(&overlap->threads, &catalog_waker(overlap->catalog, wait->waker)->thread);
    /* What many threads did does not tell what the one that woke it did. */
    if (waker && catalog_thread(overlap->catalog, waker->thread)->key.birth & BIRTH_OF_MERGED)
        waker = NULL;
    struct time_range window = waker ? window_of(wait, waker->life) : (struct time_range){0};
    uint64_t width = excess(window.to, window.from);
    uint64_t observed = fills_its_span(wait) ? scale(wait->value, width, wait->span) : wait->value;
    link->time += wait->value;
    link->inexact += fills_its_span(wait) ? 0 : wait->value;
    link->unobserved += wait->value - (width ? observed : 0);
    if (!waker || !width)
        return;

    struct history_walk walk = history_walk(&waker->history, window);
    double time;
    for (const struct history_piece *piece; (piece = history_next(&walk, &time));) {
        struct overlap_part *part =
            part_for(overlap, (struct overlap_part_key){table_index(&overlap->links, link),
                                                        piece->activity});
        *(piece->is_exact ? &part->exact : &part->weight) +=
            time * ((double)observed / (double)width);
    }
}

/* A waker runs when it wakes, so its own earlier waits have ended and come by now. */
static void end_batch(struct consumer *consumer)
{
    struct overlap *overlap = CONTAINER_OF(consumer, struct overlap, consumer);
    ARRAY_FOR_EACH (wait, &overlap->batch_waits)
        lay_over_waker(overlap, wait);
    overlap->batch_waits.count = 0;
    for (uint32_t i = overlap->threads.count; i--;) {
        struct seen_thread *seen = table_at(&overlap->threads, i);
        thread_id thread = seen->thread;
        if (overlap->now - seen->life.to < FORGET_AFTER) {
            history_coarsen(&seen->history, overlap->now);
        } else {
            history_free(&seen->history);
            table_remove(&overlap->threads, &thread);
        }
    }
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    struct overlap *overlap = NEW(struct overlap);
    *overlap = (struct overlap){
        .links = TABLE_OF(struct overlap_link, key),
        .parts = TABLE_OF(struct overlap_part, key),
        .consumer = {take_totals, take_sample, end_batch},
        .selection = selection,
        .catalog = catalog,
        .threads = TABLE_OF(struct seen_thread, thread),
    };
    return &overlap->consumer;
}

static void forget_threads(struct overlap *overlap)
{
    for (uint32_t i = 0; i < overlap->threads.count; i++)
        history_free(&((struct seen_thread *)table_at(&overlap->threads, i))->history);
    table_clear(&overlap->threads);
    overlap->now = 0;
}

/* The next input's clock starts again, so the histories go. */
static void end_input(struct consumer *consumer, struct catalog *catalog, struct time_range range)
{
    (void)catalog, (void)range;
    end_batch(consumer);
    forget_threads(CONTAINER_OF(consumer, struct overlap, consumer));
}

/* Returns the link's new index. */
static uint32_t move_link(struct overlap *overlap, const struct retirement *retirement,
                          const struct overlap_link *old)
{
    struct overlap_link_key key = {new_thread_id(retirement, old->key.thread), old->key.wait,
                                   retirement->ids.wakers.items[old->key.waker]};
    struct overlap_link *link = table_insert(&overlap->links, &key, NULL);
    link->time += old->time;
    link->unobserved += old->unobserved;
    link->inexact += old->inexact;
    return table_index(&overlap->links, link);
}

static void retire(struct consumer *consumer, const struct retirement *retirement)
{
    struct overlap *overlap = CONTAINER_OF(consumer, struct overlap, consumer);
    CLEANUP(table_free) struct table links = table_take(&overlap->links);
    AUTO_FREE uint32_t *new_links = allocate(links.count + 1, sizeof(*new_links));
    for (uint32_t i = 0; i < links.count; i++)
        new_links[i] = move_link(overlap, retirement, table_at(&links, i));

    CLEANUP(table_free) struct table parts = table_take(&overlap->parts);
    for (uint32_t i = 0; i < parts.count; i++) {
        const struct overlap_part *old = table_at(&parts, i);
        struct overlap_part_key key = {new_links[old->key.link], old->key.activity};
        struct overlap_part *part = table_insert(&overlap->parts, &key, NULL);
        part->exact += old->exact;
        part->weight += old->weight;
    }

    CLEANUP(table_free) struct table threads = table_take(&overlap->threads);
    for (uint32_t i = 0; i < threads.count; i++) {
        struct seen_thread *seen = table_at(&threads, i);
        if (is_retired(retirement, seen->thread)) {
            history_free(&seen->history);
            continue;
        }
        seen->thread = new_thread_id(retirement, seen->thread);
        *(struct seen_thread *)table_insert(&overlap->threads, &seen->thread, NULL) = *seen;
    }
}

static void destroy(struct consumer *consumer)
{
    struct overlap *overlap = CONTAINER_OF(consumer, struct overlap, consumer);
    forget_threads(overlap);
    table_free(&overlap->threads);
    table_free(&overlap->links);
    table_free(&overlap->parts);
    ARRAY_FREE(&overlap->batch_waits);
    free(overlap);
}

const struct analysis_ops overlap_analysis = {.create = create,
                                              .retire = retire,
                                              .destroy = destroy,
                                              .needs_detail = true,
                                              .needs_own_time = true,
                                              .end_input = end_input};
