/* Sets a recording up and takes it down. recorder_loop.c runs it. */
#include "recorder.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/bounded_call.h"
#include "base/file.h"
#include "collect/host/sched_policy.h"
#include "recorder_state.h"

#define FIRST_POLL_BUDGET (50 * MILLISECOND)

/* For the binaries that the symbolizer holds open, /proc, and the workdir. */
#define SPARE_DESCRIPTORS 128
#define FEWEST_SPARE_DESCRIPTORS (RESERVED_DESCRIPTORS + 12)

/* features_probe has raised it as far as it goes. */
static size_t descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

static void note_host(const struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    struct utsname system;
    uname(&system);
    recording_set_fact(recording, FACT_TARGET, "%s", recorder->target->description);
    recording_set_fact(recording, FACT_HOST, "%s", system.nodename);
    recording_set_fact(recording, FACT_KERNEL, "%s", system.release);
    recording_set_fact(recording, FACT_MACHINE, "%s", system.machine);
    recording_set_fact(recording, FACT_CPUS, "%zu", recorder->cpus.count);
    recording_set_fact(recording, FACT_RECORDER, "latmap %s", LATMAP_VERSION);
}

static struct error *make_plan(struct recorder *recorder)
{
    features_probe(&recorder->features);
    /* The plan counts the CPUs that are online, but a thread has events on the others too. */
    size_t descriptors = excess(descriptor_limit(), SPARE_DESCRIPTORS);
    struct plan_request request = {
        &recorder->options, &recorder->features, recorder->target, .cpus = recorder->cpus.count,
        .descriptors = scale(descriptors, recorder->cpus.count, recorder->all_cpus.count)};
    task_list threads = {0};
    target_list_threads(recorder->target, &threads);
    request.threads = recorder->listed_threads = threads.count;
    ARRAY_FREE(&threads);
    return plan_make(&request, recorder->catalog, recorder->recording, &recorder->plan);
}

static void list_cpus(struct recorder *recorder)
{
    online_cpus(&recorder->cpus);
    ARRAY_FOR_EACH (cpu, &recorder->cpus)
        ARRAY_PUSH(&recorder->all_cpus, *cpu);
    add_offline_cpus(&recorder->all_cpus);
}

static struct error *open_rings(struct recorder *recorder)
{
    struct ring_needs needs = {.has_bpf = recorder->plan.sched_bpf,
                               .stack_copy = recorder->plan.stack_copy,
                               .keeps_stack_copy = recorder->options.stack_copy_is_chosen};
    ARRAY_FOR_EACH (event, &recorder->plan.events) {
        needs.is_used[event->ring_kind] = true;
        needs.has_stacks[event->ring_kind] |= planned_event_writes_stacks(event);
    }
    if (needs.has_bpf)
        TRY(sched_bpf_open_stacks(recorder->plan.sched_bpf, recorder->options.stack_limit,
                                  &recorder->stack_ring));
    TRY(ring_set_open(&recorder->rings, &recorder->cpus, &needs, recorder->recording));
    plan_set_stack_copy(&recorder->plan, needs.stack_copy);
    number_list *all = &recorder->all_cpus;
    size_t served = recorder->cpus.count;
    while (served < all->count && ring_set_add_spare(&recorder->rings, all->items[served]))
        served++;
    all->count = served;
    return NULL;
}

static struct error *check_spare_descriptors(void)
{
    if (descriptors_remain(FEWEST_SPARE_DESCRIPTORS))
        return NULL;
    return error_new(ERROR_FAILED,
                     "the events leave too few of %zu file descriptors to record with; run: sudo "
                     "prlimit --pid $$ --nofile=%zu",
                     descriptor_limit(), descriptor_limit() + 1024);
}

/* Others' threads count too, so it is rather too many. The first batch corrects it. */
static size_t guess_busy_cpus(const struct recorder *recorder)
{
    size_t runnable = procfs_runnable_threads();
    size_t busy = runnable < recorder->cpus.count ? runnable : recorder->cpus.count;
    return busy < recorder->listed_threads ? busy : recorder->listed_threads;
}

struct error *recorder_attach(const struct recorder_options *options, struct target *target,
                              struct catalog *catalog, struct recording *recording,
                              struct recorder **result)
{
    CLEANUP(recorder_cleanup) struct recorder *recorder = NEW(struct recorder);
    *recorder = (struct recorder){*options, target, catalog, recording};
    list_cpus(recorder);
    sched_policy_use_batch(0);
    note_host(recorder);
    recorder->service_watch = service_watch_begin(target);
    TRY(make_plan(recorder));
    TRY(call_watch_new(options, target, &recorder->cpus, &recorder->call_watch));
    TRY(open_rings(recorder));
    recorder->symbolizer = symbolizer_new(catalog, recording);
    recorder->stack_hints.bpf = recorder->plan.sched_bpf;
    symbolizer_listen(recorder->symbolizer, stack_hints_learn, &recorder->stack_hints);
    if (recorder->plan.sched_bpf && options->stack_limit)
        runtimes_listen(symbolizer_runtimes(recorder->symbolizer), sched_bpf_set_walker,
                        recorder->plan.sched_bpf);
    symbolizer_set_naming(recorder->symbolizer, &recorder->options.naming);
    /* A command that has not started misses nothing meanwhile, and then has no backlog to lose. */
    bool is_held = target->kind == TARGET_LAUNCHED;
    /*
     * Without BPF, a pause while recording would miss what /proc shows only for a moment. Under
     * --overhead, it would use up the budget of many seconds.
     */
    if ((!recorder->plan.sched_bpf || recorder->plan.user_events.count ||
         options->overhead_percent || is_held) &&
        !recorder->plan.user_only)
        symbolizer_load_kernel_names(recorder->symbolizer);
    recorder->stream.decoder = decoder_new(ARCH_NATIVE);
    recorder->event_list =
        (struct event_list){&recorder->plan, target,           &recorder->all_cpus,
                            &recorder->cpus, &recorder->rings, recorder->stream.decoder};
    hotplug_start(&recorder->hotplug, &recorder->event_list, &recorder->stream, recording);
    overhead_prepare(&recorder->overhead, &recorder->plan, &recorder->options,
                     guess_busy_cpus(recorder));
    TRY(event_list_open(&recorder->event_list));
    TRY(check_spare_descriptors());
    *result = TAKE(recorder);
    return NULL;
}

/* Returns whether the machine has been started anew since the recording's earlier part. */
static bool note_boot(struct recording *recording)
{
    CLEANUP(buffer_free) struct buffer boot = {0};
    file_read(&boot, "/proc/sys/kernel/random/boot_id");
    char *id = buffer_text(&boot);
    id[strcspn(id, "\n")] = '\0';
    bool is_new = strcmp(recording_fact(recording, FACT_BOOT) ?: "", id) != 0;
    recording_set_fact(recording, FACT_BOOT, "%s", id);
    return is_new;
}

static struct error *set_clock(struct recorder *recorder)
{
    struct recording *recording = recorder->recording;
    recorder->origin = clock_read(CLOCK_MONOTONIC);
    uint64_t now = clock_read(CLOCK_REALTIME);
    if (target_is_service(recorder->target)) {
        recorder->is_new_boot = note_boot(recording);
        restart_watch_begin(&recorder->restart_watch, recording, recorder->target,
                            recorder->is_new_boot);
    }
    if (!recording->start_utc) {
        recording->start_utc = now;
        return NULL;
    }
    uint64_t offset = greater(excess(now, recording->start_utc), recording->end + MILLISECOND);
    uint64_t ahead = recording->start_utc + offset - now;
    if (ahead >= SECOND)
        recording_warn(recording, "clock",
                       "the system's clock was set back, so the gap at %.1f s was longer than it "
                       "shows, and the times of day that follow are %.0f s ahead of that clock",
                       (double)recording->end / SECOND, (double)ahead / SECOND);
    recording_annotate(
        recording, (struct annotation){recording->end, offset - recording->end, ANNOTATION_GAP});
    recording->begin = recording->end = recorder->shift.offset = offset;
    return recorder->shift.forwarder.sink.flush(&recorder->shift.forwarder.sink, 0);
}

static void start_ledger(struct recorder *recorder, struct sink *sink,
                         const struct table *survivors)
{
    const struct target *target = recorder->target;
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    recorder->kernel_tick = (uint64_t)tick.tv_nsec;
    struct ledger_options options = {
        .origin = recorder->origin,
        .birth_offset = recorder->shift.offset,
        .survivors = recorder->is_new_boot || !survivors->count ? NULL : survivors,
        .has_switches = recorder->plan.has_switches,
        .has_last_switches = recorder->plan.has_last_switches,
        .has_wakes = recorder->plan.has_wakes,
        .backend = recorder->plan.sched_bpf ? LEDGER_BPF : LEDGER_SWITCHES,
        .lists_ended_processes = true,
        .samples_user_only = recorder->plan.user_only,
        .keeps_exact_times = recorder->options.keeps_exact_times,
        .follows_children = target->follows_children,
        .in_root_namespace = recorder->features.in_root_namespace || recorder->plan.sched_bpf,
        .launched_pid = target->kind == TARGET_LAUNCHED ? target->pids.items[0] : 0,
        .kernel_tick = recorder->kernel_tick,
    };

    recorder->ledger = ledger_new(&options, recorder->catalog, sink);
    catalog_gc_prepare_heap();
    recorder->catalog_gc =
        (struct catalog_gc){recorder->catalog, recorder->symbolizer, recorder->ledger, sink};
}

static void map_if_runtimes(void *symbolizer, uint32_t pid, const struct mapping *mapping)
{
    if (mapping->inode && runtimes_may_be_in(mapping->path))
        symbolizer_map(symbolizer, pid, mapping);
}

/* The BPF program must know of them before the first sample, which is before any record is read. */
static void meet_runtimes(struct recorder *recorder)
{
    task_list threads = {0};
    target_list_threads(recorder->target, &threads);
    for (size_t i = 0; i < threads.count; i++)
        if (i + 1 == threads.count || threads.items[i + 1].pid != threads.items[i].pid)
            procfs_executable_mappings(threads.items[i], map_if_runtimes, recorder->symbolizer);
    ARRAY_FREE(&threads);
}

struct error *recorder_start(struct recorder *recorder, struct sink *sink,
                             const struct table *survivors)
{
    struct sched_bpf *kernel = recorder->plan.sched_bpf;
    if (recorder->recording->start_utc) {
        recorder->shift = time_shift_to(sink, 0);
        sink = &recorder->shift.forwarder.sink;
    }
    /* A probe for a new process or library is set only once its record has come. */
    recorder->drain_interval =
        kernel && !recorder->call_watch ? TASK_STATS_DRAIN_INTERVAL : DRAIN_INTERVAL;
    bounded_calls_enable();
    struct file_pins *pins = symbolizer_start_pins(recorder->symbolizer);
    ARRAY_FOR_EACH (pid, &recorder->target->pids)
        file_pins_watch(pins, *pid);
    /* Other targets are joined without a fork. */
    enum target_kind kind = recorder->target->kind;
    bool pins_watch_whole_target = kind == TARGET_PROCESSES || kind == TARGET_LAUNCHED;
    TRY(drain_start(recorder->rings.items, recorder->rings.count, recorder->stack_ring,
                    recorder->drain_interval, pins, pins_watch_whole_target,
                    &recorder->stream.drain));
    if (kernel && kind != TARGET_LAUNCHED)
        meet_runtimes(recorder);
    event_list_enable(&recorder->event_list);
    if (kernel && recorder->options.keeps_exact_times)
        sched_bpf_keep_exact_times(kernel);
    if (kernel)
        TRY(sched_bpf_adopt(kernel, recorder->target));
    if (recorder->plan.times_requests)
        TRY(request_watch_open(kernel, recorder->options.needs_requests, &recorder->request_watch));
    TRY(samplers_start(&recorder->event_list, &recorder->samplers));
    /* A sleeper is copied once, so it can afford more than a sample can. */
    recorder->proc_poller = (struct proc_poller){&recorder->stream, 2 * MAX_STACK_COPY,
                                                 symbolizer_runtimes(recorder->symbolizer)};
    if (recorder->target->kind != TARGET_LAUNCHED)
        proc_poller_scan(&recorder->proc_poller, recorder->target, NULL,
                         kernel ? 0 : FIRST_POLL_BUDGET);
    bool is_whole_system = recorder->target->kind == TARGET_SYSTEM;
    task_list threads = {0};
    if (!is_whole_system)
        target_list_threads(recorder->target, &threads);
    host_metrics_prepare(&recorder->host_metrics, "", is_whole_system ? NULL : &threads, sink);
    ARRAY_FREE(&threads);

    TRY(set_clock(recorder));
    recorder->batch_due = recorder->origin + BATCH_LENGTH;
    recorder->batch_end = NEVER;
    recorder->end =
        recorder->options.duration ? recorder->origin + recorder->options.duration : NEVER;
    recorder->shedding = shedding_start(recorder->origin, recorder->end);
    /* CPU-wide events miss a process whose parent the scan had not reached yet. */
    recorder->scan_at = kind == TARGET_PROCESSES || kind == TARGET_PROGRAM ? recorder->origin : 0;
    start_ledger(recorder, sink, survivors);
    recorder->task_sampler = (struct task_sampler){
        &recorder->stream, symbolizer_runtimes(recorder->symbolizer), recorder->origin};
    request_watch_start(recorder->request_watch, recorder->origin);
    overhead_start(&recorder->overhead, recorder->samplers, recorder->origin);
    TRY(call_watch_start(recorder->call_watch, recorder->origin));
    reconciler_start(&recorder->reconciler, &recorder->event_list, recorder->ledger);
    recorder->stats_reader = (struct stats_reader){kernel, &recorder->proc_poller};
    return kernel ? stats_reader_read(&recorder->stats_reader, recorder->origin, READING_STARTS)
                  : NULL;
}

const char *recorder_caveat(const struct recorder *recorder)
{
    return call_watch_caveat(recorder->call_watch);
}

bool recorder_take_call(struct recorder *recorder, struct trigger_call *call)
{
    return call_watch_take(recorder->call_watch, call);
}

void recorder_set_command_cpu_time(struct recorder *recorder, uint64_t cpu_time)
{
    ledger_set_command_cpu_time(recorder->ledger, cpu_time);
}

uint64_t recorder_elapsed(const struct recorder *recorder)
{
    return clock_read(CLOCK_MONOTONIC) - recorder->origin;
}

const struct ledger_figures *recorder_figures(const struct recorder *recorder)
{
    return ledger_figures(recorder->ledger);
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    samplers_free(recorder->samplers);
    call_watch_free(recorder->call_watch);
    request_watch_free(recorder->request_watch);
    stream_free(&recorder->stream);
    drain_free(recorder->stream.drain);
    hotplug_free(&recorder->hotplug);
    event_list_close(&recorder->event_list);
    ring_set_close(&recorder->rings);
    decoder_free(recorder->stream.decoder);
    ledger_free(recorder->ledger);
    symbolizer_free(recorder->symbolizer);
    stack_hints_free(&recorder->stack_hints);
    stats_reader_free(&recorder->stats_reader);
    service_watch_free(&recorder->service_watch);
    restart_watch_free(&recorder->restart_watch);
    task_sampler_free(&recorder->task_sampler);
    proc_poller_free(&recorder->proc_poller);
    host_metrics_free(&recorder->host_metrics);
    reconciler_free(&recorder->reconciler);
    multiplexing_free(&recorder->multiplexing);
    plan_free(&recorder->plan);
    features_free(&recorder->features);
    ARRAY_FREE(&recorder->cpus);
    ARRAY_FREE(&recorder->all_cpus);
    free(recorder);
}
