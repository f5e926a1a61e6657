/* 100 idle threads and a busy one. */
#include "truth.h"

#define IDLE_THREADS 100

static int64_t end;

OWN_FRAME static void idle(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(end - now());
}

OWN_FRAME static void toil(void)
{
    TIME_THIS_FUNCTION;
    spin_for(end - now());
}

int main(int argc, char **argv)
{
    static struct thread pool[IDLE_THREADS + 1];
    end = process_begin(argc, argv);
    for (int i = 0; i < IDLE_THREADS; i++)
        thread_start(&pool[i], "idle", idle);
    thread_start(&pool[IDLE_THREADS], "busy", toil);
    for (int i = 0; i <= IDLE_THREADS; i++)
        thread_join(&pool[i]);
    return process_end();
}
