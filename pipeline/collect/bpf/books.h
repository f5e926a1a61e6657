/* An account, written out for the recorder. */
#pragma once

#include "state.h"

#define COPY_TRIES 3

static __always_inline void copy_times(struct bpf_books *books, const struct account *account,
                                       uint64_t as_of)
{
    for (int state = 0; state < STATE_COUNT; state++)
        books->time[state] = account->time[state];
    books->since = account->since;
    books->state = account->state;
    books->woken = books->state == STATE_RUNNING ? 0 : woken_at(account);
    books->stretch_start = account->stretch_start;
    books->switches = account->switches;
    /* `as_of` may lie a moment before these times. The sums then still come out right. */
    uint64_t split = books->woken ? books->woken : as_of;
    books->time[below(books->state, STATE_COUNT)] += split - books->since;
    books->time[STATE_RUNNABLE] += as_of - split;
}

static __always_inline struct bpf_books *open_books(enum scratch_user user,
                                                    struct task_struct *task,
                                                    const struct account *account, uint64_t as_of,
                                                    uint32_t flags)
{
    uint32_t key = user;
    struct bpf_books *books = bpf_map_lookup_elem(&scratch, &key);
    if (!books)
        return 0;
    books->record = (struct bpf_record){BPF_RECORD_BOOKS, account->pid, account->tid, flags};
    books->adopted = account->adopted;
    /* The thread may be switched on another CPU meanwhile. */
    for (int tries = 0; tries < COPY_TRIES; tries++) {
        uint64_t before = *(volatile const uint64_t *)&account->since;
        copy_times(books, account, as_of);
        asm volatile("" ::: "memory");
        if (*(volatile const uint64_t *)&account->since == before)
            break;
    }
    books->cpu_time = task->se.sum_exec_runtime;
    books->time_slices =
        bpf_core_field_exists(task->sched_info) ? (uint32_t)task->sched_info.pcount : 0;
    if (flags & BOOKS_HAVE_HISTOGRAMS)
        bpf_probe_read_kernel(books->waits, sizeof(books->waits) + sizeof(books->stretches),
                              account->waits);
    return books;
}

static __always_inline void send_books(void *context, enum scratch_user user,
                                       struct task_struct *task, const struct account *account,
                                       uint32_t flags)
{
    struct bpf_books *books = open_books(user, task, account, bpf_ktime_get_ns(), flags);
    if (books)
        bpf_perf_event_output(context, &plain, BPF_F_CURRENT_CPU, books,
                              flags & BOOKS_HAVE_HISTOGRAMS ? sizeof(*books)
                                                            : BPF_BOOKS_WITHOUT_HISTOGRAMS);
}
