#include <math.h>

#include "feed.h"
#include "query/moments.h"
#include "query/signature.h"

TEST(only_the_parameter_list_is_stripped)
{
    static const char *const cases[][2] = {
        {"codec<(kind)0>::decode(int) const", "codec<(kind)0>::decode"},
        {"(anonymous namespace)::f(void (*)(int))", "(anonymous namespace)::f"},
        {"a::operator()(int) const &", "a::operator()"},
        {"a::operator<(a const&)", "a::operator<"},
        {"bool operator< <int>(b<int>, b<int>)", "bool operator< <int>"},
        {"operator new(unsigned long)", "operator new"},
        {"my_operator()", "my_operator"},
        {"f(int)::{lambda(char)#1}::operator()(char) const",
         "f(int)::{lambda(char)#1}::operator()"},
        {"f(int) [clone .isra.0] [clone .cold]", "f [clone .isra.0] [clone .cold]"},
        {"name[abi:cxx11](int)", "name[abi:cxx11]"},
        {"a::operator()"},
        {"(anonymous namespace)::f"},
        {"core::ptr::drop_in_place<(A, B)>"},
        {"net/http.(*conn).serve"},
        {"void java.util.HashMap.put(Object, Object)"},
        {"java.lang.String.<init>(char[])"},
        {"JS:*handler (server.js:10)"},
        {"unbalanced)"},
        {"()"},
        {""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        signature_append_short(&text, cases[i][0]);
        assert_string_equal(buffer_text(&text), cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

TEST(overloads_merge_unless_signatures_are_full)
{
    for (unsigned full = 0; full < 2; full++) {
        FEED(feed);
        feed.selection.full_signatures = full;
        thread_id thread = add_thread(feed.catalog, 1, "t");
        feed_time(&feed, thread, STATE_RUNNING, "main|f(int)", 10);
        feed_time(&feed, thread, STATE_RUNNING, "main|f(char)", 20);
        const struct profile *profile = feed_finish(&feed);
        assert_int_equal(profile->stacks.count, 1 + full);
        assert_int_equal(time_in(profile, full ? "f(int)" : "f"), full ? 10 : 30);
    }
}

TEST(patterns_keep_whole_stacks_and_count_the_rest)
{
    FEED(feed);
    assert_ok(patterns_add(&feed.selection.filter, "^(serve|flush)$"));
    assert_ok(patterns_add(&feed.selection.exclude, "log"));
    thread_id thread = add_thread(feed.catalog, 1, "t");
    feed_time(&feed, thread, STATE_RUNNING, "main|serve|parse", 1);
    feed_time(&feed, thread, STATE_RUNNING, "main|serve|log|write", 20);
    feed_time(&feed, thread, STATE_RUNNING, "main|setup", 300);
    const struct profile *profile = feed_finish(&feed);
    assert_int_equal(time_in(profile, "parse"), 1);
    assert_int_equal(profile->left_out, 320);
}

TEST(threads_are_selected_by_their_last_name)
{
    FEED(feed);
    assert_ok(patterns_add(&feed.selection.comm, "^pool 1 worker"));
    feed_time(&feed, add_thread(feed.catalog, 1, "server"), STATE_RUNNING, "work", 5);
    feed_time(&feed, add_thread(feed.catalog, 2, "server"), STATE_RUNNING, "work", 70);
    feed_flush(&feed);
    add_thread(feed.catalog, 1, "pool 1 worker 2");
    assert_int_equal(time_in(feed_finish(&feed), "work"), 5);
}

TEST(a_time_of_day_is_the_one_in_the_recording)
{
    const uint64_t hour = 3600 * SECOND, midnight = 1699920000 * SECOND;
    struct extent_in_time extent = {midnight + 23 * hour, midnight + 30 * hour, true};
    struct moment moment;
    assert_ok(moment_parse("--from", "02:00Z", &moment));
    assert_ok(moment_settle("--from", extent, &moment));
    assert_int_equal(moment.nanoseconds, midnight + 26 * hour);

    extent.end += 24 * hour;
    assert_ok(moment_parse("--from", "02:00Z", &moment));
    CLEANUP(error_cleanup) struct error *error = moment_settle("--from", extent, &moment);
    assert_non_null(strstr(error->message, "2023-11-15T02:00:00+0000 or 2023-11-16T02:00:00+0000"));
}

TEST(each_length_limit_applies_to_its_own_kind_of_time)
{
    struct selection waits = {.min_wait = 10, .max_wait = 20}, busy = {.min_busy = 10};
    assert_true(selection_keeps_time(&waits, STATE_RUNNING, 1));
    assert_true(selection_keeps_time(&waits, STATE_IO, 10));
    assert_false(selection_keeps_time(&waits, STATE_RUNNABLE, 9));
    assert_false(selection_keeps_time(&waits, STATE_SLEEPING, 21));
    assert_true(selection_keeps_time(&busy, STATE_SLEEPING, 1));
    assert_false(selection_keeps_time(&busy, STATE_RUNNING, 9));
}

static bool parses(const char *text, struct moment *moment)
{
    CLEANUP(error_cleanup) struct error *error = moment_parse("--from", text, moment);
    return !error;
}

TEST(times_of_day_count_from_the_start_of_the_recording)
{
    struct selection selection = {0};
    struct time_range range;
    assert_true(parses("2023-11-14T22:13:21.25Z", &selection.from));
    assert_true(parses("2023-11-14T23:14+01:00", &selection.to));
    assert_ok(selection_range(&selection, &(struct recording){1700000000 * SECOND}, &range));
    assert_int_equal(range.from, 1250 * MILLISECOND);
    assert_int_equal(range.to, 40 * SECOND);
    assert_false(parses("2023-11-14T25:00", &selection.from));
    assert_false(parses("yesterday", &selection.from));
}

TEST(a_time_that_does_not_exist_is_refused)
{
    static const char *const wrong[] = {"2026-02-31",
                                        "2026-02-29T00:00Z",
                                        "2100-02-29",
                                        "2026-04-31T10:00+02:00",
                                        "2026-13-01",
                                        "2026-01-00",
                                        "2026-01-01T25:61",
                                        "2026-01-01T10:00:61Z",
                                        "2026-01-01T10:00:00.",
                                        "2026-01-01T10:00+24:00",
                                        "2026-01-01T10:00+01:60",
                                        "2026-03-29T02:30"};
    static const char *const right[] = {
        "2028-02-29",        "2000-02-29T23:59:59.5-11:30", "2026-03-29T03:00",
        "2026-03-29T02:30Z", "2026-10-25T02:30+02:00",      "2026-07-01"};
    struct moment moment;
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (parses(wrong[i], &moment))
            fail_msg("%s was accepted", wrong[i]);
    for (size_t i = 0; i < COUNT_OF(right); i++)
        if (!parses(right[i], &moment))
            fail_msg("%s was refused", right[i]);
    unsetenv("TZ");
}

TEST(a_pattern_that_could_take_for_ever_is_refused)
{
    static const char *const wrong[][2] = {{"(((a{255}){255}){255})", "too complex"},
                                           {"a++++++++++++++++++++++++++++++", "too complex"},
                                           {"(a*)*\\1b", "back-reference"},
                                           {"[[:alpha:]](a)\\1", "back-reference"},
                                           {"[a", "not a POSIX"},
                                           {"a\\", "not a POSIX"}};
    static const char *const right[] = {"a{255}", "[\\1]", "[]\\1]", "[[:alpha:]\\1]", "\\\\1"};
    CLEANUP(patterns_free) pattern_list patterns = {0};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        CLEANUP(error_cleanup) struct error *error = patterns_add(&patterns, wrong[i][0]);
        assert_true(error && strstr(error->message, wrong[i][1]));
    }
    for (size_t i = 0; i < COUNT_OF(right); i++)
        assert_ok(patterns_add(&patterns, right[i]));
}

TEST(a_ratio_needs_samples_but_a_chosen_one_may_lack_an_event)
{
    const struct ratio cpi = {RATIO_CPI}, chosen = {RATIO_CHOSEN};
    assert_true(ratio_estimate(&cpi, &(struct ratio_counts){{40, 400}, {20, 200}}) == 2);
    assert_true(isnan(ratio_estimate(&cpi, &(struct ratio_counts){{4, 40}, {4, 40}})));
    assert_true(isnan(ratio_estimate(&cpi, &(struct ratio_counts){{0, 0}, {90, 900}})));
    assert_true(ratio_estimate(&chosen, &(struct ratio_counts){{0, 0}, {90, 900}}) == 0);
    assert_true(isinf(ratio_estimate(&chosen, &(struct ratio_counts){{90, 900}, {0, 0}})));
}

TEST(a_chosen_ratio_is_never_cpi)
{
    CLEANUP(catalog_cleanup) struct catalog *catalog = catalog_new();
    catalog_add_counter(catalog, "cycles");
    assert_int_equal(ratio_find(catalog, NULL).kind, RATIO_NONE);
    catalog_add_counter(catalog, "instructions");
    assert_int_equal(ratio_find(catalog, NULL).kind, RATIO_CPI);
    struct ratio ratio = ratio_find(catalog, "cpu/event=1,umask=2/,instructions");
    assert_int_equal(ratio.kind, RATIO_CHOSEN);
    assert_string_equal(catalog_counter_name(catalog, ratio.dividend), "cpu/event=1,umask=2/");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_parameter_list_is_stripped),
        cmocka_unit_test(overloads_merge_unless_signatures_are_full),
        cmocka_unit_test(patterns_keep_whole_stacks_and_count_the_rest),
        cmocka_unit_test(threads_are_selected_by_their_last_name),
        cmocka_unit_test(a_time_of_day_is_the_one_in_the_recording),
        cmocka_unit_test(each_length_limit_applies_to_its_own_kind_of_time),
        cmocka_unit_test(times_of_day_count_from_the_start_of_the_recording),
        cmocka_unit_test(a_time_that_does_not_exist_is_refused),
        cmocka_unit_test(a_pattern_that_could_take_for_ever_is_refused),
        cmocka_unit_test(a_ratio_needs_samples_but_a_chosen_one_may_lack_an_event),
        cmocka_unit_test(a_chosen_ratio_is_never_cpi),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
