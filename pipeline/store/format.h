/* The bytes of a segment. docs/workdir.md describes them; numbers here never change. */
#pragma once

#include <assert.h>
#include <stdint.h>

#include "base/units.h"

#define FORMAT_VERSION 1
#define BLOCK_MAGIC "\x89LMP"

/* No writer passes these, and a reader refuses what does. They may be raised, never lowered. */
#define MAX_BLOCK_SIZE (16 * MIB)
#define MAX_EXPANSION 32 /* of a block's content over its size in the file */
#define MAX_STORED_DEPTH 12000
#define MAX_NOTES 1024
#define MAX_TIME (UINT64_C(1) << 60) /* and any count */

enum block_kind {
    BLOCK_NAMES = 1,
    BLOCK_ROWS = 2,
    BLOCK_SUMMARY = 3,
    BLOCK_SEGMENT_END = 4,
    BLOCK_RECORDING_END = 5,
};

enum block_flags {
    BLOCK_CONTINUES = 1, /* the batch goes on in the next block */
    BLOCK_COMPACTED = 2, /* earlier segments may have been merged or dropped */
    BLOCK_COARSE = 4,    /* the segment was merged from others, whose last number it has */
    BLOCK_ROLLUP = 8,    /* with BLOCK_COARSE: it stands for segments, whose first number it has */
};

/* With BLOCK_COARSE, the upper bits of the flags are the level of compaction. */
#define BLOCK_LEVEL_SHIFT 4

struct block_header {
    char magic[4];
    uint16_t version;
    uint8_t kind, flags;
    uint32_t segment, sequence;
    uint32_t plain_size, stored_size;
    uint64_t begin, until;
    uint64_t payload_checksum, header_checksum;
};
static_assert(sizeof(struct block_header) == 56, "the block header is part of the format");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

enum record_kind {
    RECORD_CLOCK = 1,
    RECORD_FACT = 2,
    RECORD_WARNING = 3,
    RECORD_STRING = 4,
    RECORD_FRAME = 5,
    RECORD_STACK = 6,
    RECORD_PROCESS = 7,
    RECORD_THREAD = 8,
    RECORD_WAKER = 9,
    RECORD_COUNTER = 10,
    RECORD_LATE_NAME = 11,
    RECORD_ANNOTATION = 12,
    RECORD_TOTALS = 16,
    RECORD_SAMPLE = 17,
    RECORD_EPISODE = 18,
    RECORD_HISTOGRAM = 19,
    RECORD_HOST_METRICS = 20,
    RECORD_REQUESTS = 21,
};

/* The bits of the field that says what kind of part of a request follows. */
enum part_code {
    PART_STATE_BITS = 7,
    PART_IS_IMPUTED = 8,
    PART_PHASE_SHIFT = 4,
};

/* Each kind of name has ids of its own in a segment, counted from 1. */
enum name_kind {
    NAME_STRING,
    NAME_FRAME,
    NAME_STACK,
    NAME_PROCESS,
    NAME_THREAD,
    NAME_WAKER,
    NAME_COUNTER,
    NAME_KIND_COUNT,
};

/* The difference of two times, folded so that small ones of either sign are small numbers. */
static inline uint64_t zigzag_encode(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t zigzag_decode(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}
