/*
 * Holds the BPF program's turns back until later traffic can no longer change them, and then gives
 * each the number of others in flight, and its share of the requests that were only counted.
 */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "decode/bpf_turns.h"
#include "timing.h"

struct turn_interval {
    uint64_t arrived, ended;
};

struct unreported {
    uint64_t time;
    uint32_t listener;
    int64_t count;
};

struct turn_queue {
    uint64_t origin;
    struct table turns;  /* of struct bpf_turn, by connection and number */
    struct table faults; /* by connection, for as long as it may have turns here */
    ARRAY(struct unreported) unreported;
    ARRAY(struct turn_interval) past; /* released, but in flight when held ones arrived */
    int64_t owed[BPF_MAX_LISTENERS];  /* requests that no timed one stands for yet */
    uint32_t last_in_flight;
    uint64_t released_until;
};

struct turn_receiver {
    void (*timed)(void *context, uint32_t listener, const struct request_timing *timing);
    void (*untimed)(void *context, uint32_t listener, const struct untimed_traffic *traffic);
    void *context;
};

/* Requests that arrived before `origin` are left out. */
void turn_queue_init(struct turn_queue *queue, uint64_t origin);
void turn_queue_free(struct turn_queue *queue);

/* Any content is safe. */
void turn_queue_add(struct turn_queue *queue, const struct bpf_turn *turn);

/* Requests without a record, from about `time` on. A negative count takes some back. */
void turn_queue_add_unreported(struct turn_queue *queue, uint32_t listener, uint64_t time,
                               int64_t count);

/* Records were lost, so any turn that is held may be incomplete. They still count. */
void turn_queue_note_loss(struct turn_queue *queue);

/* All records up to `until` must have been added. The last call releases all that ended by then. */
void turn_queue_release(struct turn_queue *queue, uint64_t until, bool is_last,
                        const struct turn_receiver *receiver);
