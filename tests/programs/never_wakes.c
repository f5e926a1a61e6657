/* A thread that falls asleep and never wakes. */
#include "truth.h"

#include <unistd.h>

OWN_FRAME static void wait_forever(void)
{
    TIME_THIS_FUNCTION;
    pause();
}

int main(int argc, char **argv)
{
    static struct thread thread;
    int64_t end = process_begin(argc, argv);
    thread_start(&thread, "forgotten", wait_forever);
    announce_ready();
    sleep_for(end - now());
    thread_abandon(&thread);
    return process_end();
}
