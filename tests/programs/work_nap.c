/* 30 ms of work and a 70 ms nap, in turn. */
#include "truth.h"

OWN_FRAME static void work(void)
{
    TIME_THIS_FUNCTION;
    spin_for(30 * MILLISECOND);
}

OWN_FRAME static void nap(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(70 * MILLISECOND);
}

int main(int argc, char **argv)
{
    int64_t end = process_begin(argc, argv);
    announce_ready();
    do {
        work();
        nap();
    } while (now() < end);
    return process_end();
}
