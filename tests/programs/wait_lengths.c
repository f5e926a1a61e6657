/* Waits of very different lengths at one site, and a storm at another. It prints their figures. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "truth.h"

#define NAPS 1000
#define ROUND_TRIPS 60000

static int there[2], back[2];

OWN_FRAME static int64_t mixed_nap(int64_t length)
{
    int64_t start = now();
    nanosleep(&(struct timespec){0, length}, NULL);
    return now() - start;
}

OWN_FRAME static void await_echo(void)
{
    char byte;
    require(read(back[0], &byte, 1) == 1, "read");
}

OWN_FRAME static int64_t long_stretch(void)
{
    int64_t start = now();
    spin_for(120 * MILLISECOND);
    return now() - start;
}

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;)
        require(write(back[1], &byte, 1) == 1, "write");
    return unused;
}

static long sleeps_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static long count_echo_waits(void)
{
    pthread_t thread;
    require(!pipe(there) && !pipe(back) && !pthread_create(&thread, NULL, echo, NULL), "setup");
    long before = sleeps_so_far();
    for (int i = 0; i < ROUND_TRIPS; i++) {
        require(write(there[1], "", 1) == 1, "write");
        await_echo();
    }
    return sleeps_so_far() - before;
}

static int64_t nap_length(int index)
{
    if (index == NAPS / 2)
        return 150 * MILLISECOND;
    return index % 40 ? 300 * MICROSECOND : 15 * MILLISECOND;
}

static int compare(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static double in_ms(int64_t nanoseconds)
{
    return (double)nanoseconds / 1e6;
}

int main(void)
{
    int64_t naps[NAPS];
    for (int i = 0; i < NAPS; i++)
        naps[i] = mixed_nap(nap_length(i));
    int64_t stretch = long_stretch();
    sleep_for(MILLISECOND);
    long echoes = count_echo_waits();
    qsort(naps, NAPS, sizeof(*naps), compare);
    printf(
        "{\"naps\": %d, \"p50\": %f, \"p99\": %f, \"max\": %f, \"echoes\": %ld, \"stretch\": %f}\n",
        NAPS, in_ms(naps[NAPS / 2]), in_ms(naps[NAPS * 99 / 100]), in_ms(naps[NAPS - 1]), echoes,
        in_ms(stretch));
    return 0;
}
