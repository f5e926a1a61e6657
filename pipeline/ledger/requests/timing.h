/* What the traffic on a connection tells of a request. Times are those of the events. */
#pragma once

#include <stdbool.h>

#include "decode/thread_times.h"

struct request_timing {
    uint64_t arrived, read, ended; /* its first bytes, their first read, and the last send */
    uint32_t reader_tid, sender_tid;
    uint32_t in_flight; /* the others, on any listener, that had arrived and not ended by then */
    uint32_t weight;    /* how many it stands for, where only some connections are timed */
    struct thread_times at_read, at_send; /* of those two threads */
};

/* A connection has shown traffic that cannot be timed. */
struct untimed_traffic {
    uint64_t time;
    bool is_first;      /* on this connection */
    uint64_t withdrawn; /* the latency that its last request was wrongly given, or 0 */
};
