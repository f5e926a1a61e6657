#include <unistd.h>

#include "collect/host/procfs.h"
#include "symbol/capture.h"
#include "symbol/elf/expression.h"
#include "symbol/process/mapped_file.h"
#include "symbol/process/module_cache.h"
#include "symbol/unwind_cache.h"
#include "unit.h"

struct subject {
    struct catalog *catalog;
    struct recording recording;
    struct module_cache modules;
    struct address_space *space;
    struct site_frames names;
    struct unwind_cache cache;
    uint64_t layout;
};

static struct capture captured;

static __attribute__((noinline)) void leaf(void)
{
    capture_here(&captured);
    __asm__ volatile("");
}

static void add_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
    struct subject *subject = context;
    if (mapping_has_file(mapping))
        address_space_map(&subject->space, &(struct region){{mapping->start, mapping->end},
                                                            mapping->file_offset,
                                                            .module = module_cache_get(
                                                                &subject->modules, pid, mapping)});
}

static void subject_open(struct subject *subject, const char *library, const char *function)
{
    void (*through)(void (*)(void)) = (void (*)(void (*)(void)))fixture_function(library, function);
    assert_non_null(through);
    through(leaf);
    uint32_t pid = (uint32_t)getpid();
    *subject = (struct subject){catalog_new(), .modules.roots = process_roots_new(), .layout = 1};
    subject->names = site_frames_of(subject->catalog, &subject->recording);
    process_roots_add(subject->modules.roots, pid);
    procfs_executable_mappings((struct task){pid, pid}, add_mapping, subject);
}

static void subject_close(struct subject *subject)
{
    unwind_cache_free(&subject->cache);
    site_frames_free(&subject->names);
    address_space_release(subject->space);
    module_cache_free(&subject->modules);
    recording_free(&subject->recording);
    catalog_free(subject->catalog);
}

/* Returns whether the cache had an answer, which must then be the unwinder's. */
static bool check_walk(struct subject *subject, const struct raw_stack *raw)
{
    static frame_id frames[MAX_USER_FRAMES];
    static struct backtrace trace;
    struct code_map map = {subject->space, &subject->modules, (uint32_t)getpid()};
    size_t count = unwind_cache_walk(&subject->cache, &subject->names, &map, subject->layout, raw,
                                     frames, (uint64_t[MAX_USER_FRAMES]){0});
    if (!count)
        return false;
    unwind(&map, raw, &trace);
    assert_true(trace.is_whole);
    assert_int_equal(count, trace.count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(frames[i], site_frame(&subject->names, &trace.sites[i]));
    return true;
}

TEST(whatever_the_stack_holds_an_answer_is_the_unwinders)
{
    const char *libraries[] = {FIXTURES "/plain.so", FIXTURES "/framed.so"};
    for (uint64_t i = 0, seed = 1; i < COUNT_OF(libraries); i++) {
        CLEANUP(subject_close) struct subject subject;
        subject_open(&subject, libraries[i], "through_qsort");
        assert_true(check_walk(&subject, &captured.raw));
        size_t answers = 0, rounds = 3000, words = captured.raw.copy_size / sizeof(uint64_t);
        words = words < 1024 ? words : 1024;
        for (size_t round = 0; round < rounds; round++) {
            static struct capture damaged;
            damaged = captured;
            damaged.raw.copy = damaged.copy;
            for (int changes = 0; changes < 8; changes++)
                memcpy(damaged.copy + sizeof(uint64_t) * random_below(&seed, words),
                       captured.copy + sizeof(uint64_t) * random_below(&seed, words),
                       sizeof(uint64_t));
            if (round % 3 == 0)
                damaged.raw.registers.pc -= random_below(&seed, 200);
            if (round % 7 == 0)
                damaged.raw.copy_size = random_below(&seed, captured.raw.copy_size);
            answers += check_walk(&subject, &damaged.raw);
        }
        assert_in_range(answers, 1, rounds - 1);
    }
}

TEST(a_signal_frame_is_left_to_the_unwinder)
{
    CLEANUP(subject_close) struct subject subject;
    subject_open(&subject, FIXTURES "/plain.so", "through_signal");
    assert_false(check_walk(&subject, &captured.raw));
}

TEST(code_that_was_mapped_over_is_forgotten)
{
    CLEANUP(subject_close) struct subject subject;
    subject_open(&subject, FIXTURES "/plain.so", "through_static");
    assert_true(check_walk(&subject, &captured.raw));
    uint64_t address = captured.raw.registers.pc;
    address_space_map(&subject.space, &(struct region){{address, address + 1}});
    subject.layout++;
    assert_false(check_walk(&subject, &captured.raw));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatever_the_stack_holds_an_answer_is_the_unwinders),
        cmocka_unit_test(a_signal_frame_is_left_to_the_unwinder),
        cmocka_unit_test(code_that_was_mapped_over_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
