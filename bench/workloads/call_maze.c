/*
 * call_maze SECONDS: serves made-up requests, each a walk 10 to 40 calls deep through 256 functions
 * that ends in arithmetic, in libc or in the kernel. Some requests are much commoner than others.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define REQUEST_KINDS 2000
#define STEP_COUNT 256
#define CALLEES 4

typedef uint64_t step(uint64_t route, unsigned depth);
static step *const steps[STEP_COUNT];

static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return value ^ value >> 29;
}

static inline __attribute__((always_inline)) uint64_t compute(uint64_t value, unsigned rounds)
{
    while (rounds--) {
        value = value * value + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

static __attribute__((noinline)) uint64_t finish_request(uint64_t route)
{
    char text[64];
    uint64_t sum = 0;
    for (int i = 0; i < 20; i++)
        if (route % 4 == 0)
            sum += (uint64_t)access(".", R_OK);
        else if (route % 4 == 1)
            sum += (uint64_t)snprintf(text, sizeof(text), "%g", (double)route);
        else
            sum += compute(route, 300);
    return sum;
}

/* The work after the call keeps it from becoming a jump. */
#define DEFINE_STEP(number)                                                                        \
    static uint64_t request_pipeline_step_##number(uint64_t route, unsigned depth)                 \
    {                                                                                              \
        step *next = steps[(scramble(number) >> 8 * (route % CALLEES)) % STEP_COUNT];              \
        return compute(depth ? next(scramble(route), depth - 1) : finish_request(route), 10);      \
    }
#define LIST_STEP(number) request_pipeline_step_##number,

/* clang-format off */
#define SIXTEEN(apply, high)                                                                       \
    apply(high##0) apply(high##1) apply(high##2) apply(high##3) apply(high##4) apply(high##5)      \
    apply(high##6) apply(high##7) apply(high##8) apply(high##9) apply(high##a) apply(high##b)      \
    apply(high##c) apply(high##d) apply(high##e) apply(high##f)
#define EVERY_STEP(apply)                                                                          \
    SIXTEEN(apply, 0x0) SIXTEEN(apply, 0x1) SIXTEEN(apply, 0x2) SIXTEEN(apply, 0x3)                \
    SIXTEEN(apply, 0x4) SIXTEEN(apply, 0x5) SIXTEEN(apply, 0x6) SIXTEEN(apply, 0x7)                \
    SIXTEEN(apply, 0x8) SIXTEEN(apply, 0x9) SIXTEEN(apply, 0xa) SIXTEEN(apply, 0xb)                \
    SIXTEEN(apply, 0xc) SIXTEEN(apply, 0xd) SIXTEEN(apply, 0xe) SIXTEEN(apply, 0xf)
/* clang-format on */

EVERY_STEP(DEFINE_STEP)
static step *const steps[STEP_COUNT] = {EVERY_STEP(LIST_STEP)};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    double end = now() + (argc > 1 ? strtod(argv[1], NULL) : 1);
    for (uint64_t luck = 1; now() < end;) {
        luck = scramble(luck);
        uint64_t route = scramble((luck >> 32) % (1 + luck % REQUEST_KINDS));
        steps[0](route, 10 + (unsigned)(route >> 40) % 31);
    }
    return 0;
}
