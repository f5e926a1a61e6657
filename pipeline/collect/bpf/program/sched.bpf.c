/* The ledger, kept in the kernel. Only the task stats and a budget of stacks ever leave it. */
#include "first_file.h"
#include "membership.h"
#include "program_file.h"
#include "samplers.h"
#include "samples.h"
#include "sampling.h"
#include "sockets.h"
#include "task_stats.h"
#include "wake_alarm.h"

#define LONG_STRETCH 10000000

/* The kernel offers its tracing helpers only to programs whose licence is compatible with its own.
 */
const char licence[] SEC("license") = "Dual MIT/GPL";

static __always_inline void end_stretch(void *context, struct thread_state *thread, uint64_t now)
{
    uint64_t start = thread->stretch_start;
    thread->stretch_start = 0;
    thread->stretches[below(band_of(now - start), BAND_COUNT)]++;
    /* In a long run queue every stretch is long, so those without a sample follow the interval. */
    if (!thread->stretch_was_sampled &&
        (now - start < LONG_STRETCH || (now - start) >> thread->interval_shift < BASE_INTERVAL))
        return;
    thread->stretch_was_sampled = false;
    struct bpf_stretch stretch = {{BPF_RECORD_STRETCH, thread->pid, thread->tid}, start, now};
    bpf_perf_event_output(context, &plain, BPF_F_CURRENT_CPU, &stretch, sizeof(stretch));
}

/*
 * Before Linux 6.2, task storage cannot be found while another program on its CPU uses any.
 * The next switch shows that one was missed, and what the thread did in between is not known.
 */
static __always_inline enum state after_missed_switch(const struct thread_state *thread,
                                                      enum state presumed)
{
    /* The state in which it was found may have been out of date. */
    return thread->since == thread->adopted ? presumed : STATE_UNKNOWN;
}

static __always_inline void switch_out(void *context, struct task_struct *task,
                                       struct thread_state *thread, unsigned kernel_state,
                                       uint64_t now)
{
    enum state until_now =
        thread->state == STATE_RUNNING ? STATE_RUNNING : after_missed_switch(thread, STATE_RUNNING);
    thread->time[below(until_now, STATE_COUNT)] += now - thread->since;
    thread->previous_switch = thread->since;
    thread->state = state_of(task, kernel_state);
    thread->since = now;
    if (thread->state != STATE_RUNNABLE && thread->stretch_start)
        end_stretch(context, thread, now);
    if (!(kernel_state & TASK_DEAD))
        return;
    send_task_stats(context, SCRATCH_SWITCH, task, thread,
                    TASK_STATS_ARE_FINAL | TASK_STATS_HAVE_HISTOGRAMS);
    release_address(task);
}

static __always_inline enum wait_class class_of(enum state state)
{
    return state == STATE_SLEEPING ? CLASS_SLEEPING : CLASS_OTHER;
}

/* The stack cannot be taken yet, because the thread is not current. */
static __always_inline void choose_stack(struct thread_state *thread, struct cpu_state *cpu,
                                         uint64_t woken, uint64_t now)
{
    relax(&cpu->budget, now);
    thread->interval_shift = (uint8_t)cpu->budget.interval_shift;
    /* A wait for work delays a request only from the wake-up on. */
    follow_request_wait(thread, cpu, now - (thread->call.awaits_work ? woken : thread->since), now);
    thread->call.awaits_work &= thread->state == STATE_RUNNABLE;
    uint64_t start = thread->since;
    bool saw_wake = thread->woken >= start && thread->state != STATE_RUNNABLE;
    bool is_timed = saw_wake ? thread->is_timed : affords_exact_time(cpu, now - start, false, now);
    bool is_whole = is_timed || now - start >= interval_of(cpu) || thread->followed == start;
    uint64_t wait_weight = saw_wake ? thread->wait_weight : 0;
    if (!saw_wake && !is_timed && woken > start)
        wait_weight = weigh(thread, cpu, class_of(thread->state), woken - start);
    uint64_t queue_weight = is_timed ? 0 : weigh(thread, cpu, CLASS_RUNNABLE, now - woken);
    if (!is_whole && !wait_weight && !queue_weight)
        return;
    uint32_t flags =
        (is_whole ? WAIT_IS_WHOLE : 0) | (saw_wake && thread->has_waker ? WAIT_HAS_WAKER : 0);
    cpu->pending = (struct bpf_wait){{BPF_RECORD_WAIT, thread->pid, thread->tid, flags},
                                     start,
                                     woken,
                                     now,
                                     wait_weight,
                                     queue_weight,
                                     thread->state};
    cpu->has_pending = true;
    if (!is_timed)
        pay_for_stacks(cpu, 1, thread->followed == start, now);
}

static __always_inline void switch_in(struct thread_state *thread, struct cpu_state *cpu,
                                      uint64_t now)
{
    uint64_t start = thread->since, woken = woken_at(thread);
    if (!woken)
        woken =
            thread->state == STATE_RUNNING || thread->woken > thread->previous_switch ? start : now;
    if (woken > now)
        woken = now;
    enum state waited = thread->state == STATE_RUNNING && woken > start
                            ? after_missed_switch(thread, STATE_RUNNING)
                            : thread->state;
    thread->time[below(waited, STATE_COUNT)] += woken - start;
    enum state queued = thread->state == STATE_RUNNING && woken == start
                            ? after_missed_switch(thread, STATE_RUNNABLE)
                            : STATE_RUNNABLE;
    thread->time[below(queued, STATE_COUNT)] += now - woken;
    thread->waits[below(band_of(now - start), BAND_COUNT)]++;
    if (thread->state != STATE_RUNNING)
        choose_stack(thread, cpu, woken, now);
    if (!thread->stretch_start)
        thread->stretch_start = woken;
    thread->switches++;
    samplers_switch_in(thread, now);
    thread->state = STATE_RUNNING;
    thread->since = now;
    ring_wake_alarm();
}

/*
 * Arguments: whether it is a preemption, and the two tasks. The state that follows them from Linux
 * 5.18 is older than the task's own, which tells of a pending signal or a wake-up on its way.
 */
SEC("tp_btf/sched_switch")
int on_switch(uint64_t *arguments)
{
    struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
    TIME_THIS_HOOK(previous->pid ? previous : next);
    struct thread_state *leaving = thread_of(previous), *entering = thread_of(next);
    if (!leaving && !entering)
        return 0;
    struct cpu_state *cpu = this_cpu();
    if (!cpu)
        return 0;
    uint64_t now = bpf_ktime_get_ns();
    cpu->switched_in = entering ? next->pid : 0;
    if (leaving && now >= leaving->since)
        switch_out(arguments, previous, leaving, (bool)arguments[0] ? 0 : kernel_state_of(previous),
                   now);
    if (entering && now >= entering->since)
        switch_in(entering, cpu, now);
    return 0;
}

static __always_inline int resume(void *context)
{
    struct task_struct *task = current_task();
    TIME_THIS_HOOK(task);
    struct cpu_state *cpu = this_cpu();
    if (!cpu ||
        (!cpu->has_pending && (is_stranger(task) || cpu->switched_in == READ_FIELD(task, pid))))
        return 0;
    struct thread_state *thread = thread_of(task);
    /* Some kernels fire no hook in certain tasks, so on_switch may have missed this switch. */
    if (thread && thread->state != STATE_RUNNING) {
        uint64_t now = bpf_ktime_get_ns();
        if (now >= thread->since)
            switch_in(thread, cpu, now);
    }
    if (!cpu->has_pending)
        return 0;
    cpu->has_pending = false;
    bool is_own = thread && thread->tid == cpu->pending.record.tid;
    uint32_t cost = is_own ? send_stack(context, thread, &cpu->pending, sizeof(cpu->pending)) : 0;
    /* choose_stack has paid for one of the usual size. */
    if (cost > 1)
        pay_for_stacks(cpu, cost - 1, thread->followed == cpu->pending.start, cpu->pending.end);
    if (!cost)
        bpf_perf_event_output(context, &plain, BPF_F_CURRENT_CPU, &cpu->pending,
                              sizeof(cpu->pending));
    return 0;
}

/* The recorder loads one of these two. Each runs in the thread that has just been switched in. */
SEC("tp_btf/sched_exit_tp")
int on_resume(void *context)
{
    return resume(context);
}

SEC("kprobe")
int on_finish_switch(void *context)
{
    return resume(context);
}

/* A job's critical path hangs on the waits that the exits of its processes end. */
static __always_inline bool is_woken_by_exit(const struct task_struct *sleeper)
{
    struct task_struct *waker = current_task();
    return READ_FIELD(waker, flags) & PF_EXITING && READ_FIELD(waker, tgid) != sleeper->tgid;
}

/* Runs in the waker. The wait's length is known by now, so this decides whether it is sampled. */
SEC("tp_btf/sched_waking")
int on_waking(uint64_t *arguments)
{
    TIME_THIS_HOOK((void *)arguments[0]);
    struct thread_state *thread = thread_of((void *)arguments[0]);
    if (!thread)
        return 0;
    struct cpu_state *cpu = this_cpu();
    uint64_t now = bpf_ktime_get_ns(), start = thread->since;
    thread->wait_weight = 0;
    thread->has_waker = thread->is_timed = false;
    if (cpu && thread->state > STATE_RUNNABLE && now > start) {
        relax(&cpu->budget, now);
        thread->is_timed =
            affords_exact_time(cpu, now - start, is_woken_by_exit((void *)arguments[0]), now);
        thread->wait_weight = thread->is_timed
                                  ? now - start
                                  : weigh(thread, cpu, class_of(thread->state), now - start);
        if (!thread->call.awaits_work)
            follow_request_wait(thread, cpu, now - start, now);
    }
    thread->woken = now;
    ring_wake_alarm();
    if (!cpu || !(thread->wait_weight || thread->followed == start))
        return 0;

    struct bpf_wake wake = {{BPF_RECORD_WAKE, thread->pid, thread->tid}};
    bpf_get_current_comm(wake.waker_name, sizeof(wake.waker_name));
    uint32_t cost = send_stack(arguments, thread_of(current_task()), &wake, sizeof(wake));
    thread->has_waker = cost;
    if (!thread->is_timed || cost > 1)
        pay_for_stacks(cpu, cost ?: 1, thread->followed == start, now);
    return 0;
}

/* Unlike sched_process_fork, it also sees the threads that the kernel makes, as for io_uring. */
SEC("tp_btf/task_newtask")
int on_fork(uint64_t *arguments)
{
    struct task_struct *parent = current_task(), *child = (void *)arguments[0];
    /* That of an earlier task at this address, if its last switch went unseen. */
    const struct thread_state *stale = thread_of(child);
    if (stale && stale->adopted < child->start_time)
        release_address(child);
    const struct thread_state *forking = thread_of(parent);
    samplers_fork(forking);
    bool parent_belongs = forking != 0;
    bool belongs = settings.membership == MEMBERS_LISTED
                       ? parent_belongs &&
                             (settings.follows_children || child->tgid == READ_FIELD(parent, tgid))
                       : is_wanted(child);
    struct thread_state *thread = belongs && !thread_of(child) ? adopt(child, STATE_RUNNABLE) : 0;
    if (thread)
        note_stack_start(thread, child);
    if (thread && forking)
        walker_inherit(forking->pid, thread->pid);
    if (thread && !parent_belongs)
        send_task_stats(arguments, SCRATCH_FORK, child, thread, 0);
    return 0;
}

/* The earliest hook in an exec: it comes before the records of the new name and mappings. */
SEC("tp_btf/task_rename")
int on_rename(uint64_t *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    if (task->pid != (int)bpf_get_current_pid_tgid())
        return 0;
    struct thread_state *thread = thread_of(task);
    uint32_t tid = number_of(task);
    if (thread && is_in_exec(task)) {
        thread->seeks_file = true;
        walker_forget(thread);
    }
    if (thread && thread->tid == tid) {
        if (is_in_exec(task))
            samplers_give_up(thread);
        /* What it has done so far stays under its old name. */
        send_task_stats(arguments, SCRATCH_RENAME, task, thread, TASK_STATS_HAVE_HISTOGRAMS);
        return 0;
    }
    if (thread) {
        /* A thread that calls exec takes its process's number, and starts afresh under it. */
        send_task_stats(arguments, SCRATCH_RENAME, task, thread,
                        TASK_STATS_ARE_FINAL | TASK_STATS_HAVE_HISTOGRAMS);
        delete_thread_state(task);
    } else if (tid == settings.launched_pid) {
        settings.launched_pid = 0;
    } else if (settings.membership == MEMBERS_CGROUP ? !is_in_cgroup(task)
                                                     : !is_in_exec(task) || !runs_program(task)) {
        return 0;
    }
    thread = adopt(task, STATE_RUNNING);
    if (!thread)
        return 0;
    samplers_meet(thread, task);
    send_task_stats(arguments, SCRATCH_RENAME, task, thread, 0);
    return 0;
}

/* The final task stats come at the last switch, which may be after the recording has ended. */
SEC("tp_btf/sched_process_exit")
int on_exit(uint64_t *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    const struct thread_state *thread = thread_of(task);
    if (thread)
        samplers_give_up(thread);
    if (thread)
        note_thread_change();
    if (thread && thread->pid == thread->tid)
        send_task_stats(arguments, SCRATCH_EXIT, task, thread, TASK_STATS_HAVE_HISTOGRAMS);
    return 0;
}

static __always_inline struct thread_state *adopt_as_found(struct task_struct *task)
{
    struct task_struct___smp *smp = (void *)task;
    bool is_on_cpu =
        bpf_core_field_exists(smp->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(smp, on_cpu);
    return adopt(task, is_on_cpu ? STATE_RUNNING : state_of(task, kernel_state_of(task)));
}

/* A wait that is open at a batch's end gets rows of its own, so its end must be told. */
static __always_inline void follow_long_wait(struct thread_state *thread)
{
    const struct cpu_state *cpu = this_cpu();
    uint64_t since = thread->since;
    if (cpu && thread->state != STATE_RUNNING && thread->followed != since &&
        since + BASE_INTERVAL <= settings.as_of &&
        affords_following(thread, cpu, settings.as_of - since))
        thread->followed = since;
}

SEC("iter/task")
int read_task_stats(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || kernel_state_of(task) & TASK_DEAD)
        return 0;
    struct task_struct *reader = current_task();
    settings.namespace_level = BPF_CORE_READ(reader, thread_pid, level);
    if (settings.program_descriptor)
        learn_program(reader);
    struct thread_state *thread = thread_of(task);
    if (!thread && settings.adopts && is_wanted(task))
        thread = adopt_as_found(task);
    if (!thread)
        return 0;
    samplers_meet(thread, task);
    bool has_left =
        settings.membership == MEMBERS_CGROUP && !(task->flags & PF_EXITING) && !is_in_cgroup(task);
    bool follows = settings.closes_batch && !has_left;
    if (follows)
        follow_long_wait(thread);
    uint32_t flags = has_left  ? TASK_STATS_ARE_FINAL | TASK_STATS_HAVE_HISTOGRAMS
                     : follows ? TASK_STATS_HAVE_HISTOGRAMS
                               : 0;
    struct bpf_task_stats *task_stats =
        open_task_stats(SCRATCH_ITERATOR, task, thread, settings.as_of, flags);
    if (!task_stats)
        return 0;
    /* By the copy, because the wait may have ended just before it. */
    if (follows && task_stats->since == thread->followed)
        task_stats->record.flags |= TASK_STATS_WAIT_IS_FOLLOWED;
    if (!bpf_seq_write(context->meta->seq, task_stats,
                       flags ? sizeof(*task_stats) : BPF_TASK_STATS_WITHOUT_HISTOGRAMS) &&
        has_left)
        delete_thread_state(task);
    return 0;
}
