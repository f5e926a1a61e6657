#include "truth.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static struct thread main_thread;
static _Thread_local struct thread *current;

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

static double in_ms(int64_t nanoseconds)
{
    return (double)nanoseconds / MILLISECOND;
}

int64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void spin_for(int64_t nanoseconds)
{
    for (int64_t end = now() + nanoseconds; now() < end;)
        for (volatile int turn = 0; turn < 2000; turn++)
            continue;
}

void sleep_for(int64_t nanoseconds)
{
    struct timespec left = {nanoseconds / (1000 * MILLISECOND), nanoseconds % (1000 * MILLISECOND)};
    while (nanosleep(&left, &left) != 0)
        continue;
}

void pin_to_one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
}

struct function_time *function_enter(const char *name)
{
    struct function_time *timer = current->functions;
    while (timer->name && timer->name != name)
        require(++timer < current->functions + MAX_TIMED_FUNCTIONS, "too many timed functions");
    timer->name = name;
    timer->entered = now();
    return timer;
}

void function_leave(struct function_time **timer)
{
    (*timer)->total += now() - (*timer)->entered;
    (*timer)->entered = 0;
}

static void measure_start(struct thread *thread)
{
    current = thread;
    thread->started = now();
    thread->tid = gettid();
    thread->cpu_before_start = read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void measure_end(struct thread *thread)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    thread->sleeps = usage.ru_nvcsw;
    thread->preemptions = usage.ru_nivcsw;
    thread->cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
    thread->ended = now();
}

static void report_functions(const struct thread *thread)
{
    for (int i = 0; i < MAX_TIMED_FUNCTIONS && thread->functions[i].name; i++) {
        const struct function_time *timer = &thread->functions[i];
        int64_t unfinished = timer->entered ? now() - timer->entered : 0;
        dprintf(STDOUT_FILENO,
                "{\"kind\": \"function\", \"tid\": %d, \"name\": \"%s\", \"wall_ms\": %.4f}\n",
                thread->tid, timer->name, in_ms(timer->total + unfinished));
    }
}

static void report_thread(const struct thread *thread, int joined)
{
    report_functions(thread);
    dprintf(STDOUT_FILENO,
            "{\"kind\": \"thread\", \"pid\": %d, \"tid\": %d, \"joined\": %s, "
            "\"least_lifetime_ms\": %.4f, \"most_lifetime_ms\": %.4f, \"cpu_ms\": %.4f, "
            "\"cpu_before_start_ms\": %.4f, \"sleeps\": %ld, \"preemptions\": %ld}\n",
            getpid(), thread->tid, joined ? "true" : "false",
            in_ms(thread->ended - thread->started), in_ms(now() - thread->created),
            in_ms(thread->cpu), in_ms(thread->cpu_before_start), thread->sleeps,
            thread->preemptions);
}

void process_begin_since(int64_t started)
{
    memset(&main_thread, 0, sizeof main_thread);
    measure_start(&main_thread);
    main_thread.created = main_thread.started = started;
}

int64_t process_begin(int argc, char **argv)
{
    process_begin_since(now());
    /* Where Yama is on, this lets a recorder that is not our ancestor read our stacks. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    return now() + (argc > 1 ? strtol(argv[1], NULL, 10) : 1500) * MILLISECOND;
}

void process_report_functions(void)
{
    report_functions(&main_thread);
}

int process_end(void)
{
    measure_end(&main_thread);
    report_thread(&main_thread, 0);
    return 0;
}

void announce_ready(void)
{
    dprintf(STDOUT_FILENO, "{\"kind\": \"ready\"}\n");
}

static void *thread_main(void *argument)
{
    struct thread *thread = argument;
    measure_start(thread);
    prctl(PR_SET_NAME, thread->name);
    thread->body();
    measure_end(thread);
    return NULL;
}

void thread_start(struct thread *thread, const char *name, void (*body)(void))
{
    *thread = (struct thread){.name = name, .body = body, .created = now()};
    require(pthread_create(&thread->handle, NULL, thread_main, thread) == 0, "pthread_create");
}

void thread_join(struct thread *thread)
{
    pthread_join(thread->handle, NULL);
    report_thread(thread, 1);
}

void thread_abandon(struct thread *thread)
{
    clockid_t clock;
    require(pthread_getcpuclockid(thread->handle, &clock) == 0, "pthread_getcpuclockid");
    thread->cpu = read_clock(clock);
    thread->ended = now();
    report_thread(thread, 0);
}
