#include "latmap/query/wait_log.h"

#include <math.h>

#define FINEST_STEP (100 * MILLISECOND)
#define LARGEST_CORRECTION 3

static void set_step(struct step_set *set, uint64_t step)
{
    set->words[step % STEP_COUNT / 64] |= UINT64_C(1) << step % 64;
}

static void halve(const struct wait_log *log, struct step_set *set)
{
    struct step_set halved = {0};
    for (uint64_t step = log->first_step; step <= log->last_step; step++)
        if (set->words[step % STEP_COUNT / 64] >> step % 64 & 1)
            set_step(&halved, step / 2);
    *set = halved;
}

static void double_step(struct wait_log *log)
{
    halve(log, &log->window);
    for (uint32_t i = 0; i < log->places.count; i++)
        halve(log, &((struct wait_place *)table_at(&log->places, i))->steps);
    log->step *= 2;
    log->first_step /= 2;
    log->last_step /= 2;
}

/* Makes the steps long enough for the window to reach from `from` to `last`. */
static void widen_window(struct wait_log *log, uint64_t from, uint64_t last)
{
    if (log->first_step > log->last_step)
        log->first_step = log->last_step = from / log->step;
    for (;; double_step(log)) {
        uint64_t first_step = from / log->step, last_step = last / log->step;
        first_step = first_step < log->first_step ? first_step : log->first_step;
        last_step = last_step > log->last_step ? last_step : log->last_step;
        if (last_step - first_step < STEP_COUNT) {
            log->first_step = first_step;
            log->last_step = last_step;
            return;
        }
    }
}

static void mark(const struct wait_log *log, struct step_set *set, uint64_t from, uint64_t last)
{
    uint64_t step = from / log->step > log->first_step ? from / log->step : log->first_step;
    for (; step <= last / log->step && step <= log->last_step; step++)
        set_step(set, step);
}

static void take_totals(struct consumer *consumer, const struct totals_row *whole,
                        const struct totals_row *inside)
{
    struct wait_log *log = CONTAINER_OF(consumer, struct wait_log, consumer);
    log->next->totals(log->next, whole, inside);
    if (!inside->span)
        return;
    widen_window(log, inside->start, inside->start + inside->span - 1);
    mark(log, &log->window, inside->start, inside->start + inside->span - 1);
}

static struct brief_waits *brief_waits_of(struct wait_log *log, thread_id thread)
{
    ARRAY_EXTEND(&log->brief, (size_t)thread + 1);
    return &log->brief.items[thread];
}

static void take_histogram(struct consumer *consumer, const struct histogram_row *row, double share)
{
    struct wait_log *log = CONTAINER_OF(consumer, struct wait_log, consumer);
    for (unsigned band = 0; row->kind == EPISODE_WAIT && band < BRIEF_BANDS; band++)
        brief_waits_of(log, row->thread)->counted += row->counts[band] * share;
}

static void add_length(struct wait_log *log, uint32_t place, const struct sample_row *row)
{
    bool is_exact = row->flags & SAMPLE_EXACT;
    bool is_part = row->state == STATE_RUNNABLE && is_exact && row->value > row->span / 2 &&
                   row->value < row->length;
    struct wait_band_key key = {place, (uint8_t)band_of(row->length),
                                is_part ? (uint8_t)band_of(row->value) : 0};
    struct wait_band *band = table_insert(&log->bands, &key, NULL);
    band->time += row->value;
    /* Waits are sampled in proportion to their length. Dividing by it undoes that. */
    band->waits += (double)row->value / (double)row->length;
    band->parts += is_part;
    band->is_estimated |= !is_exact;
    if (row->length > band->longest)
        band->longest = row->length;
    if (is_part && row->value > band->longest_part)
        band->longest_part = row->value;
}

static void take_sample(struct consumer *consumer, const struct sample_row *row)
{
    struct wait_log *log = CONTAINER_OF(consumer, struct wait_log, consumer);
    log->next->sample(log->next, row);
    if (row->state == STATE_RUNNING || row->counter != COUNTER_TIME || !row->value)
        return;
    if (row->length && band_of(row->length) < BRIEF_BANDS)
        brief_waits_of(log, row->thread)->estimated += (double)row->value / (double)row->length;
    /* A state that is not selected is kept, because it may hold the rest of a selected wait. */
    if (row->length < log->selection->min_wait ||
        (log->selection->max_wait && row->length > log->selection->max_wait))
        return;
    struct wait_place_key key = {row->thread, row->stack == STACK_EMPTY ? STACK_UNSEEN : row->stack,
                                 row->state};
    struct wait_place *place = table_insert(&log->places, &key, NULL);
    /* A sample that weighs more than its span stands for the waits that came before it. */
    uint64_t end = row->start + (row->span ?: 1);
    mark(log, &place->steps, row->value > row->span ? excess(end, row->value) : row->start,
         end - 1);
    if (row->length)
        add_length(log, table_index(&log->places, place), row);
}

static void pass_batch_end(struct consumer *consumer)
{
    struct consumer *next = CONTAINER_OF(consumer, struct wait_log, consumer)->next;
    if (next->batch_ended)
        next->batch_ended(next);
}

struct wait_log *wait_log_new(const struct selection *selection, struct consumer *next)
{
    struct wait_log *log = NEW(struct wait_log);
    *log = (struct wait_log){
        .consumer = {take_totals, take_sample, pass_batch_end, .histogram = take_histogram},
        .next = next,
        .selection = selection,
        .places = TABLE_OF(struct wait_place, key),
        .bands = TABLE_OF(struct wait_band, key),
        .step = FINEST_STEP,
        .first_step = UINT64_MAX};
    return log;
}

struct consumer *wait_log_consumer(struct wait_log *log)
{
    return &log->consumer;
}

void wait_log_free(struct wait_log *log)
{
    if (!log)
        return;
    table_free(&log->places);
    table_free(&log->bands);
    ARRAY_FREE(&log->brief);
    free(log);
}

double wait_log_correction(const struct wait_log *log, const struct wait_band *band)
{
    if (band->key.band >= BRIEF_BANDS || !band->is_estimated)
        return 1;
    const struct wait_place *place = table_at(&log->places, band->key.place);
    struct brief_waits brief = log->brief.items[place->key.thread];
    /* A larger gap means waits that were never sampled, and those may have been anywhere. */
    return brief.counted ? fmin(brief.counted / brief.estimated, LARGEST_CORRECTION) : 1;
}

void step_set_add(struct step_set *set, const struct step_set *more)
{
    for (size_t i = 0; i < COUNT_OF(set->words); i++)
        set->words[i] |= more->words[i];
}

double wait_log_share(const struct wait_log *log, const struct step_set *set)
{
    int inside = 0, all = 0;
    for (size_t i = 0; i < COUNT_OF(set->words); i++) {
        inside += __builtin_popcountll(set->words[i] & log->window.words[i]);
        all += __builtin_popcountll(log->window.words[i]);
    }
    return all ? (double)inside / all : NAN;
}
