#include "sched_bpf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "base/units.h"
#include "decode/bpf_records.h"
#include "kernel_fit.h"
#include "task_iterator.h"

/* Each stack in the ring has room for two chains of this length. */
#define LONGEST_CHAIN 1024

#define SPARE_FOLLOWS 8
#define MAX_ADOPTION_ROUNDS 4
#define SWITCH_FINISHER "finish_task_switch"

extern const unsigned char sched_program[];
extern const unsigned long sched_program_size;

struct sched_bpf {
    struct bpf_object *object;
    ARRAY(struct bpf_link *) links;
    struct task_iterator iterator;
    struct ring_buffer *alarm;
    volatile struct bpf_settings *settings; /* shared with the program */
    struct stack_ring stacks;
    struct error *socket_failure;
};

static struct bpf_program *program(const struct sched_bpf *bpf, const char *name)
{
    return bpf_object__find_program_by_name(bpf->object, name);
}

int sched_bpf_map(const struct sched_bpf *bpf, const char *name)
{
    return bpf_object__find_map_fd_by_name(bpf->object, name);
}

/* The compiler may have given it a suffix such as .isra.0. The caller frees the name. */
static char *find_switch_finisher(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    AUTO_FREE char *line = NULL;
    char *found = NULL;
    for (size_t capacity = 0; symbols && !found && getline(&line, &capacity, symbols) > 0;) {
        const char *name = strstr(line, " " SWITCH_FINISHER);
        if (name && strchr(".\n", name[strlen(" " SWITCH_FINISHER)]) && !strstr(name, ".cold"))
            found = strndup(name + 1, strcspn(name + 1, "\n"));
    }
    if (symbols)
        fclose(symbols);
    return found ? found : string_copy(SWITCH_FINISHER);
}

static struct error *attach_all(struct sched_bpf *bpf)
{
    struct bpf_program *each;
    bpf_object__for_each_program(each, bpf->object)
    {
        if (!bpf_program__autoload(each) || bpf_program__type(each) == BPF_PROG_TYPE_PERF_EVENT)
            continue;
        bool is_kprobe = bpf_program__type(each) == BPF_PROG_TYPE_KPROBE;
        AUTO_FREE char *function = is_kprobe ? find_switch_finisher() : NULL;
        struct bpf_link *link = is_kprobe ? bpf_program__attach_kprobe(each, false, function)
                                          : bpf_program__attach(each);
        if (!link && is_kprobe && errno != EPERM && errno != EACCES)
            return error_new(ERROR_FAILED,
                             "this kernel has neither sched_exit_tp nor a kprobe on %s; use "
                             "Linux 6.16 or later, or one with CONFIG_KPROBE_EVENTS",
                             function);
        if (!link)
            return bpf_refusal(errno, "attach");
        ARRAY_PUSH(&bpf->links, link);
        if (each == program(bpf, "read_task_stats"))
            bpf->iterator =
                (struct task_iterator){bpf_program__fd(each), bpf_link__fd(link), bpf->settings};
        else
            bpf_program__unload(each); /* which closes its descriptor; the link holds it now */
    }
    return NULL;
}

static int ignore_record(void *context, void *record, size_t size)
{
    (void)context, (void)record, (void)size;
    return 0;
}

/* It is the program's only constant. */
static bool set_chain_limit(struct sched_bpf *bpf)
{
    long long allowed =
        file_read_number("/proc/sys/kernel/perf_event_max_stack", PERF_MAX_STACK_DEPTH);
    uint32_t limit = allowed < 1 ? 1 : allowed < LONGEST_CHAIN ? (uint32_t)allowed : LONGEST_CHAIN;
    return !bpf_map__set_initial_value(bpf_object__find_map_by_name(bpf->object, ".rodata"), &limit,
                                       sizeof(limit));
}

static struct error *load(struct sched_bpf **result, bool with_sockets)
{
    if (!getenv("LATMAP_BPF_LOG"))
        libbpf_set_print(NULL);
    TRY(bpf_check_privilege());
    CLEANUP(sched_bpf_cleanup) struct sched_bpf *bpf = NEW(struct sched_bpf);
    bpf->object = bpf_object__open_mem(sched_program, sched_program_size, NULL);
    if (!bpf->object || !set_chain_limit(bpf))
        return bpf_refusal(errno, "open");
    TRY(bpf_fit_to_kernel(bpf->object, with_sockets, &bpf->socket_failure));
    if (bpf_object__load(bpf->object))
        return bpf_refusal(errno, "load");
    void *shared = mmap(NULL, sizeof(struct bpf_settings), PROT_READ | PROT_WRITE, MAP_SHARED,
                        sched_bpf_map(bpf, ".bss"), 0);
    if (shared == MAP_FAILED)
        return bpf_refusal(errno, "reach");
    bpf->settings = shared;
    sched_bpf_set_wait_stack_period(bpf, WAIT_STACK_PERIOD);
    bpf->alarm = ring_buffer__new(sched_bpf_map(bpf, "wake_alarm"), ignore_record, NULL, NULL);
    if (!bpf->alarm)
        return bpf_refusal(errno, "reach");
    TRY(attach_all(bpf));
    *result = TAKE(bpf);
    return NULL;
}

struct error *sched_bpf_load(struct sched_bpf **bpf, bool with_sockets)
{
    CLEANUP(error_cleanup) struct error *failure = load(bpf, with_sockets);
    if (!failure || !with_sockets)
        return TAKE(failure);
    TRY(load(bpf, false));
    (*bpf)->socket_failure =
        error_new(ERROR_FAILED, "the kernel refused the socket hooks; use Linux 6.5 or later, or "
                                "see why with LATMAP_BPF_LOG=1");
    return NULL;
}

const char *sched_bpf_socket_failure(const struct sched_bpf *bpf)
{
    return bpf->socket_failure ? bpf->socket_failure->message : NULL;
}

void sched_bpf_aim(struct sched_bpf *bpf, const struct target *target)
{
    volatile struct bpf_settings *settings = bpf->settings;
    settings->follows_children = target->follows_children;
    settings->names_files = target->kind == TARGET_LAUNCHED;
    settings->cgroup_id = target->cgroup.id;
    settings->cgroup_hierarchy = target->cgroup.hierarchy;
}

void sched_bpf_set_wait_stack_period(struct sched_bpf *bpf, uint64_t period)
{
    bpf->settings->wait_stack_period = period;
}

void sched_bpf_guard_exits(struct sched_bpf *bpf)
{
    bpf->settings->guards_exits = true;
}

void sched_bpf_keep_exact_times(struct sched_bpf *bpf)
{
    bpf->settings->keeps_exact_times = true;
}

struct error *sched_bpf_open_stacks(struct sched_bpf *bpf, uint64_t limit, struct stack_ring **ring)
{
    bpf->settings->stack_limit = limit;
    *ring = &bpf->stacks;
    return stack_ring_open(*ring, sched_bpf_map(bpf, "stacks"), &bpf->settings->ring)
               ? NULL
               : error_system(errno, "cannot map the ring of stacks");
}

void sched_bpf_hint(struct sched_bpf *bpf, struct bpf_stack_place place, uint64_t value)
{
    if (value)
        bpf_map_update_elem(sched_bpf_map(bpf, "stack_hints"), &place, &value, BPF_ANY);
    else
        bpf_map_delete_elem(sched_bpf_map(bpf, "stack_hints"), &place);
}

void sched_bpf_set_walker(void *context, uint32_t pid, const struct walk_settings *settings)
{
    struct sched_bpf *bpf = context;
    bpf->settings->has_walkers = true;
    if (settings)
        bpf_map_update_elem(sched_bpf_map(bpf, "walk_settings"), &pid, settings, BPF_ANY);
    else
        bpf_map_delete_elem(sched_bpf_map(bpf, "walk_settings"), &pid);
}

bool sched_bpf_join(struct sched_bpf *bpf, enum bpf_use use, int event, uint32_t cpu)
{
    static const char *const programs[] = {[BPF_USE_CLOCK] = "on_clock",
                                           [BPF_USE_COUNTER] = "on_counter",
                                           [BPF_USE_EVENT] = "on_event"};
    if (use == BPF_USE_PLAIN_OUTPUT)
        return !bpf_map_update_elem(sched_bpf_map(bpf, "plain"), &cpu, &event, BPF_ANY);
    return !ioctl(event, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program(bpf, programs[use])));
}

struct error *sched_bpf_read(struct sched_bpf *bpf, uint64_t as_of, enum reading_purpose purpose,
                             struct buffer *into)
{
    bpf->settings->as_of = as_of;
    bpf->settings->closes_batch = purpose != READING_TICKS;
    /* After the end, following a wait costs the target nothing. */
    for (size_t octave = 0; octave < BPF_AGE_OCTAVES; octave++)
        bpf->settings->spare_follows[octave] = purpose == READING_ENDS ? UINT32_MAX : SPARE_FOLLOWS;
    if (task_iterator_run(&bpf->iterator, into))
        return NULL;
    return error_system(errno, "cannot read the BPF program's task stats");
}

/* Lists the processes that are not yet in `known`, and returns whether there were any. */
static bool list_new_processes(struct sched_bpf *bpf, const struct target *target,
                               struct table *known)
{
    uint32_t before = known->count;
    bpf->settings->threads_have_changed = true;
    task_list threads = {0};
    target_list_threads(target, &threads);
    ARRAY_FOR_EACH (thread, &threads) {
        bool is_new;
        table_insert(known, &thread->pid, &is_new);
        if (is_new &&
            bpf_map_update_elem(sched_bpf_map(bpf, "listed"), &thread->pid, &thread->pid, BPF_ANY))
            bpf->settings->missed++;
    }
    ARRAY_FREE(&threads);
    return known->count > before;
}

struct error *sched_bpf_adopt(struct sched_bpf *bpf, const struct target *target)
{
    volatile struct bpf_settings *settings = bpf->settings;
    CLEANUP(buffer_free) struct buffer unused = {0};
    CLEANUP(table_free) struct table known = SET_OF(uint32_t);
    /* The first run tells the program our pid namespace, before it numbers anyone, and the file. */
    AUTO_CLOSE int file =
        target->kind == TARGET_PROGRAM ? program_file_open(target->program.path) : -1;
    if (!target->program.status.inode)
        settings->program.inode = 0;
    settings->program_descriptor = file > 0 ? (uint32_t)file : 0;
    settings->threads_have_changed = true;
    TRY(sched_bpf_read(bpf, 0, READING_TICKS, &unused));
    if (target->kind == TARGET_LAUNCHED) {
        settings->launched_pid = target->pids.items[0];
        return NULL;
    }
    settings->adopts = settings->threads_have_changed = true;
    if (target->kind == TARGET_CGROUP || target->kind == TARGET_SYSTEM) {
        settings->membership = target->kind == TARGET_CGROUP ? MEMBERS_CGROUP : MEMBERS_ALL;
        return sched_bpf_read(bpf, 0, READING_TICKS, &unused);
    }
    /* A process may fork between being listed and being adopted, and so may its threads. */
    for (int round = 0; round < MAX_ADOPTION_ROUNDS; round++) {
        bool has_new = list_new_processes(bpf, target, &known);
        TRY(sched_bpf_read(bpf, 0, READING_TICKS, &unused));
        if (!has_new)
            break;
    }
    settings->adopts = false;
    /* Another process may have one of these numbers by the next time. */
    for (uint32_t i = 0; i < known.count; i++)
        bpf_map_delete_elem(sched_bpf_map(bpf, "listed"), table_at(&known, i));
    return NULL;
}

void sched_bpf_arm_alarm(struct sched_bpf *bpf)
{
    ring_buffer__consume(bpf->alarm);
    bpf->settings->alarm_is_armed = true;
}

bool sched_bpf_alarm_has_rung(const struct sched_bpf *bpf)
{
    return !bpf->settings->alarm_is_armed;
}

int sched_bpf_alarm_descriptor(const struct sched_bpf *bpf)
{
    return sched_bpf_map(bpf, "wake_alarm");
}

uint32_t sched_bpf_missed(const struct sched_bpf *bpf)
{
    return bpf->settings->missed;
}

void sched_bpf_free(struct sched_bpf *bpf)
{
    if (!bpf)
        return;
    ARRAY_FOR_EACH (link, &bpf->links)
        bpf_link__destroy(*link);
    ARRAY_FREE(&bpf->links);
    stack_ring_close(&bpf->stacks);
    if (bpf->settings)
        munmap((void *)bpf->settings, sizeof(*bpf->settings));
    task_iterator_free(&bpf->iterator);
    ring_buffer__free(bpf->alarm);
    bpf_object__close(bpf->object);
    error_cleanup(&bpf->socket_failure);
    free(bpf);
}
