/* Plays random traffic to the BPF program's turn-taking, and takes its records through the queue.
 */
#include "unit.h"

#include "base/units.h"
#include "ledger/requests/turn_queue.h"
#include "ledger/requests/turns.h"

#define SEEDS 200
#define START (100 * SECOND)
#define BATCH (SECOND / 2)

enum step_kind {
    ARRIVES,
    IS_READ,
    LEAVES,
    SEND_RETURNS
};

struct step {
    uint64_t time;
    uint32_t connection, size;
    enum step_kind kind;
};

struct socket {
    struct connection connection;
    uint32_t unread, written, segments;
    uint64_t left_at;
};

struct world {
    uint64_t seed;
    ARRAY(struct step) steps;
    ARRAY(struct socket) sockets;
    ARRAY(struct request_timing) truth, timed;
    struct bpf_listener listener;
    struct turn_queue queue;
    uint64_t now, untimed, count;
    uint64_t losses_in_1000;
    bool has_lost, is_unix;
};

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): it stands for the maps */
static struct world world;

static uint64_t between(uint64_t least, uint64_t most)
{
    return least + random_below(&world.seed, most - least + 1);
}

static bool turns_write(const struct bpf_turn *turn, bool is_urgent)
{
    bool is_lost = between(0, 999) < world.losses_in_1000;
    world.has_lost |= is_lost && is_urgent;
    if (!is_lost)
        turn_queue_add(&world.queue, turn);
    return !is_lost;
}

static void turns_count(uint32_t listener, int change)
{
    turn_queue_add_unreported(&world.queue, listener, world.now, change);
}

static struct bpf_listener *turns_listener(uint32_t listener)
{
    assert_int_equal(listener, 0);
    return &world.listener;
}

static void reset(uint64_t seed)
{
    ARRAY_FREE(&world.steps);
    ARRAY_FREE(&world.sockets);
    ARRAY_FREE(&world.truth);
    ARRAY_FREE(&world.timed);
    turn_queue_free(&world.queue);
    world = (struct world){seed};
    turn_queue_init(&world.queue, START);
}

static void open_connection(bool is_new)
{
    ARRAY_PUSH(&world.sockets, {{.turn = {world.sockets.count + 1},
                                 .stage = is_new ? STAGE_NEW : STAGE_OPEN,
                                 .is_new = is_new}});
    world.now = START + between(0, 10 * MILLISECOND);
}

/* On the newest connection, up to `most` after the step before. */
static uint64_t step(enum step_kind kind, uint64_t size, uint64_t most)
{
    world.now += between(10, most);
    ARRAY_PUSH(&world.steps, {world.now, (uint32_t)world.sockets.count - 1, (uint32_t)size, kind});
    return world.now;
}

static uint64_t send_bytes(uint64_t size, uint64_t most)
{
    uint64_t left = step(LEAVES, size, most);
    step(SEND_RETURNS, size, 20);
    return left;
}

static void exchange(uint64_t asked, uint64_t answered)
{
    step(ARRIVES, asked, MILLISECOND);
    step(IS_READ, asked, MILLISECOND);
    send_bytes(answered, MILLISECOND);
}

/* Either the request or the reply may be in parts. The last send may return after the next read. */
static void add_requests(uint64_t count, uint64_t pace)
{
    uint64_t size = between(70, 120), unreturned = 0;
    bool splits_requests = between(0, 1);
    for (uint64_t i = 0; i < count; i++) {
        struct request_timing truth = {step(ARRIVES, size, pace)};
        bool returns_first = between(0, 1);
        if (unreturned && returns_first)
            step(SEND_RETURNS, unreturned, pace);
        truth.read = step(IS_READ, size, between(0, 99) ? pace : 20 * pace);
        if (unreturned && !returns_first)
            step(SEND_RETURNS, unreturned, pace);
        for (uint64_t part = between(0, 2); part; part--) {
            if (splits_requests) {
                step(ARRIVES, 100, pace);
                step(IS_READ, 100, pace);
            } else {
                send_bytes(200 + part, pace);
            }
        }
        unreturned = i + 1 < count && between(0, 1) ? 3000 : 0;
        truth.ended = unreturned ? step(LEAVES, unreturned, pace) : send_bytes(3000, pace);
        ARRAY_PUSH(&world.truth, truth);
    }
}

static void on_timed(void *context, uint32_t listener, const struct request_timing *timing)
{
    (void)listener;
    assert_in_range(*(uint64_t *)context - timing->ended, 0, LONGEST_SILENCE + BATCH);
    ARRAY_PUSH(&world.timed, *timing);
    world.count += timing->weight;
}

static void on_untimed(void *context, uint32_t listener, const struct untimed_traffic *traffic)
{
    (void)context, (void)listener;
    world.untimed += traffic->is_first;
    world.count -= traffic->withdrawn != 0;
}

static void release(uint64_t until, bool is_last)
{
    if (world.has_lost)
        turn_queue_note_loss(&world.queue);
    world.has_lost = false;
    turn_queue_release(&world.queue, until, is_last,
                       &(struct turn_receiver){on_timed, on_untimed, &until});
}

/* Steps and timings both begin with their time. */
static int by_time(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void play_step(const struct step *step)
{
    struct socket *socket = &world.sockets.items[step->connection];
    struct connection *connection = &socket->connection;
    world.now = step->time;
    socket->unread += step->kind == ARRIVES ? step->size : step->kind == IS_READ ? -step->size : 0;
    struct transfer transfer = {step->time, step->size, 1, socket->written, socket->unread};
    if (step->kind == ARRIVES) {
        struct sent_so_far sent = {socket->left_at, socket->written, socket->segments};
        if (!turns_rest(connection, step->time, socket->unread, &sent))
            turns_arrive(connection, step->time, socket->unread, socket->written);
    } else if (step->kind != LEAVES && connection->is_resting) {
        return;
    } else if (step->kind == IS_READ) {
        turns_read(connection, &transfer, socket->written - connection->written, NULL);
    } else if (step->kind == LEAVES) {
        socket->written += step->size;
        socket->segments++;
        socket->left_at = step->time;
    } else {
        transfer.time = socket->left_at;
        transfer.may_be_outrun = world.is_unix;
        turns_send(connection, &transfer, NULL);
    }
}

/* The recording ends so long after the last step. */
static void play(uint64_t silence)
{
    ARRAY_SORT(&world.steps, by_time);
    ARRAY_SORT(&world.truth, by_time);
    uint64_t until = START + BATCH;
    ARRAY_FOR_EACH (step, &world.steps) {
        for (; until < step->time; until += BATCH)
            release(until, false);
        play_step(step);
    }
    for (; until < world.now + silence; until += BATCH)
        release(until, false);
    release(world.now + silence, true);
}

/* A send that no hook has told yet ends with the next arrival, which is at most `pace` later. */
static void check_timings(uint64_t pace)
{
    ARRAY_FOR_EACH (timing, &world.timed) {
        bool is_true = false;
        ARRAY_FOR_EACH (truth, &world.truth)
            is_true |= truth->arrived == timing->arrived && truth->read == timing->read &&
                       timing->ended - truth->ended <= pace;
        assert_true(is_true);
    }
}

TEST(turn_taking_is_timed_exactly)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        reset(seed);
        for (int i = 0; i < 5; i++) {
            open_connection(between(0, 1));
            add_requests(between(1, 60), 10 * MILLISECOND);
        }
        play(SECOND);
        assert_int_equal(world.untimed, 0);
        assert_int_equal(world.timed.count, world.truth.count);
        assert_int_equal(world.count, world.truth.count);
        check_timings(10 * MILLISECOND);
        ARRAY_FOR_EACH (timing, &world.timed) {
            uint32_t others = 0;
            ARRAY_FOR_EACH (other, &world.timed)
                others += other->arrived < timing->arrived && other->ended > timing->arrived;
            assert_int_equal(timing->in_flight, others);
        }
    }
}

TEST(a_unix_client_may_outrun_a_send_but_not_again_and_again)
{
    for (uint64_t early = 1; early < 4; early++) {
        reset(early);
        world.is_unix = true;
        open_connection(false);
        for (int i = 0; i < 40; i++)
            exchange(100, 300);
        step(ARRIVES, 100, MILLISECOND);
        for (uint64_t i = 0; i <= early; i++) {
            step(IS_READ, 100, MILLISECOND);
            if (i < early)
                step(ARRIVES, 100, MILLISECOND);
            send_bytes(300, 10 * MICROSECOND);
        }
        play(SECOND);
        assert_int_equal(world.untimed, early > 1);
        assert_int_equal(world.count, early > 1 ? 0 : 42);
    }
}

TEST(lost_records_cost_timings_but_make_none_wrong)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        reset(seed);
        world.losses_in_1000 = 3;
        open_connection(false);
        add_requests(400, 10 * MILLISECOND);
        play(SECOND);
        check_timings(10 * MILLISECOND);
        assert_in_range(world.count, 0, world.truth.count * 201 / 200);
    }
}

TEST(a_sample_keeps_the_count_the_mean_and_the_crowding)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        reset(seed);
        world.listener = (struct bpf_listener){
            SAMPLING_PERIOD / 10, seed % 2 ? SAMPLING_PERIOD : 2 * MILLISECOND, seed % 2};
        for (int i = 0; i < 20; i++) {
            open_connection(false);
            add_requests(2500, 400 * MICROSECOND);
        }
        play(SECOND);
        assert_true(world.timed.count < world.truth.count / 5);
        assert_in_range(world.count, world.truth.count * 999 / 1000, world.truth.count);
        uint64_t time = 0, true_time = 0, in_flight = 0;
        ARRAY_FOR_EACH (truth, &world.truth)
            true_time += truth->ended - truth->arrived;
        ARRAY_FOR_EACH (timing, &world.timed) {
            time += (timing->ended - timing->arrived) * timing->weight;
            in_flight += (uint64_t)timing->in_flight * timing->weight;
        }
        /* A send that returns late is prolonged, as in check_timings. */
        assert_in_range(time, true_time * 0.97, true_time * 1.12);
        uint64_t found = 0;
        for (size_t i = 0; i < world.truth.count; i++)
            for (size_t other = excess(i, 400); other < i; other++)
                found += world.truth.items[other].ended > world.truth.items[i].arrived;
        assert_in_range(in_flight, found * 0.97, found * 1.12);
    }
}

struct handshake {
    uint32_t flight[3], reply[2]; /* the client's second flight, and what the server then sends */
    uint32_t close_notify;
};

static void shake_hands(const struct handshake *handshake)
{
    exchange(between(200, 1800), between(1000, 5000));
    for (size_t i = 0; i < 3 && handshake->flight[i]; i++) {
        step(ARRIVES, handshake->flight[i], MILLISECOND);
        step(IS_READ, handshake->flight[i], MILLISECOND);
    }
    for (size_t i = 0; i < 2 && handshake->reply[i]; i++)
        send_bytes(handshake->reply[i], MILLISECOND);
}

TEST(handshakes_and_farewells_are_no_requests)
{
    static const struct handshake handshakes[] = {
        {{80}, {287, 287}, 24}, {{64}, {0}, 24},         {{6, 90}, {2100}, 40}, {{93}, {258}, 31},
        {{51}, {0}, 31},        {{42, 6, 45}, {51}, 31}, {{2400}, {1100}, 24},
    };
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        reset(seed);
        const struct handshake *handshake = &handshakes[seed % COUNT_OF(handshakes)];
        for (int i = 0; i < 5; i++) {
            open_connection(true);
            shake_hands(handshake);
            add_requests(between(0, 3), MILLISECOND);
            if (between(0, 1))
                exchange(handshake->close_notify, handshake->close_notify);
            else
                send_bytes(handshake->close_notify, 3 * SECOND);
        }
        play(SECOND);
        assert_int_equal(world.untimed, 0);
        assert_int_equal(world.count, world.truth.count);
        check_timings(MILLISECOND);
    }
}

/* Each request has its own reply, which may overtake others. */
TEST(overlapping_requests_are_untimed)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        reset(seed);
        open_connection(seed % 2);
        uint64_t gap = between(2, 10) * MILLISECOND;
        for (int i = 0; i < 500; i++) {
            uint64_t size = between(45, 60), arrived = step(ARRIVES, size, gap);
            step(IS_READ, size, 20);
            send_bytes(between(60, 900), 4 * gap);
            world.now = arrived + 100;
        }
        play(SECOND);
        assert_int_equal(world.untimed, 1);
        assert_int_equal(world.count, 0);
    }
}

TEST(a_stream_is_untimed_even_if_the_recording_ends_first)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        reset(seed);
        open_connection(seed % 2);
        exchange(100, 100);
        uint64_t size = seed % 3 ? between(50, 2000) : 65536, gap = between(1, 200) * MILLISECOND;
        for (uint64_t end = START + between(1, 12) * SECOND; world.now < end;)
            send_bytes(size, gap);
        play(gap / 2);
        assert_int_equal(world.untimed, 1);
        assert_int_equal(world.count, 0);
    }
}

TEST(a_reply_that_goes_on_after_any_silence_is_withdrawn_once)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        reset(seed);
        open_connection(seed % 2);
        exchange(100, 100);
        for (int i = 0; i < 3; i++) {
            world.now += LONGEST_SILENCE + between(0, 3 * SECOND);
            send_bytes(200, MILLISECOND);
        }
        play(SECOND);
        assert_int_equal(world.untimed, 1);
        assert_int_equal(world.count, 0);
    }
}

TEST(a_recorder_that_is_behind_keeps_the_requests_before_a_late_push)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        reset(seed);
        open_connection(seed % 2);
        for (int i = 0; i < 3; i++)
            exchange(100, 100);
        world.now += 2 * LONGEST_SILENCE;
        send_bytes(200, MILLISECOND);
        ARRAY_FOR_EACH (step, &world.steps)
            play_step(step);
        world.steps.count = 0;
        play(SECOND);
        assert_int_equal(world.untimed, 1);
        assert_int_equal(world.count, 2);
    }
}

TEST(a_connection_is_timed_again_after_one_odd_exchange)
{
    reset(1);
    open_connection(false);
    step(ARRIVES, 100, 100);
    exchange(100, 100);
    step(IS_READ, 100, 100);
    send_bytes(100, 100);
    add_requests(100, MILLISECOND);
    play(SECOND);
    assert_int_equal(world.untimed, 1);
    assert_in_range(world.count, 30, 40);
    check_timings(MILLISECOND);
    reset(0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(turn_taking_is_timed_exactly),
        cmocka_unit_test(a_unix_client_may_outrun_a_send_but_not_again_and_again),
        cmocka_unit_test(lost_records_cost_timings_but_make_none_wrong),
        cmocka_unit_test(a_sample_keeps_the_count_the_mean_and_the_crowding),
        cmocka_unit_test(handshakes_and_farewells_are_no_requests),
        cmocka_unit_test(overlapping_requests_are_untimed),
        cmocka_unit_test(a_stream_is_untimed_even_if_the_recording_ends_first),
        cmocka_unit_test(a_reply_that_goes_on_after_any_silence_is_withdrawn_once),
        cmocka_unit_test(a_recorder_that_is_behind_keeps_the_requests_before_a_late_push),
        cmocka_unit_test(a_connection_is_timed_again_after_one_odd_exchange),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
