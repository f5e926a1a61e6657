#include "proc_poller.h"

#include "base/bounded_file.h"

/* A reading that took longer was interrupted, and belongs to no known moment. */
#define LONGEST_READING MILLISECOND

/* Facts that do not change with time go to the head of the stream. */
#define AT_ONCE 0

static uint64_t now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* An event with a copy of `text` after it. */
static struct event *event_with_text(struct event event, const char *text, const char **copy)
{
    size_t size = strlen(text) + 1;
    struct event *whole = allocate(1, sizeof(event) + size);
    *whole = event;
    *copy = memcpy(whole + 1, text, size);
    return whole;
}

struct map_context {
    struct proc_poller *proc_poller;
    uint64_t time;
};

static void add_mapping(void *argument, uint32_t pid, const struct mapping *mapping)
{
    const struct map_context *context = argument;
    const char *path;
    struct event *event =
        event_with_text((struct event){EVENT_MAP, pid, pid, .time = context->time, .map = *mapping},
                        mapping->path, &path);
    event->map.path = path;
    stream_add(context->proc_poller->stream, event);
}

static void tell_title(struct proc_poller *proc_poller, uint32_t pid, uint64_t time)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    if (!procfs_title(pid, &text) || !text.size)
        return;
    const char *title;
    struct event *event = event_with_text((struct event){EVENT_TITLE, pid, pid, .time = time},
                                          buffer_text(&text), &title);
    event->title = title;
    stream_add(proc_poller->stream, event);
}

/* The time is taken first: any switch that the reading missed then comes after it. */
static bool tell_thread(struct proc_poller *proc_poller, struct task task, uint64_t time)
{
    struct task_status status;
    if (!procfs_status(task, &status) || status.has_exited)
        return false;
    const char *name;
    struct event *event =
        event_with_text((struct event){EVENT_THREAD_SEEN, task.pid, task.tid, .time = time,
                                       .thread_seen = {status.parent_pid, status.state}},
                        status.name, &name);
    event->thread_seen.name = name;
    stream_add(proc_poller->stream, event);
    return true;
}

static void tell_cpu_time(struct proc_poller *proc_poller, struct task task)
{
    struct event event = {EVENT_CPU_TIME, task.pid, task.tid};
    for (int tries = 3; tries; tries--) {
        uint64_t start = now();
        if (!procfs_cpu_time(task, &event.cpu_time.running, &event.cpu_time.queued))
            return;
        event.time = now();
        if (event.time - start < LONGEST_READING) {
            stream_add_plain(proc_poller->stream, event);
            return;
        }
    }
}

static void tell_process_cpu_time(struct proc_poller *proc_poller, uint32_t pid)
{
    clockid_t clock;
    struct timespec used;
    /* First, so that the children in it have all ended by the event's time. */
    uint64_t children;
    if (!bounded_children_cpu_time(pid, &children))
        return;
    uint64_t start = now();
    if (clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &used))
        return;
    struct event event = {EVENT_CPU_TIME, pid, .time = now(),
                          .cpu_time = {(uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec,
                                       .children = children}};
    if (event.time - start < LONGEST_READING)
        stream_add_plain(proc_poller->stream, event);
}

struct wait_seen {
    struct event event;
    struct raw_stack stack;
    uint8_t bytes[];
};

static void add_sleeper(struct proc_poller *proc_poller, struct task task, uint64_t since,
                        uint64_t until)
{
    const struct sleeper *sleeper = &proc_poller->sleeper;
    size_t copy_size = sleeper->stack.size, text_size = sleeper->kernel_text.size;
    const struct buffer *pieces = &proc_poller->runtime_pieces;
    struct wait_seen *seen = allocate(1, sizeof(*seen) + pieces->size + copy_size + text_size + 1);
    uint8_t *copy = pieces->size ? mempcpy(seen->bytes, pieces->bytes, pieces->size) : seen->bytes;
    seen->event = (struct event){EVENT_WAIT_SEEN,
                                 task.pid,
                                 task.tid,
                                 .time = until,
                                 .stack = &seen->stack,
                                 .wait_seen = {since, sleeper->state}};
    seen->stack = (struct raw_stack){.registers = sleeper->registers,
                                     .copy = copy,
                                     .copy_size = copy_size,
                                     .runtime = {seen->bytes, pieces->size},
                                     .tid = task.tid};
    if (copy_size)
        memcpy(copy, sleeper->stack.bytes, copy_size);
    if (text_size)
        seen->stack.kernel_text = memcpy(copy + copy_size, sleeper->kernel_text.bytes, text_size);
    stream_add(proc_poller->stream, &seen->event);
}

static bool capture(struct proc_poller *proc_poller, struct task task)
{
    struct sleeper *sleeper = &proc_poller->sleeper;
    proc_poller->runtime_pieces.size = 0;
    if (!sleeper_capture(task, proc_poller->stack_copy, sleeper))
        return false;
    struct runtime *runtime = runtimes_find(proc_poller->runtimes, task.pid, now());
    if (runtime)
        runtimes_walk_sleeper(runtime,
                              &(struct raw_stack){.registers = sleeper->registers,
                                                  .copy = (const uint8_t *)sleeper->stack.bytes,
                                                  .copy_size = sleeper->stack.size},
                              &proc_poller->runtime_pieces);
    return true;
}

static void tell_wait(struct proc_poller *proc_poller, struct task task)
{
    uint64_t since = now();
    if (capture(proc_poller, task))
        add_sleeper(proc_poller, task, since, now());
}

void proc_poller_look_back(struct proc_poller *proc_poller, struct task task, uint64_t time,
                           uint32_t time_slices)
{
    if (capture(proc_poller, task) && procfs_time_slices(task) == time_slices)
        add_sleeper(proc_poller, task, time, time);
}

bool proc_poller_scan(struct proc_poller *proc_poller, const struct target *target,
                      const struct ledger *ledger, uint64_t looking_budget)
{
    task_list threads = {0};
    target_list_threads(target, &threads);
    uint32_t described = 0;
    uint64_t looks_until = now() + looking_budget;
    ARRAY_FOR_EACH (thread, &threads) {
        uint64_t time = now();
        if ((ledger && ledger_knows_thread(ledger, thread->tid)) ||
            !tell_thread(proc_poller, *thread, time))
            continue;
        tell_cpu_time(proc_poller, *thread);
        if (thread->pid != described) {
            described = thread->pid;
            tell_title(proc_poller, thread->pid, time);
            procfs_executable_mappings(*thread, add_mapping,
                                       &(struct map_context){proc_poller, time});
        }
        if (time < looks_until)
            tell_wait(proc_poller, *thread);
    }
    ARRAY_FREE(&threads);
    return described;
}

/* When another thread took over the number, at the earliest, or 0 if none has. */
static uint64_t time_of_takeover(struct asked_thread asked)
{
    uint64_t since_boot;
    if (!procfs_start_time((struct task){asked.pid, asked.tid}, &since_boot) || !since_boot)
        return 0;
    /* In this order, a delay between the two clocks makes the thread older, never younger. */
    uint64_t present = now();
    uint64_t started = excess(present, excess(clock_read(CLOCK_BOOTTIME), since_boot));
    return started > asked.first_seen ? started : 0;
}

static bool answer(void *context, struct asked_thread asked)
{
    struct proc_poller *proc_poller = context;
    uint32_t pid = asked.pid, tid = asked.tid;
    struct task task = {pid, tid};
    unsigned proc_queries = asked.proc_queries;
    /* The other answers bear the time of their reading, which is after any exit that was told. */
    uint64_t takeover = proc_queries & (PROC_QUERY_MAPS | PROC_QUERY_TITLE | PROC_QUERY_THREAD)
                            ? time_of_takeover(asked)
                            : 0;
    if (takeover) {
        if (proc_queries & PROC_QUERY_THREAD)
            stream_add_plain(proc_poller->stream,
                             (struct event){EVENT_EXIT, pid, tid, .time = takeover});
        proc_queries = 0;
    }
    if (proc_queries & PROC_QUERY_MAPS)
        procfs_executable_mappings(task, add_mapping, &(struct map_context){proc_poller, AT_ONCE});
    if (proc_queries &
        PROC_QUERY_TITLE) /* it may be that of an exec which the ledger has yet to see */
        tell_title(proc_poller, pid, now());
    if (proc_queries & PROC_QUERY_THREAD && !tell_thread(proc_poller, task, now()))
        stream_add_plain(proc_poller->stream, (struct event){EVENT_EXIT, pid, tid, .time = now()});
    if (proc_queries & PROC_QUERY_CPU_TIME)
        tell_cpu_time(proc_poller, task);
    if (proc_queries & PROC_QUERY_PROCESS_CPU_TIME)
        tell_process_cpu_time(proc_poller, pid);
    if (proc_queries & PROC_QUERY_WAIT)
        tell_wait(proc_poller, task);
    return now() < proc_poller->deadline;
}

bool proc_poller_answer(struct proc_poller *proc_poller, struct ledger *ledger, uint64_t until,
                        uint64_t budget)
{
    proc_poller->deadline = now() + budget;
    ledger_ask(ledger, until, answer, proc_poller);
    return now() < proc_poller->deadline;
}

struct membership {
    struct proc_poller *proc_poller;
    struct table members;
};

static void drop_unless_member(void *context, uint32_t pid, uint32_t tid)
{
    struct membership *membership = context;
    if (!table_find(&membership->members, &tid))
        stream_add_plain(membership->proc_poller->stream,
                         (struct event){EVENT_EXIT, pid, tid, .time = now()});
}

void proc_poller_drop_leavers(struct proc_poller *proc_poller, const struct target *target,
                              const struct ledger *ledger)
{
    struct membership membership = {proc_poller, SET_OF(uint32_t)};
    task_list threads = {0};
    target_list_threads(target, &threads);
    ARRAY_FOR_EACH (thread, &threads)
        table_insert(&membership.members, &thread->tid, NULL);
    ledger_visit_threads(ledger, drop_unless_member, &membership);
    ARRAY_FREE(&threads);
    table_free(&membership.members);
}

void proc_poller_free(struct proc_poller *proc_poller)
{
    sleeper_free(&proc_poller->sleeper);
    buffer_free(&proc_poller->runtime_pieces);
}
