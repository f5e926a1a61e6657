/* The sampling budget against simulated machines, and the weights of samples without BPF. */
#include "base/units.h"
#include "collect/overhead/budget.h"
#include "collect/samplers/weights.h"
#include "unit.h"

#define FREQUENCY 997
#define BATCH (500 * MILLISECOND)
#define SEEDS 200

static double total_rate(const struct budget *budget, double busy_cpus)
{
    return busy_cpus * budget->samplers * budget->frequency / budget_slowdown(budget);
}

TEST(the_rate_falls_only_past_the_machines_total_and_comes_back)
{
    for (uint64_t seed = 0, trial = 0; trial < SEEDS; trial++) {
        struct budget budget = {FREQUENCY, 1 + 2 * (double)(trial % 2)};
        budget_begin(&budget, 1, 20 * MICROSECOND);
        for (int step = 0; step < 20; step++) {
            double busy_cpus = 1 + (double)random_below(&seed, step % 2 ? 1024 : 40);
            budget_note_load(&budget, busy_cpus);
            double full_rate = busy_cpus * budget.samplers * FREQUENCY;
            assert_true(total_rate(&budget, busy_cpus) <= MACHINE_SAMPLES_PER_SECOND);
            if (full_rate < 0.8 * MACHINE_SAMPLES_PER_SECOND)
                assert_true(budget_slowdown(&budget) == 1);
            else
                assert_true(total_rate(&budget, busy_cpus) > 0.6 * MACHINE_SAMPLES_PER_SECOND);
        }
    }
}

TEST(a_load_that_wavers_does_not_keep_changing_the_rate)
{
    struct budget budget = {FREQUENCY, 1};
    budget_begin(&budget, 256, 20 * MICROSECOND);
    double slowdown = budget_slowdown(&budget);
    for (uint64_t seed = 0, step = 0; step < SEEDS; step++) {
        budget_note_load(&budget, 230 + (double)random_below(&seed, 40));
        assert_true(budget_slowdown(&budget) == slowdown);
    }
}

TEST(the_cost_settles_under_the_limit_without_giving_up_much)
{
    for (uint64_t seed = 0, trial = 0; trial < SEEDS; trial++) {
        double busy_cpus = 1 + (double)random_below(&seed, 16);
        double sample_cost = (double)((15 + random_below(&seed, 60)) * MICROSECOND);
        struct budget budget = {FREQUENCY, 1, 0.005 + 0.001 * (double)random_below(&seed, 6)};
        budget_begin(&budget, 1, 20 * MICROSECOND);
        double fixed = budget.limit * 0.001 * (double)random_below(&seed, 400), spent = 0;
        int batches = 60;
        for (int batch = 0; batch < batches; batch++) {
            double share = (fixed + total_rate(&budget, 1) * sample_cost / SECOND) *
                           (0.9 + 0.001 * (double)random_below(&seed, 200));
            share += batch ? 0 : 3 * budget.limit; /* symbols load */
            spent += share;
            uint64_t running = (uint64_t)(busy_cpus * BATCH);
            budget_note_cost(&budget, (struct budget_window){BATCH, running,
                                                             (uint64_t)(share * (double)running)});
        }
        assert_in_range(100 * spent / batches / budget.limit, 55, 99);
    }
}

TEST(a_cost_that_no_rate_lowers_leaves_the_clock_running)
{
    struct budget budget = {FREQUENCY, 1, 0.01};
    budget_begin(&budget, 1, 20 * MICROSECOND);
    for (int batch = 0; batch < 100; batch++)
        budget_note_cost(&budget, (struct budget_window){BATCH, BATCH, BATCH / 10});
    assert_float_equal(total_rate(&budget, 1) * 20e-6, 0.1 * budget.limit, 1e-6);
    for (int batch = 0; batch < 30; batch++)
        budget_note_cost(&budget, (struct budget_window){BATCH, 0, 0});
    assert_true(budget_slowdown(&budget) == 1);
}

TEST(a_target_that_seldom_runs_keeps_its_rate_until_it_gets_busy)
{
    struct budget budget = {FREQUENCY, 1, 0.01};
    budget_begin(&budget, 1, 20 * MICROSECOND);
    for (int batch = 0; batch < 200; batch++)
        budget_note_cost(&budget, (struct budget_window){BATCH, BATCH / 100, BATCH / 50});
    assert_true(budget_slowdown(&budget) == 1);
    for (int batch = 0; batch < 4; batch++)
        budget_note_cost(&budget, (struct budget_window){BATCH, BATCH, BATCH / 50});
    assert_true(total_rate(&budget, 1) * 20e-6 < 0.6 * budget.limit);
}

TEST(weights_add_up_to_the_time_whether_or_not_the_period_can_change)
{
    for (uint64_t seed = 0, trial = 0; trial < SEEDS; trial++) {
        struct planned_event clock = {.scope = trial % 2 ? SCOPE_THREAD : SCOPE_CPU,
                                      .full_period = MILLISECOND};
        struct plan plan = {{&clock, 1}};
        CLEANUP(weights_free) struct weights weights = {0};
        uint64_t time = 0, weighed = 0, kept = 0, wanted = 0;
        for (int change = 0; change < 5; change++) {
            uint64_t slowdown = 1 + random_below(&seed, 8);
            weights_slow_down(&weights, time + 1, (double)slowdown);
            uint64_t step = (clock.scope == SCOPE_CPU ? slowdown : 1) * MILLISECOND;
            for (uint64_t end = time + 40 * slowdown * MILLISECOND; time < end;) {
                struct event sample = {EVENT_SAMPLE, .time = time += step,
                                       .sample = {COUNTER_TIME, MILLISECOND}};
                const struct event *result = weights_apply(&weights, &plan, &sample);
                weighed += result ? result->sample.value : 0;
                kept += result != NULL;
            }
            wanted += 40;
        }
        assert_int_equal(weighed, time);
        assert_int_equal(kept, wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_falls_only_past_the_machines_total_and_comes_back),
        cmocka_unit_test(a_load_that_wavers_does_not_keep_changing_the_rate),
        cmocka_unit_test(the_cost_settles_under_the_limit_without_giving_up_much),
        cmocka_unit_test(a_cost_that_no_rate_lowers_leaves_the_clock_running),
        cmocka_unit_test(a_target_that_seldom_runs_keeps_its_rate_until_it_gets_busy),
        cmocka_unit_test(weights_add_up_to_the_time_whether_or_not_the_period_can_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
