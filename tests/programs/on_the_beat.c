/* Threads that wake one after another around each half second, when a recorder ends its batches. */
#include "truth.h"

#include <stdatomic.h>

#define THREADS 40
#define BEAT (500 * MILLISECOND)
#define STAGGER (60 * MICROSECOND)

static int64_t start, end;
static atomic_int places;

OWN_FRAME static void await_beat(int64_t beat)
{
    TIME_THIS_FUNCTION;
    int64_t left = beat - now();
    if (left > 0)
        sleep_for(left);
}

static void keep_time(void)
{
    int64_t offset = places++ * STAGGER - MILLISECOND;
    for (int64_t beat = start + BEAT; beat <= end; beat += BEAT)
        await_beat(beat + offset);
}

int main(int argc, char **argv)
{
    static struct thread threads[THREADS];
    start = now();
    end = process_begin(argc, argv);
    for (int i = 0; i < THREADS; i++)
        thread_start(&threads[i], "drummer", keep_time);
    for (int i = 0; i < THREADS; i++)
        thread_join(&threads[i]);
    return process_end();
}
