#include "request_watch.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "decode/listener_name.h"
#include "ledger/requests/request_log.h"
#include "ledger/requests/turn_queue.h"

/* Records a second. Past the first number sampling begins, and aims at the second. */
#define MOST_RECORDS 10000
#define SAMPLED_RECORDS 2500
#define SHORTEST_WINDOW (SAMPLING_PERIOD / 2048)
#define STEERING_INTERVAL (80 * MILLISECOND)

/* A request of this many mean latencies is always timed. At most a quarter can be that slow. */
#define SLOW_FACTOR 4

/*
 * From so many requests a second, connections rest between windows. A slow request is then timed
 * but not explained, so after one they stay watched for a while.
 */
#define RESTING_RATE 20000
#define WATCHFUL_TIME (5 * SECOND)

/* A listener's traffic since the last steering. */
struct traffic {
    uint64_t records, requests;
    uint64_t in_window, latencies; /* the count and sum of those that arrived in a window */
    uint64_t longest, watchful_until;
    int64_t unreported; /* since the start */
};

struct request_watch {
    volatile struct bpf_socket_state *state; /* shared with the program */
    struct ring_buffer *ring;
    int counts;
    size_t cpus;
    bool needs_slow_ones;
    struct turn_queue queue;
    uint64_t lost, counted_at, steered_at;
    struct traffic traffic[BPF_MAX_LISTENERS];
};

static int on_turn(void *context, void *record, size_t size __attribute__((unused)))
{
    struct request_watch *watch = context;
    const struct bpf_turn *turn = record;
    struct traffic *traffic = &watch->traffic[turn->listener % BPF_MAX_LISTENERS];
    uint32_t before = watch->queue.turns.count;
    turn_queue_add(&watch->queue, turn);
    traffic->records++;
    traffic->requests += watch->queue.turns.count > before;
    if (!(turn->flags & (TURN_ENDS_TRUST | TURN_IS_WITHDRAWN)))
        traffic->longest = greater(traffic->longest, excess(turn->ended, turn->arrived));
    if (!(turn->flags & ~TURN_IS_SLOW)) {
        traffic->in_window++;
        traffic->latencies += excess(turn->ended, turn->arrived);
    }
    return 0;
}

struct error *request_watch_open(struct sched_bpf *bpf, bool needs_slow_ones,
                                 struct request_watch **result)
{
    struct request_watch *watch = *result = NEW(struct request_watch);
    watch->needs_slow_ones = needs_slow_ones;
    watch->counts = sched_bpf_map(bpf, "socket_counts");
    watch->cpus = (size_t)libbpf_num_possible_cpus();
    void *state = mmap(NULL, sizeof(*watch->state), PROT_READ | PROT_WRITE, MAP_SHARED,
                       sched_bpf_map(bpf, ".data.sockets"), 0);
    if (state != MAP_FAILED) {
        watch->state = state;
        watch->state->is_watching = true;
        watch->ring = ring_buffer__new(sched_bpf_map(bpf, "socket_turns"), on_turn, watch, NULL);
    }
    return watch->ring ? NULL : error_system(errno, "cannot reach the BPF program's maps");
}

static uint32_t listener_count(const struct request_watch *watch)
{
    return (uint32_t)lesser(watch->state->listener_count, BPF_MAX_LISTENERS);
}

static void read_counts(struct request_watch *watch, uint64_t now)
{
    AUTO_FREE int64_t *by_cpu = allocate(watch->cpus, sizeof(*by_cpu));
    for (uint32_t listener = 0; listener < listener_count(watch); listener++) {
        struct traffic *traffic = &watch->traffic[listener];
        if (bpf_map_lookup_elem(watch->counts, &listener, by_cpu))
            continue;
        int64_t more = -traffic->unreported;
        for (size_t cpu = 0; cpu < watch->cpus; cpu++)
            more += by_cpu[cpu];
        traffic->unreported += more;
        traffic->requests += more > 0 ? (uint64_t)more : 0;
        if (watch->counted_at)
            turn_queue_add_unreported(&watch->queue, listener, watch->counted_at, more);
    }
    watch->counted_at = now;
}

void request_watch_start(struct request_watch *watch, uint64_t origin)
{
    if (!watch)
        return;
    turn_queue_init(&watch->queue, origin);
    read_counts(watch, origin);
    watch->steered_at = origin;
}

void request_watch_stop(struct request_watch *watch)
{
    if (watch)
        watch->state->is_watching = false;
}

/* The records a second that it would take to time all of them. */
static double demand_of(const struct request_watch *watch, uint32_t listener, uint64_t length)
{
    const struct traffic *traffic = &watch->traffic[listener];
    uint32_t window = watch->state->listeners[listener].window;
    /* A reply in many sends has a record for each. */
    uint64_t records =
        window ? scale(traffic->in_window, SAMPLING_PERIOD, window) : traffic->records;
    return (double)greater(records, traffic->requests) * SECOND / (double)length;
}

/* Each listener gets an equal share of the budget, so a quiet one is timed whole. */
static void steer(struct request_watch *watch, uint64_t length, double slowdown)
{
    uint32_t count = listener_count(watch), active = 0;
    double total = 0;
    for (uint32_t i = 0; i < count; i++) {
        total += demand_of(watch, i, length);
        active += watch->traffic[i].requests != 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct traffic *traffic = &watch->traffic[i];
        volatile struct bpf_listener *listener = &watch->state->listeners[i];
        double demand = demand_of(watch, i, length) * slowdown * active;
        bool is_sampled = total * slowdown > MOST_RECORDS && demand > MOST_RECORDS;
        uint64_t slow = traffic->in_window ? SLOW_FACTOR * traffic->latencies / traffic->in_window
                                           : listener->slow;
        if (traffic->longest >= greater(slow, SAMPLING_PERIOD))
            traffic->watchful_until = watch->counted_at + WATCHFUL_TIME;
        bool lets_rest = is_sampled && demand > RESTING_RATE && !watch->needs_slow_ones &&
                         watch->counted_at > traffic->watchful_until;
        listener->slow = (uint32_t)lesser(greater(slow, lets_rest * SAMPLING_PERIOD), UINT32_MAX);
        listener->lets_rest = lets_rest;
        listener->window =
            is_sampled ? (uint32_t)greater((uint64_t)(SAMPLING_PERIOD * SAMPLED_RECORDS / demand),
                                           SHORTEST_WINDOW)
                       : 0;
        *traffic = (struct traffic){.watchful_until = traffic->watchful_until,
                                    .unreported = traffic->unreported};
    }
}

static void take_records(struct request_watch *watch)
{
    ring_buffer__consume(watch->ring);
    for (uint64_t lost; (lost = watch->state->lost) != watch->lost; watch->lost = lost) {
        /* Those from just before the loss may have come only now. */
        ring_buffer__consume(watch->ring);
        turn_queue_note_loss(&watch->queue);
    }
    read_counts(watch, clock_read(CLOCK_MONOTONIC));
}

void request_watch_work(struct request_watch *watch, struct ledger *ledger, double slowdown)
{
    if (!watch || !watch->state->listener_count)
        return;
    request_log_begin(ledger);
    if (clock_read(CLOCK_MONOTONIC) < watch->steered_at + STEERING_INTERVAL)
        return;
    take_records(watch);
    steer(watch, watch->counted_at - watch->steered_at, slowdown);
    watch->steered_at = watch->counted_at;
}

struct delivery {
    const struct request_watch *watch;
    struct ledger *ledger;
    struct catalog *catalog;
    string_id names[BPF_MAX_LISTENERS]; /* the catalog may be renumbered between batches */
};

static string_id name_of(struct delivery *delivery, uint32_t listener)
{
    if (!delivery->names[listener]) {
        struct bpf_listener_address address = delivery->watch->state->listeners[listener].address;
        AUTO_FREE char *name = listener_name(&address);
        delivery->names[listener] = catalog_add_string(delivery->catalog, name);
    }
    return delivery->names[listener];
}

static void deliver_timed(void *context, uint32_t listener, const struct request_timing *timing)
{
    struct delivery *delivery = context;
    request_log_add(delivery->ledger, name_of(delivery, listener), timing);
}

static void deliver_untimed(void *context, uint32_t listener, const struct untimed_traffic *traffic)
{
    struct delivery *delivery = context;
    request_log_add_untimed(delivery->ledger, name_of(delivery, listener), traffic);
}

void request_watch_close_batch(struct request_watch *watch, struct ledger *ledger,
                               struct catalog *catalog, uint64_t until, bool is_last)
{
    if (!watch || !watch->state->listener_count)
        return;
    take_records(watch);
    struct delivery delivery = {watch, ledger, catalog};
    turn_queue_release(&watch->queue, until, is_last,
                       &(struct turn_receiver){deliver_timed, deliver_untimed, &delivery});
}

void request_watch_free(struct request_watch *watch)
{
    if (!watch)
        return;
    ring_buffer__free(watch->ring);
    if (watch->state)
        munmap((void *)watch->state, sizeof(*watch->state));
    turn_queue_free(&watch->queue);
    free(watch);
}
