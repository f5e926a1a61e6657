/* The parser of -e, on a crafted sysfs and tracefs. */
#include <linux/hw_breakpoint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../pipeline/collect/flood_gate.h"
#include "latmap/base/buffer.h"
#include "latmap/collect/event_list.h"
#include "unit.h"

static const char *const tree[][2] = {
    {"pmus/cpu_core/type", "4"},
    {"pmus/cpu_core/cpus", "0-1"},
    {"pmus/cpu_core/format/event", "config:0-7,32-35"},
    {"pmus/cpu_core/format/umask", "config:8-15"},
    {"pmus/cpu_core/format/inv", "config:23"},
    {"pmus/cpu_core/format/ldlat", "config1:0-15"},
    {"pmus/cpu_core/format/broken", "config:9-70"},
    {"pmus/cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {"pmus/cpu_core/events/open", "event=1,umask=?"},
    {"pmus/cpu_core/events/loop", "loop"},
    {"pmus/cpu_atom/type", "10"},
    {"pmus/cpu_atom/cpus", "2"},
    {"pmus/cpu_atom/format/event", "config:0-7"},
    {"pmus/cpu_atom/events/mem-loads", "event=0xd0"},
    {"tracefs/events/sched/sched_switch/id", "301"},
    {"tracefs/events/sched/sched_waking/id", "302"},
    {"tracefs/events/sched/enable", "0"},
    {"tracefs/events/probe/do_wp_page/id", "1700"},
};

static char folder[] = "/tmp/latmap-events-XXXXXX";

static int plant(void **unused __attribute__((unused)))
{
    if (!mkdtemp(folder) || chdir(folder))
        return -1;
    for (size_t i = 0; i < COUNT_OF(tree); i++) {
        for (const char *slash = tree[i][0]; (slash = strchr(slash + 1, '/'));) {
            AUTO_FREE char *parent = strndup(tree[i][0], (size_t)(slash - tree[i][0]));
            mkdir(parent, 0700);
        }
        FILE *file = fopen(tree[i][0], "we");
        if (!file)
            return -1;
        fprintf(file, "%s\n", tree[i][1]);
        fclose(file);
    }
    return 0;
}

static int uproot(void **unused __attribute__((unused)))
{
    for (size_t i = 0; i < COUNT_OF(tree); i++) {
        AUTO_FREE char *path = string_copy(tree[i][0]);
        for (char *slash; !remove(path) && (slash = strrchr(path, '/'));)
            *slash = '\0';
    }
    return rmdir(folder);
}

static struct error *parse(event_list *list, const char *text)
{
    TRY(event_list_parse(list, text, &(struct event_roots){"pmus", "tracefs"}));
    return event_list_name(list, &(event_list){0});
}

static struct perf_event_attr attr_of(const char *text)
{
    CLEANUP(event_list_free) event_list list = {0};
    assert_ok(parse(&list, text));
    return list.items[list.count - 1].attr;
}

TEST(names_become_types_and_configs)
{
    static const struct {
        const char *text;
        uint64_t type, config, config1;
    } cases[] = {
        {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
        {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
        {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
        {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000},
        {"LLC-miss-write", PERF_TYPE_HW_CACHE, 0x10102},
        {"branch-loads", PERF_TYPE_HW_CACHE, 5},
        {"r1a8:u", PERF_TYPE_RAW, 0x1a8},
        {"cpu_atom/r1a8/", 10, 0x1a8},
        {"cpu_atom/cycles/", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
        {"cpu_core/event=0x1c0,umask=2,inv/", 4, 0x1008002c0},
        {"cpu_core/mem-loads,ldlat=30/P", 4, 0x1cd, 30},
        {"cpu_core/open,umask=3/", 4, 0x301},
        {"cpu_core/config=7,config1=8/", 4, 7, 8},
        {"probe:do_wp_page:k", PERF_TYPE_TRACEPOINT, 1700},
        {"mem:0x1000/8:w", PERF_TYPE_BREAKPOINT, 0, 0x1000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct perf_event_attr attr = attr_of(cases[i].text);
        assert_int_equal(attr.type, cases[i].type);
        assert_int_equal(attr.config, cases[i].config);
        assert_int_equal(attr.config1, cases[i].config1);
    }
    assert_int_equal(attr_of("mem:0x1000/8:w:u").bp_type, HW_BREAKPOINT_W);
}

TEST(modifiers_and_rates_reach_the_attr)
{
    struct perf_event_attr attr = attr_of("cycles:upp");
    assert_true(!attr.exclude_user && attr.exclude_kernel && attr.exclude_hv);
    assert_int_equal(attr.precise_ip, 2);
    attr = attr_of("{cycles,instructions:k}:uD");
    assert_true(!attr.exclude_user && !attr.exclude_kernel && attr.exclude_hv && !attr.pinned);
    attr = attr_of("faults/period=100/kI");
    assert_true(attr.exclude_user && attr.exclude_idle && !attr.freq && attr.sample_period == 100);
    attr = attr_of("sched:sched_switch/freq=5/");
    assert_true(attr.freq && attr.sample_freq == 5);
}

TEST(counters_keep_only_what_tells_them_apart)
{
    static const char *const cases[][2] = {
        {"faults:u, cpu_core/cpu-cycles/k", "page-faults cycles"},
        {"cycles:u,cycles:k,cycles", "cycles:u cycles:k cycles"},
        {"mem-loads", "cpu_atom/mem-loads/ cpu_core/mem-loads/"},
        {"cpu_core/event=1,umask=2,period=9/,cs", "event=1,umask=2 context-switches"},
        {"cpu_core/event=1,name=mine/,cs/name='yours'/", "mine yours"},
        {"cs,both{sched:*,faults}:u",
         "context-switches sched:sched_switch +sched:sched_waking +page-faults"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(event_list_free) event_list list = {0};
        CLEANUP(buffer_free) struct buffer names = {0};
        assert_ok(parse(&list, cases[i][0]));
        ARRAY_FOR_EACH (spec, &list)
            buffer_printf(&names, " %s%s", spec->follows_leader ? "+" : "", spec->name);
        assert_string_equal(buffer_text(&names) + 1, cases[i][1]);
    }
}

TEST(an_event_shares_a_counter_with_cpi_only_if_it_counts_the_same)
{
    CLEANUP(event_list_free) event_list pair = {0}, list = {0};
    assert_ok(parse(&pair, "cycles,instructions"));
    assert_ok(event_list_parse(&list, "cycles:u,instructions:p", &(struct event_roots){"pmus"}));
    assert_ok(event_list_name(&list, &pair));
    assert_string_equal(list.items[0].name, "cycles:u");
    assert_string_equal(list.items[1].name, "instructions");
}

TEST(mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"", "an event"},
        {"cylces", "did you mean cycles"},
        {"sched_switch", "did you mean sched:sched_switch"},
        {"mem-load", "did you mean mem-loads"},
        {"cpu/event=1/", "did you mean cpu_atom or cpu_core"},
        {"probe:other", "perf probe"},
        {"iTLB-stores", "no event"},
        {"cpu_core/umsk=1/", "did you mean umask"},
        {"cpu_core/umask=256/", "0xff at most"},
        {"cpu_core/broken=1/", "format"},
        {"cpu_core/open/", "'umask'"},
        {"cpu_core/loop/", "no term"},
        {"cpu_core/event=1", "closing /"},
        {"{cs,{faults}}", "an event"},
        {"{cs,faults", "closing }"},
        {"cycles:z", "modifiers"},
        {"cycles:pppp", "3 times"},
        {"cs/period=0/", "from 1 to"},
        {"cs/name=a b/", "no spaces"},
        {"cs,context-switches", "two events"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(event_list_free) event_list list = {0};
        CLEANUP(error_cleanup) struct error *error = parse(&list, cases[i][0]);
        if (!error || !strstr(error->message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error ? error->message : "accepted");
    }
}

TEST(any_jumble_gives_an_error_or_distinct_names)
{
    static const char *const pieces[] = {
        "cs", "cycles", "cpu_core", "sched", "mem", "*", ",", ",", "/",    "/",     ":",
        ":",  "{",      "}",        "=",     "u",   "1", "r", " ", "name", "event", "mem-loads"};
    uint64_t seed = 7;
    unsigned accepted = 0;
    for (int round = 0; round < 2000; round++) {
        CLEANUP(buffer_free) struct buffer text = {0};
        for (uint64_t left = random_below(&seed, 8); left--;)
            buffer_append_text(&text, pieces[random_below(&seed, COUNT_OF(pieces))]);
        CLEANUP(event_list_free) event_list list = {0};
        CLEANUP(error_cleanup) struct error *error = parse(&list, buffer_text(&text));
        accepted += !error;
        for (size_t i = 0; !error && i < list.count; i++) {
            assert_true(*list.items[i].name && !strchr(list.items[i].name, ' '));
            assert_true(!i || strcmp(list.items[i].name, list.items[0].name) != 0);
        }
    }
    assert_true(accepted > 20);
}

TEST(a_flood_is_held_to_the_rate_after_its_burst)
{
    struct flood_gate gate = {0};
    uint64_t taken = 0, samples = 0;
    for (uint64_t now = 0; now < 100 * SECOND; now += MILLISECOND) {
        samples = flood_gate_charge(&gate, now, samples, FLOOD_RATE_OF_ONE) ? 0 : 1000;
        taken += samples;
    }
    uint64_t allowed = FLOOD_RATE_OF_ONE * (100 + FLOOD_CREDIT / SECOND);
    assert_in_range(taken, allowed - 2000, allowed + 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_become_types_and_configs),
        cmocka_unit_test(modifiers_and_rates_reach_the_attr),
        cmocka_unit_test(counters_keep_only_what_tells_them_apart),
        cmocka_unit_test(an_event_shares_a_counter_with_cpi_only_if_it_counts_the_same),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(any_jumble_gives_an_error_or_distinct_names),
        cmocka_unit_test(a_flood_is_held_to_the_rate_after_its_burst),
    };
    return cmocka_run_group_tests(tests, plant, uproot);
}
