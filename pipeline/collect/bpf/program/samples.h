/* Samples of clocks, counters and the events of -e. A deep stack is copied less often, not cut. */
#pragma once

#include "samplers.h"
#include "stack_copy.h"

/*
 * When counter interrupts take over 2.5 microseconds on average, the kernel lowers its highest
 * sample rate for everyone, until reboot. That average is of about 128 interrupts, so a single long
 * copy would do it too.
 */
#define BYTES_PER_NMI BPF_PAGE
#define LONGEST_NMI_COPY (256 * 1024)

/* The events of -e share the ring, so they get 64 MB a second of it, and may save up 4 MB. */
#define EVENT_TIME_PER_BYTE 16
#define EVENT_BURST ((uint64_t)4 * 1024 * 1024 * EVENT_TIME_PER_BYTE)

#define WHOLE_CREDIT (UINT32_C(1) << 24)

static __always_inline struct perf_event *event_of(struct bpf_perf_event_data *context)
{
    return BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
}

/* The recorder knows only the events that it opened, and not the copies that threads inherit. */
static __always_inline uint64_t id_of(struct perf_event *event)
{
    struct perf_event *opened = BPF_CORE_READ(event, parent) ?: event;
    return BPF_CORE_READ(opened, id);
}

/*
 * Returns how many samples this one stands for, or 0 to skip it. Turns come evenly, for less noise
 * than chance would give, but with enough jitter that they keep step with nothing.
 */
static __always_inline uint64_t take_turn(uint32_t *credit, uint64_t size, uint64_t allowance)
{
    if (size <= allowance)
        return 1;
    uint32_t share = (uint32_t)((size + allowance - 1) / allowance), step = WHOLE_CREDIT / share;
    if (!*credit)
        *credit = bpf_get_prandom_u32() % WHOLE_CREDIT;
    *credit += step - step / 4 + bpf_get_prandom_u32() % (step / 2);
    if (*credit <= WHOLE_CREDIT)
        return 0;
    *credit -= WHOLE_CREDIT;
    return share;
}

/* False if the sample should have been sent, but the ring had no room. */
static __always_inline bool send_sample(struct bpf_perf_event_data *context,
                                        struct thread_state *thread, enum bpf_record_kind kind,
                                        uint64_t period)
{
    struct bpf_sample sample = {{kind, thread->pid, thread->tid}};
    bool is_nmi = false, is_exact = false;
    uint64_t turns = 0;
    if (kind != BPF_RECORD_CLOCK) {
        struct perf_event *event = event_of(context);
        uint32_t type = BPF_CORE_READ(event, attr.type);
        is_nmi = type != PERF_TYPE_SOFTWARE;
        uint64_t config = BPF_CORE_READ(event, attr.config);
        is_exact = kind == BPF_RECORD_EVENT && !is_nmi && config > PERF_COUNT_SW_TASK_CLOCK;
        /* Counters that share their turns are as fair, but noisier. The usual pairs do not. */
        turns = 1 + config % (CREDIT_COUNT - 1);
        sample.id = id_of(event);
        bpf_core_read(&sample.count, sizeof(sample.count), &event->count);
    }
    uint64_t limit = settings.stack_limit;
    struct used_stack used = {0};
    if (!is_nmi || !is_entering_kernel(
                       (void *)BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, regs)))
        find_used_stack(thread, is_nmi && limit > LONGEST_NMI_COPY ? LONGEST_NMI_COPY : limit,
                        &used);
    uint64_t size = size_of_used(&used) + thread->stack.walk_cost;
    uint64_t share = is_exact ? 1
                              : take_turn(&thread->stack.credits[below(turns, CREDIT_COUNT)], size,
                                          is_nmi ? BYTES_PER_NMI : BPF_USUAL_STACK + BPF_PAGE);
    if (!share)
        return true;
    if (kind == BPF_RECORD_EVENT)
        settings.events_paid_at += (size + BPF_PAGE) * EVENT_TIME_PER_BYTE;
    sample.weight = period * share;
    thread->stretch_was_sampled |= kind != BPF_RECORD_EVENT;
    return write_stack(context, thread, &used, &sample, sizeof(sample));
}

/* CPUs race for this budget, which costs it only some precision. */
static __always_inline bool affords_event(void)
{
    uint64_t now = bpf_ktime_get_ns();
    if (settings.events_paid_at < now)
        settings.events_paid_at = now;
    return settings.events_paid_at < now + EVENT_BURST &&
           bpf_ringbuf_query(&stacks, BPF_RB_AVAIL_DATA) < BPF_STACK_RING_SIZE / 3;
}

static __always_inline bool is_clock(struct perf_event *event)
{
    return BPF_CORE_READ(event, attr.type) == PERF_TYPE_SOFTWARE &&
           BPF_CORE_READ(event, attr.config) <= PERF_COUNT_SW_TASK_CLOCK;
}

/* The context's own period is not updated when the recorder changes a clock's. */
SEC("perf_event")
int on_clock(struct bpf_perf_event_data *context)
{
    TIME_THIS_SAMPLER;
    struct thread_state *thread = thread_of(current_task());
    struct perf_event *event = event_of(context);
    if (!takes_sample(event, thread))
        return 0;
    uint64_t weight = weigh_tick(thread, BPF_CORE_READ(event, hw.sample_period));
    if (weight)
        send_sample(context, thread, BPF_RECORD_CLOCK, weight);
    return 0;
}

SEC("perf_event")
int on_counter(struct bpf_perf_event_data *context)
{
    TIME_THIS_SAMPLER;
    struct thread_state *thread = thread_of(current_task());
    struct perf_event *event = event_of(context);
    if (takes_sample(event, thread))
        send_sample(context, thread, BPF_RECORD_COUNTER,
                    is_clock(event) ? BPF_CORE_READ(event, hw.sample_period)
                                    : context->sample_period);
    return 0;
}

/* Each of these counts, so where the program cannot send one, it lets the kernel write its own. */
SEC("perf_event")
int on_event(struct bpf_perf_event_data *context)
{
    struct thread_state *thread = thread_of(current_task());
    if (thread && affords_event() &&
        send_sample(context, thread, BPF_RECORD_EVENT, context->sample_period))
        return 0;
    return may_copy_stack();
}
