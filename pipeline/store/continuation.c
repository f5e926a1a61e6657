#include "continuation.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "block.h"
#include "model/alias.h"
#include "model/forwarding_sink.h"
#include "reader.h"
#include "segment_set.h"
#include "writer.h"

#define SEGMENTS_SEARCHED 16

/* A kill or a loss of power can leave a new segment with nothing that can be read: ERROR_NO_DATA.
 */
static struct error *explain_lack_of_clock(int segment)
{
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    CLEANUP(recording_free) struct recording unused = {0};
    struct forwarding_sink nowhere = forwarding_sink_to(NULL);
    TRY(store_read_last(segment, -1, catalog, &unused, &nowhere.sink));
    return error_new(ERROR_FAILED, "it does not tell the time of day");
}

/* Totals over both parts are true only if both counted the same things. */
static struct error *check_is_alike(int segment, const struct recording *ours)
{
    static const struct {
        const char *key, *refusal;
    } facts[] = {{FACT_TARGET, "it is of another target"},
                 {FACT_HOST, "it is of another host"},
                 {FACT_EVENTS, "it has other events of -e"},
                 {FACT_RATIO, "it has other counters"}};
    CLEANUP(recording_free) struct recording earlier = {0};
    store_read_notes(segment, &earlier);
    if (!earlier.start_utc)
        return explain_lack_of_clock(segment);
    /* As after a start in 1970, before the clock was set. Rows cannot hold such times. */
    if (excess(clock_read(CLOCK_REALTIME), earlier.start_utc) > MAX_TIME / 2)
        return error_new(ERROR_FAILED, "it began decades ago by the system's clock");
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (strcmp(recording_fact(&earlier, facts[i].key) ?: "",
                   recording_fact(ours, facts[i].key) ?: "") != 0)
            return error_new(ERROR_FAILED, "%s", facts[i].refusal);
    if ((recording_back_end(&earlier) == BACK_END_OFF) !=
        (recording_back_end(ours) == BACK_END_OFF))
        return error_new(ERROR_FAILED, "only one of the two has --sched off");
    return NULL;
}

struct draft_sink {
    struct forwarding_sink forwarder;
    struct recording *recording;
};

/* They would be taken for statements about the recording as it ends later. */
static void drop_closing_warnings(struct recording *recording)
{
    recording_unwarn(recording, WARNING_OVERHEAD);
    recording_unwarn(recording, WARNING_STOPPED);
}

static struct error *flush_draft(struct sink *sink, uint64_t until)
{
    struct draft_sink *draft = CONTAINER_OF(sink, struct draft_sink, forwarder.sink);
    drop_closing_warnings(draft->recording);
    return draft->forwarder.next->flush(draft->forwarder.next, until);
}

/* The draft gets all that can be read of the segment and the tail, and the summary they lack. */
static struct error *copy_to_draft(int directory, uint32_t number, const struct recording *ours,
                                   struct recording *earlier)
{
    AUTO_CLOSE int segment = workdir_open_own_segment(directory, number);
    AUTO_CLOSE int tail = workdir_open_tail(directory);
    if (segment < 0)
        return error_new(ERROR_FAILED, "its last segment cannot be opened");
    struct block_header first = {0};
    block_file_first_header(segment, &first);
    TRY(check_is_alike(segment, ours));
    AUTO_CLOSE int draft = workdir_create_draft(directory);
    if (draft < 0)
        return error_system(errno, "cannot write the draft");
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    earlier->begin = first.begin;
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_stream(draft, catalog, earlier);
    store_writer_begin_draft(writer, number, first.flags & ~BLOCK_CONTINUES);
    struct draft_sink sink = {forwarding_sink_to(store_writer_sink(writer)), earlier};
    sink.forwarder.sink.flush = flush_draft;
    TRY(store_read_last(segment, tail, catalog, earlier, &sink.forwarder.sink));
    drop_closing_warnings(earlier);
    return store_writer_end_draft(writer);
}

/* A kill can leave segments that a merged one replaces, and a last one that has no batch. */
static void delete_unread(int directory, const struct segment_set *segments, size_t kept)
{
    number_list all = {0};
    workdir_list(directory, &all);
    size_t next = 0;
    ARRAY_FOR_EACH (number, &all)
        if (next < kept && segments->files.items[next].number == *number)
            next++;
        else
            workdir_delete_segment(directory, *number);
    ARRAY_FREE(&all);
    workdir_delete_tail(directory);
}

struct survivor_sink {
    struct forwarding_sink forwarder;
    const struct catalog *catalog;
    struct table *survivors;
    uint64_t until;
};

static void note_thread(struct sink *sink, const struct totals_row *row)
{
    struct survivor_sink *self = CONTAINER_OF(sink, struct survivor_sink, forwarder.sink);
    const struct thread *thread = catalog_thread(self->catalog, row->thread);
    struct task_key key = thread->key,
                    process = catalog_process(self->catalog, thread->process)->key;
    struct survivor *known = table_insert(self->survivors, &key.number, NULL);
    uint64_t until = row->start + row->span, birth = birth_without_alias(key.birth);
    self->until = greater(self->until, until);
    if (until < known->seen_until)
        return;
    /* One that has gone back to an earlier name would give its next names aliases that are taken.
     */
    bool went_back =
        birth_without_alias(known->birth) == birth && known->highest_alias > alias_of(key.birth);
    uint64_t highest = went_back ? known->highest_alias : alias_of(key.birth);
    *known = (struct survivor){
        key.number,    process.number, birth_with_alias(birth, highest + went_back),
        process.birth, highest,        until};
}

/* A recorder that was killed at once has left a segment with nothing but its gap. */
static void find_survivors(int directory, const struct segment_set *segments, size_t kept,
                           const struct continuation *continuation)
{
    struct survivor_sink sink = {forwarding_sink_to(NULL), .survivors = continuation->survivors};
    sink.forwarder.sink.totals = note_thread;
    for (size_t i = kept; i-- > excess(kept, SEGMENTS_SEARCHED) && !sink.until;) {
        AUTO_CLOSE int segment =
            workdir_open_own_segment(directory, segments->files.items[i].number);
        CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
        CLEANUP(recording_free) struct recording notes = {0};
        sink.catalog = catalog;
        error_free(store_read_segment(segment, catalog, &notes, &sink.forwarder.sink));
        if (strcmp(recording_fact(&notes, FACT_BOOT) ?: "",
                   recording_fact(continuation->recording, FACT_BOOT) ?: "") != 0)
            sink.until = UINT64_MAX;
    }
    for (uint32_t i = sink.survivors->count; i--;) {
        struct survivor thread = *(const struct survivor *)table_at(sink.survivors, i);
        if (thread.seen_until < sink.until)
            table_remove(sink.survivors, &thread.tid);
    }
}

static void take_over(struct recording *ours, const struct recording *earlier)
{
    static const char *const keys[] = {FACT_BOOT, FACT_MAIN_PROCESS, FACT_BUILDS};
    ours->start_utc = earlier->start_utc;
    ours->begin = ours->end = earlier->end;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (recording_fact(earlier, keys[i]))
            recording_set_fact(ours, keys[i], "%s", recording_fact(earlier, keys[i]));
}

bool continuation_prepare(void *context, int directory)
{
    struct continuation *continuation = context;
    CLEANUP(segment_set_free) struct segment_set segments = {0};
    CLEANUP(error_cleanup)
    struct error *unlisted = segment_set_open(&segments, directory, "the workdir");
    for (size_t kept = unlisted ? 0 : segments.files.count;
         kept && kept + 1 >= segments.files.count; kept--) {
        uint32_t last = segments.files.items[kept - 1].number;
        CLEANUP(recording_free) struct recording earlier = {0};
        CLEANUP(error_cleanup)
        struct error *error = copy_to_draft(directory, last, continuation->recording, &earlier);
        if (error && error->kind == ERROR_NO_DATA)
            continue;
        if (!error && !workdir_adopt_draft(directory, last))
            error = error_system(errno, "cannot replace the last segment");
        /* A full disk is no reason to begin a second recording beside this one. */
        if (error) {
            struct error **kept_as =
                error->number ? &continuation->failure : &continuation->refusal;
            *kept_as = TAKE(error);
            break;
        }
        delete_unread(directory, &segments, kept);
        take_over(continuation->recording, &earlier);
        find_survivors(directory, &segments, kept, continuation);
        continuation->next_segment = last + 1;
        return true;
    }
    workdir_delete_draft(directory);
    return continuation->failure;
}
