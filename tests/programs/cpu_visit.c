/*
 * Works at home on CPU 0. Then for each line of its standard input it works and naps on CPU 1. An
 * 's' makes it stay there until that CPU is taken away.
 */
#include "truth.h"

#include <sched.h>
#include <stdio.h>

static void move_to(int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    require(sched_setaffinity(0, sizeof only, &only) == 0, "sched_setaffinity");
}

OWN_FRAME static void work_at_home(void)
{
    TIME_THIS_FUNCTION;
    spin_for(100 * MILLISECOND);
}

OWN_FRAME static void work_away(void)
{
    TIME_THIS_FUNCTION;
    spin_for(300 * MILLISECOND);
}

OWN_FRAME static void nap_away(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(200 * MILLISECOND);
}

OWN_FRAME static void stay_until_evicted(void)
{
    TIME_THIS_FUNCTION;
    move_to(1);
    announce_ready();
    while (sched_getcpu() == 1)
        spin_for(MILLISECOND);
}

OWN_FRAME static void work_after_eviction(void)
{
    TIME_THIS_FUNCTION;
    spin_for(300 * MILLISECOND);
}

int main(int argc, char **argv)
{
    process_begin(argc, argv);
    move_to(0);
    work_at_home();
    announce_ready();
    int call;
    while ((call = getchar()) == '\n') {
        move_to(1);
        work_away();
        nap_away();
        move_to(0);
        announce_ready();
    }
    if (call == 's') {
        stay_until_evicted();
        work_after_eviction();
    }
    return process_end();
}
