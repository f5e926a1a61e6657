/* 100 waits of just over 1 ms, each at a depth of its own, so that no stack can stand for two. */
#include "truth.h"

#define WAITS 100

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
        descend(depth);
        spin_for(3 * MILLISECOND);
    }
    return process_end();
}
