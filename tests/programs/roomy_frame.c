/* Short waits under a frame that has an array of several pages, which it never touches. */
#include "truth.h"

static int64_t end;

OWN_FRAME static void poll_for_events(void)
{
    char events[20000];
    __asm__ volatile("" : : "r"(events));
    sleep_for(5 * MILLISECOND);
    __asm__ volatile("" : : "r"(events));
}

static void run_loop(void)
{
    while (now() < end)
        poll_for_events();
}

int main(int argc, char **argv)
{
    struct thread thread;
    end = process_begin(argc, argv);
    thread_start(&thread, "loop", run_loop);
    thread_join(&thread);
    return process_end();
}
