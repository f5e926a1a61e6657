/*
 * A server with a fixed cost per request. The main thread deals requests to the workers through
 * pipes, at RATE a second, or as fast as they are served if that is 0. Prints the requests served
 * and the seconds that it took.
 *
 * Usage: fixed_cost WORKERS ROUNDS RATE MILLISECONDS
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 256,
    BACKLOG = 8
};

static int requests[MAX_WORKERS][2], replies[2];
static long rounds;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *serve(void *pipe_ends)
{
    prctl(PR_SET_NAME, "worker");
    for (char request; read(*(int *)pipe_ends, &request, 1) == 1;) {
        unsigned long hash = 1;
        for (long round = 0; round < rounds; round++) {
            hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
            __asm__ volatile("" : "+r"(hash));
        }
        if (write(replies[1], &request, 1) != 1)
            err(1, "reply");
    }
    return NULL;
}

static void send_request(unsigned char worker)
{
    if (write(requests[worker][1], &worker, 1) != 1)
        err(1, "request");
}

static unsigned char await_reply(void)
{
    unsigned char worker;
    if (read(replies[0], &worker, 1) != 1)
        err(1, "reply");
    return worker;
}

static long drive(long workers, double rate, double start, double end)
{
    long sent = 0, served = 0;
    for (; rate == 0 && sent < workers * BACKLOG; sent++)
        send_request((unsigned char)(sent % workers));
    for (; rate == 0 && now() < end; served++)
        send_request(await_reply());
    for (; rate > 0 && now() < end; served++) {
        send_request((unsigned char)(served % workers));
        await_reply();
        double early = start + (double)(served + 1) / rate - now();
        if (early > 0)
            usleep((useconds_t)(early * 1e6));
    }
    return served;
}

int main(int count, char **words)
{
    long workers = count == 5 ? strtol(words[1], NULL, 10) : 0;
    if (workers < 1 || workers > MAX_WORKERS)
        errx(2, "usage: fixed_cost WORKERS ROUNDS RATE MILLISECONDS");
    rounds = strtol(words[2], NULL, 10);
    if (pipe(replies))
        err(1, "pipe");
    for (long i = 0; i < workers; i++) {
        pthread_t thread;
        if (pipe(requests[i]) || pthread_create(&thread, NULL, serve, requests[i]))
            errx(1, "cannot start a worker");
    }
    double start = now();
    long served =
        drive(workers, strtod(words[3], NULL), start, start + strtod(words[4], NULL) / 1000);
    printf("%ld %f\n", served, now() - start);
    return 0;
}
