/*
 * Usage: same_pid PID NAME...    Runs a child of each name, one after another, all with that pid.
 * The first sleeps for as long as a file of its name exists, and the others for 200 ms. It takes
 * root, and a pid namespace where nothing else will want the number.
 */
#include "truth.h"

#include <linux/sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

OWN_FRAME static void first_life(const char *name)
{
    TIME_THIS_FUNCTION;
    do
        sleep_for(100 * MILLISECOND);
    while (!access(name, F_OK));
}

OWN_FRAME static void later_life(void)
{
    TIME_THIS_FUNCTION;
    sleep_for(200 * MILLISECOND);
}

static void live(const char *name, int is_first)
{
    prctl(PR_SET_NAME, name);
    process_begin_since(now());
    if (is_first)
        first_life(name);
    else
        later_life();
    _exit(process_end());
}

int main(int argc, char **argv)
{
    require(argc > 2, "usage");
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    for (int i = 2; i < argc; i++) {
        struct clone_args arguments = {
            .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
        long child = syscall(SYS_clone3, &arguments, sizeof arguments);
        require(child >= 0, "clone3");
        if (!child)
            live(argv[i], i == 2);
        int status;
        require(waitpid(pid, &status, 0) == pid && !status, "waitpid");
    }
    return 0;
}
