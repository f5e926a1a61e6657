/* Works below 2 MB of stack, far more than the kernel will copy. */
#include "truth.h"

OWN_FRAME static void at_the_bottom(void)
{
    TIME_THIS_FUNCTION;
    spin_for(300 * MILLISECOND);
    sleep_for(200 * MILLISECOND);
}

OWN_FRAME static void descend(int levels)
{
    volatile char ballast[512];
    ballast[0] = 0;
    if (levels > 0)
        descend(levels - 1);
    else
        at_the_bottom();
    ballast[1] = ballast[0];
}

int main(int argc, char **argv)
{
    process_begin(argc, argv);
    descend(4000);
    return process_end();
}
