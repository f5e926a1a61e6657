/* A stack from the BPF program with its pieces joined, among the perf records of a chunk. */
#pragma once

#include <linux/perf_event.h>

#include "event.h"

/* No kernel uses this type. */
#define RECORD_STACK 0x10000

/* After it come the kernel's chain, the user's, room for a range for each piece, the bytes,
 * and a runtime's pieces. */
struct stack_record {
    struct perf_event_header header; /* without a size, which would not fit there */
    uint32_t size, range_count;
    uint32_t chain_limit, runtime_size;
    struct bpf_stack stack;
};

/* The kind of perf ring that would have carried it. */
enum ring_kind stack_record_ring_kind(const struct stack_record *record);

/* `raw` borrows from the record. */
void stack_record_parse(const struct stack_record *record, enum architecture architecture,
                        struct raw_stack *raw);
