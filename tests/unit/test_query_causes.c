#include <fnmatch.h>

#include "analysis/causes/causes.h"
#include "analysis/causes/rules.h"
#include "analysis/summary/functions.h"
#include "feed.h"

#define EPOLL "|WaitEventSetWait|epoll_wait"
#define BACKEND "main|PostmasterMain|[postgres+0x10]|PostgresMain|"
#define FUTEX "|k:do_syscall_64|k:do_futex|k:futex_wait"

/* `expected` is "cause/kind/label/site". */
static void assert_verdict(const char *rules, enum state state, const char *frames,
                           const char *expected)
{
    CLEANUP(feed_free) struct feed feed = {0};
    buffer_append_text(&feed.selection.rules, rules);
    feed_begin_with(&feed, NULL);
    feed_time(&feed, add_thread(feed.catalog, 1, "one"), state, frames, SECOND);
    const struct profile *profile = feed_finish(&feed);
    struct verdict verdict = profile_verdict(profile, state, profile_stack(profile, 0)->key.path);
    const char *kind = verdict.is_contention ? "contended" : verdict.is_matched ? "wait" : "?";
    AUTO_FREE char *found =
        string_format("%s/%s/%s/%s", cause_name(verdict.cause), verdict.is_idle ? "idle" : kind,
                      profile_text(profile, verdict.label), profile_text(profile, verdict.site));
    assert_string_equal(found, expected);
}

TEST(test_shipped_rules_tell_waits_apart)
{
    static const char *const cases[][2] = {
        {BACKEND "XactLockTableWait|ProcSleep|WaitLatch" EPOLL,
         "lock/contended/row lock/ProcSleep"},
        {BACKEND "heap_fetch|LWLockAcquire|PGSemaphoreLock|sem_wait" FUTEX,
         "lock/contended/lightweight lock/heap_fetch"},
        {BACKEND "pq_getbyte|[postgres+0x20]|secure_read" EPOLL,
         "network/idle/client read/secure_read"},
        {BACKEND "DoCopy|pq_getbyte|secure_read" EPOLL,
         "network/wait/COPY from client/secure_read"},
        {BACKEND "my_extension|WaitLatch" EPOLL, "poll/wait/epoll/my_extension"},
        {"PostmasterMain|select|__restore_rt|AuxiliaryProcessMain|WalWriterMain|WaitLatch" EPOLL,
         "poll/idle/idle daemon/WalWriterMain"},
        {"PostmasterMain|select|__restore_rt|StartBackgroundWorker|work|read", "other/?//work"},
        {"main|PostmasterMain|[postgres+0x30]|select", "poll/idle/idle postmaster/PostmasterMain"},
        {"IOThreadMain|pthread_mutex_lock" FUTEX, "lock/idle/I/O thread/IOThreadMain"},
        {"IOThreadMain|zmalloc|pthread_mutex_lock" FUTEX, "lock/contended/mutex/zmalloc"},
        {"main|aeMain|[redis-server+0x10]|epoll_wait", "poll/idle/event loop/aeMain"},
        {"ngx_process_events_and_timers|epoll_wait",
         "poll/idle/event loop/ngx_process_events_and_timers"},
        {"nap|JVM_Sleep.isra.0|pthread_cond_timedwait" FUTEX, "timer/wait/Thread.sleep/nap"},
        {"nap|JVM_Sleep|os::PlatformEvent::park(long)|pthread_cond_timedwait" FUTEX,
         "timer/wait/Thread.sleep/nap"},
        {"run|ObjectMonitor::enter(JavaThread*)|pthread_cond_wait" FUTEX,
         "lock/contended/synchronized/run"},
        {"runtime.stopm|runtime.notesleep|runtime.futex.abi0" FUTEX,
         "lock/idle/Go scheduler/runtime.stopm"},
        {"take|pthread_cond_wait" FUTEX, "lock/wait/condition variable/take"},
        {"take|pthread_mutex_lock", "lock/contended/mutex/take"},
        {"take|syscall" FUTEX, "lock/wait/futex/take"},
        {"nap|clock_nanosleep|k:hrtimer_nanosleep", "timer/wait/sleep/nap"},
        {"get|read|k:pipe_read", "pipe/wait/pipe read/get"},
        {"get|read|k:anon_pipe_read", "pipe/wait/pipe read/get"},
        {"get|read|do_syscall_64|vfs_read|tcp_recvmsg", "network/wait/receive/get"},
        {"aeMain|epoll_wait|k:asm_exc_page_fault|k:down_read", "page fault/wait/page fault/aeMain"},
        {"main|accept|parse|read", "other/?//parse"},
        {"main|get|read", "other/?//get"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_verdict("", STATE_SLEEPING, cases[i][0], cases[i][1]);
}

TEST(test_the_state_counts)
{
    assert_verdict("", STATE_IO, "load|read|k:new_name", "disk/wait/disk I/O/load");
    assert_verdict("", STATE_STOPPED, "aeMain|epoll_wait", "other/wait/stopped/aeMain");
    assert_verdict("", STATE_RUNNABLE, "aeMain|epoll_wait", "run queue/wait//aeMain");
}

TEST(test_users_rules_come_first_and_in_order)
{
    const char *rules = "\xEF\xBB\xBF# ours\r\n"
                        "Page Fault  wait two words : a; a; b | c*d ; !e  # why\r"
                        "library: Pool::* | Queue#pop\n"
                        "lock idle: Pool::take; pthread_cond_wait";
    assert_verdict(rules, STATE_SLEEPING, "a|x|a|cold", "page fault/wait/two words/cold");
    assert_verdict(rules, STATE_SLEEPING, "a|b|Queue#pop", "other/?//b");
    assert_verdict(rules, STATE_SLEEPING, "a|b|a", "other/?//a");
    assert_verdict(rules, STATE_SLEEPING, "e|a|a|b", "other/?//b");
    assert_verdict(rules, STATE_SLEEPING, "work|Pool::take(int)|pthread_cond_wait",
                   "lock/idle//work");
}

TEST(test_errors_name_the_line_and_the_fault)
{
    static const char *const cases[][2] = {
        {"lock wait a", "a colon before"},
        {"lock wait A::b", "a colon before"},
        {"locks wait: a", "with its cause"},
        {": a", "with its cause"},
        {"lock: a", "wait, work, idle or contended"},
        {"lock wait:", "is missing"},
        {"lock wait: a ||b", "is missing"},
        {"lock wait: !a", "without '!'"},
        {"library: a; b", "only names"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(rules_free) struct rules rules = {0};
        AUTO_FREE char *text = string_format("# one\r\n\r\n%s\r\n", cases[i][0]);
        CLEANUP(error_cleanup) struct error *error = rules_parse(&rules, text, "mine");
        assert_non_null(error);
        assert_non_null(strstr(error->message, "mine:3: "));
        assert_non_null(strstr(error->message, cases[i][1]));
    }
}

TEST(test_patterns_agree_with_fnmatch)
{
    for (uint64_t seed = 1, round = 0; round < 20000; round++) {
        char pattern[8] = {0}, name[8] = {0};
        for (size_t i = random_below(&seed, 7); i--;)
            pattern[i] = "ab*"[random_below(&seed, 3)];
        for (size_t i = random_below(&seed, 8); i--;)
            name[i] = "aab*"[random_below(&seed, 4)];
        assert_int_equal(rule_pattern_matches(pattern, name), !fnmatch(pattern, name, 0));
    }
}

TEST(test_a_function_that_recurses_counts_once)
{
    FEED(feed);
    feed_time(&feed, add_thread(feed.catalog, 1, "one"), STATE_RUNNING, "aeMain|walk|walk", 5);
    feed_time(&feed, add_thread(feed.catalog, 2, "two"), STATE_RUNNING, "aeMain|walk|sum", 3);
    feed_time(&feed, add_thread(feed.catalog, 3, "three"), STATE_SLEEPING, "aeMain|epoll_wait", 9);
    const struct profile *profile = feed_finish(&feed);
    function_ranking functions = rank_functions(profile);
    assert_int_equal(functions.count, 4);
    assert_string_equal(profile_text(profile, functions.items[0].name), "walk");
    assert_int_equal(functions.items[0].own.time[STATE_RUNNING], 5);
    assert_int_equal(functions.items[0].total.time[STATE_RUNNING], 8);
    assert_string_equal(profile_text(profile, functions.items[2].name), "aeMain");
    assert_int_equal(time_sum(functions.items[2].total.time), 17);
    assert_int_equal(functions.items[2].total.idle, 9);
    ARRAY_FREE(&functions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_shipped_rules_tell_waits_apart),
        cmocka_unit_test(test_the_state_counts),
        cmocka_unit_test(test_users_rules_come_first_and_in_order),
        cmocka_unit_test(test_errors_name_the_line_and_the_fault),
        cmocka_unit_test(test_patterns_agree_with_fnmatch),
        cmocka_unit_test(test_a_function_that_recurses_counts_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
