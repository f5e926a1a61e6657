#include "latmap/decode/tracepoints.h"

#include <event-parse.h>

/* The bits of prev_state. Higher ones mark a preemption. */
enum {
    REPORT_INTERRUPTIBLE = 0x01,
    REPORT_UNINTERRUPTIBLE = 0x02,
    REPORT_STOPPED = 0x04 | 0x08,
    REPORT_DEAD = 0x10 | 0x20,
    REPORT_NOTHING_TO_DO = 0x40 | 0x80, /* a parked or idle kernel thread */
};

const char *tracepoint_name(enum tracepoint_kind kind)
{
    static const char *const names[TRACEPOINT_KIND_COUNT] = {
        "sched_switch",     "sched_waking",       "sched_stat_runtime",
        "sched_stat_sleep", "sched_stat_blocked", "sched_stat_iowait"};
    return names[kind];
}

static struct payload_field find_field(struct tep_event *event, const char *name)
{
    const struct tep_format_field *field = tep_find_any_field(event, name);
    if (!field || field->offset < 0 || field->offset > UINT16_MAX || field->size < 1 ||
        field->size > 8)
        return (struct payload_field){0};
    return (struct payload_field){(uint16_t)field->offset, (uint16_t)field->size};
}

bool tracepoint_parse(enum tracepoint_kind kind, const char *format, size_t size,
                      struct tracepoint *tracepoint)
{
    *tracepoint = (struct tracepoint){.kind = kind};
    struct tep_handle *parser = tep_alloc();
    struct tep_event *event = NULL;
    if (parser && !tep_parse_format(parser, &event, format, size, "sched") && event) {
        bool is_switch = kind == TRACEPOINT_SWITCH;
        tracepoint->tid = find_field(event, is_switch ? "prev_pid" : "pid");
        tracepoint->current_tid = find_field(event, "common_pid");
        tracepoint->next_tid = find_field(event, "next_pid");
        tracepoint->value = find_field(event, is_switch ? "prev_state" : "runtime");
        if (tracepoint->tid.size &&
            (tracepoint->value.size || !(is_switch || kind == TRACEPOINT_STAT_RUNTIME)))
            tracepoint->id = (uint32_t)event->id;
    }
    tep_free(parser);
    return tracepoint->id != 0;
}

static uint64_t read_field(struct cursor *payload, struct payload_field field)
{
    uint64_t value = 0;
    if ((size_t)field.offset + field.size > payload->left)
        cursor_fail(payload);
    else if (field.size)
        memcpy(&value, payload->at + field.offset, field.size);
    return value;
}

static enum state state_after_switch(uint64_t report)
{
    if (report & (REPORT_INTERRUPTIBLE | REPORT_NOTHING_TO_DO))
        return STATE_SLEEPING;
    if (report & REPORT_UNINTERRUPTIBLE)
        return STATE_BLOCKED;
    return report & REPORT_STOPPED ? STATE_STOPPED : STATE_RUNNABLE;
}

bool tracepoint_decode(const struct tracepoint *tracepoint, struct cursor payload,
                       struct event *event)
{
    static const enum state ended_wait[TRACEPOINT_KIND_COUNT] = {
        [TRACEPOINT_WAKING] = STATE_UNKNOWN,
        [TRACEPOINT_STAT_SLEEP] = STATE_SLEEPING,
        [TRACEPOINT_STAT_BLOCKED] = STATE_BLOCKED,
        [TRACEPOINT_STAT_IOWAIT] = STATE_IO};
    uint32_t root_tid = (uint32_t)read_field(&payload, tracepoint->tid);
    if (tracepoint->kind == TRACEPOINT_STAT_RUNTIME) {
        event->kind = EVENT_CPU_CHARGE;
        event->charge.root_tid = root_tid;
        event->charge.is_own = read_field(&payload, tracepoint->current_tid) == root_tid;
        event->charge.amount = read_field(&payload, tracepoint->value);
        return !payload.failed;
    }
    if (tracepoint->kind != TRACEPOINT_SWITCH) {
        event->kind = EVENT_WAKE;
        event->wake.root_tid = root_tid;
        event->wake.state = ended_wait[tracepoint->kind];
        return !payload.failed;
    }
    uint64_t report = read_field(&payload, tracepoint->value);
    event->kind = report & REPORT_DEAD ? EVENT_EXIT : EVENT_SWITCH_OUT;
    event->switch_out.state = state_after_switch(report);
    event->switch_out.root_tid = root_tid;
    event->next_root_tid = (uint32_t)read_field(&payload, tracepoint->next_tid);
    return !payload.failed;
}
