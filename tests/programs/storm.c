/* Two threads that switch as fast as a pipe lets them, beside a quiet one. */
#include "truth.h"

#include <unistd.h>

static int there[2], back[2];
static int64_t end;

OWN_FRAME static void ping(void)
{
    TIME_THIS_FUNCTION;
    char byte = 0;
    while (now() < end)
        require(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1, "ping");
    close(there[1]);
}

OWN_FRAME static void pong(void)
{
    TIME_THIS_FUNCTION;
    char byte;
    while (read(there[0], &byte, 1) == 1)
        require(write(back[1], &byte, 1) == 1, "pong");
}

OWN_FRAME static void quiet_work(void)
{
    TIME_THIS_FUNCTION;
    spin_for(30 * MILLISECOND);
}

OWN_FRAME static void quiet_nap(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(70 * MILLISECOND);
}

static void keep_quiet(void)
{
    while (now() < end) {
        quiet_work();
        quiet_nap();
    }
}

int main(int argc, char **argv)
{
    struct thread threads[3];
    end = process_begin(argc, argv);
    require(pipe(there) == 0 && pipe(back) == 0, "pipe");
    thread_start(&threads[0], "quiet", keep_quiet);
    pin_to_one_cpu();
    thread_start(&threads[1], "ping", ping);
    thread_start(&threads[2], "pong", pong);
    for (int i = 0; i < 3; i++)
        thread_join(&threads[i]);
    return process_end();
}
