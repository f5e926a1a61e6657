#include "analysis/timeline/slices.h"
#include "attribute/clip.h"
#include "feed.h"

#define MOST_CELLS 8000

static uint64_t time_before(const struct grid *grid, uint64_t end)
{
    uint64_t time = 0;
    for (uint32_t i = 0; i < grid->cells.count; i++) {
        const struct grid_cell *cell = grid_cell(grid, i);
        struct sample_row row = {cell->key.slot * grid->width, cell->key.slots * grid->width,
                                 .value = cell->value};
        time += clip_sample(&row, (struct time_range){0, end}).value;
    }
    return time;
}

static void widening_keeps_each_amount_in_its_slots(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= 20; round++) {
        CLEANUP(grid_free) struct grid grid = grid_new(SAMPLE_SPAN, 1000);
        uint64_t seed = round, all = 0, early = 0, cut = round * 20 * SECOND;
        for (int i = 0; i < 500; i++) {
            struct sample_row row = {random_below(&seed, 400 * SECOND),
                                     random_below(&seed, 100 * SECOND) >> random_below(&seed, 40),
                                     .value = random_below(&seed, SECOND)};
            grid_add(&grid, (struct grid_key){0}, &row);
            all += row.value;
            early += clip_sample(&row, (struct time_range){0, cut}).value;
        }
        assert_int_equal(grid.width, SECOND);
        grid_rebuild(&grid, 20 * SECOND, NULL, NULL);
        assert_int_equal(time_before(&grid, UINT64_MAX), all);
        assert_in_range(time_before(&grid, cut), early - 1000, early + 1000);
    }
}

static stack_id random_stack(struct catalog *catalog, uint64_t *seed)
{
    AUTO_FREE char *frames = string_format("main|f%u|g%u", (unsigned)random_below(seed, 40),
                                           (unsigned)random_below(seed, 400));
    return add_stack(catalog, frames);
}

static void a_flood_stays_bounded_and_whole_and_keeps_its_stall(void **state)
{
    (void)state;
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    struct selection selection = {0};
    struct recording recording = {0};
    struct consumer *consumer = slices_analysis.create(&selection, catalog);
    struct slices *slices = slices_of(consumer);
    slices->most_cells = MOST_CELLS;
    const thread_id threads[] = {add_thread(catalog, 1, "pool"), add_thread(catalog, 2, "pool"),
                                 add_thread(catalog, 3, "other")};
    slices_analysis.begin_input(consumer, &recording);

    /* It crosses a flush, so its first row knows only the length so far. */
    struct sample_row stalled = {.span = SAMPLE_SPAN,
                                 .stack = add_stack(catalog, "main|guilty"),
                                 .flags = SAMPLE_OPEN,
                                 .length = MILLISECOND,
                                 .value = 7};
    consumer->sample(consumer, &stalled);
    consumer->batch_ended(consumer);
    consumer->episode(consumer, &(struct episode_row){0, 150 * MILLISECOND, 0, EPISODE_BUSY});
    uint64_t seed = 1, all = stalled.value, other = 0;
    for (uint64_t at = 0; at < 600 * SECOND; at += SAMPLE_SPAN) {
        struct sample_row row = {at, SAMPLE_SPAN, threads[random_below(&seed, 3)],
                                 .stack = random_stack(catalog, &seed),
                                 .value = 10 + random_below(&seed, SAMPLE_SPAN)};
        consumer->sample(consumer, &row);
        consumer->batch_ended(consumer);
        all += row.value;
        other += row.thread == threads[2] ? row.value : 0;
        assert_true(slices->stacks.cells.count <= MOST_CELLS);
    }
    assert_int_equal(time_before(&slices->stacks, UINT64_MAX), all);
    assert_int_equal(time_before(&slices->cpu, UINT64_MAX), all);
    assert_true(slices->stacks.width <= 20 * SECOND && slices->has_merged_threads);
    for (uint32_t i = 0; i < slices->stacks.cells.count; i++)
        if (grid_cell(&slices->stacks, i)->key.thread == threads[2])
            other -= grid_cell(&slices->stacks, i)->value;
    assert_int_equal(other, 0);
    const struct grid_cell *first = grid_cell(&slices->stacks, 0);
    assert_int_equal(first->key.stack, stalled.stack);
    assert_int_equal(first->value, stalled.value);
    assert_int_equal(length_class_start(first->key.length_class), 100 * MILLISECOND);
    assert_int_equal(stalls_at(&slices->stalls, first->key.stall)->episode.length,
                     150 * MILLISECOND);
    slices_analysis.destroy(consumer);
}

/* A thread that runs and waits briefly, and in some batches waits for long too. */
static void feed_noisy_batch(struct feed *feed, thread_id thread, uint64_t start, uint64_t *seed)
{
    const uint64_t tick = 100 * MILLISECOND;
    struct sample_row wait = {start + random_below(seed, 3 * tick),
                              random_below(seed, 2) * (2 * SAMPLE_SPAN + random_below(seed, tick)),
                              thread,
                              STATE_IO,
                              .flags = SAMPLE_EXACT,
                              .samples = 1};
    wait.value = wait.length = wait.span;
    feed_sample(feed, "main|fsync", wait);
    for (uint64_t at = start; at < start + 5 * tick; at += tick) {
        struct totals_row totals = {at, tick, thread};
        totals.time[STATE_IO] = clip_sample(&wait, (struct time_range){at, at + tick}).value;
        totals.time[STATE_RUNNING] = random_below(seed, tick - totals.time[STATE_IO] + 1);
        totals.time[STATE_SLEEPING] = tick - time_sum(totals.time);
        feed->sink->totals(feed->sink, &totals);
        feed->recording.end = at + tick;
    }
    for (int i = 0; i < 60; i++)
        feed_sample(feed, i % 2 ? "main|work" : "main|poll",
                    (struct sample_row){start + random_below(seed, 50) * SAMPLE_SPAN, SAMPLE_SPAN,
                                        thread, i % 2 ? STATE_RUNNING : STATE_SLEEPING,
                                        .value = MILLISECOND, .samples = 1});
}

/*
 * A thread on a busy machine: its totals are read late, a wait is open at the batch's end, a timed
 * one is longer than the totals say, and its waits for a CPU are often not sampled at all.
 */
static void feed_starved_batch(struct feed *feed, thread_id thread, uint64_t start, uint64_t *seed)
{
    const uint64_t half = 250 * MILLISECOND, end = start + 2 * half;
    struct sample_row open = {.span = (1 + random_below(seed, 200)) * MILLISECOND,
                              thread,
                              STATE_IO,
                              .flags = SAMPLE_EXACT | SAMPLE_OPEN};
    open.start = end - (open.value = open.length = open.span);
    struct sample_row timed = {start,         40 * MILLISECOND,      thread,
                               STATE_BLOCKED, .flags = SAMPLE_EXACT, .value = 40 * MILLISECOND};
    if (start)
        feed->sink->episode(feed->sink, &(struct episode_row){start - 1, 1, thread, EPISODE_WAIT});
    feed_sample(feed, "main|fsync", open);
    feed_sample(feed, "main|lock", timed);
    for (uint64_t at = start; at < end; at += half) {
        struct totals_row totals = {at, half, thread};
        totals.time[STATE_BLOCKED] = at == start ? 30 * MILLISECOND : 0;
        totals.time[STATE_IO] = at == start ? random_below(seed, 30) * MILLISECOND : open.value;
        totals.time[STATE_RUNNABLE] = random_below(seed, 40) * MILLISECOND;
        totals.time[STATE_RUNNING] = half - time_sum(totals.time);
        feed->sink->totals(feed->sink, &totals);
    }
    feed->recording.end = end;
    for (int i = 0; i < 5; i++)
        feed_sample(
            feed, "main|work",
            (struct sample_row){start + random_below(seed, 50) * SAMPLE_SPAN, SAMPLE_SPAN, thread,
                                random_below(seed, 10) || !i ? STATE_RUNNING : STATE_RUNNABLE,
                                .value = MILLISECOND, .samples = 1});
}

static void check_slots(void (*feed_batch)(struct feed *, thread_id, uint64_t, uint64_t *))
{
    CLEANUP(feed_free) struct feed feed = {0};
    feed_begin_with(&feed, ANALYSES(&slices_analysis));
    const thread_id threads[] = {add_thread(feed.catalog, 1, "a"),
                                 add_thread(feed.catalog, 2, "b")};
    uint64_t seed = 7, slots[COUNT_OF(threads)][1000] = {0};
    for (uint64_t start = 0; start < 10 * SECOND; start += SECOND / 2) {
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            feed_batch(&feed, threads[i], start, &seed);
        feed_flush(&feed);
    }
    const struct profile *profile = feed_finish(&feed);
    const struct grid *grid = &profile_slices(profile)->stacks;
    uint64_t states[STATE_COUNT] = {0};
    for (uint32_t i = 0; i < grid->cells.count; i++) {
        const struct grid_cell *cell = grid_cell(grid, i);
        states[cell->key.state] += cell->value;
        for (uint32_t slot = 0; slot < cell->key.slots; slot++)
            slots[cell->key.thread][cell->key.slot + slot] += cell->value / cell->key.slots;
    }
    assert_memory_equal(states, profile->time, sizeof(states));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        for (size_t slot = 0; slot < COUNT_OF(slots[i]); slot++)
            assert_int_equal(slots[i][slot], SAMPLE_SPAN);
}

static void each_slot_holds_its_own_length_of_each_thread(void **state)
{
    (void)state;
    check_slots(feed_noisy_batch);
}

static void rows_that_come_late_find_their_place_free(void **state)
{
    (void)state;
    check_slots(feed_starved_batch);
}

static void long_waits_do_not_crowd_out_a_shorter_class(void **state)
{
    (void)state;
    AUTO_FREE struct stalls *stalls = NEW(struct stalls);
    struct sample_row rare = {.state = STATE_IO, .length = 300 * MILLISECOND};
    struct sample_row common = {.state = STATE_IO, .length = SECOND};
    stalls_offer(stalls, &(struct episode_row){.length = rare.length});
    stalls_offer(stalls, &(struct episode_row){.length = common.length});
    uint32_t replaced = stalls_find(stalls, &common);
    assert_non_null(stalls_at(stalls, replaced));
    for (int i = 0; i < 1000; i++)
        stalls_offer(stalls, &(struct episode_row){.length = ++common.length});
    assert_null(stalls_at(stalls, replaced));
    assert_int_not_equal(stalls_find(stalls, &common), 0);
    assert_int_not_equal(stalls_find(stalls, &rare), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(widening_keeps_each_amount_in_its_slots),
        cmocka_unit_test(a_flood_stays_bounded_and_whole_and_keeps_its_stall),
        cmocka_unit_test(each_slot_holds_its_own_length_of_each_thread),
        cmocka_unit_test(rows_that_come_late_find_their_place_free),
        cmocka_unit_test(long_waits_do_not_crowd_out_a_shorter_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
