/* 200 threads with far more waits of over 1 ms than there is a budget of stacks for. */
#include "truth.h"

#define THREADS 200

static int64_t end;

OWN_FRAME static void fidget(void)
{
    TIME_THIS_FUNCTION;
    while (now() < end)
        sleep_for(5 * MILLISECOND);
}

int main(int argc, char **argv)
{
    static struct thread threads[THREADS];
    end = process_begin(argc, argv);
    for (int i = 0; i < THREADS; i++)
        thread_start(&threads[i], "restless", fidget);
    for (int i = 0; i < THREADS; i++)
        thread_join(&threads[i]);
    return process_end();
}
