/* Two call sites that alternate 50 µs and 150 µs waits: sampling every Nth wait sees only one. */
#include "truth.h"

#include <sys/prctl.h>

OWN_FRAME static void short_wait(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(50 * MICROSECOND);
}

OWN_FRAME static void long_wait(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(150 * MICROSECOND);
}

int main(int argc, char **argv)
{
    /* The default slack would add 50 µs to each. */
    require(prctl(PR_SET_TIMERSLACK, 1) == 0, "prctl");
    for (int64_t end = process_begin(argc, argv); now() < end;) {
        short_wait();
        long_wait();
    }
    return process_end();
}
