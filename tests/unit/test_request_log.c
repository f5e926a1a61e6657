#include "ledger/requests/history.h"
#include "server_model.h"

#define POLL "ep_poll"

#define assert_near(value, expected, tolerance)                                                    \
    assert_in_range(value, excess(expected, tolerance), (expected) + (tolerance))

/* Sleeps until a request arrives, `pause` from now, and reads it 10 us later. */
static size_t await_request(struct server *server, struct server_thread *thread, const char *place,
                            uint64_t pause)
{
    uint64_t arrived = thread->now + pause;
    wait_until(server, thread, place, arrived, 6 * US, NULL);
    run(server, thread, "read", 4 * US);
    return read_request(server, thread, arrived);
}

static size_t serve(struct server *server, struct server_thread *thread, uint64_t pause,
                    const char *function, uint64_t length)
{
    size_t request = await_request(server, thread, POLL, pause);
    run(server, thread, function, length);
    reply(server, thread, request);
    return request;
}

TEST(a_thread_for_a_connection_has_its_parts_in_order_with_their_wakers)
{
    struct server server;
    server_init(&server, 1);
    struct server_thread *backend = server.threads, *holder = backend + 1;
    size_t number = await_request(&server, backend, POLL, 50 * MS);
    run(&server, backend, "parse", 3 * MS);
    wait_until(&server, backend, "lock", backend->now + 20 * MS, 2 * MS, holder);
    run(&server, backend, "scan", 5 * MS);
    reply(&server, backend, number);
    record(&server);

    static const struct request_part expected[] = {{6 * US, PHASE_QUEUED, .state = STATE_RUNNABLE},
                                                   {4 * US, PHASE_QUEUED},
                                                   {3 * MS, PHASE_HELD},
                                                   {20 * MS, PHASE_HELD, .state = STATE_SLEEPING},
                                                   {2 * MS, PHASE_HELD, .state = STATE_RUNNABLE},
                                                   {5 * MS, PHASE_HELD}};
    static const char *const functions[] = {POLL, "[no stack]", "parse", "lock", "lock", "scan"};
    const struct request *request = explained(&server, number);
    assert_int_equal(server.rows.count, 1);
    assert_int_equal(request->parts.count, 6);
    for (size_t i = 0; i < 6; i++) {
        const struct request_part *part = &request->parts.items[i];
        assert_int_equal(part->length, expected[i].length);
        assert_int_equal(part->phase, expected[i].phase);
        assert_int_equal(part->state, expected[i].state);
        assert_string_equal(function_of(&server, part), functions[i]);
        assert_false(part->is_imputed);
    }
    thread_id waker = catalog_waker(server.kept, request->parts.items[3].waker)->thread;
    assert_int_equal(catalog_thread(server.kept, waker)->key.number, holder->tid);
    server_free(&server);
}

/* As Redis does. However long the command, and whether or not the others were reported. */
TEST(a_loop_that_reads_many_before_it_replies_queues_them_behind_the_slow_one)
{
    for (unsigned variant = 0; variant < 8; variant++) {
        uint64_t length = variant & 1 ? 20 * SECOND : 20 * MS;
        struct server server;
        server_init(&server, variant);
        struct server_thread *loop = server.threads;
        size_t before = await_request(&server, loop, POLL, 50 * MS);
        uint64_t arrived = server.requests.items[before].timing.arrived;
        run(&server, loop, "get", 10 * US);
        size_t slow = read_request(&server, loop, arrived + 1);
        (variant & 2 ? run : sleep_for)(&server, loop, "slow", length);
        size_t after = read_request(&server, loop, arrived + 2);
        for (size_t i = 0; i < 3; i++) {
            run(&server, loop, "write", 10 * US);
            reply(&server, loop, variant & 4 ? i : 2 - i);
        }
        run(&server, loop, "write", 10 * US);
        size_t late = read_request(&server, loop, arrived + length / 2);
        run(&server, loop, "get", 10 * US);
        reply(&server, loop, late);
        record(&server);
        uint64_t tolerance = length / 100;
        assert_near(time_in(&server, explained(&server, slow), PHASE_HELD, "slow"), length,
                    tolerance);
        for (size_t other = before; other <= late; other++) {
            const struct request *request = explained(&server, other);
            if (other == slow)
                continue;
            assert_near(time_in(&server, request, PHASE_QUEUED, "slow"),
                        other <= after ? length : length / 2, tolerance);
            assert_in_range(time_in(&server, request, PHASE_HELD, NULL), 1, 20 * US);
        }
        assert_int_equal(server.rows.items[0].readers.items[0].overlapped, 2);
        server_free(&server);
    }
}

/* As Node does for a timer, or nginx for an upstream. */
TEST(a_loop_does_not_charge_a_suspended_request_with_the_work_of_others)
{
    for (int others_are_reported = 0; others_are_reported <= 1; others_are_reported++) {
        struct server server;
        server_init(&server, 2);
        struct server_thread *loop = server.threads;
        size_t number = await_request(&server, loop, POLL, 50 * MS);
        run(&server, loop, "begin", 2 * MS);
        for (int i = 0; i < 5; i++) {
            size_t other = serve(&server, loop, 2 * MS, "other", 4 * MS);
            server.requests.items[other].is_unreported = !others_are_reported;
        }
        sleep_for(&server, loop, POLL, 3 * MS);
        run(&server, loop, "finish", 2 * MS);
        reply(&server, loop, number);
        record(&server);
        const struct request *request = explained(&server, number);
        assert_int_equal(time_in(&server, request, PHASE_HELD, "other"), 0);
        assert_int_equal(time_in(&server, request, PHASE_QUEUED, NULL), 10 * US);
        assert_int_equal(time_in(&server, request, PHASE_HELD, "begin"),
                         others_are_reported ? 2 * MS : 0);
        assert_int_equal(time_in(&server, request, PHASE_HELD, POLL), 3 * MS);
        assert_int_equal(time_in(&server, request, PHASE_HELD, "finish"), 2 * MS);
        assert_near(time_in(&server, request, PHASE_IN_PROCESS, NULL), 31 * MS, 2 * MS);
        server_free(&server);
    }
}

TEST(a_pools_queue_counts_as_behind_what_the_worker_was_doing)
{
    struct server server;
    server_init(&server, 3);
    struct server_thread *dispatcher = server.threads, *worker = dispatcher + 1;
    size_t first = await_request(&server, dispatcher, POLL, 50 * MS);
    run(&server, dispatcher, "route", 2 * MS);
    wait_until(&server, worker, "take", dispatcher->now, 0, dispatcher);
    sleep_for(&server, worker, "database", 30 * MS);
    reply(&server, worker, first);
    size_t second = await_request(&server, dispatcher, POLL, 10 * MS);
    run(&server, dispatcher, "route", 2 * MS);
    sleep_for(&server, dispatcher, POLL, SECOND);
    run(&server, worker, "render", 5 * MS);
    reply(&server, worker, second);
    record(&server);
    const struct request *request = explained(&server, first);
    assert_int_equal(time_in(&server, request, PHASE_HELD, "route"), 2 * MS);
    assert_int_equal(time_in(&server, request, PHASE_HELD, "database"), 30 * MS);
    request = explained(&server, second);
    assert_int_equal(time_in(&server, request, PHASE_HELD, "route"), 2 * MS);
    assert_int_equal(time_in(&server, request, PHASE_QUEUED, "database"), 18 * MS - 10 * US);
    assert_int_equal(time_in(&server, request, PHASE_HELD, "render"), 5 * MS);
    server_free(&server);
}

/* As in gunicorn's and Java's pools, where the worker does the reading. */
TEST(an_idle_worker_leads_to_the_thread_that_was_late_to_wake_it)
{
    struct server server;
    server_init(&server, 4);
    struct server_thread *dispatcher = server.threads, *worker = dispatcher + 1, *hog = worker + 1;
    sleep_for(&server, hog, "take", 50 * MS);
    run(&server, hog, "compute", 30 * MS);
    wait_until(&server, dispatcher, "interpreter_lock", hog->now, 0, hog);
    run(&server, dispatcher, "submit", 2 * MS);
    wait_until(&server, worker, "take", dispatcher->now, 0, dispatcher);
    size_t number = read_request(&server, worker, ORIGIN + 60 * MS);
    run(&server, worker, "handle", 2 * MS);
    reply(&server, worker, number);
    record(&server);
    const struct request *request = explained(&server, number);
    assert_int_equal(time_in(&server, request, PHASE_QUEUED, "compute"), 20 * MS);
    assert_int_equal(time_in(&server, request, PHASE_QUEUED, "submit"), 2 * MS);
    server_free(&server);
}

/* As Node does for files and hashes. */
TEST(a_loop_that_waits_for_its_pool_leads_to_the_pools_work)
{
    struct server server;
    server_init(&server, 5);
    struct server_thread *loop = server.threads, *pool = loop + 1;
    size_t first = await_request(&server, loop, POLL, 50 * MS);
    run(&server, loop, "submit", 2 * MS);
    wait_until(&server, pool, "take", loop->now, 0, loop);
    size_t second = await_request(&server, loop, POLL, 5 * MS);
    for (size_t number = first; number <= second; number++) {
        run(&server, pool, number == first ? "hash" : "zip", 20 * MS);
        wait_until(&server, loop, POLL, pool->now, 0, pool);
        run(&server, loop, "write", 100 * US);
        reply(&server, loop, number);
    }
    record(&server);
    assert_int_equal(time_in(&server, explained(&server, first), PHASE_HELD, "hash"), 20 * MS);
    const struct request *request = explained(&server, second);
    assert_near(time_in(&server, request, PHASE_QUEUED, "hash"), 15 * MS, 10 * US);
    assert_int_equal(time_in(&server, request, PHASE_HELD, "zip"), 20 * MS);
    server_free(&server);
}

/* As a goroutine that sleeps does. */
TEST(a_request_that_moves_between_threads_is_in_process_meanwhile)
{
    struct server server;
    server_init(&server, 6);
    struct server_thread *one = server.threads, *other = one + 1;
    size_t number = await_request(&server, one, POLL, 50 * MS);
    run(&server, one, "begin", 2 * MS);
    wait_until(&server, other, "futex", one->now + 20 * MS, 0, NULL);
    sleep_for(&server, one, "futex", 40 * MS);
    run(&server, other, "finish", 2 * MS);
    reply(&server, other, number);
    record(&server);
    const struct request *request = explained(&server, number);
    assert_int_equal(time_in(&server, request, PHASE_HELD, "begin"), 2 * MS);
    assert_int_equal(time_in(&server, request, PHASE_IN_PROCESS, NULL), 20 * MS);
    assert_int_equal(time_in(&server, request, PHASE_HELD, "finish"), 2 * MS);
    server_free(&server);
}

static double typical_share(const struct server *server, const char *function)
{
    double sum = 0, all = 0;
    ARRAY_FOR_EACH (row, &server->rows) {
        ARRAY_FOR_EACH (request, &row->requests) {
            double weight = request->latency < MS ? (double)request->time : 0;
            all += weight;
            sum += weight * (double)time_in(server, request, PHASE_HELD, function) /
                   (double)request->latency;
        }
    }
    return sum / all;
}

TEST(brief_requests_have_the_right_stacks_on_average)
{
    struct server server;
    server_init(&server, 7);
    struct server_thread *thread = server.threads;
    for (int i = 0; i < 60000; i++) {
        run(&server, thread, "housekeeping", 100 * US);
        size_t number = await_request(&server, thread, "idle", random_below(&server.seed, MS));
        run(&server, thread, "parse", 20 * US);
        sleep_for(&server, thread, "cache", 30 * US);
        run(&server, thread, "render", 40 * US);
        for (int step = 0; i % 100 == 0 && step < 100; step++) {
            run(&server, thread, "rare", 100 * US);
            sleep_for(&server, thread, "rare", 100 * US);
        }
        if (i % 100 == 50) {
            run(&server, thread, "rare", 60 * US);
            wait_until(&server, thread, "rare", thread->now + 20 * MS, 10 * US, NULL);
        }
        reply(&server, thread, number);
    }
    record(&server);
    assert_float_equal(typical_share(&server, "parse"), 0.2, 0.04);
    assert_float_equal(typical_share(&server, "cache"), 0.3, 0.02);
    assert_float_equal(typical_share(&server, "render"), 0.4, 0.04);
    assert_true(typical_share(&server, "rare") == 0);
    assert_true(typical_share(&server, "idle") == 0);
    assert_true(typical_share(&server, "housekeeping") == 0);
    server_free(&server);
}

static void check_history_is_small(struct server *server)
{
    const struct history *history =
        history_find(request_log_histories(server->ledger), FIRST_TID, ORIGIN);
    assert_true(!history || history->observations.count < 4500);
}

TEST(a_long_request_keeps_its_stages_in_bounded_memory)
{
    struct server server;
    server_init(&server, 8);
    server.after_flush = check_history_is_small;
    struct server_thread *thread = server.threads;
    size_t number = await_request(&server, thread, POLL, 50 * MS);
    sleep_for(&server, thread, "lock", 2 * SECOND);
    for (int i = 0; i < 40000; i++) {
        run(&server, thread, i < 20000 ? "load" : "store", 100 * US);
        sleep_for(&server, thread, i < 20000 ? "fetch" : "commit", 300 * US);
    }
    run(&server, thread, "sort", 2 * SECOND);
    reply(&server, thread, number);
    record(&server);
    const struct request *request = explained(&server, number);
    static const char *const functions[] = {"lock", "load", "fetch", "store", "commit", "sort"};
    static const uint64_t seconds[] = {2, 2, 6, 2, 6, 2};
    for (size_t i = 0; i < 6; i++)
        assert_near(time_in(&server, request, PHASE_HELD, functions[i]), seconds[i] * SECOND,
                    i ? 400 * MS : 0);
    server_free(&server);
}

static void check_calls_fit(struct server *server)
{
    const struct history *history =
        history_find(request_log_histories(server->ledger), FIRST_TID, ORIGIN);
    assert_true(history->calls.count * sizeof(struct socket_call) < 9 * MIB);
}

TEST(a_flood_of_requests_coarsens_the_history_but_spares_long_waits)
{
    struct server server;
    server_init(&server, 11);
    server.after_flush = check_calls_fit;
    size_t slow = 0;
    for (int i = 0; i < 150000; i++) {
        serve(&server, server.threads, US, "work", 4 * US);
        if (i != 75000)
            continue;
        slow = await_request(&server, server.threads, POLL, US);
        sleep_for(&server, server.threads, "lock", 20 * MS);
        reply(&server, server.threads, slow);
    }
    record(&server);
    assert_int_equal(time_in(&server, explained(&server, slow), PHASE_HELD, "lock"), 20 * MS);
    server_free(&server);
}

TEST(a_thread_that_has_ended_or_been_renamed_keeps_its_request)
{
    struct server server;
    server_init(&server, 9);
    struct server_thread *brief = server.threads + 1, *renamed = brief + 1;
    size_t first = serve(&server, brief, 200 * MS, "work", 5 * MS);
    brief->exited = brief->now + MS;
    size_t second = serve(&server, renamed, 210 * MS, "work", 5 * MS);
    run(&server, renamed, "rename", 200 * MS);
    ARRAY_PUSH(&server.events,
               {{EVENT_COMM, .tid = renamed->tid, .time = ORIGIN + 300 * MS, .comm.name = "new"}});
    record(&server);
    for (size_t number = first; number <= second; number++) {
        const struct request *request = explained(&server, number);
        const struct thread *thread = catalog_thread(server.kept, request->thread);
        assert_int_equal(thread->key.number, brief->tid + number);
        assert_string_equal(catalog_string(server.kept, thread->name), "server");
        assert_int_equal(time_in(&server, request, PHASE_HELD, "work"), 5 * MS);
    }
    server_free(&server);
}

TEST(many_listeners_share_one_budget)
{
    struct server server;
    server_init(&server, 10);
    for (unsigned i = 0; i < 5000; i++) {
        size_t number = serve(&server, server.threads, US, "work", US << i / 200 % 8);
        server.requests.items[number].listener = i % 200;
    }
    record(&server);
    assert_int_equal(server.rows.count, 200);
    ARRAY_FOR_EACH (row, &server.rows) {
        assert_int_equal(row->requests.count, 2);
        assert_int_equal(row->requests.items[0].latency, row->latencies.max);
    }
    server_free(&server);
}

static void take_random_step(struct server *server, number_list *open)
{
    static const char *const functions[] = {POLL, "a", "b", "c", "d", "e", "f", "g"};
    uint64_t *seed = &server->seed;
    struct server_thread *thread = server->threads;
    for (size_t i = 1; i < 4; i++)
        thread = server->threads[i].now < thread->now ? &server->threads[i] : thread;
    uint64_t length = 1 + random_below(seed, US << random_below(seed, 18));
    const char *function = functions[random_below(seed, 8)];
    uint64_t step = random_below(seed, 4);
    if (step == 0) {
        wait_until(server, thread, function, thread->now + length, random_below(seed, 50 * US),
                   &server->threads[random_below(seed, 4)]);
    } else if (step == 1) {
        size_t number = read_request(server, thread, greater(thread->now - length, ORIGIN));
        struct scripted_request *request = &server->requests.items[number];
        request->timing.weight += (uint32_t)random_below(seed, 3);
        request->is_unreported = !random_below(seed, 10);
        if (!random_below(seed, 10))
            request->timing.at_read = (struct thread_times){0};
        ARRAY_PUSH(open, (uint32_t)number);
    } else if (step == 2 && open->count) {
        uint32_t *number = &open->items[random_below(seed, open->count)];
        reply(server, thread, *number);
        *number = open->items[--open->count];
    }
    run(server, thread, function, 1 + length / 16);
}

TEST(whatever_threads_do_counts_and_times_add_up)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct server server;
        server_init(&server, seed);
        number_list open = {0};
        for (int step = 0; step < 5000; step++)
            take_random_step(&server, &open);
        ARRAY_FOR_EACH (number, &open)
            server.requests.items[*number].is_unreported = true;
        uint64_t count = 0;
        ARRAY_FOR_EACH (request, &server.requests)
            count += request->is_unreported ? 0 : request->timing.weight;
        record(&server);
        ARRAY_FOR_EACH (row, &server.rows)
            count -= row->latencies.count;
        assert_int_equal(count, 0);
        ARRAY_FREE(&open);
        server_free(&server);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_for_a_connection_has_its_parts_in_order_with_their_wakers),
        cmocka_unit_test(a_loop_that_reads_many_before_it_replies_queues_them_behind_the_slow_one),
        cmocka_unit_test(a_loop_does_not_charge_a_suspended_request_with_the_work_of_others),
        cmocka_unit_test(a_pools_queue_counts_as_behind_what_the_worker_was_doing),
        cmocka_unit_test(an_idle_worker_leads_to_the_thread_that_was_late_to_wake_it),
        cmocka_unit_test(a_loop_that_waits_for_its_pool_leads_to_the_pools_work),
        cmocka_unit_test(a_request_that_moves_between_threads_is_in_process_meanwhile),
        cmocka_unit_test(brief_requests_have_the_right_stacks_on_average),
        cmocka_unit_test(a_long_request_keeps_its_stages_in_bounded_memory),
        cmocka_unit_test(a_flood_of_requests_coarsens_the_history_but_spares_long_waits),
        cmocka_unit_test(a_thread_that_has_ended_or_been_renamed_keeps_its_request),
        cmocka_unit_test(many_listeners_share_one_budget),
        cmocka_unit_test(whatever_threads_do_counts_and_times_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
