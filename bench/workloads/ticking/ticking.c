/* Writes a byte after each piece of work, 30 calls deep. Its siblings do the same. */
#include <unistd.h>

/* NOLINTNEXTLINE(misc-no-recursion): the depth is the point */
__attribute__((noinline)) static void descend(volatile unsigned *seed, int depth)
{
    if (depth)
        descend(seed, depth - 1);
    for (int i = 0; !depth && i < 100000; i++)
        *seed = *seed * 31 + 1;
    ++*seed;
}

int main(void)
{
    for (unsigned seed = 1; write(STDOUT_FILENO, ".", 1) == 1;)
        descend(&seed, 30);
    return 1;
}
