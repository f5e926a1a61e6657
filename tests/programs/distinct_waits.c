/* 100 waits of just over 1 ms, each at a depth of its own, so that no stack can stand for two. */
#include "truth.h"

#define WAITS 100
#define TRIES 5
#define LONGEST_CLEAN_WAIT (1150 * MICROSECOND)

OWN_FRAME static void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        sleep_for(1050 * MICROSECOND);
    __asm__ volatile(""); /* no tail call */
}

int main(int argc, char **argv)
{
    process_begin(argc, argv);
    for (int depth = 1; depth <= WAITS; depth++) {
        /* A thread that is held up on its way to sleep is left with less than 1 ms of it. */
        for (int64_t tries = 0, took = INT64_MAX; tries < TRIES && took > LONGEST_CLEAN_WAIT;
             tries++) {
            int64_t start = now();
            descend(depth);
            took = now() - start;
            spin_for(3 * MILLISECOND);
        }
    }
    return process_end();
}
