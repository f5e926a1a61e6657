/* A thread other than the first works for 300 ms, then becomes `sleep 0.5`. */
#include "truth.h"

#include <unistd.h>

static void replace_process(void)
{
    spin_for(300 * MILLISECOND);
    execlp("sleep", "sleep", "0.5", NULL);
}

int main(int argc, char **argv)
{
    struct thread thread;
    process_begin(argc, argv);
    thread_start(&thread, "replacer", replace_process);
    thread_join(&thread);
    return 1;
}
