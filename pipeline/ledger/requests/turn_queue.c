#include "turn_queue.h"

#include "base/search.h"
#include "base/units.h"

#define MOST_TURNS 65536 /* only a recorder that is held up for long has so many */
#define MOST_PAST 65536

struct turn_key {
    uint64_t connection;
    uint32_t number;
} __attribute__((packed));

struct fault {
    uint64_t connection, time;
    uint64_t first_time;
    uint32_t first_turn, last_turn, listener;
    uint64_t withdrawn; /* the latency of a turn that had been released before it went on, or 0 */
    bool is_uncounted;  /* it has yet to be counted as untimed */
    bool was_counted;
};

void turn_queue_init(struct turn_queue *queue, uint64_t origin)
{
    *queue = (struct turn_queue){
        origin,
        {.key_size = sizeof(struct turn_key), .entry_size = sizeof(struct bpf_turn)},
        TABLE_OF(struct fault, connection)};
}

void turn_queue_free(struct turn_queue *queue)
{
    table_free(&queue->turns);
    table_free(&queue->faults);
    ARRAY_FREE(&queue->unreported);
    ARRAY_FREE(&queue->past);
}

static struct fault *add_fault(struct turn_queue *queue, const struct bpf_turn *turn)
{
    bool is_new;
    struct fault *fault = table_insert(&queue->faults, &turn->connection, &is_new);
    if (is_new)
        *fault =
            (struct fault){turn->connection, .first_time = turn->ended, .first_turn = turn->number};
    fault->time = turn->ended;
    fault->last_turn = turn->number;
    fault->listener = turn->listener;
    fault->is_uncounted |= turn->flags & TURN_IS_FIRST_FAULT && !fault->was_counted;
    return fault;
}

void turn_queue_add(struct turn_queue *queue, const struct bpf_turn *turn)
{
    if (turn->listener >= BPF_MAX_LISTENERS)
        return;
    /* Hooks on two CPUs can race for one connection. */
    bool is_sound = turn->arrived <= turn->read && turn->read <= turn->ended;
    if (turn->flags & TURN_ENDS_TRUST) {
        struct fault *fault = add_fault(queue, turn);
        if (turn->arrived >= queue->origin && turn->timed_until <= queue->released_until &&
            !table_find(&queue->turns, turn))
            fault->withdrawn = excess(turn->timed_until, turn->arrived);
    } else if (turn->flags & TURN_IS_WITHDRAWN || !is_sound) {
        table_remove(&queue->turns, turn);
    } else if (turn->arrived >= queue->origin) {
        if (queue->turns.count >= MOST_TURNS)
            turn_queue_note_loss(queue);
        *(struct bpf_turn *)table_insert(&queue->turns, turn, NULL) = *turn;
    }
}

void turn_queue_add_unreported(struct turn_queue *queue, uint32_t listener, uint64_t time,
                               int64_t count)
{
    /* Early enough for a window to follow, whose requests can stand for them. */
    if (count && listener < BPF_MAX_LISTENERS)
        ARRAY_PUSH(&queue->unreported, {excess(time, 2 * SAMPLING_PERIOD), listener, count});
}

static bool is_distrusted(const struct turn_queue *queue, const struct bpf_turn *turn)
{
    const struct fault *fault = table_find(&queue->faults, &turn->connection);
    if (!fault || turn->number > fault->last_turn)
        return false;
    /* An older turn is still here only because the recorder is behind, which must change nothing.
     */
    return turn->number >= fault->first_turn || turn->ended + LONGEST_SILENCE > fault->first_time;
}

void turn_queue_note_loss(struct turn_queue *queue)
{
    for (uint32_t i = 0; i < queue->turns.count; i++) {
        const struct bpf_turn *turn = table_at(&queue->turns, i);
        queue->owed[turn->listener] += !is_distrusted(queue, turn);
    }
    table_clear(&queue->turns);
}

struct due_turn {
    struct bpf_turn turn;
    int64_t more_in_flight; /* than for the one before */
};

typedef ARRAY(struct due_turn) due_list;

static int by_arrival(const void *a, const void *b)
{
    return COMPARE(((const struct due_turn *)a)->turn.arrived,
                   ((const struct due_turn *)b)->turn.arrived);
}

/* At the recording's end, a reply counts as complete once it is silent for longer than usual. */
static bool may_go_on(const struct bpf_turn *turn, uint64_t until)
{
    return excess(until, turn->ended) < lesser(4 * (uint64_t)turn->longest_pause, LONG_PAUSE);
}

static void take_due(struct turn_queue *queue, uint64_t horizon, uint64_t until, due_list *due)
{
    for (uint32_t i = queue->turns.count; i--;) {
        struct bpf_turn turn = *(struct bpf_turn *)table_at(&queue->turns, i);
        bool is_dropped = is_distrusted(queue, &turn);
        if (!is_dropped && turn.ended > horizon && horizon < until)
            continue;
        table_remove(&queue->turns, &turn);
        bool is_open = may_go_on(&turn, until);
        if (!is_dropped &&
            (is_open ? turn.ended - turn.read > LONG_PAUSE : turn.flags & TURN_IS_DOUBTFUL)) {
            turn.flags = TURN_IS_FIRST_FAULT;
            add_fault(queue, &turn);
        } else if (!is_dropped && !is_open) {
            ARRAY_PUSH(due, {turn});
        }
    }
    ARRAY_SORT(due, by_arrival);
}

static void note_in_flight(due_list *due, struct turn_interval other)
{
    if (other.ended <= due->items[0].turn.arrived ||
        other.arrived >= due->items[due->count - 1].turn.arrived || other.ended == other.arrived)
        return;
    size_t end = FIRST_AFTER(due, turn.arrived, other.ended - 1);
    due->items[FIRST_AFTER(due, turn.arrived, other.arrived)].more_in_flight++;
    if (end < due->count)
        due->items[end].more_in_flight--;
}

static void count_in_flight(struct turn_queue *queue, due_list *due)
{
    if (!due->count)
        return;
    if (queue->past.count > MOST_PAST) {
        memmove(queue->past.items, queue->past.items + queue->past.count - MOST_PAST / 2,
                MOST_PAST / 2 * sizeof(*queue->past.items));
        queue->past.count = MOST_PAST / 2;
    }
    ARRAY_FOR_EACH (each, due)
        ARRAY_PUSH(&queue->past, {each->turn.arrived, each->turn.ended});
    ARRAY_FOR_EACH (other, &queue->past)
        note_in_flight(due, *other);
    for (uint32_t i = 0; i < queue->turns.count; i++) {
        const struct bpf_turn *held = table_at(&queue->turns, i);
        note_in_flight(due, (struct turn_interval){held->arrived, held->ended});
    }
}

static bool is_timed(const struct bpf_turn *turn)
{
    return turn_is_timed(turn->flags);
}

/* About how many others it should stand for. Never 0, so that some turn takes what is owed. */
static double share_of(const struct bpf_turn *turn)
{
    bool is_sampled = turn->window && turn->window < SAMPLING_PERIOD;
    return turn->flags & TURN_IS_SLOW ? 1e-9
           : is_sampled               ? (double)SAMPLING_PERIOD / turn->window - 1
                                      : 1e-4;
}

static void settle_counts(struct turn_queue *queue, uint64_t horizon)
{
    size_t kept = 0;
    ARRAY_FOR_EACH (each, &queue->unreported) {
        if (each->time > horizon)
            queue->unreported.items[kept++] = *each;
        else
            queue->owed[each->listener] += each->count;
    }
    queue->unreported.count = kept;
}

static void release_timings(struct turn_queue *queue, const due_list *due,
                            const struct turn_receiver *receiver)
{
    struct {
        double shares, passed;
        int64_t paid;
        size_t left;
    } listeners[BPF_MAX_LISTENERS] = {0};
    ARRAY_FOR_EACH (each, due) {
        const struct bpf_turn *turn = &each->turn;
        queue->owed[turn->listener] += !is_timed(turn);
        listeners[turn->listener].left += is_timed(turn);
        listeners[turn->listener].shares += is_timed(turn) ? share_of(turn) : 0;
    }
    int64_t in_flight = 0;
    ARRAY_FOR_EACH (each, due) {
        const struct bpf_turn *turn = &each->turn;
        in_flight += each->more_in_flight;
        if (!(turn->flags & TURN_MISSED_WINDOW))
            queue->last_in_flight = (uint32_t)in_flight;
        if (!is_timed(turn))
            continue;
        __auto_type listener = &listeners[turn->listener];
        int64_t owed = queue->owed[turn->listener] > 0 ? queue->owed[turn->listener] : 0;
        listener->passed += share_of(turn);
        int64_t paid = --listener->left
                           ? (int64_t)((double)owed * listener->passed / listener->shares + 0.5)
                           : owed;
        /* Outside a window not all others were reported, so the last window's number stands in. */
        struct request_timing timing = {
            .arrived = turn->arrived,
            .read = turn->read,
            .ended = turn->ended,
            .reader_tid = turn->reader_tid,
            .sender_tid = turn->sender_tid,
            .at_read = turn->at_read,
            .at_send = turn->at_send,
            .in_flight = (uint32_t)greater((uint64_t)in_flight, queue->last_in_flight),
            .weight = (uint32_t)lesser(1 + (uint64_t)(paid - listener->paid), UINT32_MAX)};
        listener->paid = paid;
        receiver->timed(receiver->context, turn->listener, &timing);
    }
    for (size_t i = 0; i < BPF_MAX_LISTENERS; i++)
        queue->owed[i] -= listeners[i].paid;
}

static void release_faults(struct turn_queue *queue, uint64_t until,
                           const struct turn_receiver *receiver)
{
    for (uint32_t i = queue->faults.count; i--;) {
        struct fault *fault = table_at(&queue->faults, i);
        if (fault->is_uncounted || fault->withdrawn)
            receiver->untimed(
                receiver->context, fault->listener,
                &(struct untimed_traffic){greater(lesser(fault->time, until - 1), queue->origin),
                                          fault->is_uncounted, fault->withdrawn});
        fault->withdrawn = 0;
        fault->was_counted |= fault->is_uncounted;
        fault->is_uncounted = false;
        uint64_t connection = fault->connection;
        if (fault->time < excess(until, LONGEST_SILENCE))
            table_remove(&queue->faults, &connection);
    }
}

void turn_queue_release(struct turn_queue *queue, uint64_t until, bool is_last,
                        const struct turn_receiver *receiver)
{
    uint64_t horizon = is_last ? until : excess(until, LONGEST_SILENCE);
    queue->released_until = horizon;
    due_list due = {0};
    take_due(queue, horizon, until, &due);
    count_in_flight(queue, &due);
    settle_counts(queue, horizon);
    release_timings(queue, &due, receiver);
    release_faults(queue, until, receiver);
    ARRAY_FREE(&due);
}
