#include "batch_sums.h"

#include <math.h>

#include "attribute/clip.h"
#include "attribute/thread_shares.h"

struct histogram_sum {
    struct histogram_key {
        thread_id thread;
        uint32_t kind;
    } key;
    struct histogram_row row;
};

struct site {
    struct site_key {
        thread_id thread;
        stack_id stack;
    } key;
    uint64_t longest;
};

void slice_init(struct slice *slice, uint64_t begin, unsigned band_shift)
{
    *slice = (struct slice){begin, begin, band_shift, .samples = TABLE_OF(struct sample_sum, key),
                            .histograms = TABLE_OF(struct histogram_sum, key)};
}

struct slice_thread *slice_thread_of(struct slice *slice, thread_id id)
{
    ARRAY_EXTEND(&slice->threads, (size_t)id + 1);
    if (!slice->threads.items[id])
        slice->threads.items[id] = NEW(struct slice_thread);
    return slice->threads.items[id];
}

void slice_add_totals(struct slice *slice, const struct totals_row *row)
{
    struct slice_thread *thread = slice_thread_of(slice, row->thread);
    if (!thread->totals.span || row->start < thread->totals.start)
        thread->totals.start = row->start;
    if (row->start + row->span > thread->last_seen)
        thread->last_seen = row->start + row->span;
    thread->totals.thread = row->thread;
    thread->totals.span += row->span;
    for (enum state state = 0; state < STATE_COUNT; state++)
        thread->totals.time[state] += row->time[state];
}

void slice_add_histogram(struct slice *slice, const struct histogram_row *row)
{
    struct histogram_key key = {row->thread, row->kind};
    struct histogram_row *sum =
        &((struct histogram_sum *)table_insert(&slice->histograms, &key, NULL))->row;
    for (unsigned band = 0; band < BAND_COUNT; band++) {
        if (sum->counts[band] > UINT32_MAX - row->counts[band]) {
            ARRAY_PUSH(&slice->full_histograms, *sum);
            *sum = (struct histogram_row){0};
        }
    }
    sum->thread = row->thread;
    sum->kind = row->kind;
    span_include(&sum->start, &sum->span, row->start, row->span);
    for (unsigned band = 0; band < BAND_COUNT; band++)
        sum->counts[band] += row->counts[band];
}

static void add_sum(struct table *samples, const struct sample_sum *more)
{
    struct sample_sum *sum = table_insert(samples, &more->key, NULL);
    span_include(&sum->start, &sum->span, more->start, more->span);
    sum->value += more->value;
    sum->samples += more->samples;
    sum->waits += more->waits;
    if (more->longest > sum->longest) {
        sum->longest = more->longest;
        sum->longest_value = 0;
    }
    if (more->longest == sum->longest)
        sum->longest_value += more->longest_value;
}

void slice_add_sample(struct slice *slice, const struct sample_row *row, uint32_t episode)
{
    unsigned band = row->length ? 1 + ((band_of(row->length) + 3) >> slice->band_shift) : 0;
    struct sample_sum sum = {.key = {row->thread, row->stack, row->waker, episode,
                                     (uint8_t)row->state, (uint8_t)row->counter,
                                     (uint8_t)(row->flags & (SAMPLE_EXACT | SAMPLE_OPEN)),
                                     (uint8_t)band},
                             .start = row->start,
                             .span = row->span,
                             .value = row->value,
                             .samples = row->samples,
                             .waits = row->length ? (double)row->value / (double)row->length : 0,
                             .longest = row->length,
                             .longest_value = row->value};
    add_sum(&slice->samples, &sum);
}

static waker_id new_waker_id(struct catalog *catalog, const number_list *new_ids, waker_id id)
{
    struct waker waker = *catalog_waker(catalog, id);
    if (new_id_of(new_ids, waker.thread) == waker.thread)
        return id;
    waker.thread = new_id_of(new_ids, waker.thread);
    return catalog_add_waker(catalog, &waker);
}

static void regroup_histograms(struct slice *slice, const number_list *new_ids)
{
    CLEANUP(table_free) struct table old = slice->histograms;
    slice->histograms = TABLE_OF(struct histogram_sum, key);
    for (uint32_t i = 0; i < old.count; i++) {
        struct histogram_row *row = &((struct histogram_sum *)table_at(&old, i))->row;
        row->thread = new_id_of(new_ids, row->thread);
        slice_add_histogram(slice, row);
    }
    ARRAY_FOR_EACH (row, &slice->full_histograms)
        row->thread = new_id_of(new_ids, row->thread);
}

struct regrouping {
    struct catalog *catalog;
    const number_list *new_ids;
};

static uint32_t regrouped_thread(void *context, uint32_t id)
{
    return new_id_of(((struct regrouping *)context)->new_ids, id);
}

static uint32_t regrouped_waker(void *context, uint32_t id)
{
    struct regrouping *regrouping = context;
    return new_waker_id(regrouping->catalog, regrouping->new_ids, id);
}

/* Weights have become the time that they were given. Where that would mislead a reader, undo it. */
static void restore_weight(const struct thread_share *share, struct sample_sum *sum)
{
    if (!share || sum->key.counter != COUNTER_TIME || (sum->key.flags & SAMPLE_EXACT))
        return;
    if (share->pending.time) {
        /* It has no stack, and must not attract the time that still looks for one. */
        sum->key.flags |= SAMPLE_EXACT;
    } else if (thread_share_has_spare(share)) {
        sum->value = scale(sum->value, share->weighed, share->shared);
        sum->longest_value = scale(sum->longest_value, share->weighed, share->shared);
        sum->waits *= (double)share->weighed / (double)(share->shared ?: 1);
    }
}

void slice_regroup(struct slice *slice, const struct attribution *attribution,
                   struct catalog *catalog, const number_list *new_ids)
{
    CLEANUP(table_free) struct table old = slice->samples;
    slice->samples = TABLE_OF(struct sample_sum, key);
    for (uint32_t i = 0; i < old.count; i++) {
        struct sample_sum *sum = table_at(&old, i);
        thread_id new_id = new_id_of(new_ids, sum->key.thread);
        if (!sum->value && !sum->samples)
            continue;
        if (new_id == sum->key.thread)
            restore_weight(attribution_share(attribution, new_id, sum->key.state), sum);
        if (sum->key.episode && !slice->episodes.items[sum->key.episode - 1].is_kept)
            sum->key.episode = 0;
        sum->key.thread = new_id;
        sum->key.waker = new_waker_id(catalog, new_ids, sum->key.waker);
        add_sum(&slice->samples, sum);
    }
    ARRAY_FOR_EACH (episode, &slice->episodes)
        episode->row.waker = new_waker_id(catalog, new_ids, episode->row.waker);
    regroup_histograms(slice, new_ids);
    struct id_map map = {&(struct regrouping){catalog, new_ids}, .thread = regrouped_thread,
                         .waker = regrouped_waker};
    for (uint32_t i = 0; new_ids->count && i < slice->requests.rows.count; i++)
        requests_row_map(request_summary_row(&slice->requests, i), map);
    for (thread_id id = 0; id < new_ids->count && id < slice->threads.count; id++) {
        struct slice_thread *thread = slice->threads.items[id];
        if (!thread || new_ids->items[id] == id || !thread->totals.span)
            continue;
        thread->totals.thread = new_ids->items[id];
        slice_add_totals(slice, &thread->totals);
        thread->totals.span = 0;
    }
}

/* Threads that were merged can have more time than the slice is long, and a row cannot. */
static void emit_totals(const struct slice *slice, struct totals_row rest, struct sink *sink)
{
    uint64_t room = excess(slice->until, rest.start) ?: rest.span;
    if (room < rest.span / MOST_AT_ONCE)
        room = rest.span / MOST_AT_ONCE;
    uint64_t start = rest.start;
    for (rest.start = 0; rest.span;) {
        struct totals_row row = clip_totals(&rest, (struct time_range){0, room});
        row.start = start;
        sink->totals(sink, &row);
        rest.span -= row.span;
        for (enum state state = 0; state < STATE_COUNT; state++)
            rest.time[state] -= row.time[state];
    }
}

static struct site *site_of(struct table *sites, const struct sample_sum *sum)
{
    return table_insert(sites, &(struct site_key){sum->key.thread, sum->key.stack}, NULL);
}

/* The longest wait of each thread and stack keeps a row of its own, and so its length. */
static void emit_sample(struct sample_sum sum, struct table *sites, struct sink *sink)
{
    struct sample_row row = {sum.start,       sum.span,      sum.key.thread,
                             sum.key.state,   sum.key.stack, sum.key.waker,
                             sum.key.counter, sum.key.flags, sum.longest};
    if (!sum.key.episode && !(row.flags & SAMPLE_OPEN))
        row.flags |= SAMPLE_MERGED;
    if (sum.longest_value < sum.value && sum.longest) {
        if (is_wait_time(&sum) && site_of(sites, &sum)->longest == sum.longest) {
            row.value = sum.longest_value;
            sink->sample(sink, &row);
            sum.value -= row.value;
            sum.waits -= (double)row.value / (double)row.length;
        }
        row.length =
            (uint64_t)round(fmin(fabs((double)sum.value / sum.waits), (double)sum.longest));
    }
    row.value = sum.value;
    row.samples = sum.samples;
    sink->sample(sink, &row);
}

void slice_emit(const struct slice *slice, struct sink *sink)
{
    ARRAY_FOR_EACH (episode, &slice->episodes)
        if (episode->is_kept)
            sink->episode(sink, &episode->row);
    ARRAY_FOR_EACH (thread, &slice->threads)
        if (*thread)
            emit_totals(slice, (*thread)->totals, sink);
    CLEANUP(table_free) struct table sites = TABLE_OF(struct site, key);
    for (uint32_t i = 0; i < slice->samples.count; i++) {
        const struct sample_sum *sum = table_at(&slice->samples, i);
        if (is_wait_time(sum) && sum->longest > site_of(&sites, sum)->longest)
            site_of(&sites, sum)->longest = sum->longest;
    }
    for (uint32_t i = 0; i < slice->samples.count; i++)
        emit_sample(*(struct sample_sum *)table_at(&slice->samples, i), &sites, sink);
    for (uint32_t i = 0; i < slice->histograms.count; i++)
        sink->histogram(sink, &((struct histogram_sum *)table_at(&slice->histograms, i))->row);
    ARRAY_FOR_EACH (row, &slice->full_histograms)
        sink->histogram(sink, row);
    if (slice->host_metrics.span)
        sink_add_host_metrics(sink, &slice->host_metrics);
    for (uint32_t i = 0; i < slice->requests.rows.count; i++)
        sink_add_requests(sink, request_summary_row(&slice->requests, i));
}

void slice_free(struct slice *slice)
{
    ARRAY_FOR_EACH (thread, &slice->threads)
        free(*thread);
    ARRAY_FREE(&slice->threads);
    ARRAY_FREE(&slice->episodes);
    ARRAY_FREE(&slice->full_histograms);
    table_free(&slice->samples);
    table_free(&slice->histograms);
    request_summary_free(&slice->requests);
}
