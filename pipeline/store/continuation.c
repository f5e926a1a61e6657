#include "continuation.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "block.h"
#include "reader.h"
#include "segment_set.h"
#include "writer.h"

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
        return error_new(ERROR_FAILED, "its last segment is damaged");
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        if (strcmp(recording_fact(&earlier, facts[i].key) ?: "",
                   recording_fact(ours, facts[i].key) ?: "") != 0)
            return error_new(ERROR_FAILED, "%s", facts[i].refusal);
    if ((recording_back_end(&earlier) == BACK_END_OFF) !=
        (recording_back_end(ours) == BACK_END_OFF))
        return error_new(ERROR_FAILED, "only one of the two has --sched off");
    return NULL;
}

static bool holds_only_zeroes(int file)
{
    static const char zeroes[4096];
    char bytes[sizeof(zeroes)];
    ssize_t size;
    for (off_t at = 0; (size = pread(file, bytes, sizeof(bytes), at)) > 0; at += size)
        if (memcmp(bytes, zeroes, (size_t)size) != 0)
            return false;
    return !size;
}

/* The draft gets all that can be read of the segment and the tail, and the summary they lack. */
static struct error *copy_to_draft(int directory, uint32_t number, const struct recording *ours,
                                   struct recording *earlier)
{
    AUTO_CLOSE int segment = workdir_open_own_segment(directory, number);
    AUTO_CLOSE int tail = workdir_open_tail(directory);
    struct block_header first;
    bool has_header = block_file_first_header(segment, &first);
    off_t size = lseek(segment, 0, SEEK_END);
    if (size >= 0 && (uint64_t)size <= sizeof(first) + (has_header ? first.stored_size : 0))
        return error_new(ERROR_NO_DATA, "the last segment is empty");
    /* After a loss of power, a new file may have its size, and only zeroes in it. */
    if (!has_header && size > 0 && holds_only_zeroes(segment))
        return error_new(ERROR_NO_DATA, "the last segment is empty");
    if (!has_header)
        return error_new(ERROR_FAILED, "its last segment is damaged");
    TRY(check_is_alike(segment, ours));
    AUTO_CLOSE int draft = workdir_create_draft(directory);
    if (draft < 0)
        return error_system(errno, "cannot write the draft");
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    earlier->begin = first.begin;
    CLEANUP(store_writer_cleanup)
    struct store_writer *writer = store_writer_to_stream(draft, catalog, earlier);
    store_writer_begin_draft(writer, number, first.flags & ~BLOCK_CONTINUES);
    TRY(store_read_last(segment, tail, catalog, earlier, store_writer_sink(writer)));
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
            *(error->number ? &continuation->failure : &continuation->refusal) = TAKE(error);
            break;
        }
        delete_unread(directory, &segments, kept);
        take_over(continuation->recording, &earlier);
        continuation->next_segment = last + 1;
        return true;
    }
    workdir_delete_draft(directory);
    return continuation->failure;
}
