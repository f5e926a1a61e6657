/* A child that works, executes this program afresh at new addresses, and works again. */
#include "truth.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

OWN_FRAME static void before_exec(void)
{
    TIME_THIS_FUNCTION;
    spin_for(400 * MILLISECOND);
}

OWN_FRAME static void after_exec(void)
{
    TIME_THIS_FUNCTION;
    spin_for(400 * MILLISECOND);
    sleep_for(400 * MILLISECOND);
}

OWN_FRAME static void await_child(void)
{
    TIME_THIS_FUNCTION;
    require(wait(NULL) > 0, "wait");
}

static void run_child(const char *program)
{
    char started[32];
    int64_t start = now();
    snprintf(started, sizeof started, "%" PRId64, start);
    process_begin_since(start);
    before_exec();
    process_report_functions();
    execl(program, program, "--started", started, NULL);
    require(0, "execl");
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        process_begin_since(strtoll(argv[2], NULL, 10));
        after_exec();
        return process_end();
    }
    process_begin(argc, argv);
    pid_t child = fork();
    require(child >= 0, "fork");
    if (child == 0)
        run_child(argv[0]);
    await_child();
    return process_end();
}
