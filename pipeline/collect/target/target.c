#include "target.h"

#include <errno.h>
#include <unistd.h>

#include "base/bounded_call.h"
#include "collect/host/cgroup.h"
#include "collect/host/procfs.h"
#include "model/recording.h"

static bool process_lives(uint32_t pid)
{
    struct task_status status;
    if (!procfs_status((struct task){pid, pid}, &status))
        return false;
    if (!status.has_exited)
        return true;
    /* The first thread may have left while the others go on. */
    task_list threads = {0};
    procfs_list_threads(pid, &threads);
    free(threads.items);
    return threads.count > 1;
}

static void add_process(struct target *target, uint32_t pid)
{
    uint64_t started;
    procfs_start_time((struct task){pid, pid}, &started);
    ARRAY_PUSH(&target->pids, pid);
    ARRAY_PUSH(&target->starts, started);
}

/* Appends the named pids that have not been freed, or given to another process. */
static void list_named(const struct target *target, number_list *pids)
{
    for (size_t i = 0; i < target->pids.count; i++) {
        uint32_t pid = target->pids.items[i];
        uint64_t started, known = target->starts.items[i];
        if (procfs_start_time((struct task){pid, pid}, &started) &&
            (started == known || !started || !known))
            ARRAY_PUSH(pids, pid);
    }
}

struct error *target_of_processes(struct target *target, const number_list *pids,
                                  bool follows_children)
{
    bounded_calls_enable(); /* one of them may be stalled already */
    target->kind = TARGET_PROCESSES;
    target->follows_children = follows_children;
    CLEANUP(buffer_free) struct buffer description = {0};
    ARRAY_FOR_EACH (given, pids) {
        uint32_t pid;
        struct task_status status;
        if (!procfs_process_of(*given, &pid) || !procfs_status((struct task){pid, pid}, &status))
            return error_new(ERROR_FAILED, "there is no process %u; find its pid with pgrep",
                             *given);
        if (!process_lives(pid))
            return error_new(ERROR_FAILED, "process %u has already exited", pid);
        if (pid == (uint32_t)getpid())
            return error_new(ERROR_FAILED, "process %u is this recorder itself", pid);
        add_process(target, pid);
        if (target->pids.count <= 3)
            buffer_printf(&description, "%s%s (pid %u)", description.size ? ", " : "", status.name,
                          pid);
    }
    if (pids->count > 3)
        buffer_printf(&description, " and %zu more", pids->count - 3);
    target->description = string_copy(buffer_text(&description));
    return NULL;
}

static struct error *locate_cgroup(const struct target *target, struct target_cgroup *cgroup)
{
    return target->unit ? cgroup_locate_unit(target->unit, cgroup)
                        : cgroup_locate(target->cgroup_name, cgroup);
}

static bool has_threads(const struct target *target)
{
    task_list threads = {0};
    target_list_threads(target, &threads);
    free(threads.items);
    return threads.count;
}

static struct error *locate_or_await(struct target *target)
{
    struct error *error = locate_cgroup(target, &target->cgroup);
    if (error && error->number == ENOENT) {
        target->absence = TAKE(error);
        target->cgroup.has_events = cgroup_expects_events();
    } else if (!error && !has_threads(target)) {
        target->absence =
            error_new(ERROR_FAILED, "the cgroup %s has no process", target->cgroup.directory);
    }
    return error;
}

struct error *target_of_cgroup(struct target *target, const char *path)
{
    *target = (struct target){TARGET_CGROUP, true, .cgroup_name = path,
                              .description = string_format("cgroup %s", path)};
    return locate_or_await(target);
}

struct error *target_of_service(struct target *target, const char *unit)
{
    *target = (struct target){TARGET_CGROUP, true, .unit = unit,
                              .description = string_format("service %s", unit)};
    return locate_or_await(target);
}

struct error *target_of_program(struct target *target, const char *name)
{
    bounded_calls_enable();
    *target = (struct target){TARGET_PROGRAM, true};
    TRY(program_file_find(&target->program, name));
    target->description = string_format("program %s", target->program.path);
    if (!has_threads(target))
        target->absence = error_new(
            ERROR_FAILED, "no process runs %s; 'readlink /proc/PID/exe' names a process's own",
            target->program.path);
    return NULL;
}

bool target_follow(struct target *target, bool searches)
{
    if (target->kind == TARGET_PROGRAM)
        return program_file_refresh(&target->program);
    struct target_cgroup *cgroup = &target->cgroup, found = {0};
    uint64_t id = cgroup_id_of(cgroup->directory);
    if (id) {
        bool is_new = id != cgroup->id;
        cgroup->id = id;
        return is_new;
    }
    if (searches)
        error_free(locate_cgroup(target, &found));
    if (!found.directory)
        return false;
    free(cgroup->directory);
    /* The events have been planned. */
    found.has_events = cgroup->has_events;
    *cgroup = found;
    return true;
}

void target_of_system(struct target *target)
{
    *target = (struct target){TARGET_SYSTEM, true, .description = string_copy(TARGET_WHOLE_SYSTEM)};
}

void target_of_launch(struct target *target, uint32_t pid, const char *program,
                      bool follows_children)
{
    *target = (struct target){TARGET_LAUNCHED, follows_children,
                              .description = string_format("%s (pid %u)", basename(program), pid)};
    add_process(target, pid);
}

struct lineage {
    uint32_t pid, parent_pid;
};

static void add_descendants(struct table *family)
{
    number_list everyone = {0};
    ARRAY(struct lineage) others = {0};
    procfs_list_processes(&everyone);
    ARRAY_FOR_EACH (pid, &everyone) {
        struct task_status status;
        if (*pid != (uint32_t)getpid() && procfs_status((struct task){*pid, *pid}, &status))
            ARRAY_PUSH(&others, {*pid, status.parent_pid});
    }
    for (uint32_t before = 0; before < family->count;) {
        before = family->count;
        ARRAY_FOR_EACH (other, &others)
            if (table_find(family, &other->parent_pid))
                table_insert(family, &other->pid, NULL);
    }
    ARRAY_FREE(&everyone);
    ARRAY_FREE(&others);
}

static void list_running_program(const struct program_file *program, number_list *pids)
{
    number_list everyone = {0};
    procfs_list_processes(&everyone);
    ARRAY_FOR_EACH (pid, &everyone)
        if (*pid != (uint32_t)getpid() && program_file_is_run_by(program, *pid))
            ARRAY_PUSH(pids, *pid);
    ARRAY_FREE(&everyone);
}

void target_list_threads(const struct target *target, task_list *threads)
{
    number_list pids = {0};
    if (target->kind == TARGET_SYSTEM)
        procfs_list_processes(&pids);
    if (target->kind == TARGET_PROGRAM)
        list_running_program(&target->program, &pids);
    if (target->cgroup.directory)
        cgroup_list_processes(target->cgroup.directory, &pids);
    list_named(target, &pids);
    CLEANUP(table_free) struct table family = SET_OF(uint32_t);
    ARRAY_FOR_EACH (pid, &pids)
        table_insert(&family, pid, NULL);
    ARRAY_FREE(&pids);
    if ((target->pids.count || target->kind == TARGET_PROGRAM) && target->follows_children)
        add_descendants(&family);
    for (uint32_t i = 0; i < family.count; i++)
        procfs_list_threads(*(const uint32_t *)table_at(&family, i), threads);
}

bool target_is_gone(const struct target *target)
{
    number_list pids = {0};
    list_named(target, &pids);
    bool is_gone = target->pids.count > 0;
    ARRAY_FOR_EACH (pid, &pids)
        is_gone = is_gone && !process_lives(*pid);
    ARRAY_FREE(&pids);
    return is_gone;
}

void target_free(struct target *target)
{
    ARRAY_FREE(&target->pids);
    ARRAY_FREE(&target->starts);
    free(target->cgroup.directory);
    error_free(target->absence);
    program_file_free(&target->program);
    free(target->description);
}
