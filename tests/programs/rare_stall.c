/*
 * A light service with one 200 ms stall, 3.9 s before its end, and an idle thread.
 * Usage: rare_stall MS sleep|signal|spin|crash|hang
 */
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "truth.h"

OWN_FRAME static void await_work(void)
{
    while (pause())
        continue;
}

OWN_FRAME static void serve_until(int64_t end)
{
    while (now() < end) {
        spin_for(100 * MICROSECOND);
        sleep_for(20 * MILLISECOND);
    }
}

OWN_FRAME static void stall(bool spins)
{
    TIME_THIS_FUNCTION;
    (spins ? spin_for : sleep_for)(200 * MILLISECOND);
}

OWN_FRAME static void hang_until(int64_t end)
{
    TIME_THIS_FUNCTION;
    sleep_for(end - now());
}

static void signal_recorder(void)
{
    const char *text = getenv("LATMAP_PID");
    long pid = text ? strtol(text, NULL, 10) : 0;
    require(pid > 0 && !kill((pid_t)pid, SIGUSR2), "LATMAP_PID");
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage");
    const char *mode = argv[2];
    int64_t end = process_begin(argc, argv);
    struct thread idler;
    thread_start(&idler, "idler", await_work);
    serve_until(end - 3900 * MILLISECOND);
    if (!strcmp(mode, "hang"))
        hang_until(end);
    else
        stall(!strcmp(mode, "spin"));
    if (!strcmp(mode, "signal"))
        signal_recorder();
    serve_until(end);
    thread_abandon(&idler);
    process_end();
    if (!strcmp(mode, "crash")) {
        prctl(PR_SET_DUMPABLE, 0);
        raise(SIGSEGV);
    }
    return 0;
}
