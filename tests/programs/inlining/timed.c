/* Times its own inlined functions, and prints the milliseconds as JSON. */
#include <stdio.h>
#include <time.h>

#define INLINED static inline __attribute__((always_inline))

static volatile unsigned sink;

static double now_ms(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

INLINED double burn(double ms)
{
    double start = now_ms(CLOCK_THREAD_CPUTIME_ID), spent = 0;
    while (spent < ms) {
        for (unsigned i = 0; i < 200000; i++)
            sink += i;
        spent = now_ms(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return spent;
}

INLINED double heavy(void)
{
    return burn(200);
}

INLINED double light(void)
{
    return burn(100);
}

INLINED double nap(void)
{
    double start = now_ms(CLOCK_MONOTONIC);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    return now_ms(CLOCK_MONOTONIC) - start;
}

__attribute__((noinline)) static void work(void)
{
    double first = heavy();
    double second = light();
    double third = nap();
    printf("{\"heavy\": %f, \"light\": %f, \"nap\": %f}\n", first, second, third);
}

int main(void)
{
    work();
    return 0;
}
