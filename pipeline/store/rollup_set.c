#include "rollup_set.h"

#include <unistd.h>

#include "base/file.h"
#include "block.h"

#define ROLLUP_FLAGS (BLOCK_ROLLUP | BLOCK_COARSE)

/* A segment's summary takes about this part of the time that its rows take to read. */
#define SUMMARY_SHARE 8

static bool find_segments(struct rollup_file *rollup, const struct segment_set *segments)
{
    const struct segment_file *files = segments->files.items;
    size_t end = segments->files.count;
    while (end && files[end - 1].number != rollup->name.last)
        end--;
    uint64_t reached = rollup->extent.until;
    for (rollup->first = rollup->end = end; rollup->first && reached > rollup->extent.begin;) {
        const struct file_extent *before = &files[--rollup->first].extent;
        if (!before->bytes || before->ends_recording || before->until != reached)
            return false;
        reached = before->begin;
    }
    return rollup->first < end && reached == rollup->extent.begin;
}

static int compare_rollups(const void *left, const void *right)
{
    const struct rollup_file *a = left, *b = right;
    return COMPARE(a->first, b->first) ?: COMPARE(b->name.seconds, a->name.seconds);
}

rollup_set rollup_set_find(int directory, struct segment_set *segments)
{
    rollup_names names = workdir_list_rollups(directory);
    rollup_set rollups = {0};
    if (names.count)
        segment_set_measure(segments, directory);
    ARRAY_FOR_EACH (name, &names) {
        AUTO_CLOSE int descriptor = workdir_open_rollup(directory, *name);
        struct rollup_file rollup = {*name, file_extent_of(descriptor)};
        if ((rollup.extent.flags & ROLLUP_FLAGS) == ROLLUP_FLAGS &&
            find_segments(&rollup, segments))
            ARRAY_PUSH(&rollups, rollup);
    }
    ARRAY_FREE(&names);
    ARRAY_SORT(&rollups, compare_rollups);
    return rollups;
}

void rollup_set_free(rollup_set *rollups)
{
    ARRAY_FREE(rollups);
}

/* Of the time that rollups cover. The rest is read from its segments whatever is chosen. */
static uint64_t bytes_to_read(const rollup_set *rollups, const struct segment_set *segments,
                              struct time_range range, uint32_t longest, bool summary_suffices)
{
    uint64_t bytes = 0;
    const struct rollup_file *next = rollups->items, *last = next + rollups->count;
    for (size_t at = 0, covered = 0; at < segments->files.count;) {
        const struct rollup_file *chosen = NULL;
        for (; next < last && next->first <= at; next++) {
            if (next->first < at || !rollup_is_inside(next, range))
                continue;
            covered = greater(covered, next->end);
            chosen = chosen ?: next->name.seconds <= longest ? next : NULL;
        }
        const struct file_extent *segment = &segments->files.items[at].extent;
        bool by_summary = summary_suffices && !(segment->flags & BLOCK_COARSE);
        if (at < covered)
            bytes +=
                chosen ? chosen->extent.bytes : segment->bytes / (by_summary ? SUMMARY_SHARE : 1);
        at = chosen ? chosen->end : at + 1;
    }
    return bytes;
}

uint32_t rollup_set_choose(const rollup_set *rollups, const struct segment_set *segments,
                           struct time_range range, uint64_t budget, bool summary_suffices)
{
    uint32_t longest = 0;
    while (rollups->count &&
           bytes_to_read(rollups, segments, range, longest, summary_suffices) > budget) {
        uint32_t longer = UINT32_MAX;
        ARRAY_FOR_EACH (rollup, rollups)
            if (rollup->name.seconds > longest && rollup->name.seconds < longer)
                longer = rollup->name.seconds;
        if (longer == UINT32_MAX)
            break;
        longest = longer;
    }
    return longest;
}

/* Rows cannot be taken back, so all is checked before any is delivered. */
static bool is_intact(int rollup, bool from_start)
{
    CLEANUP(block_source_free) struct block_source source = {rollup};
    struct block_header header;
    struct cursor content;
    uint64_t skipped = 0;
    for (uint32_t sequence = 0; block_next_header(&source, &header, &skipped); sequence++) {
        if (skipped || header.version > FORMAT_VERSION ||
            (from_start && header.sequence != sequence) ||
            block_read_payload(&source, &header, &content) != PAYLOAD_INTACT)
            return false;
        if (block_ends_segment(&header))
            return !block_next_header(&source, &header, &skipped) && !skipped;
    }
    return false;
}

int rollup_open(int directory, const struct rollup_file *rollup, bool only_digest)
{
    int descriptor = workdir_open_rollup(directory, rollup->name);
    /* The recorder may have put another in its place. */
    struct file_extent now = file_extent_of(descriptor);
    off_t start = only_digest ? (off_t)now.end_offset : 0;
    if (now.bytes != rollup->extent.bytes || now.begin != rollup->extent.begin ||
        (only_digest && !now.has_digest) || lseek(descriptor, start, SEEK_SET) < 0 ||
        !is_intact(descriptor, !only_digest) || lseek(descriptor, start, SEEK_SET) < 0)
        descriptor_close(&descriptor);
    return descriptor;
}
