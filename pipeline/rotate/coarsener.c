#include "coarsener.h"

#include "ended_threads.h"
#include "latmap/query/brief_threads.h"
#include "latmap/query/clip.h"

/* A slice ends early at this many sums, which bounds its memory. */
#define MOST_SUMS 200000

/* An episode's start may be known less exactly than the edges of batches. */
#define START_SLACK (100 * MILLISECOND)

static struct coarsener *coarsener_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct coarsener, sink);
}

static struct slice_thread *join_batch(struct coarsener *coarsener, thread_id id)
{
    struct slice_thread *thread = slice_thread_of(&coarsener->slice, id);
    if (!thread->in_batch)
        ARRAY_PUSH(&coarsener->batch_threads, id);
    thread->in_batch = true;
    return thread;
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    struct slice_thread *thread = join_batch(coarsener_of(sink), row->thread);
    slice_add_totals(&coarsener_of(sink)->slice, row);
    for (enum state state = 0; state < STATE_COUNT; state++) {
        struct account *account = &thread->accounts[state];
        account->whole_time += row->time[state];
        account->inside.time += row->time[state];
        if (row->time[state])
            span_include(&account->inside.start, &account->inside.span, row->start, row->span);
    }
}

static void take_sample(struct sink *sink, const struct sample_row *row)
{
    struct slice_thread *thread = join_batch(coarsener_of(sink), row->thread);
    ARRAY_PUSH(&thread->accounts[row->state].rows, *row);
    struct open_rows *open = &thread->open[episode_kind_of(row->state)];
    if ((row->flags & SAMPLE_OPEN) && row->length > open->length_so_far)
        open->length_so_far = row->length;
}

/* Returns whether the next episode of the slice is among the longest so far. */
static bool rank_episode(struct coarsener *coarsener, const struct episode_row *row)
{
    struct slice_episode *episodes = coarsener->slice.episodes.items;
    number_list *longest = &coarsener->longest[row->kind];
    uint32_t index = (uint32_t)coarsener->slice.episodes.count;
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
    struct coarsener *coarsener = coarsener_of(sink);
    struct slice *slice = &coarsener->slice;
    struct slice_thread *thread = join_batch(coarsener, episode->thread);
    bool crosses =
        !thread->has_episode[episode->kind] && episode->start < slice->begin + START_SLACK;
    thread->has_episode[episode->kind] = true;
    if (rank_episode(coarsener, episode) || crosses) {
        ARRAY_PUSH(&coarsener->batch_episodes, (uint32_t)slice->episodes.count);
        ARRAY_PUSH(&slice->episodes, {*episode, crosses, true});
        coarsener->releasing = (uint32_t)slice->episodes.count;
    }
    open_rows_release(&thread->open[episode->kind], episode, &coarsener->adder);
    coarsener->releasing = 0;
    for (enum state state = 0; state < STATE_COUNT; state++) {
        sample_list *rows = &thread->accounts[state].rows;
        size_t *next = &thread->first_open[state];
        for (; episode_kind_of(state) == episode->kind && *next < rows->count; ++*next)
            if (rows->items[*next].flags & SAMPLE_OPEN)
                open_row_complete(&rows->items[*next], episode);
    }
}

static void take_histogram(struct sink *sink, const struct histogram_row *row)
{
    slice_add_histogram(&coarsener_of(sink)->slice, row);
}

static void take_surroundings(struct sink *sink, const struct surroundings_row *row)
{
    surroundings_merge(&coarsener_of(sink)->slice.surroundings, row);
}

/* The kept episode of this batch that the row is part of, as slice_add_sample takes it. */
static uint32_t owner_of(const struct coarsener *coarsener, const struct sample_row *row)
{
    uint32_t owner = 0;
    uint64_t least_error = row->length / 4;
    ARRAY_FOR_EACH (index, &coarsener->batch_episodes) {
        const struct episode_row *episode = &coarsener->slice.episodes.items[*index].row;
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

static void hold_or_add(struct consumer *holder, const struct sample_row *row)
{
    struct coarsener *coarsener = CONTAINER_OF(holder, struct coarsener, holder);
    struct slice_thread *thread = slice_thread_of(&coarsener->slice, row->thread);
    if (row->flags & SAMPLE_OPEN)
        open_rows_hold(&thread->open[episode_kind_of(row->state)], row);
    else
        slice_add_sample(&coarsener->slice, row,
                         row->flags & SAMPLE_MERGED ? 0 : owner_of(coarsener, row));
}

static void add(struct consumer *adder, const struct sample_row *row)
{
    struct coarsener *coarsener = CONTAINER_OF(adder, struct coarsener, adder);
    slice_add_sample(&coarsener->slice, row, coarsener->releasing);
}

static void add_as_open(struct consumer *open_adder, const struct sample_row *row)
{
    struct slice *slice = &CONTAINER_OF(open_adder, struct coarsener, open_adder)->slice;
    struct sample_row open = *row;
    open.flags |= SAMPLE_OPEN;
    slice_thread_of(slice, row->thread)->stays_apart = true;
    slice_add_sample(slice, &open, 0);
}

/* Time that has no stack in the whole slice is left for the reader to place. */
static void close_thread(struct coarsener *coarsener, thread_id id, struct slice_thread *thread)
{
    for (enum state state = 0; state < STATE_COUNT; state++)
        if (thread->accounts[state].last_weights.count)
            account_close(&thread->accounts[state], id, state, &coarsener->adder);
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        open_rows_release(&thread->open[kind], NULL, &coarsener->open_adder);
}

/* Once they are one thread, no reader could tell which of them had no samples. */
static void close_merged_threads(struct coarsener *coarsener, const number_list *heirs,
                                 enum state state)
{
    ARRAY(struct thread_account) accounts = {0};
    for (thread_id id = 0; id < coarsener->slice.threads.count; id++)
        if (coarsener->slice.threads.items[id] && heirs->items[id] != id)
            ARRAY_PUSH(&accounts, {id, &coarsener->slice.threads.items[id]->accounts[state]});
    brief_threads_share(coarsener->catalog, accounts.items, accounts.count, &coarsener->adder);
    ARRAY_FOR_EACH (member, &accounts)
        if (member->account->owed.time)
            account_close(member->account, member->thread, state, &coarsener->adder);
    ARRAY_FREE(&accounts);
}

static struct error *end_slice(struct coarsener *coarsener)
{
    struct slice *slice = &coarsener->slice;
    for (thread_id id = 0; id < slice->threads.count; id++)
        if (slice->threads.items[id])
            close_thread(coarsener, id, slice->threads.items[id]);
    ARRAY_FOR_EACH (episode, &slice->episodes)
        slice_thread_of(slice, episode->row.thread)->stays_apart |= episode->is_kept;
    number_list heirs = {0};
    if (coarsener->coarseness.merges_ended_threads &&
        ended_threads_merge(slice, coarsener->catalog, &heirs)) {
        for (enum state state = 0; state < STATE_COUNT; state++)
            close_merged_threads(coarsener, &heirs, state);
        recording_warn(coarsener->recording, "merged threads",
                       "to fit --max-size, old threads that had ended and shared a name and a "
                       "program were merged into one, with pid and tid 0");
    }
    slice_regroup(slice, coarsener->catalog, &heirs);
    ARRAY_FREE(&heirs);
    slice_emit(slice, coarsener->next);

    uint64_t until = slice->until;
    slice_free(slice);
    slice_init(slice, until, coarsener->coarseness.band_shift);
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        coarsener->longest[kind].count = 0;
    coarsener->slice_count++;
    return coarsener->next->flush(coarsener->next, until);
}

static struct error *end_batch(struct sink *sink, uint64_t until)
{
    struct coarsener *coarsener = coarsener_of(sink);
    struct slice *slice = &coarsener->slice;
    ARRAY_FOR_EACH (id, &coarsener->batch_threads) {
        struct slice_thread *thread = slice->threads.items[*id];
        for (enum state state = 0; state < STATE_COUNT; state++) {
            account_settle(&thread->accounts[state], (struct time_range){0, UINT64_MAX}, true,
                           &coarsener->holder);
            thread->first_open[state] = 0;
        }
        thread->in_batch = false;
    }
    coarsener->batch_threads.count = coarsener->batch_episodes.count = 0;
    slice->until = until;
    uint64_t length = coarsener->coarseness.slice_length;
    bool is_full = until / length > slice->begin / length || slice->samples.count >= MOST_SUMS;
    return is_full ? end_slice(coarsener) : NULL;
}

void coarsener_init(struct coarsener *coarsener, struct coarseness coarseness, uint64_t begin,
                    struct catalog *catalog, struct recording *recording, struct sink *next)
{
    *coarsener = (struct coarsener){.sink = {take_totals, take_sample, take_episode, take_histogram,
                                             end_batch, take_surroundings},
                                    .holder.sample = hold_or_add,
                                    .adder.sample = add,
                                    .open_adder.sample = add_as_open,
                                    .coarseness = coarseness,
                                    .catalog = catalog,
                                    .recording = recording,
                                    .next = next};
    slice_init(&coarsener->slice, begin, coarseness.band_shift);
}

struct error *coarsener_finish(struct coarsener *coarsener)
{
    const struct slice *slice = &coarsener->slice;
    return slice->until > slice->begin || slice->threads.count ? end_slice(coarsener) : NULL;
}

void coarsener_free(struct coarsener *coarsener)
{
    slice_free(&coarsener->slice);
    ARRAY_FREE(&coarsener->batch_threads);
    ARRAY_FREE(&coarsener->batch_episodes);
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        ARRAY_FREE(&coarsener->longest[kind]);
}
