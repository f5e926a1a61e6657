/* 100 µs sleeps, for which switch times alone misjudge CPU time the most. */
#include "truth.h"

OWN_FRAME static void doze(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(100 * MICROSECOND);
}

int main(int argc, char **argv)
{
    int64_t end = process_begin(argc, argv);
    announce_ready();
    while (now() < end)
        doze();
    return process_end();
}
