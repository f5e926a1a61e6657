#include "snapshot.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "model/forwarding_sink.h"
#include "model/tee.h"
#include "snapshot_dir.h"
#include "store/disk_space.h"
#include "store/writer.h"

struct open_episode {
    struct open_key {
        thread_id thread;
        uint32_t kind;
    } key;
    struct episode_row row;
};

/* Notes what the end of a recording has to settle. */
struct loose_ends {
    struct sink sink;
    struct table open; /* in the present batch */
    uint64_t lost[COUNTER_ID_COUNT];
};

static void note_sample(struct sink *sink, const struct sample_row *row)
{
    struct loose_ends *ends = CONTAINER_OF(sink, struct loose_ends, sink);
    if (row->stack == STACK_LOST)
        ends->lost[row->counter] += row->value;
    if (!(row->flags & SAMPLE_OPEN))
        return;
    bool is_wait = row->state != STATE_RUNNING;
    struct open_key key = {row->thread, is_wait ? EPISODE_WAIT : EPISODE_BUSY};
    struct open_episode *open = table_insert(&ends->open, &key, NULL);
    open->row = (struct episode_row){.length = row->length,
                                     .thread = key.thread,
                                     .kind = key.kind,
                                     .stack = is_wait ? row->stack : STACK_UNSEEN,
                                     .waker = row->waker};
}

static void note_episode(struct sink *sink, const struct episode_row *row)
{
    struct table *open = &CONTAINER_OF(sink, struct loose_ends, sink)->open;
    struct open_key key = {row->thread, row->kind};
    if (table_find(open, &key))
        table_remove(open, &key);
}

/* As at the end of any recording. A wait's earlier rows may get their stack only from this. */
static void end_open_episodes(const struct loose_ends *ends, uint64_t until, struct sink *sink)
{
    for (uint32_t i = 0; i < ends->open.count; i++) {
        struct open_episode *open = table_at(&ends->open, i);
        open->row.start = excess(until, open->row.length);
        sink->episode(sink, &open->row);
    }
}

static void warn_of_losses(const struct loose_ends *ends, const struct catalog *catalog,
                           struct recording *recording)
{
    if (ends->lost[COUNTER_TIME] >= MILLISECOND / 10)
        recording_warn(recording, WARNING_LOST,
                       "records were lost because the recorder fell behind: %.1f ms stand under "
                       "[lost]; leave it a free CPU, or use --call-graph fp or a lower -F",
                       to_milliseconds(ends->lost[COUNTER_TIME]));
    for (counter_id counter = COUNTER_TIME + 1; counter < MAX_COUNTERS; counter++) {
        if (!ends->lost[counter])
            continue;
        const char *name = catalog_counter_name(catalog, counter);
        AUTO_FREE char *key = string_format(WARNING_LOST " %s", name);
        recording_warn(recording, key,
                       "samples came too fast to keep: %lu %s stand under [lost]; sample less "
                       "often with -F or -c, or use --call-graph fp",
                       ends->lost[counter], name);
    }
}

/* Rows of requests come late, so a snapshot's are not those in its batches. */
struct request_filter {
    struct forwarding_sink forwarder;
    struct sink *next;
    struct time_range range;
};

static void filter_requests(struct sink *sink, const struct requests_row *row)
{
    const struct request_filter *filter = CONTAINER_OF(sink, struct request_filter, forwarder.sink);
    if (requests_row_share(row, filter->range) > 0)
        sink_add_requests(filter->next, row);
}

static struct error *replay(struct snapshot *snapshot, size_t first, struct catalog *catalog,
                            struct sink *sink)
{
    struct loose_ends ends = {{.sample = note_sample, .episode = note_episode},
                              TABLE_OF(struct open_episode, key)};
    CLEANUP(tee_free) struct tee both = {0};
    uint64_t end = snapshot->batches.items[snapshot->batches.count - 1]->until;
    struct request_filter filter = {
        forwarding_sink_to(sink), sink, {snapshot->recording.begin, end}};
    filter.forwarder.sink.requests = filter_requests;
    ARRAY_PUSH(&both.branches, &filter.forwarder.sink);
    ARRAY_PUSH(&both.branches, &ends.sink);
    struct error *failure = NULL;
    for (size_t i = first; i < snapshot->batches.count && !failure; i++) {
        const struct kept_batch *batch = snapshot->batches.items[i];
        table_clear(&ends.open);
        kept_batch_replay(batch, catalog, tee_sink(&both));
        if (i + 1 == snapshot->batches.count) {
            end_open_episodes(&ends, batch->until, sink);
            filter.forwarder.next = NULL;
            ARRAY_FOR_EACH (later, &snapshot->later)
                if ((*later)->begin >= end)
                    kept_batch_replay(*later, catalog, &filter.forwarder.sink);
        }
        failure = sink->flush(sink, snapshot->recording.end = batch->until);
    }
    warn_of_losses(&ends, catalog, &snapshot->recording);
    table_free(&ends.open);
    return failure;
}

typedef struct store_writer *writer_maker(int descriptor, const struct catalog *catalog,
                                          const struct recording *recording);

static struct error *write_from(struct snapshot *snapshot, size_t first, writer_maker *make,
                                int descriptor)
{
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    snapshot->recording.begin = snapshot->batches.items[first]->begin;
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = make(descriptor, catalog, &snapshot->recording);
    TRY(replay(snapshot, first, catalog, store_writer_sink(writer)));
    TRY(store_writer_finish(writer));
    snapshot->bytes = store_writer_bytes_written(writer);
    return NULL;
}

/* Finds the first batch by trial, so that no older snapshot goes for one that cannot fit. */
static struct error *fit_to_limit(struct snapshot *snapshot, size_t *first)
{
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0)
        return error_system(errno, "cannot open /dev/null to measure it");
    const excerpt *batches = &snapshot->batches;
    size_t latest = 0;
    while (latest + 1 < batches->count && batches->items[latest]->until <= snapshot->moment)
        latest++;
    for (;;) {
        TRY(write_from(snapshot, *first, store_writer_to_stream, nowhere));
        uint64_t footprint = snapshot_footprint(snapshot->bytes);
        if (footprint <= snapshot->size_limit)
            return NULL;
        if (*first == latest)
            return error_new(ERROR_FAILED,
                             "the moment of the trigger alone takes %lu KB; raise --max-size",
                             footprint / KIB);
        size_t fitting = scale(batches->count - *first, snapshot->size_limit, footprint);
        *first = batches->count - fitting < latest ? batches->count - fitting : latest;
        recording_warn(&snapshot->recording, WARNING_SHORTENED,
                       "the snapshot begins only %.1f s before its trigger, to fit --max-size",
                       (double)excess(snapshot->moment, batches->items[*first]->begin) / 1e9);
    }
}

static struct error *save(struct snapshot *snapshot)
{
    size_t first = 0;
    if (snapshot->size_limit) {
        TRY(fit_to_limit(snapshot, &first));
        uint64_t footprint = snapshot_footprint(snapshot->bytes);
        if (footprint > excess(disk_free_space(snapshot->directory), snapshot->reserve))
            return error_system(ENOSPC, "it must leave %lu KB free", snapshot->reserve / KIB);
        snapshot->removed =
            snapshot_dir_make_room(snapshot->directory, snapshot->size_limit - footprint);
    }
    struct workdir draft;
    struct error *failure =
        snapshot_dir_begin_draft(snapshot->directory, &draft)
            ?: write_from(snapshot, first, store_writer_to_directory, draft.descriptor)
                   ?: snapshot_dir_publish_draft(snapshot->directory, snapshot->number);
    descriptor_close(&draft.descriptor);
    if (failure)
        snapshot_dir_discard_draft(snapshot->directory);
    return failure;
}

static void *run_saver(void *argument)
{
    struct snapshot *snapshot = argument;
    pthread_setname_np(pthread_self(), "latmap-save");
    snapshot->failure = save(snapshot);
    return NULL;
}

/* Their figures are of the whole recording, and a snapshot counts its own. */
static bool is_of_losses(const struct note *warning)
{
    return !strcmp(warning->key, WARNING_LOST) || text_starts_with(warning->key, WARNING_LOST " ");
}

void snapshot_copy_notes(struct snapshot *snapshot, const struct recording *live)
{
    snapshot->recording.start_utc = live->start_utc;
    ARRAY_FOR_EACH (fact, &live->facts)
        recording_set_fact(&snapshot->recording, fact->key, "%s", fact->text);
    ARRAY_FOR_EACH (warning, &live->warnings)
        if (!is_of_losses(warning))
            recording_warn(&snapshot->recording, warning->key, "%s", warning->text);
}

void snapshot_start(struct snapshot *snapshot)
{
    snapshot->is_saving = !pthread_create(&snapshot->saver, NULL, run_saver, snapshot);
    if (!snapshot->is_saving)
        snapshot->failure = save(snapshot);
}

bool snapshot_is_over(struct snapshot *snapshot, bool waits)
{
    if (snapshot->is_saving)
        snapshot->is_saving = (waits ? pthread_join : pthread_tryjoin_np)(snapshot->saver, NULL);
    return !snapshot->is_saving;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    snapshot_is_over(snapshot, true);
    excerpt_free(&snapshot->batches);
    excerpt_free(&snapshot->later);
    recording_free(&snapshot->recording);
    error_free(snapshot->failure);
    free(snapshot);
}
