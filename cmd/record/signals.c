#include "signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/bounded_call.h"
#include "base/memory.h"
#include "base/units.h"

/* With the half second that a call may then still take, the end comes within two. */
#define PATIENCE SECOND

/* NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables): signals are the process's */
static _Atomic uint64_t end_asked_at;

static const int ending[] = {SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGHUP};

/* With SIGXFSZ held, a write past the file size limit fails like one to a full disk. */
static const int harmless[] = {SIGUSR1, SIGUSR2, SIGCHLD, SIGXFSZ};

static bool is_under_nohup(void)
{
    struct sigaction action;
    return !sigaction(SIGHUP, NULL, &action) && action.sa_handler == SIG_IGN;
}

static bool note_end(bool is_asked)
{
    if (is_asked && !end_asked_at)
        end_asked_at = clock_read(CLOCK_MONOTONIC);
    return is_asked;
}

/* Loading a huge binary takes seconds, in which no signal is read. */
static bool is_end_overdue(void)
{
    note_end(signals_want_to_end());
    return end_asked_at && clock_read(CLOCK_MONOTONIC) > end_asked_at + PATIENCE;
}

struct error *signals_open(struct signals *signals)
{
    sigset_t taken;
    sigemptyset(&taken);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (ending[i] != SIGHUP || !is_under_nohup())
            sigaddset(&taken, ending[i]);
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        sigaddset(&taken, harmless[i]);
    /* If it were ignored, the command's status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &taken, &signals->earlier_mask);
    bounded_calls_hurry_when(is_end_overdue);
    signals->descriptor = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->descriptor < 0 ? error_system(errno, "cannot wait for signals") : NULL;
}

bool signals_ask_to_end(struct signals *signals)
{
    bool asks = false;
    struct signalfd_siginfo signal;
    while (read(signals->descriptor, &signal, sizeof(signal)) == sizeof(signal)) {
        for (size_t i = 0; i < COUNT_OF(ending); i++)
            asks |= (int)signal.ssi_signo == ending[i];
        if (signal.ssi_signo == SIGUSR2) {
            signals->has_trigger = true;
            signals->trigger_sender = signal.ssi_pid;
        }
    }
    return note_end(asks);
}

bool signals_want_to_end(void)
{
    sigset_t waiting;
    sigpending(&waiting);
    for (size_t i = 0; i < COUNT_OF(ending); i++)
        if (sigismember(&waiting, ending[i]))
            return true;
    return false;
}
