#include "unit.h"

#include "base/bounded_call.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"
#include "base/trie.h"
#include "base/units.h"

struct pair {
    uint32_t key, value;
};

TEST(table_agrees_with_a_plain_array)
{
    uint32_t model[500] = {0};
    CLEANUP(table_free) struct table table = TABLE_OF(struct pair, key);
    uint64_t seed = 1;
    for (uint32_t step = 1; step < 200000; step++) {
        uint32_t key = (uint32_t)random_below(&seed, COUNT_OF(model));
        const struct pair *found = table_find(&table, &key);
        assert_int_equal(found ? found->value : 0, model[key]);
        model[key] = random_below(&seed, 2) ? step : 0;
        if (model[key])
            ((struct pair *)table_insert(&table, &key, NULL))->value = step;
        else
            table_remove(&table, &key);
    }
}

TEST(varints_read_back_and_cut_ones_fail)
{
    uint64_t seed = 2;
    for (int i = 0; i < 10000; i++) {
        uint64_t value = random_next(&seed);
        value >>= random_below(&seed, 64);
        CLEANUP(buffer_free) struct buffer bytes = {0};
        buffer_append_varint(&bytes, value);
        struct cursor whole = cursor_over(bytes.bytes, bytes.size);
        assert_true(cursor_varint(&whole) == value && !whole.failed && !whole.left);
        struct cursor cut = cursor_over(bytes.bytes, bytes.size - 1);
        assert_true(cursor_varint(&cut) == 0 && cut.failed);
    }
}

TEST(cleaning_escapes_controls_and_keeps_letters)
{
    static const char name[] = "a\0\x1b[m\n\xff\xc2\x9b caf\xc3\xa9";
    CLEANUP(buffer_free) struct buffer clean = {0};
    text_append_clean(&clean, name, sizeof(name) - 1);
    assert_string_equal(buffer_text(&clean), "a\\x00\\x1b[m\\x0a\\xff\\xc2\\x9b caf\xc3\xa9");
}

TEST(a_trie_agrees_with_a_table)
{
    CLEANUP(trie_free) struct trie trie = trie_new(sizeof(struct trie_key), UINT32_MAX);
    CLEANUP(table_free) struct table table = SET_OF(struct trie_key);
    table_insert(&table, trie_at(&trie, 0), NULL);
    uint64_t seed = 5;
    for (int i = 0; i < 50000; i++) {
        struct trie_key key = {(uint32_t)random_below(&seed, 1 + random_below(&seed, trie.count)),
                               (uint32_t)random_below(&seed, 3)};
        bool in_trie, in_table;
        uint32_t id = trie_insert(&trie, key.parent, key.label, &in_trie);
        assert_int_equal(id, table_index(&table, table_insert(&table, &key, &in_table)));
        assert_int_equal(in_trie, in_table);
        assert_memory_equal(trie_at(&trie, id), &key, sizeof(key));
    }
    assert_in_range(trie.count, 1000, 49000);
}

TEST(any_bytes_come_out_clean)
{
    uint64_t seed = 3;
    for (int i = 0; i < 20000; i++) {
        uint64_t bytes = random_next(&seed);
        CLEANUP(buffer_free) struct buffer clean = {0};
        text_append_clean(&clean, (const char *)&bytes, sizeof(bytes));
        assert_true(text_is_clean(clean.bytes, clean.size));
    }
}

TEST(durations_and_sizes)
{
    static const char *const refused[] = {"",     "ms",    "-1",  "1e3", "inf",
                                          "0x10", "1.2.3", "5 s", ".",   "99999999999h"};
    uint64_t value;
    assert_true(parse_duration("250ms", &value) && value == 250 * MILLISECOND);
    assert_true(parse_duration("1.5", &value) && value == 1500 * MILLISECOND);
    assert_true(parse_duration("5m", &value) && value == 300 * SECOND);
    assert_true(parse_size("100M", &value) && value == 100 * MIB);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(parse_duration(refused[i], &value));
}

static void spin_until_told(void *argument)
{
    while (!**(_Atomic bool **)argument)
        ;
}

static bool always(void)
{
    return true;
}

TEST(in_a_hurry_a_busy_call_is_left_to_finish_alone)
{
    static _Atomic bool may_end;
    bounded_calls_enable();
    bounded_calls_hurry_when(always);
    AUTO_RELEASE_CALL _Atomic bool **call = bounded_call_new(sizeof(*call), spin_until_told, NULL);
    *call = &may_end;
    assert_false(bounded_call_run(call, (struct resource){RESOURCE_MEMORY_MAP, 1}));
    may_end = true;
    while (bounded_call_state(call) != CALL_DONE)
        ;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_a_plain_array),
        cmocka_unit_test(varints_read_back_and_cut_ones_fail),
        cmocka_unit_test(cleaning_escapes_controls_and_keeps_letters),
        cmocka_unit_test(a_trie_agrees_with_a_table),
        cmocka_unit_test(any_bytes_come_out_clean),
        cmocka_unit_test(durations_and_sizes),
        cmocka_unit_test(in_a_hurry_a_busy_call_is_left_to_finish_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
