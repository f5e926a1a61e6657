/* Reads the task stats that the kernel keeps, now and then, and puts them into the stream. */
#pragma once

#include "collect/target/proc_poller.h"
#include "sched_bpf.h"

/* The caller sets the first two, which are borrowed. */
struct stats_reader {
    struct sched_bpf *kernel;
    struct proc_poller *proc_poller;
    struct buffer task_stats;
    struct table looked_at; /* the open waits that have had their stack read */
    uint64_t next_reading;  /* between the ends of batches */
    uint64_t closed_at;     /* when the latest reading for the end of a batch was done */
    uint64_t as_of;         /* of `task_stats` */
    bool found_all_asleep;  /* at the latest reading, each in a wait that is followed */
};

MUST_CHECK struct error *stats_reader_read(struct stats_reader *reader, uint64_t as_of,
                                           enum reading_purpose purpose);

/* Whether no thread has woken since a reading found all of them asleep. */
bool stats_reader_is_idle(const struct stats_reader *reader);

/* After threads may have been adopted, which rings no alarm: the next reading is due at once. */
static inline void stats_reader_rouse(struct stats_reader *reader)
{
    reader->found_all_asleep = false;
    reader->next_reading = 0;
}

/* In place of the reading that closes a batch, if the reader was idle at or after `as_of`. */
void stats_reader_extrapolate(struct stats_reader *reader, uint64_t as_of);

void stats_reader_free(struct stats_reader *reader);
