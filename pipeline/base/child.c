#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "file.h"
#include "units.h"

#define LOW_PRIORITY 10

/* The recorder's perf events and its lock on the workdir must end when it does. */
static void close_others(const int kept[2], int output)
{
    AUTO_CLOSEDIR DIR *listing = opendir("/proc/self/fd");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor != kept[0] && descriptor != kept[1] && descriptor != output &&
            descriptor != dirfd(listing) && descriptor != STDERR_FILENO)
            close(descriptor);
    }
}

static void set_up(const struct child_options *options, pid_t parent, int output)
{
    if (options->name)
        prctl(PR_SET_NAME, options->name);
    if (options->is_low_priority && getpriority(PRIO_PROCESS, 0) < LOW_PRIORITY)
        setpriority(PRIO_PROCESS, 0, LOW_PRIORITY);
    if (options->is_independent)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* The parent may have died before the signal was asked for. */
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    close_others(options->kept, output);
}

pid_t child_start(child_main *run, void *argument, struct child_options options)
{
    int ends[2] = {-1, -1};
    if (options.output && pipe2(ends, O_CLOEXEC))
        return -1;
    pid_t parent = getpid(), child = fork();
    if (!child) {
        descriptor_close(&ends[0]);
        set_up(&options, parent, ends[1]);
        _exit(run(argument, ends[1]));
    }
    descriptor_close(&ends[1]);
    if (child < 0)
        descriptor_close(&ends[0]);
    if (options.output)
        *options.output = ends[0];
    return child;
}

/* waitpid also fails once the child is gone if SIGCHLD is ignored, and then gives no status. */
bool child_reap(pid_t *pid, bool waits, int *status)
{
    if (*pid <= 0 || !TEMP_FAILURE_RETRY(waitpid(*pid, status, waits ? 0 : WNOHANG)))
        return false;
    *pid = 0;
    return true;
}

uint64_t child_cpu_time(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * SECOND +
           (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * MICROSECOND;
}

static uint64_t workers_cpu_time;

bool child_reap_worker(pid_t *pid, bool waits, int *status)
{
    uint64_t before = child_cpu_time();
    bool has_ended = child_reap(pid, waits, status);
    workers_cpu_time += child_cpu_time() - before;
    return has_ended;
}

uint64_t child_workers_cpu_time(void)
{
    return workers_cpu_time;
}

void child_kill(pid_t *pid)
{
    if (*pid > 0 && !kill(*pid, SIGKILL))
        child_reap(pid, true, NULL);
    *pid = 0;
}

bool child_run_shared(int (*run)(void *), void *argument, void *stack_top, pid_t *tid_word)
{
    int flags = CLONE_VM | CLONE_FILES | CLONE_FS | CLONE_VFORK;
    pid_t child = clone(run, stack_top, flags | (tid_word ? CLONE_CHILD_CLEARTID : 0), argument,
                        NULL, NULL, tid_word);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, __WCLONE));
    return child > 0;
}
