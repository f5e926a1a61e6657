#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/units.h"
#include "signal_relay.h"

enum {
    STATUS_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALLED = 128,
};

/* Closes all but the standard descriptors and the channel, whose new number it returns. */
static int keep_only(int channel)
{
    int kept = STDERR_FILENO + 1;
    if (channel != kept && dup3(channel, kept, O_CLOEXEC) < 0)
        _exit(STATUS_FAILED);
    closefrom(kept + 1);
    return kept;
}

struct command_start {
    const struct launch_options *options;
    struct launch *launch;
    int channel, relay_socket; /* the child's ends */
};

/*
 * In the child. The channel closes by itself if the exec works, and else carries its errno. A
 * process that has changed its user keeps its perf events, because exec makes it dumpable again.
 */
static int hold_then_run(void *argument, int output)
{
    (void)output;
    struct command_start *start = argument;
    const struct launch_options *options = start->options;
    int channel = start->channel;
    descriptor_close(&start->relay_socket);
    char go;
    AUTO_FREE char *parent = string_format("%d", getppid());
    setenv("LATMAP_PID", parent, true);
    if (options->user->name) {
        channel = keep_only(channel);
        user_set_environment(options->user);
    }
    if (options->output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    for (int stream = 0; options->leaves_terminal && stream <= STDERR_FILENO; stream++) {
        AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        if (isatty(stream))
            dup2(nothing, stream);
    }
    if (read_fully(channel, &go, 1) != 1)
        return STATUS_FAILED;
    sigprocmask(SIG_SETMASK, options->signal_mask, NULL);
    if (user_become(options->user))
        execvp(options->argv[0], options->argv);
    int cause = errno;
    write_fully(channel, &cause, sizeof(cause));
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

static int run_child(void *argument, int output)
{
    struct command_start *start = argument;
    launch_close(start->launch);
    if (start->relay_socket >= 0)
        relay_run(start->options->user, start->relay_socket, hold_then_run, start);
    return hold_then_run(start, output);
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

static struct error *meet_relay(struct launch *launch, const struct launch_options *options)
{
    struct relay_message message = {RELAY_FAILED, ESRCH};
    read_fully(launch->relay_socket, &message, sizeof(message));
    if (message.news != RELAY_STARTED)
        return error_new(ERROR_FAILED, "cannot start %s as %s: %s; to stay root, give --user root",
                         options->argv[0], options->user->name, strerror(message.value));
    launch->pid = message.value;
    launch->pidfd = (int)syscall(SYS_pidfd_open, launch->pid, 0);
    return NULL;
}

static bool open_pair(int type, int *ours, int *theirs)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends))
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

struct error *launch_prepare(const struct launch_options *options, struct launch *launch)
{
    *launch = NO_LAUNCH;
    bool needs_relay = options->user->name != NULL;
    AUTO_CLOSE int channel = -1, relay_socket = -1;
    if (!open_pair(SOCK_STREAM, &launch->channel, &channel) ||
        (needs_relay && !open_pair(SOCK_SEQPACKET, &launch->relay_socket, &relay_socket)))
        return error_system(errno, "cannot start %s", options->argv[0]);
    struct command_start start = {options, launch, channel, relay_socket};
    pid_t child = child_start(run_child, &start, (struct child_options){.is_independent = true});
    if (child < 0)
        return error_system(errno, "cannot start %s", options->argv[0]);
    descriptor_close(&relay_socket);
    *(needs_relay ? &launch->relay : &launch->pid) = child;
    if (needs_relay)
        TRY(meet_relay(launch, options));
    return options->cpu < 0 ? NULL : pin(launch->pid, options->cpu);
}

static void note_end(struct launch *launch, int status)
{
    launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    launch->status = launch->signal ? STATUS_SIGNALLED + launch->signal : WEXITSTATUS(status);
    launch->pid = 0;
}

static void hear_relay(struct launch *launch, bool waits)
{
    while (launch->relay_socket >= 0) {
        struct relay_message message;
        ssize_t size =
            recv(launch->relay_socket, &message, sizeof(message), waits ? 0 : MSG_DONTWAIT);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (size != sizeof(message)) {
            launch->has_lost_status = true;
        } else if (message.news == RELAY_TRIGGERED) {
            launch->has_trigger = true;
            launch->trigger_sender = message.value;
            continue;
        } else {
            note_end(launch, message.value);
        }
        descriptor_close(&launch->relay_socket);
    }
}

/* Without a pidfd, the number of an orphan may be anybody's by now, so it counts as ended. */
static bool orphan_has_ended(const struct launch *launch, bool waits)
{
    return launch->pidfd < 0 ||
           poll(&(struct pollfd){launch->pidfd, POLLIN}, 1, waits ? -1 : 0) > 0;
}

static void reap_own_child(struct launch *launch, bool waits)
{
    int status = W_EXITCODE(STATUS_FAILED, 0);
    uint64_t before = child_cpu_time();
    if (!child_reap(&launch->pid, waits, &status))
        return;
    launch->cpu_time = child_cpu_time() - before;
    note_end(launch, status);
}

static bool reap(struct launch *launch, bool waits)
{
    if (!launch->pid)
        return true;
    if (launch->relay)
        hear_relay(launch, waits);
    else
        reap_own_child(launch, waits);
    if (launch->has_lost_status && orphan_has_ended(launch, waits))
        note_end(launch, W_EXITCODE(STATUS_FAILED, 0));
    return !launch->pid;
}

struct error *launch_release(struct launch *launch, const char *program, const struct user *user)
{
    int cause;
    bool failed = send(launch->channel, "", 1, MSG_NOSIGNAL) == 1 &&
                  read_fully(launch->channel, &cause, sizeof(cause)) == sizeof(cause);
    descriptor_close(&launch->channel);
    if (!failed)
        return NULL;
    reap(launch, true);
    if (cause == ENOENT)
        return error_new(ERROR_FAILED, "cannot run %s: not found; %s", program,
                         program[strspn(program, "0123456789")]
                             ? "check the name and PATH"
                             : "to record a running process, put -p before its id");
    if (user->name && cause == EACCES)
        return error_new(ERROR_FAILED,
                         "cannot run %s as %s: %s; check the name, or give --user root", program,
                         user->name, strerror(cause));
    return error_system(cause, "cannot run %s", program);
}

int launch_descriptor(const struct launch *launch)
{
    return !launch->pid ? -1 : launch->has_lost_status ? launch->pidfd : launch->relay_socket;
}

bool launch_has_ended(struct launch *launch)
{
    return reap(launch, false);
}

void launch_signal(struct launch *launch, int number)
{
    if (launch_has_ended(launch))
        return;
    if (launch->pidfd >= 0)
        syscall(SYS_pidfd_send_signal, launch->pidfd, number, NULL, 0);
    else
        kill(launch->pid, number);
}

void launch_cancel(struct launch *launch)
{
    if (launch->channel < 0)
        return;
    descriptor_close(&launch->channel);
    reap(launch, true);
}

void launch_close(struct launch *launch)
{
    descriptor_close(&launch->channel);
    descriptor_close(&launch->relay_socket);
    descriptor_close(&launch->pidfd);
    /* It has nothing left to do, but its user could have stopped it. */
    if (launch->relay && !launch->pid)
        child_kill(&launch->relay);
}
