#include "downsampler.h"

#include "attribute/clip.h"
#include "attribute/open_rows.h"
#include "ended_threads.h"
#include "resample.h"
#include "slice_thinning.h"

/* A slice ends early at this many sums, which bounds its memory. */
#define MOST_SUMS 400000

/* An episode's start may be known less exactly than the edges of batches. */
#define START_SLACK (100 * MILLISECOND)

static struct downsampler *downsampler_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct downsampler, sink);
}

static struct sink *attribution_of(struct sink *sink)
{
    return attribution_sink(downsampler_of(sink)->attribution);
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    attribution_of(sink)->totals(attribution_of(sink), row);
}

static void take_sample(struct sink *sink, const struct sample_row *row)
{
    slice_thread_of(&downsampler_of(sink)->slice, row->thread);
    attribution_of(sink)->sample(attribution_of(sink), row);
}

/* Returns whether the next episode of the slice is among the longest so far. */
static bool rank_episode(struct downsampler *downsampler, const struct episode_row *row)
{
    struct slice_episode *episodes = downsampler->slice.episodes.items;
    number_list *longest = &downsampler->longest[row->kind];
    uint32_t index = (uint32_t)downsampler->slice.episodes.count;
    if (longest->count < LONGEST_KEPT) {
        ARRAY_PUSH(longest, index);
        return true;
    }
    uint32_t *shortest = longest->items;
    ARRAY_FOR_EACH (kept, longest)
        if (episodes[*kept].row.length < episodes[*shortest].row.length)
            shortest = kept;
    if (row->length <= episodes[*shortest].row.length)
        return false;
    episodes[*shortest].is_kept = episodes[*shortest].crosses;
    *shortest = index;
    return true;
}

static void take_episode(struct sink *sink, const struct episode_row *episode)
{
    struct downsampler *downsampler = downsampler_of(sink);
    struct slice *slice = &downsampler->slice;
    struct slice_thread *thread = slice_thread_of(slice, episode->thread);
    bool crosses =
        !thread->has_episode[episode->kind] && episode->start < slice->begin + START_SLACK;
    thread->has_episode[episode->kind] = true;
    if (rank_episode(downsampler, episode) || crosses) {
        ARRAY_PUSH(&downsampler->batch_episodes, (uint32_t)slice->episodes.count);
        ARRAY_PUSH(&slice->episodes, {*episode, crosses, true});
        downsampler->releasing = (uint32_t)slice->episodes.count;
    }
    attribution_of(sink)->episode(attribution_of(sink), episode);
    downsampler->releasing = 0;
}

static void take_histogram(struct sink *sink, const struct histogram_row *row)
{
    slice_add_histogram(&downsampler_of(sink)->slice, row);
}

static void take_host_metrics(struct sink *sink, const struct host_metrics_row *row)
{
    host_metrics_merge(&downsampler_of(sink)->slice.host_metrics, row);
}

static void take_requests(struct sink *sink, const struct requests_row *row)
{
    struct slice *slice = &downsampler_of(sink)->slice;
    request_summary_add(&slice->requests, slice->begin, row);
}

/* The kept episode of this batch that the row is part of, as slice_add_sample takes it. */
static uint32_t owner_of(const struct downsampler *downsampler, const struct sample_row *row)
{
    uint32_t owner = 0;
    uint64_t least_error = row->length / 4;
    ARRAY_FOR_EACH (index, &downsampler->batch_episodes) {
        const struct episode_row *episode = &downsampler->slice.episodes.items[*index].row;
        if (episode->thread != row->thread || episode->kind != episode_kind_of(row->state))
            continue;
        uint64_t error =
            excess(episode->length, row->length) + excess(row->length, episode->length);
        if (error <= least_error && episode->start <= row->start + row->span &&
            row->start < episode->start + episode->length) {
            owner = *index + 1;
            least_error = error;
        }
    }
    return owner;
}

static void add_totals(struct consumer *adder, const struct totals_row *whole,
                       const struct totals_row *inside)
{
    (void)inside;
    slice_add_totals(&CONTAINER_OF(adder, struct downsampler, adder)->slice, whole);
}

static void add_sample(struct consumer *adder, const struct sample_row *row)
{
    struct downsampler *downsampler = CONTAINER_OF(adder, struct downsampler, adder);
    bool needs_owner = downsampler->is_ending_batch && !(row->flags & SAMPLE_MERGED);
    slice_add_sample(&downsampler->slice, row,
                     needs_owner ? owner_of(downsampler, row) : downsampler->releasing);
}

static void add_tasks(struct consumer *adder, const struct sample_row *row)
{
    struct sample_row stored = *row;
    stored.counter = COUNTER_TASKS;
    stored.value /= MICROSECOND;
    slice_add_sample(&CONTAINER_OF(adder, struct downsampler, adder)->slice, &stored, 0);
}

static void add_as_open(struct consumer *open_adder, const struct sample_row *row)
{
    struct slice *slice = &CONTAINER_OF(open_adder, struct downsampler, open_adder)->slice;
    struct sample_row open = *row;
    open.flags |= SAMPLE_OPEN;
    slice_thread_of(slice, row->thread)->stays_apart = true;
    slice_add_sample(slice, &open, 0);
}

/* Once they are one thread, no reader could tell which of them had no samples. */
static void end_merged_threads(struct downsampler *downsampler, const number_list *new_ids)
{
    number_list merged = {0};
    for (thread_id id = 0; id < new_ids->count; id++)
        if (new_ids->items[id] != id)
            ARRAY_PUSH(&merged, id);
    attribution_end_threads(downsampler->attribution, downsampler->catalog, &merged);
    ARRAY_FREE(&merged);
}

static void begin_slice(struct downsampler *downsampler, uint64_t begin)
{
    slice_init(&downsampler->slice, begin, downsampler->coarseness.band_shift);
    /* A row's length decides what it merges with, so every busy stretch is held until it ends. */
    static const uint64_t endless = UINT64_MAX;
    downsampler->attribution = attribution_new((struct attribution_options){.min_busy = &endless},
                                               downsampler->recording, &downsampler->adder);
}

static struct error *end_slice(struct downsampler *downsampler)
{
    struct slice *slice = &downsampler->slice;
    /* Time that has no stack in the whole slice is left for the reader to place. */
    attribution_interrupt(downsampler->attribution, &downsampler->open_adder);
    ARRAY_FOR_EACH (episode, &slice->episodes)
        slice_thread_of(slice, episode->row.thread)->stays_apart |= episode->is_kept;
    number_list new_ids = {0};
    const struct coarseness *coarseness = &downsampler->coarseness;
    uint32_t many = coarseness->many_ended_threads;
    if (many && (many == 1 || ended_threads_count(slice) >= many) &&
        ended_threads_merge(slice, downsampler->catalog, &new_ids)) {
        end_merged_threads(downsampler, &new_ids);
        downsampler->has_merged_threads = true;
    }
    if (coarseness->most_rows && slice->samples.count > coarseness->most_rows) {
        stack_order_update(&downsampler->stack_order, downsampler->catalog);
        slice_thin(slice, coarseness->most_rows, &new_ids, &downsampler->stack_order);
    }
    slice_regroup(slice, downsampler->attribution, downsampler->catalog, &new_ids);
    ARRAY_FREE(&new_ids);
    slice_emit(slice, downsampler->next);

    uint64_t until = slice->until;
    slice_free(slice);
    attribution_free(downsampler->attribution);
    begin_slice(downsampler, until);
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        downsampler->longest[kind].count = 0;
    return downsampler->next->flush(downsampler->next, until);
}

static struct error *end_batch(struct sink *sink, uint64_t until)
{
    struct downsampler *downsampler = downsampler_of(sink);
    struct slice *slice = &downsampler->slice;
    /* A gap stays a batch of its own, so that no row is spread over it. */
    bool is_gap = recording_has_gap_at(downsampler->recording, slice->until);
    if (is_gap && slice->until > slice->begin)
        TRY(end_slice(downsampler));
    downsampler->is_ending_batch = true;
    TRY(attribution_of(sink)->flush(attribution_of(sink), until));
    downsampler->is_ending_batch = false;
    downsampler->batch_episodes.count = 0;
    slice->until = until;
    uint64_t length = downsampler->coarseness.slice_length,
             clock = downsampler->recording->start_utc;
    bool is_full = period_of(clock, until, length) > period_of(clock, slice->begin, length) ||
                   slice->samples.count >= MOST_SUMS;
    return is_full || is_gap ? end_slice(downsampler) : NULL;
}

void downsampler_init(struct downsampler *downsampler, struct coarseness coarseness, uint64_t begin,
                      struct catalog *catalog, const struct recording *recording, struct sink *next)
{
    *downsampler = (struct downsampler){
        .sink = {take_totals, take_sample, take_episode, take_histogram, end_batch,
                 take_host_metrics, .requests = take_requests},
        .adder = {.totals = add_totals, .sample = add_sample, .tasks = add_tasks},
        .open_adder.sample = add_as_open,
        .coarseness = coarseness,
        .catalog = catalog,
        .recording = recording,
        .next = next};
    begin_slice(downsampler, begin);
}

struct error *downsampler_finish(struct downsampler *downsampler)
{
    const struct slice *slice = &downsampler->slice;
    bool has_rows = slice->threads.count || slice->requests.rows.count;
    return slice->until > slice->begin || has_rows ? end_slice(downsampler) : NULL;
}

void downsampler_free(struct downsampler *downsampler)
{
    slice_free(&downsampler->slice);
    attribution_free(downsampler->attribution);
    ARRAY_FREE(&downsampler->batch_episodes);
    ARRAY_FREE(&downsampler->stack_order);
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        ARRAY_FREE(&downsampler->longest[kind]);
}
