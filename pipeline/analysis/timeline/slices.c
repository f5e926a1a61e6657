#include "slices.h"

#include "attribute/clip.h"
#include "attribute/thread_shares.h"
#include "base/ranking.h"
#include "placement.h"
#include "query/event_weights.h"
#include "query/retirement.h"
#include "slices_fit.h"

#define MOST_SLICES 200000
#define LANES_KEPT 1000 /* of ended threads: the busiest stay out of groups */
#define CPU_SLICE (20 * MILLISECOND)
#define TOTALS_SLICE (100 * MILLISECOND)

typedef ARRAY(struct placed_row) placed_rows;

struct slicer {
    struct slices slices;
    struct consumer consumer;
    const struct selection *selection;
    const struct recording *recording;
    struct stack_filter filter;
    struct placement placement;
    ARRAY(placed_rows) open; /* by thread_id: the rows of a busy stretch that has not ended */
    struct fitter fitter;
    /* The number of cells at which each grid is next fitted. */
    size_t stacks_limit, cpu_limit, lengths_limit, states_limit;
};

/* One slot of very many threads may stay over the budget, and must not be fitted at each row. */
static size_t next_limit(const struct grid *grid, size_t budget)
{
    return grid->cells.count < budget / 8 * 7 ? budget : (size_t)grid->cells.count / 2 * 3;
}

static void add_to_bounded_grid(const struct slices *slices, struct grid *grid, size_t *limit,
                                struct grid_key key, const struct sample_row *row)
{
    grid_add(grid, key, row);
    if (grid->cells.count <= *limit)
        return;
    grid_fit(grid, slices->most_cells / 8);
    *limit = next_limit(grid, slices->most_cells / 8);
}

static void keep(struct slicer *slicer, const struct placed_row *placed)
{
    struct slices *slices = &slicer->slices;
    const struct sample_row *row = &placed->row;
    bool is_running = row->state == STATE_RUNNING;
    /* Only a ratio needs to know how many samples there were. */
    struct sample_row kept = {placed->start, placed->span, .value = row->value,
                              .samples = is_running ? row->samples : 0};
    grid_add(&slices->stacks,
             (struct grid_key){.thread = row->thread,
                               .stack = row->stack == STACK_EMPTY ? STACK_UNSEEN : row->stack,
                               .waker = slicer->selection->keeps_wakers && !is_running ? row->waker
                                                                                       : NO_WAKER,
                               .stall = stalls_find(&slices->stalls, row),
                               .state = (uint8_t)row->state,
                               .length_class = (uint8_t)length_class_of(row->length),
                               .counter = (uint16_t)row->counter},
             &kept);
    if (slices->stacks.cells.count > slicer->stacks_limit) {
        slices_fit(slices, &slicer->fitter);
        slicer->stacks_limit = next_limit(&slices->stacks, slices->most_cells);
    }
    if (row->counter != COUNTER_TIME)
        return;
    struct grid_key key = {.thread = selection_picks_threads(slicer->selection) ? row->thread
                                                                                : NO_THREAD};
    if (is_running)
        add_to_bounded_grid(slices, &slices->cpu, &slicer->cpu_limit, key, &kept);
    key.state = is_running ? STATE_RUNNING : STATE_SLEEPING;
    key.length_class = (uint8_t)length_class_of(row->length);
    add_to_bounded_grid(slices, &slices->lengths, &slicer->lengths_limit, key, &kept);
}

/* `length` is that of the whole stretch, or 0 if it never ended. */
static void release(struct slicer *slicer, thread_id thread, uint64_t length)
{
    if (thread >= slicer->open.count)
        return;
    placed_rows *rows = &slicer->open.items[thread];
    ARRAY_FOR_EACH (placed, rows)
        length = greater(length, placed->row.length);
    ARRAY_FOR_EACH (placed, rows) {
        placed->row.length = length;
        keep(slicer, placed);
    }
    ARRAY_FREE(rows);
}

static void take_placed(struct placement *placement, const struct placed_row *placed)
{
    struct slicer *slicer = CONTAINER_OF(placement, struct slicer, placement);
    const struct sample_row *row = &placed->row;
    if (!selection_keeps_time(slicer->selection, row->state, row->length) ||
        !stack_filter_keeps(&slicer->filter, row->stack, row->state))
        return;
    if (!(row->flags & SAMPLE_OPEN)) {
        keep(slicer, placed);
        return;
    }
    /* A stretch's class of length is known once it ends, or reaches the last class. */
    ARRAY_EXTEND(&slicer->open, (size_t)row->thread + 1);
    ARRAY_PUSH(&slicer->open.items[row->thread], *placed);
    if (length_class_of(row->length) == LONGEST_CLASS)
        release(slicer, row->thread, 0);
}

static void take_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct slicer *slicer = CONTAINER_OF(consumer, struct slicer, consumer);
    placement_add_row(&slicer->placement, row);
}

static void take_held(struct consumer *consumer, const struct sample_row *row)
{
    placement_reserve(&CONTAINER_OF(consumer, struct slicer, consumer)->placement, row);
}

static void take_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    struct slicer *slicer = CONTAINER_OF(consumer, struct slicer, consumer);
    (void)whole;
    placement_add_totals(&slicer->placement, inside);
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (inside->time[state])
            add_to_bounded_grid(
                &slicer->slices, &slicer->slices.states, &slicer->states_limit,
                (struct grid_key){.thread = inside->thread, .state = (uint8_t)state},
                &(struct sample_row){inside->start, inside->span, .value = inside->time[state]});
}

/* Finer slices than a rollup's would take three times the room, and tell no more. */
static void widen_to_rollup(struct slicer *slicer)
{
    const struct recording *recording = slicer->recording;
    const struct coarse_slice *last =
        recording->coarse.count ? &recording->coarse.items[recording->coarse.count - 1] : NULL;
    if (!last || !last->is_rollup || !slicer->placement.totals.count)
        return;
    struct slices *slices = &slicer->slices;
    struct grid *grids[] = {&slices->stacks, &slices->cpu, &slices->lengths, &slices->states};
    for (size_t i = 0; i < COUNT_OF(grids); i++) {
        uint64_t width = grids[i]->width, length = last->until - last->begin;
        while (grid_wider(width) <= length + length / 8)
            width = grid_wider(width);
        if (width > grids[i]->width)
            grid_rebuild(grids[i], width, NULL, NULL);
    }
}

static void end_batch(struct consumer *consumer)
{
    struct slicer *slicer = CONTAINER_OF(consumer, struct slicer, consumer);
    widen_to_rollup(slicer);
    placement_flush(&slicer->placement);
}

static void take_episode(struct consumer *consumer, const struct episode_row *episode)
{
    struct slicer *slicer = CONTAINER_OF(consumer, struct slicer, consumer);
    struct time_range range = {0};
    /* The next flush reports a range that cannot be used. */
    error_free(selection_range(slicer->selection, slicer->recording, &range));
    if (episode->start < range.to && episode->start + episode->length > range.from)
        stalls_offer(&slicer->slices.stalls, episode);
    if (episode->kind == EPISODE_BUSY)
        release(slicer, episode->thread, episode->length);
}

static struct consumer *create(const struct selection *selection, struct catalog *catalog)
{
    struct slicer *slicer = NEW(struct slicer);
    slicer->slices.stacks = grid_new(SAMPLE_SPAN, MOST_SLICES);
    slicer->slices.cpu = grid_new(CPU_SLICE, MOST_SLICES);
    slicer->slices.lengths = grid_new(SAMPLE_SPAN, MOST_SLICES);
    slicer->slices.states = grid_new(TOTALS_SLICE, MOST_SLICES);
    slicer->slices.most_cells = SLICES_MOST_CELLS;
    slicer->consumer =
        (struct consumer){take_totals, take_sample, end_batch, take_episode, .held = take_held};
    slicer->placement.deliver = take_placed;
    slicer->selection = selection;
    slicer->fitter =
        (struct fitter){catalog, !selection->keeps_threads && !selection_picks_threads(selection)};
    slicer->filter = (struct stack_filter){catalog, selection};
    return &slicer->consumer;
}

static void begin_input(struct consumer *consumer, const struct recording *recording)
{
    CONTAINER_OF(consumer, struct slicer, consumer)->recording = recording;
}

static void end_input(struct consumer *consumer, struct catalog *catalog, struct time_range range)
{
    (void)catalog, (void)range;
    struct slicer *slicer = CONTAINER_OF(consumer, struct slicer, consumer);
    placement_flush(&slicer->placement);
    for (thread_id id = 0; id < slicer->open.count; id++)
        release(slicer, id, 0);
}

struct lane {
    thread_id thread;
    uint64_t running;
};

static int compare_lanes(const void *left, const void *right)
{
    const struct lane *a = left, *b = right;
    return COMPARE(b->running, a->running) ?: COMPARE(a->thread, b->thread);
}

static void pin(struct consumer *consumer, struct retirement *retirement)
{
    struct slicer *slicer = CONTAINER_OF(consumer, struct slicer, consumer);
    struct thread_status *threads = retirement->threads;
    for (size_t place = 0; place < STALL_PLACES; place++)
        if (slicer->slices.stalls.places[place].id)
            threads[slicer->slices.stalls.places[place].episode.thread].is_pinned = true;
    CLEANUP(table_free) struct table lanes = TABLE_OF(struct lane, thread);
    for (uint32_t i = 0; i < slicer->slices.states.cells.count; i++) {
        const struct grid_cell *cell = grid_cell(&slicer->slices.states, i);
        thread_id id = cell->key.thread;
        if (cell->key.state == STATE_RUNNING && threads[id].is_selected && !threads[id].is_group)
            ((struct lane *)table_insert(&lanes, &id, NULL))->running += cell->value;
    }
    ARRAY(struct lane) ranking = {0};
    RANK_TABLE(&ranking, &lanes, compare_lanes, LANES_KEPT);
    ARRAY_FOR_EACH (lane, &ranking)
        threads[lane->thread].is_pinned = true;
    ARRAY_FREE(&ranking);
    /* Not in `retire`: adding cells may change the catalog, which has the old ids only now. */
    for (thread_id id = 0; id < slicer->open.count; id++)
        if (threads[id].has_ended)
            release(slicer, id, 0);
}

static void renumber_key(struct grid_key *key, void *context)
{
    const struct renumbering *ids = context;
    key->thread = key->thread == NO_THREAD ? NO_THREAD : ids->threads.items[key->thread];
    key->waker = ids->wakers.items[key->waker];
}

static void retire(struct consumer *consumer, const struct retirement *retirement)
{
    struct slicer *slicer = CONTAINER_OF(consumer, struct slicer, consumer);
    struct slices *slices = &slicer->slices;
    struct renumbering ids = retirement->ids;
    struct grid *grids[] = {&slices->stacks, &slices->cpu, &slices->lengths, &slices->states};
    for (size_t i = 0; i < COUNT_OF(grids); i++)
        grid_rebuild(grids[i], grids[i]->width, renumber_key, &ids);
    slicer->stacks_limit = slicer->cpu_limit = slicer->lengths_limit = slicer->states_limit = 0;
    for (struct stall *stall = slices->stalls.places; stall < slices->stalls.places + STALL_PLACES;
         stall++) {
        if (!stall->id)
            continue;
        stall->episode.thread = ids.threads.items[stall->episode.thread];
        stall->episode.waker = ids.wakers.items[stall->episode.waker];
    }
    gaps_renumber(&slicer->placement.gaps, &ids);
    size_t count = slicer->open.count;
    AUTO_FREE placed_rows *open = TAKE(slicer->open.items);
    ARRAY_FREE(&slicer->open);
    for (thread_id id = 0; id < count; id++) {
        if (!open[id].items)
            continue;
        ARRAY_FOR_EACH (placed, &open[id])
            renumber_row(&ids, &placed->row);
        ARRAY_EXTEND(&slicer->open, (size_t)ids.threads.items[id] + 1);
        slicer->open.items[ids.threads.items[id]] = open[id];
    }
}

struct slices *slices_of(struct consumer *state)
{
    return state ? &CONTAINER_OF(state, struct slicer, consumer)->slices : NULL;
}

/* The grid of CPU use becomes that of the event. Those of lengths and states are only of time. */
static void weigh(struct consumer *consumer, const struct profile *profile)
{
    struct slices *slices = slices_of(consumer);
    struct grid old = slices->stacks;
    slices->stacks.cells = TABLE_OF(struct grid_cell, key);
    table_clear(&slices->cpu.cells);
    table_clear(&slices->lengths.cells);
    slices->cpu.width = old.width > slices->cpu.width ? old.width : slices->cpu.width;
    for (uint32_t i = 0; i < old.cells.count; i++) {
        const struct grid_cell *cell = grid_cell(&old, i);
        struct grid_key key = cell->key;
        struct sample_row row = {key.slot * old.width, key.slots * old.width, .value = cell->value,
                                 .samples = cell->samples};
        key.stall = 0;
        if (key.counter == COUNTER_TIME)
            key.counter = (uint16_t)profile_clock_counter(profile);
        if (key.counter == profile->ratio.dividend || key.counter == profile->ratio.divisor)
            grid_add(&slices->stacks, key, &row);
        if (key.counter != profile->event)
            continue;
        key.counter = COUNTER_TIME;
        grid_add(&slices->stacks, key, &row);
        grid_add(&slices->cpu, (struct grid_key){.thread = key.thread}, &row);
    }
    grid_free(&old);
}

static void destroy(struct consumer *consumer)
{
    struct slicer *slicer = CONTAINER_OF(consumer, struct slicer, consumer);
    struct slices *slices = &slicer->slices;
    grid_free(&slices->stacks);
    grid_free(&slices->cpu);
    grid_free(&slices->lengths);
    grid_free(&slices->states);
    ARRAY_FOR_EACH (rows, &slicer->open)
        ARRAY_FREE(rows);
    ARRAY_FREE(&slicer->open);
    placement_free(&slicer->placement);
    stack_filter_free(&slicer->filter);
    free(slicer);
}

const struct analysis_ops slices_analysis = {.create = create,
                                             .begin_input = begin_input,
                                             .end_input = end_input,
                                             .pin = pin,
                                             .retire = retire,
                                             .weigh = weigh,
                                             .destroy = destroy,
                                             .needs_detail = true,
                                             .has_time_axis = true,
                                             .applies_to_events = true};
