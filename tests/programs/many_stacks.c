/* Visits 256 stacks that differ only in the order of two functions: those of even parity. */
#include "truth.h"

#define DEPTH 9

static volatile int returns; /* counting them rules out tail calls */

static void left(unsigned path, int depth);
static void right(unsigned path, int depth);

OWN_FRAME static void arrive(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(5 * MILLISECOND);
}

static inline __attribute__((always_inline)) void follow(unsigned path, int depth)
{
    if (depth == 0)
        arrive();
    else if (path & 1)
        right(path >> 1, depth - 1);
    else
        left(path >> 1, depth - 1);
    returns++;
}

OWN_FRAME static void left(unsigned path, int depth)
{
    follow(path, depth);
}

OWN_FRAME static void right(unsigned path, int depth)
{
    follow(path, depth);
}

int main(int argc, char **argv)
{
    process_begin(argc, argv);
    for (unsigned path = 0; path < 1U << DEPTH; path++)
        if (!__builtin_parity(path))
            follow(path, DEPTH);
    return process_end();
}
