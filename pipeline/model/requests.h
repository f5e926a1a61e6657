/*
 * The requests that a listener served. A request begins when its first bytes arrive, and ends with
 * the last send of its reply. All are counted; a sample of them is explained.
 */
#pragma once

#include "bands.h"
#include "catalog.h"
#include "state.h"
#include "time_range.h"

/* Latencies need finer bands than waits do. Band 0 is under 1,024 ns, and the last has no end. */
#define LATENCY_BANDS_PER_DOUBLING 16
#define LATENCY_BAND_COUNT (1 + 32 * LATENCY_BANDS_PER_DOUBLING)

unsigned latency_band_of(uint64_t nanoseconds);
uint64_t latency_band_start(unsigned band);

static inline uint64_t latency_band_middle(unsigned band)
{
    return (latency_band_start(band) + latency_band_start(band + 1)) / 2;
}

/* All zeroes is an empty one. */
struct latency_histogram {
    ARRAY(uint64_t) counts; /* by band */
    uint64_t count, sum, max;
};

void latency_histogram_add(struct latency_histogram *histogram, uint64_t latency, uint64_t count);
void latency_histogram_merge(struct latency_histogram *sum, const struct latency_histogram *more);

/* Takes away as much of `less` as it holds. If the slowest goes, the next is good to a band. */
void latency_histogram_subtract(struct latency_histogram *sum,
                                const struct latency_histogram *less);

/* The latency that this share of the requests stay within; 0 if there are none. */
uint64_t latency_percentile(const struct latency_histogram *histogram, double share);

/* The numbers are part of the workdir format. */
enum request_phase {
    PHASE_QUEUED,     /* not yet taken: the part says what its later thread was doing meanwhile */
    PHASE_HELD,       /* the thread worked on it, or waited for it */
    PHASE_IN_PROCESS, /* no thread can be shown to have spent this time on it */
    PHASE_COUNT,
};

struct request_part {
    uint64_t length;
    enum request_phase phase;
    thread_id thread;
    enum state state;
    stack_id stack;
    waker_id waker;
    bool is_imputed; /* no stack was taken in this part, so it has that of a part like it */
};

struct request {
    uint64_t start, latency;
    thread_id thread; /* that read it */
    /* How many requests of about this latency it stands for, itself included, and their sum. */
    uint64_t count, time;
    ARRAY(struct request_part) parts; /* in order of time; they add up to `latency` */
};

/* The requests that found about equally many others in flight, on any listener. */
struct crowding {
    uint64_t count, in_flight, time; /* the last two are sums over them */
};

/* An index of its own for each number up to 15, then four to each doubling. */
unsigned crowding_index_of(uint64_t in_flight);

/* What one thread had to do with the requests that it read. */
struct request_reader {
    thread_id thread;
    uint64_t count;
    uint64_t overlapped; /* those that it read before it had answered the one before */
    uint64_t queued;     /* from their arrival to their read, summed */
    uint64_t held;       /* from their read to their end, summed */
};

/*
 * The requests of one listener that ended in a span. Only later traffic, or silence, shows that a
 * reply is complete, so the row comes up to REQUESTS_DELAY after its span. It owns its arrays, and
 * all zeroes is an empty one.
 */
struct requests_row {
    uint64_t start, span;
    string_id listener; /* such as 127.0.0.1:6379, [::]:443 or /run/app.sock */
    /* Of all of them. Where only some connections were timed, each stands for several. */
    struct latency_histogram latencies;
    uint64_t measured;               /* how many of them were really timed */
    uint64_t untimed_connections;    /* found in this span to have traffic that cannot be timed */
    ARRAY(struct crowding) crowding; /* by crowding_index_of */
    ARRAY(struct request_reader) readers; /* sorted by thread */
    ARRAY(struct request) requests;       /* their counts and times add up to `latencies`' */
    /* Of requests in earlier rows whose replies went on in this span, after a long silence. */
    struct latency_histogram withdrawn;
};

#define REQUESTS_DELAY UINT64_C(2000000000)

/* The entry of `thread`, which is added if need be. It holds until the next addition. */
struct request_reader *requests_row_reader(struct requests_row *row, thread_id thread);

/* Adds a copy of `more`, and widens the span to cover it. */
void requests_row_merge(struct requests_row *sum, const struct requests_row *more);

/*
 * Keeps the `slowest` requests, and of the others about `others`, plus one for each half of a
 * doubling in latency. Those take over the count and time of the ones that are dropped. The result
 * has the slowest first.
 */
void requests_row_thin(struct requests_row *row, size_t slowest, size_t others);

/*
 * A request lies in a range of time, with all of its latency, if it ended there. Where the range
 * cuts the row, counts are shared pro rata; only a request that stands for itself alone is placed.
 */
double requests_row_share(const struct requests_row *row, struct time_range range);
double request_share(const struct request *request, const struct requests_row *row,
                     struct time_range range);

/* Each gives the new id for an old one, and may be NULL to keep them. NO_THREAD stays as it is. */
struct id_map {
    void *context;
    uint32_t (*string)(void *context, uint32_t id);
    uint32_t (*thread)(void *context, uint32_t id);
    uint32_t (*stack)(void *context, uint32_t id);
    uint32_t (*waker)(void *context, uint32_t id);
};

struct catalog_copy;

/* These change all ids in the row. Readers that become one thread are added up. */
void requests_row_map(struct requests_row *row, struct id_map map);
void requests_row_copy_ids(struct requests_row *row, struct catalog_copy *copy);

void requests_row_free(struct requests_row *row);
