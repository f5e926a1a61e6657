/* 200 threads that each wake ten times a second. */
#include "truth.h"

#define THREADS 200

static int64_t end;

OWN_FRAME static void rest(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(100 * MILLISECOND);
}

static void take_turns(void)
{
    while (now() < end) {
        spin_for(100 * MICROSECOND);
        rest();
    }
}

int main(int argc, char **argv)
{
    static struct thread threads[THREADS];
    end = process_begin(argc, argv);
    for (int i = 0; i < THREADS; i++)
        thread_start(&threads[i], "crowd", take_turns);
    announce_ready();
    for (int i = 0; i < THREADS; i++)
        thread_join(&threads[i]);
    return process_end();
}
