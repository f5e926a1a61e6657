/* Hands the blocks of one file after another to a sink, and keeps track of damage and gaps. */
#pragma once

#include "block.h"
#include "record_parser.h"
#include "unread_rows.h"

/* How much of a segment is read. */
enum depth {
    READ_ROWS,
    READ_NEEDED_ROWS, /* and from the digest or the summary, the totals of the others */
    READ_SUMMARY,
    READ_DIGEST,
};

struct reading {
    const char *name;
    struct block_source source;
    struct sink *sink;
    struct record_parser parser;
    enum depth depth;
    bool has_digest; /* the segment that is being read */
    struct unread_rows unread;
    uint32_t segment, next_sequence;
    bool saw_block, has_rows, is_complete, segment_ended;
    bool is_live, is_cut;
    bool is_whole_input; /* and not some segments of one, to be merged or rolled up */
    bool is_in_batch;    /* the sink has had some blocks of a batch, but not its last */
    bool is_compacted;   /* by any block: a recorder may begin to merge and drop only late */
    bool lacks_first_segment, begins_late;
    unsigned faults;
    uint64_t first_fault; /* the time up to which all was intact */
    uint64_t unreadable;  /* time between batches that were read */
};

/* From the descriptor's offset, or from the stream, to the end. Damage is no error here. */
MUST_CHECK struct error *reading_take_blocks(struct reading *reading, int descriptor);

/* After the last file: warns of what is missing, or fails if nothing could be read. */
MUST_CHECK struct error *reading_judge(struct reading *reading, bool is_directory);

void reading_free(struct reading *reading);
