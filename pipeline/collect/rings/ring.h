/* A kernel ring buffer on one CPU, which any number of events write to. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "decode/event.h"

#define RING_THINNED_THREADS 1024

struct file_pins;

struct ring {
    int descriptor;
    uint32_t cpu;
    enum ring_kind ring_kind;
    uint32_t stack_copy; /* the room that its samples give to a copy of the stack */
    size_t size;
    struct perf_event_mmap_page *control;
    /* Of a thread's samples that come close together, ring_drain keeps one in so many; 0 for all.
     */
    uint32_t samples_apart, samples_seen;
    uint16_t sampled_at[RING_THINNED_THREADS]; /* in milliseconds, by a hash of thread and event */
    struct file_pins *copies_only_for;         /* the processes that these watch; NULL for all */
};

/* Opens the ring that `ring` describes. False with errno, which is EPERM past the locked limit. */
bool ring_open(struct ring *ring);
void ring_close(struct ring *ring);

/*
 * Moves all records to `into`, without the unused room of their stack copies; a NULL `into` drops
 * them. If the ring had no room for another large record, returns since when, else 0.
 */
uint64_t ring_drain(struct ring *ring, struct buffer *into);

/* The time of a record from one of our own events. */
static inline uint64_t ring_record_time(const struct perf_event_header *record)
{
    const uint64_t *words = (const uint64_t *)record;
    return record->type == PERF_RECORD_SAMPLE ? words[3] : words[record->size / 8 - 2];
}
