/* Never has the same deep stack twice, beside a thread that naps and one that never wakes. */
#include "truth.h"

#include <stdlib.h>
#include <unistd.h>

#define DEPTH 150

static int64_t end;
static volatile int returns; /* counting them rules out tail calls */

static void left(int depth);
static void right(int depth);

static inline __attribute__((always_inline)) void descend(int depth)
{
    if (!depth)
        spin_for(100 * MICROSECOND);
    else if (random() & 1)
        right(depth - 1);
    else
        left(depth - 1);
    returns++;
}

OWN_FRAME static void left(int depth)
{
    descend(depth);
}

OWN_FRAME static void right(int depth)
{
    descend(depth);
}

OWN_FRAME static void wander(void)
{
    TIME_THIS_FUNCTION;
    while (now() < end)
        descend(DEPTH);
}

OWN_FRAME static void nap(void)
{
    TIME_THIS_FUNCTION;
    while (now() < end)
        sleep_for(70 * MILLISECOND);
}

OWN_FRAME static void wait_forever(void)
{
    TIME_THIS_FUNCTION;
    pause();
}

int main(int argc, char **argv)
{
    static struct thread napper, forgotten;
    end = process_begin(argc, argv);
    thread_start(&napper, "napper", nap);
    thread_start(&forgotten, "forgotten", wait_forever);
    announce_ready();
    wander();
    thread_join(&napper);
    thread_abandon(&forgotten);
    return process_end();
}
