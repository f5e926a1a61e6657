/* Does nothing but sleep for 2 s. */
#include "truth.h"

OWN_FRAME static void long_sleep(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(2000 * MILLISECOND);
}

int main(int argc, char **argv)
{
    process_begin(argc, argv);
    long_sleep();
    return process_end();
}
