/*
 * Mostly sleeps, until its standard input closes. At each turn it also starts argv[1] brief
 * threads, whose random names make a recording grow. A signal or a stop makes it fail.
 */
#include "truth.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

OWN_FRAME static void work(void)
{
    TIME_THIS_FUNCTION;
    spin_for(300 * MICROSECOND);
}

OWN_FRAME static int nap(void)
{
    TIME_THIS_FUNCTION;
    int ready = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 25);
    require(ready >= 0, "poll");
    return !ready;
}

static void *take_random_name(void *unused)
{
    char name[32];
    snprintf(name, sizeof name, "%lx%lx", random(), random());
    prctl(PR_SET_NAME, name);
    return unused;
}

static void give_up(int signal)
{
    _exit(128 + signal);
}

int main(int argc, char **argv)
{
    long threads = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    process_begin(argc, argv);
    signal(SIGCONT, give_up);
    announce_ready();
    while (nap()) {
        work();
        for (long i = 0; i < threads; i++) {
            pthread_t thread;
            require(!pthread_create(&thread, NULL, take_random_name, NULL), "pthread_create");
            pthread_join(thread, NULL);
        }
    }
    return process_end();
}
