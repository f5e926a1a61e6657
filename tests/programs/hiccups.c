/* An event loop of brief requests, with one 300 ms wait and one 150 ms busy stretch among them. */
#include "truth.h"

#include <poll.h>

OWN_FRAME static void quick_request(void)
{
    spin_for(200 * MICROSECOND);
    __asm__ volatile("");
}

OWN_FRAME static void ask_slow_backend(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(300 * MILLISECOND);
}

OWN_FRAME static void rebuild_index(void)
{
    TIME_THIS_FUNCTION;
    spin_for(150 * MILLISECOND);
}

static void serve_until(int64_t end)
{
    for (int request = 0; now() < end; request++) {
        quick_request();
        poll(NULL, 0, 1 + request % 7);
    }
}

int main(int argc, char **argv)
{
    int64_t end = process_begin(argc, argv), length = end - now();
    serve_until(end - length * 2 / 3);
    ask_slow_backend();
    serve_until(end - length / 3);
    rebuild_index();
    serve_until(end);
    return process_end();
}
