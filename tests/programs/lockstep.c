/* Two call sites that alternate 50 µs and 150 µs waits: sampling every Nth wait sees only one. */
#include "truth.h"

#include <stdlib.h>
#include <sys/prctl.h>

/* argv[2] stretches both, for a CPU so slow that it cannot switch in 50 µs. */
static int64_t unit = 50 * MICROSECOND;

OWN_FRAME static void short_wait(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(unit);
}

OWN_FRAME static void long_wait(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(3 * unit);
}

int main(int argc, char **argv)
{
    if (argc > 2)
        unit *= strtol(argv[2], NULL, 10);
    /* The default slack would add 50 µs to each. */
    require(prctl(PR_SET_TIMERSLACK, 1) == 0, "prctl");
    for (int64_t end = process_begin(argc, argv); now() < end;) {
        short_wait();
        long_wait();
    }
    return process_end();
}
