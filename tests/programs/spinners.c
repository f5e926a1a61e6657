/* Three spinners on one CPU: each is runnable for two thirds of its time. */
#include "truth.h"

static int64_t end;

OWN_FRAME static void spin(void)
{
    TIME_THIS_FUNCTION;
    spin_for(end - now());
}

int main(int argc, char **argv)
{
    struct thread threads[3];
    end = process_begin(argc, argv);
    pin_to_one_cpu();
    for (int i = 0; i < 3; i++)
        thread_start(&threads[i], "spinner", spin);
    for (int i = 0; i < 3; i++)
        thread_join(&threads[i]);
    return process_end();
}
