/* The tables of a fleet in ClickHouse. docs/fleet.md describes them. */
#pragma once

#include "clickhouse.h"
#include "model/labels.h"
#include "model/rows.h"

/* Each is a nested column of a minute's row, and they all have the same members. */
enum sum_set {
    SET_TOTALS,      /* value: a thread's time in a state */
    SET_STACKS,      /* value and samples as in a sample row; count: waits, in WAIT_UNITs */
    SET_THIN_STACKS, /* a small sample of those, for queries over very many minutes */
    SET_LENGTHS,     /* count: episodes of a kind and a band */
    SET_LATENCIES,   /* count, value and longest: a listener's requests in a latency band */
    SET_LISTENERS,   /* see enum listener_sum */
    SET_PARTS,       /* value: the time of explained requests in a latency band, by phase */
    SET_THIN_PARTS,
    SET_COUNT,
};

#define WAIT_UNIT 65536.0

/* The kind of a sum in SET_PARTS is a phase, or this: count and value of the requests themselves.
 */
#define KIND_EXPLAINED PHASE_COUNT

enum listener_sum {
    LISTENER_TIMED,     /* count: requests that were measured; samples: untimed connections */
    LISTENER_WITHDRAWN, /* as in SET_LATENCIES */
    LISTENER_READER,    /* count, samples and value: a thread's read, overlapped and held */
};

/* What tells sums of one site apart. The bits are part of the stored format. */
union detail {
    struct {
        uint32_t state : 3, kind : 3, is_exact : 1, : 9;
        uint32_t band : 16; /* of SET_STACKS: one more than that of the length, or 0 */
    };
    uint32_t bits;
};

/* An initializer would leave the unnamed bits open. */
static inline union detail detail_of(enum state state, unsigned kind, unsigned band)
{
    union detail detail = {.bits = 0};
    detail.state = state;
    detail.kind = kind;
    detail.band = band;
    return detail;
}

/* Who did what: a thread's name, a stack and a waker, each of which may be empty. */
struct site {
    thread_id thread;
    string_id subject; /* an event's name, or a listener */
    stack_id stack;
    waker_id waker;
};

struct measures {
    uint64_t value, samples, count, longest;
};

const char *sum_set_name(enum sum_set set);

/* The note of a minute of which something was lost or damaged. */
#define NOTE_INCOMPLETE "incomplete"

/* Whether a minute carries this fact. Those that it does say how rows are to be read. */
bool is_fleet_fact(const char *key);

/* The columns that a pusher fills, in order. The caller frees the text. */
char *fleet_minute_columns(void);

#define FRAME_COLUMNS "day, id, name, module, build_id, file, line, kind, address"
#define SITE_COLUMNS                                                                               \
    "day, id, thread, title, subject, stack, waker_kind, waker, waker_title, waker_stack"

/* In a site's waker_kind, which is otherwise one more than an enum waker_kind, or 0 for none. */
#define WAKER_IS_RECORDED 0x80

/* Makes the database and the tables, where they are not there. */
MUST_CHECK struct error *fleet_create_tables(struct clickhouse *server);

/* Appends a condition on minutes, beginning with AND, for each label. */
void fleet_append_labels(struct buffer *sql, const struct labels *labels);
