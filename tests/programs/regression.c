/* 60 requests. argv[1] adds a regression: "sleep" 5 ms of it to each, "cpu" 6 ms of parsing. */
#include <string.h>
#include <time.h>

#include "truth.h"

/* By the thread's CPU clock, so that a busy machine does not change the work. */
static inline __attribute__((always_inline)) void compute(int64_t nanoseconds)
{
    for (clock_t end = clock() + nanoseconds / MICROSECOND; clock() < end;)
        for (volatile int turn = 0; turn < 50000; turn++)
            continue;
}

OWN_FRAME static void parse(int64_t nanoseconds)
{
    compute(nanoseconds);
}

OWN_FRAME static void reply(void)
{
    compute(4 * MILLISECOND);
}

OWN_FRAME static void back_off(void)
{
    require(!nanosleep(&(struct timespec){0, 5 * MILLISECOND}, NULL), "nanosleep");
}

int main(int argc, char **argv)
{
    const char *regression = argc > 1 ? argv[1] : "";
    process_begin_since(now());
    for (int request = 0; request < 60; request++) {
        parse((strcmp(regression, "cpu") ? 4 : 10) * MILLISECOND);
        if (!strcmp(regression, "sleep"))
            back_off();
        reply();
    }
    return process_end();
}
