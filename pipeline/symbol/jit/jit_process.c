#include "jit_process.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/bounded_file.h"
#include "base/file.h"
#include "base/text.h"
#include "symbol/process/mapped_file.h"

#define MAX_GENERATIONS 8

static uint64_t utc_of(clockid_t clock, uint64_t time)
{
    /* In this order, a delay between the two makes the answer early, which rejects no file. */
    uint64_t utc = clock_read(CLOCK_REALTIME);
    return excess(utc, excess(clock_read(clock), time));
}

static uint64_t read_start_time(uint32_t pid)
{
    uint64_t started = bounded_start_time(pid, pid);
    return started ? utc_of(CLOCK_BOOTTIME, started) : 0;
}

struct jit_process *jit_process_new(struct jit_context *context, uint32_t pid, bool is_new)
{
    struct jit_process *process = NEW(struct jit_process);
    *process = (struct jit_process){
        context,
        pid,
        .owners = 1,
        .birth = is_new && !context->archive ? utc_of(CLOCK_MONOTONIC, context->time) : 0,
        .map = jit_file_of(false, &context->budget),
        .dump = jit_file_of(true, &context->budget),
    };
    return process;
}

struct jit_process *jit_process_fork(struct jit_process *parent, uint32_t pid)
{
    struct jit_process *child = jit_process_new(parent->context, pid, true);
    child->runtime = parent->runtime;
    child->has_code = parent->has_code;
    if (!parent->has_code || parent->generation == MAX_GENERATIONS)
        return child;
    jit_process_catch_up(parent);
    parent->owners++;
    child->ancestor = parent;
    child->forked_at = parent->context->time;
    child->generation = parent->generation + 1;
    return child;
}

void jit_process_release(struct jit_process *process)
{
    if (!process || --process->owners)
        return;
    jit_process_release(process->ancestor);
    jit_file_free(&process->map);
    jit_file_free(&process->dump);
    table_free(&process->pending);
    free(process->dump_path);
    free(process);
}

bool jit_process_map(struct jit_process *process, const struct mapping *mapping)
{
    if (!mapping_has_file(mapping)) {
        process->has_code |= !mapping->path || strcmp(mapping->path, "[vsyscall]") != 0;
        return false;
    }
    AUTO_FREE char *path = mapping_plain_path(mapping);
    process->has_code |= text_starts_with(path, "/memfd:");
    /* A JVM may host anything, and another runtime's library does not make it less of one. */
    if (process->runtime != RUNTIME_JAVA)
        process->runtime = jit_runtime_of_file(path) ?: process->runtime;
    if (fnmatch("jit-[0-9]*.dump", basename(path), 0))
        return false;
    free(process->dump_path);
    AUTO_CLOSE int root = process_roots_directory(process->context->roots, process->pid);
    process->dump_path = string_copy(root < 0 ? path : path_inside(root, path));
    process->read_at = 0;
    /* Some runtimes delete it when they exit. */
    if (!process->context->archive)
        jit_process_catch_up(process);
    return true;
}

/* Node and Python open theirs at the start, or when they are told to, and then map code. */
bool jit_process_has_names(struct jit_process *process)
{
    if (process && process->has_code && process->context->time > process->read_at + SECOND / 10)
        jit_process_catch_up(process);
    for (; process; process = process->ancestor)
        if (process->map.index.symbols.count || process->dump.descriptor >= 0)
            return true;
    return false;
}

static bool is_owner(const struct jit_process *process, uid_t owner)
{
    struct process_roots *roots = process->context->roots;
    if (!owner || owner == process_roots_identity(roots, process->pid).user)
        return true;
    /* It may have changed its user since. */
    process_roots_refresh(roots, process->pid);
    return owner == process_roots_identity(roots, process->pid).user;
}

static int open_live(const struct jit_process *process, const char *path, int known)
{
    int descriptor = process_roots_open(process->context->roots, process->pid, path, known);
    uid_t owner = cached_status(descriptor).owner;
    if (descriptor >= 0 && !is_owner(process, owner)) {
        recording_warn(process->context->recording, "jit_owner",
                       "%s is ignored, because it belongs to user %u and not to root or the user "
                       "of pid %u; delete it, so that the process can write its own",
                       path, owner, process->pid);
        bounded_close(&descriptor);
    }
    return descriptor;
}

/* Nothing proves that a file belongs to a process in a perf.data, so only --symfs is searched. */
static int open_archived(const struct archive *archive, const char *path)
{
    if (!archive->symfs)
        return -1;
    AUTO_FREE char *in_place = string_format("%s%s", archive->symfs, path);
    AUTO_FREE char *on_top = string_format("%s/%s", archive->symfs, basename(path));
    int descriptor = open_regular_file(in_place);
    return descriptor >= 0 ? descriptor : open_regular_file(on_top);
}

static void read_file(struct jit_process *process, struct jit_file *file, const char *path,
                      bool is_last)
{
    struct jit_context *context = process->context;
    int descriptor = context->archive ? open_archived(context->archive, path)
                                      : open_live(process, path, file->descriptor);
    jit_file_read(file, descriptor,
                  (struct jit_reading){process->read_at, process->birth, is_last});
    if (file->is_broken)
        recording_warn(context->recording, "jit_damage",
                       "%s is damaged at byte %llu, so later code has no names", path,
                       (unsigned long long)file->offset);
    if (file->has_too_large)
        recording_warn(context->recording, "jit_entry",
                       "%s has entries of over 64 kB, or for over 16 MB of code, so that code has "
                       "no names",
                       path);
    if (is_last && file->is_behind)
        recording_warn(context->recording, "jit_length",
                       "%s is too long to read at once, so code after byte %llu has no names; "
                       "record for a shorter time",
                       path, (unsigned long long)file->offset);
    if (process->runtime == RUNTIME_JAVA && !file->is_dump && file->index.symbols.count)
        recording_warn(context->recording, "jvm_unread",
                       "the names in %s could not be checked against the running JVM, so a method "
                       "may have the name of one that replaced it; run latmap record as root on it",
                       path);
    if (context->budget.has_forgotten)
        recording_warn(context->recording, "jit_limit",
                       "there are too many names of JIT code to keep, so old code that was "
                       "idle is [unknown]; restart the process to begin a new map");
}

static void read_files(struct jit_process *process, bool is_last)
{
    struct jit_context *context = process->context;
    if (!context->archive && !process->read_at) {
        process_roots_refresh(context->roots, process->pid);
        process->birth = process->birth ?: read_start_time(process->pid);
        /* Without its start time, an earlier process's map could be taken for its own. */
        if (!process->birth && errno == ETIMEDOUT)
            return;
    }
    process->read_at = context->archive ? END_OF_TIME : clock_read(CLOCK_MONOTONIC);
    uint32_t own_pid = process_roots_identity(context->roots, process->pid).inner_pid;
    if (own_pid || !process_roots_serial(context->roots, process->pid)) {
        AUTO_FREE char *path = string_format("/tmp/perf-%u.map", own_pid ?: process->pid);
        read_file(process, &process->map, path, is_last);
    }
    if (process->dump_path)
        read_file(process, &process->dump, process->dump_path, is_last);
}

void jit_process_catch_up(struct jit_process *process)
{
    if (!process->read_at || process->read_at < process->context->time)
        read_files(process, process->context->archive != NULL);
}

void jit_process_read_last(struct jit_process *process)
{
    read_files(process, true);
}
