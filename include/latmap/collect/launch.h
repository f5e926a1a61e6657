/* A command that is held before its exec, so that it is recorded from its first instruction. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "latmap/base/error.h"

struct launch_options {
    char *const *argv;
    int cpu;                     /* -1 for any */
    bool output_to_stderr;       /* because our own standard output carries data */
    const sigset_t *signal_mask; /* the one that the command starts with */
};

struct launch {
    pid_t pid;   /* 0 if there is none, or once it has been waited for */
    int channel; /* to the held process, or -1 */
    int status;  /* as a shell gives it, once `pid` is 0 */
    int signal;  /* that killed it, or 0 */
};

/* The command finds our pid in LATMAP_PID. */
MUST_CHECK struct error *launch_prepare(const struct launch_options *options,
                                        struct launch *launch);

/* Lets it go. If the exec fails, `status` is 126 or 127. */
MUST_CHECK struct error *launch_release(struct launch *launch, const char *program);

/* Whether it has ended. Does not block. */
bool launch_has_ended(struct launch *launch);

/* Ends one that is still held, without running it. */
void launch_cancel(struct launch *launch);
