/* The segments of a workdir as they were at one moment, whatever a recorder does to it later. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/error.h"

/* What the end of a segment or a rollup says of it. All zeroes if it has no end. */
struct file_extent {
    uint64_t begin, until, bytes;
    uint64_t end_offset;
    uint8_t flags;
    bool has_digest, ends_recording;
};

struct file_extent file_extent_of(int descriptor);

struct segment_file {
    uint32_t number;
    int descriptor; /* -1 where nothing is compacted: it can then be opened when its turn comes */
    struct file_extent extent; /* after segment_set_measure */
};

struct segment_set {
    ARRAY(struct segment_file) files; /* oldest first, without those that a merged one replaces */
};

/* `name` is for messages. */
MUST_CHECK struct error *segment_set_open(struct segment_set *set, int directory, const char *name);

void segment_set_measure(struct segment_set *set, int directory);

void segment_set_free(struct segment_set *set);
