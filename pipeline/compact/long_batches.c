#include "long_batches.h"

#include "attribute/clip.h"
#include "attribute/open_rows.h"
#include "downsampler.h"
#include "model/alias.h"
#include "model/forwarding_sink.h"
#include "store/workdir.h"
#include "store/writer.h"
#include "thread_sums.h"

/* A thread is busy in a batch if it runs for one part in this many. */
#define BUSY_SHARE 20

/* A long batch ends early at this many rows that were kept as they are, which bounds memory. */
#define MOST_KEPT_ROWS 250000

struct joined_thread {
    struct thread_sums *sums;            /* or NULL */
    uint64_t running;                    /* in this batch */
    bool has_totals, has_long_episode;   /* likewise */
    bool is_settled[EPISODE_KIND_COUNT]; /* no open row that was handed over awaits an episode */
};

struct placed_episode {
    struct episode_row row;
    size_t samples_before;
};

struct long_batches {
    struct forwarding_sink forwarder;
    const struct catalog *catalog;
    struct recording *recording;
    int directory;
    uint64_t tail_room;        /* 0 if no tail is kept */
    struct store_writer *tail; /* or NULL */
    bool is_joining;
    size_t waking;                        /* threads in this batch that were there before it */
    uint64_t begin, until, longest_batch; /* `begin` of the long batch, `until` of its last part */
    size_t kept_rows;
    uint64_t longest[EPISODE_KIND_COUNT][LONGEST_KEPT]; /* in the long batch so far */
    ARRAY(struct joined_thread) threads;                /* by thread_id */
    /* The rows of this batch, while joining. */
    ARRAY(struct totals_row) totals;
    ARRAY(struct sample_row) samples;
    ARRAY(struct placed_episode) episodes;
    ARRAY(struct histogram_row) histograms;
};

static struct long_batches *batches_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct long_batches, forwarder.sink);
}

static struct joined_thread *thread_of(struct long_batches *batches, thread_id id)
{
    ARRAY_EXTEND(&batches->threads, (size_t)id + 1);
    return &batches->threads.items[id];
}

/* Where the rows of this batch go besides, or NULL. */
static struct sink *tail_of(struct long_batches *batches)
{
    if (!batches->is_joining || !batches->tail_room)
        return NULL;
    if (!batches->tail)
        batches->tail = store_writer_to_tail(batches->directory, batches->begin, batches->tail_room,
                                             batches->catalog, batches->recording);
    return store_writer_sink(batches->tail);
}

static bool flush_tail(struct long_batches *batches)
{
    struct sink *tail = tail_of(batches);
    CLEANUP(error_cleanup) struct error *failure = tail ? tail->flush(tail, batches->until) : NULL;
    return !failure;
}

static void delete_tail(struct long_batches *batches)
{
    if (batches->tail)
        workdir_delete_tail(batches->directory);
    store_writer_free(TAKE(batches->tail));
}

static void take_totals(struct sink *sink, const struct totals_row *row)
{
    struct long_batches *batches = batches_of(sink);
    struct sink *tail = tail_of(batches);
    if (tail)
        tail->totals(tail, row);
    if (batches->is_joining)
        ARRAY_PUSH(&batches->totals, *row);
    else
        batches->forwarder.next->totals(batches->forwarder.next, row);
}

static void take_sample(struct sink *sink, const struct sample_row *row)
{
    struct long_batches *batches = batches_of(sink);
    struct sink *tail = tail_of(batches);
    if (tail)
        tail->sample(tail, row);
    if (batches->is_joining)
        ARRAY_PUSH(&batches->samples, *row);
    else
        batches->forwarder.next->sample(batches->forwarder.next, row);
}

static void take_episode(struct sink *sink, const struct episode_row *row)
{
    struct long_batches *batches = batches_of(sink);
    struct sink *tail = tail_of(batches);
    if (tail)
        tail->episode(tail, row);
    if (batches->is_joining)
        ARRAY_PUSH(&batches->episodes, {*row, batches->samples.count});
    else
        batches->forwarder.next->episode(batches->forwarder.next, row);
}

static void take_histogram(struct sink *sink, const struct histogram_row *row)
{
    struct long_batches *batches = batches_of(sink);
    struct sink *tail = tail_of(batches);
    if (tail)
        tail->histogram(tail, row);
    /* Joining would save nothing on threads that come and go. */
    if (row->kind == EPISODE_WAIT)
        batches->waking +=
            birth_without_alias(catalog_thread(batches->catalog, row->thread)->key.birth) <=
            row->start;
    if (batches->is_joining)
        ARRAY_PUSH(&batches->histograms, *row);
    else
        batches->forwarder.next->histogram(batches->forwarder.next, row);
}

static void take_host_metrics(struct sink *sink, const struct host_metrics_row *row)
{
    struct long_batches *batches = batches_of(sink);
    struct sink *tail = tail_of(batches);
    if (tail)
        tail->host_metrics(tail, row);
    sink_add_host_metrics(batches->forwarder.next, row);
}

static void take_requests(struct sink *sink, const struct requests_row *row)
{
    struct long_batches *batches = batches_of(sink);
    struct sink *tail = tail_of(batches);
    if (tail)
        tail->requests(tail, row);
    sink_add_requests(batches->forwarder.next, row);
}

static void release(struct long_batches *batches, struct joined_thread *thread)
{
    if (!thread->sums)
        return;
    ARRAY_FOR_EACH (row, &thread->sums->open)
        thread->is_settled[episode_kind_of(row->state)] = false;
    thread_sums_emit(thread->sums, batches->forwarder.next);
    free(TAKE(thread->sums));
}

static uint64_t *shortest_kept(struct long_batches *batches, enum episode_kind kind)
{
    uint64_t *shortest = batches->longest[kind];
    for (size_t i = 1; i < LONGEST_KEPT; i++)
        if (batches->longest[kind][i] < *shortest)
            shortest = &batches->longest[kind][i];
    return shortest;
}

static void mark_longest_episodes(struct long_batches *batches)
{
    const struct episode_row *owners[EPISODE_KIND_COUNT][LONGEST_KEPT] = {0};
    ARRAY_FOR_EACH (episode, &batches->episodes) {
        enum episode_kind kind = episode->row.kind;
        uint64_t *shortest = shortest_kept(batches, kind);
        if (episode->row.length <= *shortest)
            continue;
        *shortest = episode->row.length;
        owners[kind][shortest - batches->longest[kind]] = &episode->row;
    }
    for (enum episode_kind kind = 0; kind < EPISODE_KIND_COUNT; kind++)
        for (size_t i = 0; i < LONGEST_KEPT; i++)
            if (owners[kind][i])
                thread_of(batches, owners[kind][i]->thread)->has_long_episode = true;
}

/* Afterwards, the threads whose rows of this batch are to be summed have sums, and no others do. */
static void choose_threads(struct long_batches *batches, uint64_t length)
{
    mark_longest_episodes(batches);
    ARRAY_FOR_EACH (row, &batches->totals) {
        struct joined_thread *thread = thread_of(batches, row->thread);
        thread->running += row->time[STATE_RUNNING];
        thread->has_totals = true;
    }
    ARRAY_FOR_EACH (thread, &batches->threads) {
        if (!thread->has_totals || thread->has_long_episode ||
            thread->running >= length / BUSY_SHARE)
            release(batches, thread);
        else if (!thread->sums)
            thread->sums = NEW(struct thread_sums);
        thread->running = 0;
        thread->has_totals = thread->has_long_episode = false;
    }
}

static void place_sample(struct long_batches *batches, const struct sample_row *row)
{
    struct joined_thread *thread = thread_of(batches, row->thread);
    if (thread->sums) {
        thread_sums_add_sample(thread->sums, row);
        return;
    }
    if (row->flags & SAMPLE_OPEN)
        thread->is_settled[episode_kind_of(row->state)] = false;
    batches->forwarder.next->sample(batches->forwarder.next, row);
    batches->kept_rows++;
}

static void place_episode(struct long_batches *batches, const struct episode_row *row)
{
    struct joined_thread *thread = thread_of(batches, row->thread);
    if (thread->sums)
        thread_sums_end_episode(thread->sums, row);
    if (!thread->sums || !thread->is_settled[row->kind])
        batches->forwarder.next->episode(batches->forwarder.next, row);
    thread->is_settled[row->kind] = true;
}

static void place_totals(struct long_batches *batches, const struct totals_row *row)
{
    struct thread_sums *sums = thread_of(batches, row->thread)->sums;
    if (sums && thread_sums_go_on_with(sums, row)) {
        thread_sums_add_totals(sums, row);
        return;
    }
    batches->forwarder.next->totals(batches->forwarder.next, row);
    batches->kept_rows++;
}

/* Each row of this batch goes into its thread's sums, or else on as it is. */
static void place_rows(struct long_batches *batches)
{
    ARRAY_FOR_EACH (row, &batches->totals)
        place_totals(batches, row);
    size_t next = 0;
    ARRAY_FOR_EACH (episode, &batches->episodes) {
        while (next < episode->samples_before)
            place_sample(batches, &batches->samples.items[next++]);
        place_episode(batches, &episode->row);
    }
    while (next < batches->samples.count)
        place_sample(batches, &batches->samples.items[next++]);
    ARRAY_FOR_EACH (row, &batches->histograms) {
        struct thread_sums *sums = thread_of(batches, row->thread)->sums;
        if (sums)
            thread_sums_add_histogram(sums, row);
        else
            batches->forwarder.next->histogram(batches->forwarder.next, row);
    }
    batches->totals.count = batches->samples.count = 0;
    batches->episodes.count = batches->histograms.count = 0;
}

static struct error *write_long_batch(struct long_batches *batches)
{
    ARRAY_FOR_EACH (thread, &batches->threads)
        release(batches, thread);
    batches->longest_batch = greater(batches->longest_batch, batches->until - batches->begin);
    recording_warn(batches->recording, "long batches",
                   "so many threads woke that those which seldom ran were summed over up to %.1f "
                   "s: their totals are exact, but part of that span is an estimate; with "
                   "--max-size the newest time keeps its full resolution",
                   (double)batches->longest_batch / SECOND);
    batches->begin = batches->until;
    batches->kept_rows = 0;
    memset(batches->longest, 0, sizeof(batches->longest));
    return batches->forwarder.next->flush(batches->forwarder.next, batches->until);
}

struct error *long_batches_flush(struct long_batches *batches)
{
    if (batches->until != batches->begin)
        TRY(write_long_batch(batches));
    /* Only now is the tail's time in a segment. */
    delete_tail(batches);
    return NULL;
}

static void free_rows(struct long_batches *batches)
{
    ARRAY_FOR_EACH (thread, &batches->threads) {
        if (thread->sums)
            thread_sums_free(thread->sums);
        free(thread->sums);
    }
    ARRAY_FREE(&batches->threads);
    ARRAY_FREE(&batches->totals);
    ARRAY_FREE(&batches->samples);
    ARRAY_FREE(&batches->episodes);
    ARRAY_FREE(&batches->histograms);
}

static struct error *join_batch(struct long_batches *batches, uint64_t until)
{
    choose_threads(batches, until - batches->until);
    place_rows(batches);
    batches->until = until;
    uint64_t length = 0;
    ARRAY_FOR_EACH (thread, &batches->threads)
        length += thread->sums ? BATCH_LENGTH_PER_THREAD : 0;
    bool is_full = until - batches->begin >= lesser(length, LONGEST_BATCH) ||
                   batches->kept_rows >= MOST_KEPT_ROWS;
    return is_full || !flush_tail(batches) ? long_batches_flush(batches) : NULL;
}

static struct error *end_batch(struct sink *sink, uint64_t until)
{
    struct long_batches *batches = batches_of(sink);
    size_t waking = batches->waking;
    batches->waking = 0;
    if (batches->is_joining && waking >= MANY_THREADS / 2)
        return join_batch(batches, until);
    /* So a stall of all those threads shows at its own time. */
    if (batches->is_joining) {
        TRY(long_batches_flush(batches));
        place_rows(batches);
        free_rows(batches);
    }
    batches->is_joining = waking >= MANY_THREADS;
    batches->begin = batches->until = until;
    return batches->forwarder.next->flush(batches->forwarder.next, until);
}

static struct error *forget(struct sink *sink)
{
    struct long_batches *batches = batches_of(sink);
    TRY(long_batches_flush(batches));
    free_rows(batches);
    return batches->forwarder.next->forget(batches->forwarder.next);
}

struct long_batches *long_batches_new(const struct catalog *catalog, struct recording *recording,
                                      struct sink *next)
{
    struct long_batches *batches = NEW(struct long_batches);
    *batches = (struct long_batches){forwarding_sink_to(next), catalog, recording};
    batches->forwarder.sink =
        (struct sink){take_totals, take_sample,       take_episode, take_histogram,
                      end_batch,   take_host_metrics, forget,       take_requests};
    return batches;
}

void long_batches_keep_tail(struct long_batches *batches, int directory, uint64_t room)
{
    batches->directory = directory;
    batches->tail_room = room;
}

struct sink *long_batches_sink(struct long_batches *batches)
{
    return &batches->forwarder.sink;
}

uint64_t long_batches_held_since(const struct long_batches *batches)
{
    return batches->begin;
}

void long_batches_free(struct long_batches *batches)
{
    if (!batches)
        return;
    free_rows(batches);
    store_writer_free(batches->tail);
    free(batches);
}
