/* A command that is held before its exec, so that it is recorded from its first instruction. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "user.h"

struct launch_options {
    char *const *argv;
    int cpu;                     /* -1 for any */
    bool output_to_stderr;       /* because our own standard output carries data */
    const sigset_t *signal_mask; /* the one that the command starts with */
    const struct user *user;
    bool leaves_terminal; /* to our screen: what would go there goes to /dev/null */
};

struct launch {
    pid_t pid;         /* 0 if there is none, or once it is known to have ended */
    int channel;       /* to the held process, or -1 */
    int status;        /* as a shell gives it, once `pid` is 0 */
    int signal;        /* that killed it, or 0 */
    uint64_t cpu_time; /* with all that it reaped, once it has ended; 0 if a relay reaped it */

    /* Another user's command is the child of a relay, which passes its SIGUSR2 on to us. */
    pid_t relay;
    int relay_socket;     /* or -1 */
    int pidfd;            /* of such a command, or -1 */
    bool has_lost_status; /* the relay was killed */
    bool has_trigger;     /* the caller clears this */
    pid_t trigger_sender;
};

#define NO_LAUNCH ((struct launch){.channel = -1, .relay_socket = -1, .pidfd = -1})

/* The command finds in LATMAP_PID the pid of its parent, which takes SIGUSR2. */
MUST_CHECK struct error *launch_prepare(const struct launch_options *options,
                                        struct launch *launch);

/* Lets it go. If the exec fails, `status` is 126 or 127. */
MUST_CHECK struct error *launch_release(struct launch *launch, const char *program,
                                        const struct user *user);

/* Readable when launch_has_ended has news; -1 if SIGCHLD tells that. */
int launch_descriptor(const struct launch *launch);

/* Whether it has ended. Does not block. Also sets `has_trigger`. */
bool launch_has_ended(struct launch *launch);

/* Does nothing if it has ended. */
void launch_signal(struct launch *launch, int number);

/* Ends one that is still held, without running it. */
void launch_cancel(struct launch *launch);

/* Leaves a command that still runs alone. */
void launch_close(struct launch *launch);
