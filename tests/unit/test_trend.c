/* How often a trend is found in made-up days, where there is one and where there is none. */
#include <math.h>

#include "analysis/capacity/trend.h"
#include "unit.h"

#define ROUNDS 300
#define MOST_DAYS 60

struct history {
    double slope, noise, weekly, step;
    double persistence; /* of the noise, from one day to the next */
};

static double about_normal(uint64_t *seed)
{
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (double)random_below(seed, 1000) / 999;
    return sum;
}

static struct trend fit(struct history history, size_t count, uint64_t *seed)
{
    struct daily_value values[MOST_DAYS];
    uint32_t first = 20000 + (uint32_t)random_below(seed, 7);
    double noise = 0;
    for (uint32_t i = 0; i < count; i++) {
        noise = history.persistence * noise + history.noise * about_normal(seed);
        values[i] = (struct daily_value){first + i, 10 + history.slope * i + noise +
                                                        history.weekly * ((first + i) % 7) +
                                                        (i > count * 2 / 3 ? history.step : 0)};
    }
    return trend_fit(values, count);
}

static unsigned times_found(struct history history, enum trend_kind kind)
{
    unsigned found = 0;
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        size_t count = TREND_LEAST_DAYS + random_below(&seed, MOST_DAYS - TREND_LEAST_DAYS);
        found += fit(history, count, &seed).kind == kind;
    }
    return found;
}

TEST(scatter_cycles_and_steps_are_no_growth)
{
    assert_int_equal(times_found((struct history){0}, TREND_UNCLEAR), ROUNDS);
    assert_int_equal(times_found((struct history){.weekly = 1}, TREND_UNCLEAR), ROUNDS);
    assert_in_range(times_found((struct history){.noise = 1, .weekly = 1}, TREND_RISING), 0, 4);
    assert_in_range(times_found((struct history){.noise = 1, .persistence = 0.6}, TREND_RISING), 0,
                    9);
    assert_int_equal(
        times_found((struct history){.noise = 0.1, .weekly = 1, .step = 3}, TREND_RISING), 0);
}

TEST(growth_is_found_and_its_range_holds_the_truth)
{
    const struct history growing = {0.2, 0.3, 1};
    assert_in_range(times_found(growing, TREND_RISING), ROUNDS * 9 / 10, ROUNDS);
    assert_int_equal(times_found((struct history){-0.1}, TREND_FALLING), ROUNDS);
    unsigned misses = 0;
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        struct trend trend = fit(growing, 28, &seed);
        misses += !(trend.slope_low < growing.slope && growing.slope < trend.slope_high);
        assert_true(fabs(trend.level - (10 + 6 + 13.5 * growing.slope)) < 0.7);
    }
    assert_in_range(misses, 0, ROUNDS / 50);
}

TEST(too_few_days_have_no_trend)
{
    for (size_t count = 0; count < TREND_LEAST_DAYS; count++)
        assert_int_equal(fit((struct history){1}, count, &(uint64_t){1}).kind, TREND_TOO_SHORT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scatter_cycles_and_steps_are_no_growth),
        cmocka_unit_test(growth_is_found_and_its_range_holds_the_truth),
        cmocka_unit_test(too_few_days_have_no_trend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
