#include "event_list.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "collect/events/event_refusal.h"
#include "collect/host/perf_open.h"
#include "collect/host/procfs.h"
#include "tid_filter.h"

/* Threads born while we attach are caught by listing again, until none is new. */
#define MAX_GENERATIONS 4

struct place {
    int owner; /* a tid, a cgroup's descriptor, or -1 */
    uint8_t generation;
    const number_list *cpus;
};

static bool may_record(int tid)
{
    AUTO_CLOSE int descriptor = perf_open(perf_dummy_attr(), tid, -1, 0);
    return descriptor >= 0;
}

static struct error *explain_failure(const struct event_list *event_list,
                                     const struct planned_event *event, int owner)
{
    int number = errno;
    if (number == EMFILE) {
        task_list threads = {0};
        target_list_threads(event_list->target, &threads);
        free(threads.items);
        return error_new(ERROR_FAILED,
                         "too few file descriptors for %zu threads on %zu CPUs; run latmap with "
                         "sudo, or raise the limit: sudo prlimit --pid $$ --nofile=%zu",
                         threads.count, event_list->cpus->count,
                         256 + (threads.count + 1) *
                                   (event_list->cpus->count * event_list->plan->events.count + 1));
    }
    bool is_refused = number == EACCES || number == EPERM;
    if (is_refused && event->scope == SCOPE_THREAD && !may_record(owner))
        return error_new(ERROR_FAILED,
                         "no permission to record process %d, which is another user's or "
                         "protected; run latmap with sudo",
                         owner);
    return event->spec ? event_refusal(event->spec, number)
                       : error_system(number, "cannot open the event %s", event->name);
}

/* The descriptor that leads the event's group in this place, or -1. */
static int find_leader(const struct event_list *event_list, uint32_t planned, uint32_t cpu)
{
    const struct planned_event *events = event_list->plan->events.items;
    uint32_t leader = planned;
    while (events[leader].spec && events[leader].spec->follows_leader)
        leader--;
    for (size_t i = event_list->events.count; leader != planned && i--;) {
        const struct open_event *open = &event_list->events.items[i];
        if (open->planned < leader || open->planned > planned)
            break;
        if (open->planned == leader && open->cpu == cpu)
            return open->descriptor;
    }
    return -1;
}

/* The kernel lowers this limit by itself when samples take long. Keeps errno. */
static bool is_too_frequent(const struct perf_event_attr *attr)
{
    int number = errno;
    long long limit = file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 1);
    errno = number;
    return attr->freq && attr->sample_freq > 1 && attr->sample_freq > (uint64_t)limit;
}

/* After a refusal, gives up something that the event can do without. False if there is nothing. */
static bool ask_for_less(struct planned_event *event, int *leader)
{
    struct perf_event_attr *attr = &event->source.attr;
    bool is_invalid = errno == EINVAL;
    if (is_invalid && is_too_frequent(attr))
        attr->sample_freq /= 2;
    else if (is_invalid && attr->inherit && attr->sample_type & PERF_SAMPLE_READ)
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_READ; /* before Linux 6.12 */
    else if (attr->precise_ip && event->spec->is_most_precise)
        attr->precise_ip--;
    else if (*leader >= 0 && event->spec->is_weak)
        *leader = -1;
    else if (is_invalid && attr->inherit_thread)
        attr->inherit_thread = 0; /* before Linux 5.13; the ledger drops the children */
    else
        return false;
    return true;
}

/* Whether errno only says that the CPU is offline. A hardware counter may say so in any way. */
static bool is_cpu_offline(const struct planned_event *event, uint32_t cpu)
{
    int number = errno;
    if (number != ENODEV && (!event->spec || number == ESRCH || number == EMFILE))
        return false;
    number_list online = {0};
    online_cpus(&online);
    bool is_offline = !has_number(&online, cpu);
    ARRAY_FREE(&online);
    errno = number;
    return is_offline;
}

static int open_on_cpu(const struct event_list *event_list, uint32_t planned, int owner,
                       uint32_t cpu)
{
    struct planned_event *event = &event_list->plan->events.items[planned];
    for (int leader = find_leader(event_list, planned, cpu);;) {
        struct perf_event_attr attr = core_pmus_adapt(&event_list->pmus, event->source.attr, cpu);
        attr.disabled = leader < 0;
        int descriptor = perf_open_in_group(
            attr, owner, (int)cpu, leader, event->scope == SCOPE_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
        if (descriptor >= 0 || errno == ESRCH || errno == EMFILE || is_cpu_offline(event, cpu) ||
            !ask_for_less(event, &leader))
            return descriptor;
        decoder_source(event_list->decoder, planned)->attr = event->source.attr;
    }
}

static void write_filter(const struct event_list *event_list, const struct planned_event *event,
                         struct buffer *text)
{
    if (event->filter)
        buffer_printf(text, "(%s)", event->filter);
    if (!event_list->last_pid || !event->tid_fields[0])
        return;
    buffer_append_text(text, event->filter ? " && (" : "(");
    for (size_t i = 0; i < COUNT_OF(event->tid_fields) && event->tid_fields[i]; i++) {
        buffer_append_text(text, i ? " || " : "");
        tid_filter_append(text, event->tid_fields[i], &event_list->listed, event_list->last_pid);
    }
    buffer_append_text(text, ")");
}

static struct error *open_event(struct event_list *event_list, uint32_t planned, struct place place)
{
    struct planned_event *event = &event_list->plan->events.items[planned];
    /* A count needs no ring, so one event serves on all CPUs, even those that are added later. */
    bool is_on_any_cpu = event->is_count_only && event->scope == SCOPE_THREAD;
    if (is_on_any_cpu && place.cpus != event_list->cpus)
        return NULL;
    const number_list any = {&(uint32_t){UINT32_MAX}, 1};
    CLEANUP(buffer_free) struct buffer filter = {0};
    write_filter(event_list, event, &filter);
    ARRAY_FOR_EACH (cpu, is_on_any_cpu ? &any : place.cpus) {
        if (!planned_event_runs_on(event, *cpu))
            continue;
        int descriptor = open_on_cpu(event_list, planned, place.owner, *cpu);
        if (descriptor < 0 && is_cpu_offline(event, *cpu))
            continue;
        if (descriptor < 0)
            return errno == ESRCH ? NULL : explain_failure(event_list, event, place.owner);
        ARRAY_PUSH(
            &event_list->events,
            {descriptor, planned, event->scope == SCOPE_THREAD ? (uint32_t)place.owner : 0, *cpu});
        if (filter.size && ioctl(descriptor, PERF_EVENT_IOC_SET_FILTER, buffer_text(&filter)))
            return error_system(errno, "the kernel refuses the filter %s for %s",
                                buffer_text(&filter), event->name);
        if (is_on_any_cpu)
            break;
        uint64_t id;
        const struct ring *ring = ring_set_find(event_list->rings, *cpu, event->ring_kind);
        if (ioctl(descriptor, PERF_EVENT_IOC_ID, &id) ||
            ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) ||
            (event->bpf_use != BPF_USE_NONE &&
             !sched_bpf_join(event_list->plan->sched_bpf, event->bpf_use, descriptor, *cpu)))
            return error_system(errno, "cannot set up the event %s", event->name);
        decoder_add_id(event_list->decoder, id, planned, place.generation);
        event_list->events.items[event_list->events.count - 1].id = id;
    }
    return NULL;
}

static struct error *open_scope(struct event_list *event_list, enum scope scope, struct place place)
{
    for (uint32_t i = 0; i < event_list->plan->events.count; i++)
        if (event_list->plan->events.items[i].scope == scope)
            TRY(open_event(event_list, i, place));
    return NULL;
}

/*
 * Threads with the very same inherited events swap them at a switch, and with them the rate limit
 * that a busy one has run up. One event that is not inherited keeps a thread's children distinct.
 */
static void keep_children_distinct(struct event_list *event_list, uint32_t tid)
{
    bool has_rate_limit = false;
    ARRAY_FOR_EACH (event, &event_list->plan->events)
        has_rate_limit |= event->scope == SCOPE_THREAD &&
                          (event->ring_kind == RING_WAIT_STACKS || event->ring_kind == RING_EVENTS);
    if (!has_rate_limit)
        return;
    int descriptor = perf_open(perf_dummy_attr(), (int)tid, -1, 0);
    if (descriptor >= 0)
        ARRAY_PUSH(&event_list->events, {descriptor, NOT_PLANNED, tid});
}

static struct error *open_threads(struct event_list *event_list)
{
    task_list *threads = &event_list->listed;
    uint32_t before = UINT32_MAX;
    for (uint8_t generation = 0;
         generation < MAX_GENERATIONS && before != event_list->threads.count; generation++) {
        before = event_list->threads.count;
        threads->count = 0;
        target_list_threads(event_list->target, threads);
        ARRAY_FOR_EACH (thread, threads) {
            bool is_new;
            table_insert(&event_list->threads, &thread->tid, &is_new);
            if (!is_new)
                continue;
            size_t old_count = event_list->events.count;
            TRY(open_scope(event_list, SCOPE_THREAD,
                           (struct place){(int)thread->tid, generation, event_list->cpus}));
            event_list->has_generations |= generation && event_list->events.count > old_count;
            keep_children_distinct(event_list, thread->tid);
        }
    }
    return NULL;
}

static struct error *open_cgroup(struct event_list *event_list, const number_list *cpus)
{
    if (!event_list->target->cgroup.has_events || !event_list->target->cgroup.directory)
        return NULL;
    AUTO_CLOSE int cgroup = open(event_list->target->cgroup.directory, O_RDONLY | O_CLOEXEC);
    if (cgroup < 0)
        return errno == ENOENT
                   ? NULL
                   : error_system(errno, "cannot open %s", event_list->target->cgroup.directory);
    return open_scope(event_list, SCOPE_CGROUP, (struct place){cgroup, 0, cpus});
}

struct error *event_list_open(struct event_list *event_list)
{
    event_list->threads = SET_OF(uint32_t);
    event_list->pid_horizon = (uint32_t)file_read_number("/proc/sys/kernel/pid_max", 0) / 8 * 7;
    event_list->last_pid = procfs_last_pid();
    if (event_list->last_pid >= event_list->pid_horizon)
        event_list->last_pid = 0;
    core_pmus_read(&event_list->pmus, PMU_DIRECTORY);
    ARRAY_FOR_EACH (event, &event_list->plan->events)
        decoder_add_source(event_list->decoder, &event->source);

    TRY(open_cgroup(event_list, event_list->online));
    if (event_list->target->pids.count)
        TRY(open_threads(event_list));
    return open_scope(event_list, SCOPE_CPU, (struct place){-1, 0, event_list->online});
}

const struct planned_event *event_list_plan_of(const struct event_list *event_list,
                                               const struct open_event *event)
{
    return event->planned == NOT_PLANNED || event->descriptor < 0
               ? NULL
               : &event_list->plan->events.items[event->planned];
}

void event_list_enable(const struct event_list *event_list)
{
    ARRAY_FOR_EACH (event, &event_list->events) {
        const struct planned_event *planned = event_list_plan_of(event_list, event);
        if (planned && !planned->source.attr.enable_on_exec && planned->ring_kind != RING_EVENTS &&
            planned->demand == RUNS_ALWAYS)
            ioctl(event->descriptor, PERF_EVENT_IOC_ENABLE, 0);
    }
}

static void enable_from(const struct event_list *event_list, size_t first)
{
    for (size_t i = first; i < event_list->events.count; i++) {
        const struct open_event *event = &event_list->events.items[i];
        if (event_list_plan_of(event_list, event)->demand == RUNS_ALWAYS)
            ioctl(event->descriptor, PERF_EVENT_IOC_ENABLE, 0);
    }
}

struct event_reading open_event_read(const struct open_event *event)
{
    uint64_t values[5] = {0}; /* an id and a count of lost records may follow */
    if (event->descriptor < 0 || read(event->descriptor, values, sizeof(values)) <= 0)
        return event->last;
    return (struct event_reading){values[0], values[1], values[2]};
}

static void retire(struct open_event *event)
{
    event->last = open_event_read(event);
    descriptor_close(&event->descriptor);
}

struct error *event_list_note_pid(struct event_list *event_list, uint32_t pid)
{
    bool passes = pid >= event_list->last_pid || table_find(&event_list->threads, &pid);
    if (!event_list->last_pid || (passes && pid < event_list->pid_horizon))
        return NULL;
    event_list->last_pid = 0;
    size_t old_count = event_list->events.count;
    for (uint32_t i = 0; i < event_list->plan->events.count; i++)
        if (event_list->plan->events.items[i].tid_fields[0])
            TRY(open_event(event_list, i, (struct place){-1, 0, event_list->cpus}));
    /* For a moment events come twice, which the ledger takes as once. */
    enable_from(event_list, old_count);
    for (size_t i = 0; i < old_count; i++) {
        const struct planned_event *planned =
            event_list_plan_of(event_list, &event_list->events.items[i]);
        if (planned && planned->tid_fields[0])
            retire(&event_list->events.items[i]);
    }
    return NULL;
}

bool event_list_is_bound_to_cpus(const struct event_list *event_list)
{
    ARRAY_FOR_EACH (event, &event_list->plan->events)
        if (event->scope != SCOPE_THREAD)
            return true;
    return false;
}

struct error *event_list_resume_cpu(struct event_list *event_list, uint32_t cpu)
{
    size_t old_count = event_list->events.count;
    const number_list only = {&cpu, 1};
    struct error *error = open_cgroup(event_list, &only)
                              ?: open_scope(event_list, SCOPE_CPU, (struct place){-1, 0, &only});
    enable_from(event_list, old_count);
    for (size_t i = 0; i < old_count; i++) {
        struct open_event *event = &event_list->events.items[i];
        const struct planned_event *planned = event_list_plan_of(event_list, event);
        if (planned && planned->scope != SCOPE_THREAD && event->cpu == cpu)
            retire(event);
    }
    return error;
}

/* Or each restart of a service would cost memory. The latest may still have records on the way. */
static void merge_retired(struct event_list *event_list)
{
    struct open_event *events = event_list->events.items;
    size_t kept = 0;
    ARRAY_FOR_EACH (event, &event_list->events) {
        struct open_event *twin = event->descriptor < 0 ? events : events + kept;
        while (twin < events + kept && (twin->descriptor >= 0 || twin->planned != event->planned ||
                                        twin->cpu != event->cpu))
            twin++;
        if (twin == events + kept) {
            events[kept++] = *event;
            continue;
        }
        twin->last.count += event->last.count;
        twin->last.enabled += event->last.enabled;
        twin->last.running += event->last.running;
        decoder_remove_id(event_list->decoder, twin->id);
        twin->id = event->id;
    }
    event_list->events.count = kept;
}

struct error *event_list_reopen_cgroup(struct event_list *event_list)
{
    pthread_mutex_lock(&event_list->lock);
    merge_retired(event_list);
    size_t old_count = event_list->events.count;
    struct error *error = open_cgroup(event_list, event_list->cpus);
    enable_from(event_list, old_count);
    for (size_t i = 0; i < old_count; i++) {
        const struct planned_event *planned =
            event_list_plan_of(event_list, &event_list->events.items[i]);
        if (planned && planned->scope == SCOPE_CGROUP)
            retire(&event_list->events.items[i]);
    }
    pthread_mutex_unlock(&event_list->lock);
    return error;
}

struct error *event_list_add_cpu(struct event_list *event_list, uint32_t cpu,
                                 const task_list *threads)
{
    /* The ledger heeds one generation for each thread, and which that is cannot be told here. */
    if (event_list->has_generations)
        return error_new(ERROR_FAILED, "only --sched bpf can follow this target to a new CPU");
    size_t old_count = event_list->events.count;
    const number_list only = {&cpu, 1};
    CLEANUP(table_free) struct table served = SET_OF(uint32_t);
    ARRAY_FOR_EACH (thread, threads) {
        bool is_new;
        table_insert(&served, &thread->tid, &is_new);
        if (is_new)
            TRY(open_scope(event_list, SCOPE_THREAD, (struct place){(int)thread->tid, 0, &only}));
    }
    enable_from(event_list, old_count);
    return NULL;
}

void event_list_close(struct event_list *event_list)
{
    ARRAY_FOR_EACH (event, &event_list->events)
        descriptor_close(&event->descriptor);
    ARRAY_FREE(&event_list->events);
    table_free(&event_list->threads);
    ARRAY_FREE(&event_list->listed);
    core_pmus_free(&event_list->pmus);
}
