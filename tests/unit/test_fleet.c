/* Stores' addresses, and which host is the odd one out. */
#include "analysis/capacity/odd_hosts.h"
#include "remote/address.h"
#include "unit.h"

#define SEEDS 200

TEST(addresses_have_their_parts)
{
    static const char *const cases[][3] = {
        {"clickhouse://db/latmap", "http://db:8123", "latmap"},
        {"ClickHouse+HTTPS://ops@db.example/a-b/", "https://db.example:8443", "a-b"},
        {"clickhouse://[::1]:1/x", "http://[::1]:1", "x"},
        {"pyroscope://host", "http://host:4040", ""},
        {"pyroscope+https://me@example.org@host/under/it/", "https://host:443", "/under/it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(address_free) struct address address;
        assert_ok(address_parse(cases[i][0], &address));
        assert_string_equal(address.origin, cases[i][1]);
        assert_string_equal(address.path, cases[i][2]);
    }
}

TEST(wrong_addresses_are_explained)
{
    static const char *const cases[][2] = {
        {"http://db:8123/x", "does not begin as"},
        {"clickhouse://db", "no database"},
        {"clickhouse:///x", "no host"},
        {"clickhouse://[::1", "no host"},
        {"clickhouse://db:0/x", "port"},
        {"clickhouse://db:65536/x", "port"},
        {"clickhouse://db/x`y", "only letters"},
        {"clickhouse://u:p/w@db/x", "no password"},
        {"pyroscope://a b", "character"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(address_free) struct address address;
        CLEANUP(error_cleanup) struct error *error = address_parse(cases[i][0], &address);
        assert_true(error && strstr(error->message, cases[i][1]));
    }
}

/* Within 15% of `mean`. */
static uint64_t about(uint64_t *seed, uint64_t mean)
{
    return mean / 100 * (85 + random_below(seed, 31));
}

static void add_hosts(struct recording *fleet, const char *service, size_t count, uint64_t cost,
                      uint64_t *seed)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t requests = about(seed, 100000),
                 running = requests * about(seed, cost) / 2 + requests * cost / 2;
        ARRAY_PUSH(&fleet->hosts,
                   {string_format("%zu", i), string_copy(service), HOUR, running, running / 10,
                    about(seed, 100 * SECOND), requests, about(seed, 20 * MILLISECOND)});
    }
}

TEST(hosts_that_are_alike_have_no_odd_one)
{
    for (uint64_t round = 0, seed = 1; round < SEEDS; round++) {
        CLEANUP(recording_free) struct recording fleet = {0};
        add_hosts(&fleet, "cache", 3 + random_below(&seed, 100), MILLISECOND / 10, &seed);
        add_hosts(&fleet, "shop", 1 + random_below(&seed, 3), 10 * MILLISECOND, &seed);
        odd_hosts odd = odd_hosts_find(&fleet);
        assert_int_equal(odd.count, 0);
    }
}

TEST(a_host_that_is_four_times_worse_is_named)
{
    for (uint64_t round = 0, seed = 2; round < SEEDS; round++) {
        CLEANUP(recording_free) struct recording fleet = {0};
        add_hosts(&fleet, "shop", 5 + random_below(&seed, 100), 10 * MILLISECOND, &seed);
        struct host_figures *worse = &fleet.hosts.items[random_below(&seed, fleet.hosts.count)];
        *(round % 2 ? &worse->p99 : &worse->waiting) *= 4;
        odd_hosts odd = odd_hosts_find(&fleet);
        assert_int_equal(odd.count, 1);
        assert_ptr_equal(odd.items->host, worse);
        assert_int_equal(odd.items->measure, round % 2 ? MEASURE_P99 : MEASURE_WAIT_PER_REQUEST);
        ARRAY_FREE(&odd);
    }
}

TEST(of_two_hosts_neither_is_odd)
{
    CLEANUP(recording_free) struct recording fleet = {0};
    add_hosts(&fleet, "shop", 1, MILLISECOND, &(uint64_t){3});
    add_hosts(&fleet, "shop", 1, 100 * MILLISECOND, &(uint64_t){4});
    assert_int_equal(odd_hosts_find(&fleet).count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_have_their_parts),
        cmocka_unit_test(wrong_addresses_are_explained),
        cmocka_unit_test(hosts_that_are_alike_have_no_odd_one),
        cmocka_unit_test(a_host_that_is_four_times_worse_is_named),
        cmocka_unit_test(of_two_hosts_neither_is_odd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
