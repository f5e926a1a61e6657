/*
 * A service that marks its own slow requests. Most take 2 ms, but now and then one has to wait for
 * a cache to be reloaded. The service then asks latmap's flight recorder for a snapshot.
 *
 *   gcc -O2 -o slow_requests examples/slow_requests.c
 *   sudo latmap record --snapshot=5s -- ./slow_requests [SECONDS]
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Keeps the steps of a request apart in the graph. */
#define STEP __attribute__((noinline))

#define SLOW_MS 100
#define RELOAD_EVERY 350 /* requests */

/* This is all that a program needs. Without a recorder it does nothing. */
static void ask_for_snapshot(void)
{
    const char *text = getenv("LATMAP_PID");
    long recorder = text ? strtol(text, NULL, 10) : 0;
    if (recorder > 0)
        kill((pid_t)recorder, SIGUSR2);
}

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

STEP static void await_request(void)
{
    if (usleep(8000))
        perror("await_request");
}

STEP static void reload_cache(void)
{
    if (usleep(200000))
        perror("reload_cache");
}

STEP static void handle_request(unsigned number)
{
    if (number % RELOAD_EVERY == 0)
        reload_cache();
    for (double end = now_ms() + 2; now_ms() < end;)
        continue;
}

int main(int argc, char **argv)
{
    double end = now_ms() + 1e3 * (argc > 1 ? strtod(argv[1], NULL) : 10);
    for (unsigned number = 1; now_ms() < end; number++) {
        await_request();
        double start = now_ms();
        handle_request(number);
        double took = now_ms() - start;
        if (took > SLOW_MS) {
            printf("request %u took %.0f ms\n", number, took);
            ask_for_snapshot();
        }
    }
    return 0;
}
