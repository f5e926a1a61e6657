/* 300 µs sleeps between different 2 ms functions. Logs when each phase began and ended. */
#include "truth.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 40
#define PHASE(name, action, length)                                                                \
    OWN_FRAME static void name(void)                                                               \
    {                                                                                              \
        int64_t start = now();                                                                     \
        action(length);                                                                            \
        phases[count++] = (struct phase){#name, start, now()};                                     \
    }

static struct phase {
    const char *name;
    int64_t start, end;
} phases[ROUNDS * 6];
static size_t count;

PHASE(parse, spin_for, 2 * MILLISECOND)
PHASE(plan, spin_for, 2 * MILLISECOND)
PHASE(reply, spin_for, 2 * MILLISECOND)
PHASE(first_nap, sleep_for, 300 * MICROSECOND)
PHASE(second_nap, sleep_for, 300 * MICROSECOND)
PHASE(third_nap, sleep_for, 300 * MICROSECOND)

int main(int argc, char **argv)
{
    void (*const work[])(void) = {parse, plan, reply};
    void (*const naps[])(void) = {first_nap, second_nap, third_nap};
    static char log[ROUNDS * 6 * 64];
    setvbuf(stderr, log, _IOFBF, sizeof(log)); /* or the log would be a storm of switches */
    process_begin(argc, argv);
    while (count < ROUNDS * 6) {
        work[random() % 3]();
        naps[random() % 3]();
    }
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "phase %s %" PRId64 " %" PRId64 "\n", phases[i].name, phases[i].start,
                phases[i].end);
    fflush(stderr);
    return process_end();
}
