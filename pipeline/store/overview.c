#include "latmap/store/overview.h"

#include <unistd.h>
#include <xxhash.h>

#include "block.h"
#include "latmap/base/file.h"

/* Raise it when time is shared among stacks by other rules: older overviews are then stale. */
#define SHARING_RULES 1

bool overview_seal_of(int directory, struct segment_span span, struct overview_seal *seal)
{
    *seal = (struct overview_seal){SHARING_RULES};
    for (uint64_t number = span.first; number <= span.last; number++) {
        AUTO_CLOSE int segment = workdir_open_own_segment(directory, (uint32_t)number);
        struct block_header first, end;
        off_t end_offset = block_file_find_end(segment, &end);
        if (end_offset < 0 || !block_file_first_header(segment, &first) ||
            end.kind != BLOCK_SEGMENT_END || end.flags || end.segment != number)
            return false;
        /* The end's checksum covers the digest, and so the clock and each thread's totals. */
        uint64_t marks[] = {first.header_checksum, end.header_checksum, (uint64_t)end_offset};
        seal->checksum = XXH3_64bits_withSeed(marks, sizeof(marks), seal->checksum);
        if (number == span.first)
            seal->begin = end.begin;
        seal->until = end.until;
    }
    return true;
}

/* Rows cannot be taken back, so all is checked before any is delivered. */
static bool is_intact(int overview, uint32_t first, uint64_t checksum)
{
    CLEANUP(block_source_free) struct block_source source = {overview};
    struct block_header header;
    struct cursor content;
    uint64_t skipped = 0;
    for (uint32_t sequence = 0; block_next_header(&source, &header, &skipped); sequence++) {
        if (skipped || header.version > FORMAT_VERSION || !(header.flags & BLOCK_OVERVIEW) ||
            header.segment != first || header.sequence != sequence ||
            block_read_payload(&source, &header, &content) != PAYLOAD_INTACT)
            return false;
        if (block_ends_segment(&header))
            return content.left == sizeof(checksum) &&
                   !memcmp(content.at, &checksum, sizeof(checksum)) &&
                   !block_next_header(&source, &header, &skipped) && !skipped;
    }
    return false;
}

static bool is_usable(int overview, int directory, struct segment_span span, struct guide *guide)
{
    struct block_header end;
    struct overview_seal seal;
    return block_file_find_end(overview, &end) >= 0 &&
           (!guide || guide->need(guide, end.begin, end.until) == NEED_SUMS) &&
           overview_seal_of(directory, span, &seal) &&
           is_intact(overview, span.first, seal.checksum) && !lseek(overview, 0, SEEK_SET);
}

int overview_open(int directory, struct segment_span *span, struct guide *guide)
{
    uint64_t before = span->first - 1, count = 1;
    while (before % (count * OVERVIEW_FAN) == 0 && before + count * OVERVIEW_FAN <= span->last)
        count *= OVERVIEW_FAN;
    for (; count > 1; count /= OVERVIEW_FAN) {
        span->last = (uint32_t)(before + count);
        int overview = workdir_open_overview(directory, *span);
        if (overview >= 0 && is_usable(overview, directory, *span, guide))
            return overview;
        descriptor_close(&overview);
    }
    return -1;
}
