/* What the BPF program and the recorder say to each other about requests. Compiled for both. */
#pragma once

#include "thread_times.h"

/* The last one stands for all that came too late for a number of their own. */
#define BPF_MAX_LISTENERS 256
#define BPF_LISTENER_HINTS 16384
#define BPF_UNIX_SLOTS 1024
#define BPF_REST_SLOTS 4096

/* A reply that has been silent for so long is complete. If it goes on, it was a stream. */
#define LONGEST_SILENCE UINT64_C(1000000000)

/* Small messages that lie so far apart are no parts of one request or reply. */
#define LONG_PAUSE UINT64_C(250000000)

/* A busy listener's requests are timed if they arrive in the first part of such a period. */
#define SAMPLING_PERIOD (UINT64_C(1) << 24)

enum turn_flags {
    TURN_IS_WITHDRAWN = 1,    /* it has turned out to be no request, but part of a handshake */
    TURN_IS_DOUBTFUL = 2,     /* if it ends here, it cannot be timed */
    TURN_ENDS_TRUST = 4,      /* neither it nor the connection's recent turns can be timed */
    TURN_IS_SLOW = 8,         /* so it is reported whenever it arrives, and stands for itself */
    TURN_MISSED_WINDOW = 16,  /* unless it is slow, it only tells that it was in flight */
    TURN_IS_FIRST_FAULT = 32, /* the connection has not been counted as untimed before */
};

static inline int turn_is_timed(unsigned flags)
{
    return flags & TURN_IS_SLOW || !(flags & TURN_MISSED_WINDOW);
}

/* A request and its reply so far. Each record replaces the earlier ones of the same turn. */
struct bpf_turn {
    uint64_t connection;
    uint32_t number; /* of the turn */
    uint16_t listener, flags;
    uint64_t arrived;
    union {
        uint64_t read;
        uint64_t timed_until; /* with TURN_ENDS_TRUST: the end that it was timed to, or 0 */
    };
    uint64_t ended;
    uint32_t reader_tid, sender_tid;
    uint32_t window;        /* the listener's, at the time */
    uint32_t longest_pause; /* between the reply's sends */
    struct thread_times at_read, at_send;
};

enum bpf_family {
    FAMILY_UNIX = 1,
    FAMILY_IPV4 = 2,
    FAMILY_IPV6 = 10,
};

struct bpf_listener_address {
    uint16_t family;
    uint16_t port;      /* or the length of a Unix socket's name */
    uint8_t bytes[108]; /* zeroes for a wildcard */
};

struct bpf_listener {
    /* The recorder's. Nanoseconds; a window of 0 has all requests timed. */
    uint32_t window, slow;
    uint32_t lets_rest; /* outside a window, only the arrivals of requests are looked at */
    /* The program's. */
    int32_t tls_votes; /* how many more of its recent connections began with TLS than without */
    uint32_t ticket_size;
    struct bpf_listener_address address;
};

/* A Unix socket has no clock and no byte counts, so its sends are noted where they arrive. */
struct bpf_delivery {
    uint64_t sender, time;
    uint32_t size, unused;
};

struct bpf_socket_state {
    uint32_t is_watching; /* the recorder's; the rest is the program's */
    uint32_t listener_count;
    uint64_t lost; /* records that should have replaced others, and found no room */
    struct bpf_listener listeners[BPF_MAX_LISTENERS];
    uint8_t owners[BPF_LISTENER_HINTS]; /* by a hash of the listener: who reads its connections */
    uint32_t resting[BPF_REST_SLOTS];   /* sockets, by their hash, so as to spare a lookup */
    /* By a hash of the socket: the newest Unix connections, and the latest sends on them. */
    uint64_t unaccepted[BPF_UNIX_SLOTS];
    struct bpf_delivery deliveries[BPF_UNIX_SLOTS];
    uint64_t connection_count; /* far from what every hook reads */
};
