/* The sums of a run of batches, which leave as one batch. */
#pragma once

#include "attribute/attribution.h"
#include "store/request_summary.h"

struct slice_thread {
    struct totals_row totals; /* from its first moment; the span is the sum of its times */
    uint64_t last_seen;
    bool has_episode[EPISODE_KIND_COUNT];
    bool stays_apart; /* a kept episode or an open row needs its identity */
};

struct slice_episode {
    struct episode_row row;
    bool crosses; /* it began before the slice, so earlier rows may be waiting for it */
    bool is_kept;
};

struct sample_sum {
    struct sum_key {
        thread_id thread;
        stack_id stack;
        waker_id waker;
        uint32_t episode;
        uint8_t state, counter, flags, band;
    } key;
    uint64_t start, span, value, samples;
    double waits; /* time over length, summed: the mean length keeps this */
    uint64_t longest, longest_value;
};

struct slice {
    uint64_t begin, until;
    unsigned band_shift;                  /* 2 to this power bands of length become one */
    ARRAY(struct slice_thread *) threads; /* by thread_id; NULL if absent */
    ARRAY(struct slice_episode) episodes;
    struct table samples, histograms; /* the first of struct sample_sum */
    ARRAY(struct histogram_row) full_histograms;
    struct host_metrics_row host_metrics;
    struct request_summary requests;
};

static inline bool is_wait_time(const struct sample_sum *sum)
{
    return sum->key.state != STATE_RUNNING && sum->key.counter == COUNTER_TIME;
}

static inline thread_id new_id_of(const number_list *new_ids, thread_id id)
{
    return id < new_ids->count ? new_ids->items[id] : id;
}

void slice_init(struct slice *slice, uint64_t begin, unsigned band_shift);
struct slice_thread *slice_thread_of(struct slice *slice, thread_id id);

void slice_add_totals(struct slice *slice, const struct totals_row *row);
void slice_add_histogram(struct slice *slice, const struct histogram_row *row);

/* `episode` is its index in `episodes` plus one, or 0 for a row that may merge with others. */
void slice_add_sample(struct slice *slice, const struct sample_row *row, uint32_t episode);

/*
 * Sums the rows again, now that it is known which episodes are kept. `new_ids` gives, by thread_id,
 * the thread that takes over each one's rows; threads beyond its end keep their own.
 */
void slice_regroup(struct slice *slice, const struct attribution *attribution,
                   struct catalog *catalog, const number_list *new_ids);

/* Hands over all rows, but does not flush. */
void slice_emit(const struct slice *slice, struct sink *sink);

void slice_free(struct slice *slice);
