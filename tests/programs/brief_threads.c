/* Thousands of threads, each gone before the clock's next tick. */
#include "truth.h"

OWN_FRAME static void flicker(void)
{
    TIME_THIS_FUNCTION;
    spin_for(300 * MICROSECOND);
}

int main(int argc, char **argv)
{
    for (int64_t end = process_begin(argc, argv); now() < end;) {
        struct thread thread;
        thread_start(&thread, "flicker", flicker);
        thread_join(&thread);
    }
    return process_end();
}
