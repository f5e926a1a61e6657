#include "latmap/collect/features.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "kernel_ledger.h"
#include "latmap/base/file.h"
#include "latmap/base/units.h"
#include "latmap/collect/event_names.h"
#include "perf_open.h"
#include "pmu.h"
#include "procfs.h"
#include "ring_set.h"
#include "tracing_formats.h"
#include "uprobe.h"

/* Enough for the rings and events of one thread, and a few of its binaries. */
#define LEAST_DESCRIPTORS 32
#define DESCRIPTORS_PER_CPU 12

#define TRACEFS "/sys/kernel/tracing"
#define ROOT_PID_NAMESPACE_INODE 0xeffffffcU

static const struct {
    const char *name, *benefit;
} descriptions[FEATURE_COUNT] = {
    [FEATURE_PERF_EVENTS] = {"perf events", "on-CPU stacks and exact off-CPU time"},
    [FEATURE_PROCFS] = {"/proc", "the target's threads and mappings"},
    [FEATURE_DESCRIPTORS] = {"descriptors", "room to open the events"},
    [FEATURE_LOCKED_MEMORY] = {"locked memory", "room for the kernel's ring buffers"},
    [FEATURE_KERNEL_STACKS] = {"kernel stacks", "kernel frames, and stacks for short waits"},
    [FEATURE_KERNEL_NAMES] = {"kernel names", "names for kernel frames"},
    [FEATURE_BPF] = {"bpf", "every wait and its waker, at a fraction of the cost"},
    [FEATURE_TRACEPOINTS] = {"tracepoints", "the state of every wait, and when it was woken"},
    [FEATURE_SCHEDSTATS] = {"schedstats", "sched_stat_sleep and its siblings (optional)"},
    [FEATURE_COUNTERS] = {"hardware counters", "CPI, the colour of on-CPU frames"},
    [FEATURE_CPU_WIDE] = {"CPU-wide events", "-a, --cgroup and --service"},
    [FEATURE_SLEEPER_STACKS] = {"sleeper stacks", "stacks of threads that never wake"},
    [FEATURE_CPU_TIME] = {"kernel CPU time", "running time that agrees with the kernel"},
    [FEATURE_UPROBES] = {"uprobes", "--trigger SYMBOL (optional)"},
};

const char *feature_name(enum feature feature)
{
    return descriptions[feature].name;
}

const char *feature_benefit(enum feature feature)
{
    return descriptions[feature].benefit;
}

static struct feature_state missing(const char *cause, const char *fix)
{
    return (struct feature_state){.cause = string_copy(cause), .fix = string_copy(fix)};
}

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {0};
    return !syscall(SYS_capget, &header, sets) &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static long long paranoia(void)
{
    return file_read_number("/proc/sys/kernel/perf_event_paranoid", INT32_MIN);
}

/* Not ulimit, with which a plain user cannot raise a hard limit. */
static struct feature_state missing_descriptors(const char *cause, size_t cpus)
{
    AUTO_FREE char *fix =
        string_format("run: sudo prlimit --pid $$ --nofile=%zu", 1024 + cpus * DESCRIPTORS_PER_CPU);
    return missing(cause, fix);
}

/* Explains errno after an open that perf_event_paranoid allows up to `level`. */
static struct feature_state explain_refusal(int level)
{
    int number = errno;
    long long paranoid = paranoia();
    if (number == EMFILE)
        return missing_descriptors("no file descriptor is left", (size_t)get_nprocs());
    if (paranoid == INT32_MIN)
        return missing("this kernel has no perf events", "use a kernel with CONFIG_PERF_EVENTS");
    if (number != EACCES && number != EPERM)
        return missing(strerror(number), "use Linux 5.10 or later");
    if (paranoid <= level || (geteuid() == 0 && has_capability(CAP_SYS_ADMIN)))
        return missing("a container or security policy forbids it",
                       "record from the host, or give the container CAP_PERFMON");
    AUTO_FREE char *cause = string_format("kernel.perf_event_paranoid is %lld", paranoid);
    AUTO_FREE char *fix = string_format(
        "run latmap with sudo, or run: sudo sysctl kernel.perf_event_paranoid=%d", level);
    return missing(cause, fix);
}

static struct feature_state try_open(struct perf_event_attr attr, int pid, int level)
{
    AUTO_CLOSE int descriptor = perf_open(attr, pid, pid < 0 ? sched_getcpu() : -1, 0);
    return descriptor >= 0 ? (struct feature_state){true} : explain_refusal(level);
}

/* A mode reaches only tracefs's top directory, but a group reaches every file. */
static struct feature_state explain_tracefs(enum tracefs_access access)
{
    bool is_mounted = access == TRACEFS_FORBIDDEN;
    bool may_trace = paranoia() < 0 || has_capability(CAP_PERFMON) || has_capability(CAP_SYS_ADMIN);
    AUTO_FREE char *fix = string_format(
        "run latmap with sudo, or run: %ssudo mount -o remount,mode=750,gid=%u " TRACEFS "%s",
        is_mounted ? "" : "sudo mount -t tracefs none " TRACEFS " && ", getgid(),
        may_trace ? "" : " && sudo sysctl kernel.perf_event_paranoid=-1");
    return missing(is_mounted ? "tracefs is not readable" : "tracefs is not mounted", fix);
}

char *features_explain_tracefs(bool is_mounted)
{
    struct feature_state state =
        explain_tracefs(is_mounted ? TRACEFS_FORBIDDEN : TRACEFS_UNMOUNTED);
    AUTO_FREE char *cause = state.cause, *fix = state.fix;
    return string_format("%s; %s", cause, fix);
}

static struct feature_state probe_tracepoints(struct features *features)
{
    enum tracefs_access access = tracing_formats_read(features->tracepoints);
    if (access != TRACEFS_READ)
        return explain_tracefs(access);
    struct perf_event_attr attr =
        perf_attr(PERF_TYPE_TRACEPOINT, features->tracepoints[TRACEPOINT_WAKING].id);
    attr.sample_type |= PERF_SAMPLE_RAW;
    attr.sample_period = 1;
    /* Closing a tracepoint's last event takes tens of milliseconds, so this one stays open. */
    features->held_event = perf_open(attr, -1, sched_getcpu(), 0);
    return features->held_event >= 0 ? (struct feature_state){true} : explain_refusal(-1);
}

static struct feature_state probe_schedstats(const struct features *features)
{
    long long setting = file_read_number("/proc/sys/kernel/sched_schedstats", -1);
    if (setting < 0)
        return missing("this kernel has none", "none needed: sched_waking gives the same times");
    if (!setting)
        return missing("kernel.sched_schedstats is 0",
                       "none needed: sched_waking gives the same times");
    for (enum tracepoint_kind kind = TRACEPOINT_STAT_SLEEP; kind < TRACEPOINT_KIND_COUNT; kind++)
        if (!features->tracepoints[kind].id || !feature_works(features, FEATURE_TRACEPOINTS))
            return missing("they are tracepoints", "see tracepoints");
    return (struct feature_state){true};
}

/* Some hypervisors offer counters that open and then stay at zero. */
static bool counts_something(int descriptor)
{
    uint64_t count = 0;
    for (uint64_t end = clock_read(CLOCK_MONOTONIC) + 20 * MILLISECOND;
         !count && clock_read(CLOCK_MONOTONIC) < end;)
        if (read(descriptor, &count, sizeof(count)) != sizeof(count))
            return false;
    return count > 0;
}

static struct feature_state probe_counter(const char *name, const struct core_pmus *pmus)
{
    static const char fix[] = "record on bare metal or turn on the VM's virtual PMU; "
                              "--ratio colours by any two other events";
    struct named_event event;
    event_by_name(name, &event);
    struct perf_event_attr attr = perf_attr(event.type, event.config);
    attr.sample_period = event.period;
    attr.exclude_kernel = attr.exclude_hv = 1;
    attr.disabled = 0;
    AUTO_CLOSE int descriptor =
        perf_open(core_pmus_adapt(pmus, attr, (uint32_t)sched_getcpu()), 0, -1, 0);
    if (descriptor < 0 && (errno == EACCES || errno == EPERM))
        return explain_refusal(2);
    /* On a hybrid CPU we may move to the other kind of core, where this event rightly rests. */
    if (descriptor >= 0 && (pmus->type_of_cpu.count || counts_something(descriptor)))
        return (struct feature_state){true};
    AUTO_FREE char *cause = descriptor < 0
                                ? string_format("this machine cannot sample %s", name)
                                : string_format("the %s counter opens but never counts", name);
    return missing(cause, fix);
}

static struct feature_state probe_counters(void)
{
    CLEANUP(core_pmus_free) struct core_pmus pmus;
    core_pmus_read(&pmus, PMU_DIRECTORY);
    struct feature_state cycles = probe_counter("cycles", &pmus);
    return cycles.works ? probe_counter("instructions", &pmus) : cycles;
}

static struct feature_state probe_kernel_names(void)
{
    char text[4096] = "";
    AUTO_CLOSE int symbols = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    /* Per-CPU symbols, which may come first, have small addresses, but not all are zero. */
    if (symbols >= 0 && read_fully(symbols, text, sizeof(text) - 1) > 0)
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            if (strtoull(line, NULL, 16))
                return (struct feature_state){true};
    bool hides_from_root = file_read_number("/proc/sys/kernel/kptr_restrict", 0) >= 2;
    const char *cause =
        hides_from_root ? "kernel.kptr_restrict is 2" : "/proc/kallsyms hides its addresses";
    if (hides_from_root && has_capability(CAP_SYSLOG))
        return missing(cause, "run: sudo sysctl kernel.kptr_restrict=1");
    AUTO_FREE char *fix = string_format("%srun: sudo sysctl kernel.kptr_restrict=0%s",
                                        hides_from_root ? "" : "run latmap with sudo, or ",
                                        paranoia() > 1 ? " kernel.perf_event_paranoid=1" : "");
    return missing(cause, fix);
}

/* In another pid namespace's /proc, the target's numbers belong to other processes. */
static struct feature_state probe_procfs(void)
{
    char own[16] = "";
    if (readlink("/proc/self", own, sizeof(own) - 1) > 0 && strtol(own, NULL, 10) == getpid())
        return (struct feature_state){true};
    return missing("/proc is not that of this pid namespace",
                   "run latmap under: unshare --mount-proc");
}

static struct feature_state probe_sleeper_stacks(void)
{
    long long scope = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0);
    if (scope >= 3)
        return missing("kernel.yama.ptrace_scope is 3", "boot with a lower setting");
    if (!scope || has_capability(CAP_SYS_PTRACE))
        return (struct feature_state){true};
    return missing(scope == 1 ? "kernel.yama.ptrace_scope allows them only for a launched command"
                              : "kernel.yama.ptrace_scope is 2",
                   "run latmap with sudo, or run: sudo sysctl kernel.yama.ptrace_scope=0");
}

static struct feature_state probe_cpu_time(void)
{
    uint64_t running, queued;
    if (procfs_cpu_time((struct task){(uint32_t)getpid(), (uint32_t)getpid()}, &running, &queued))
        return (struct feature_state){true};
    return missing("/proc/PID/schedstat is missing", "use a kernel with CONFIG_SCHED_INFO");
}

static struct feature_state probe_descriptors(size_t cpus)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max >= LEAST_DESCRIPTORS + cpus * DESCRIPTORS_PER_CPU)
        return (struct feature_state){true};
    AUTO_FREE char *cause = string_format("the limit is %lu file descriptors", limit.rlim_max);
    return missing_descriptors(cause, cpus);
}

static struct feature_state probe_locked_memory(const number_list *cpus)
{
    if (ring_set_fits(cpus))
        return (struct feature_state){true};
    AUTO_FREE char *fix = ring_set_memory_fix(cpus->count);
    return missing("too little memory may be locked", fix);
}

bool features_allow_recording(const struct features *features)
{
    return feature_works(features, FEATURE_PERF_EVENTS) &&
           feature_works(features, FEATURE_PROCFS) &&
           feature_works(features, FEATURE_DESCRIPTORS) &&
           feature_works(features, FEATURE_LOCKED_MEMORY);
}

static void raise_soft_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit))
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
}

void features_probe(struct features *features)
{
    raise_soft_limit(RLIMIT_NOFILE);
    raise_soft_limit(RLIMIT_MEMLOCK);
    *features = (struct features){.held_event = -1};
    struct feature_state *state = features->state;
    struct perf_event_attr with_kernel = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    state[FEATURE_PERF_EVENTS] = try_open(perf_dummy_attr(), 0, 2);
    state[FEATURE_PROCFS] = probe_procfs();
    number_list cpus = {0};
    online_cpus(&cpus);
    state[FEATURE_DESCRIPTORS] = probe_descriptors(cpus.count);
    state[FEATURE_LOCKED_MEMORY] = probe_locked_memory(&cpus);
    ARRAY_FREE(&cpus);
    state[FEATURE_KERNEL_STACKS] = try_open(with_kernel, 0, 1);
    state[FEATURE_CPU_WIDE] = try_open(with_kernel, -1, 0);
    state[FEATURE_KERNEL_NAMES] = probe_kernel_names();

    state[FEATURE_COUNTERS] = probe_counters();
    state[FEATURE_SLEEPER_STACKS] = probe_sleeper_stacks();
    state[FEATURE_CPU_TIME] = probe_cpu_time();

    struct stat namespace;
    features->in_root_namespace =
        stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == ROOT_PID_NAMESPACE_INODE;
}

/* Takes an error that is a cause, a semicolon and the fix; or NULL. */
static struct feature_state state_after(struct error *outcome)
{
    CLEANUP(error_cleanup) struct error *failure = outcome;
    char *fix = failure ? failure->message : NULL;
    const char *cause = strsep(&fix, ";");
    return failure ? missing(cause, fix ? fix + 1 : "") : (struct feature_state){true};
}

void features_probe_bpf(struct features *features)
{
    CLEANUP(kernel_ledger_cleanup) struct kernel_ledger *ledger = NULL;
    features->state[FEATURE_BPF] = state_after(kernel_ledger_load(&ledger));
}

void features_probe_uprobes(struct features *features)
{
    CLEANUP(uprobes_cleanup) struct uprobes *uprobes = NULL;
    number_list cpus = {0};
    online_cpus(&cpus);
    features->state[FEATURE_UPROBES] = state_after(uprobes_open(&cpus, &uprobes));
    ARRAY_FREE(&cpus);
}

void features_probe_tracepoints(struct features *features)
{
    features->state[FEATURE_TRACEPOINTS] = probe_tracepoints(features);
    features->state[FEATURE_SCHEDSTATS] = probe_schedstats(features);
}

void features_free(struct features *features)
{
    descriptor_close(&features->held_event);
    for (enum feature feature = 0; feature < FEATURE_COUNT; feature++) {
        free(features->state[feature].cause);
        free(features->state[feature].fix);
    }
}
