#include "latmap/collect/launch.h"

#include <errno.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string.h>

#include "latmap/base/file.h"

enum {
    STATUS_CANCELLED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALLED = 128,
};

/* In the child. The channel closes by itself if the exec works, and else carries its errno. */
static _Noreturn void hold_then_run(const struct launch_options *options, int channel)
{
    char go;
    if (options->output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (read_fully(channel, &go, 1) != 1)
        _exit(STATUS_CANCELLED);
    sigprocmask(SIG_SETMASK, options->signal_mask, NULL);
    execvp(options->argv[0], options->argv);
    int cause = errno;
    write_fully(channel, &cause, sizeof(cause));
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

static struct error *pin(pid_t pid, int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (!sched_setaffinity(pid, sizeof(only), &only))
        return NULL;
    return error_new(ERROR_USAGE,
                     "--force-cpu: CPU %d is absent, offline or not allowed here; lscpu lists them",
                     cpu);
}

struct error *launch_prepare(const struct launch_options *options, struct launch *launch)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_system(errno, "cannot start %s", options->argv[0]);
    AUTO_FREE char *own_pid = string_format("%d", getpid());
    setenv("LATMAP_PID", own_pid, true);
    pid_t pid = fork();
    if (!pid) {
        close(ends[0]);
        hold_then_run(options, ends[1]);
    }
    descriptor_close(&ends[1]);
    *launch = (struct launch){.pid = pid > 0 ? pid : 0, .channel = ends[0]};
    if (pid < 0)
        return error_system(errno, "cannot start %s", options->argv[0]);
    return options->cpu < 0 ? NULL : pin(pid, options->cpu);
}

static bool reap(struct launch *launch, int flags)
{
    int status;
    if (launch->pid && waitpid(launch->pid, &status, flags) == launch->pid) {
        launch->status =
            WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
        launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        launch->pid = 0;
    }
    return !launch->pid;
}

struct error *launch_release(struct launch *launch, const char *program)
{
    int cause;
    bool failed = send(launch->channel, "", 1, MSG_NOSIGNAL) == 1 &&
                  read_fully(launch->channel, &cause, sizeof(cause)) == sizeof(cause);
    descriptor_close(&launch->channel);
    if (!failed)
        return NULL;
    reap(launch, 0);
    if (cause == ENOENT)
        return error_new(ERROR_FAILED, "cannot run %s: not found; check the name and PATH",
                         program);
    return error_system(cause, "cannot run %s", program);
}

bool launch_has_ended(struct launch *launch)
{
    return reap(launch, WNOHANG);
}

void launch_cancel(struct launch *launch)
{
    if (launch->channel < 0)
        return;
    descriptor_close(&launch->channel);
    reap(launch, 0);
}
