/* Arithmetic that never waits. Each step needs the last, so its speed varies little. */
#include "progress.h"

#define STEPS_PER_TURN 10000

int main(int argc, char **argv)
{
    _Atomic uint64_t *turns = progress_open(argc, argv);
    for (uint64_t value = 1;; ++*turns)
        for (int step = 0; step < STEPS_PER_TURN; step++) {
            value = value * value + 1;
            __asm__ volatile("" : "+r"(value));
        }
}
